package limit

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

var (
	timestampPattern = regexp.MustCompile(`(?:\||"resets_at": ?)(\d{10})\b`)
	lengthPattern    = regexp.MustCompile(`(?i)(?:(?:try again|retry|resets?) (?:in|after) |"retryDelay": ?")` +
		`((?:\d[\d.]* ?(?:ms|(?:second|minute|hour|day)s?|[smhd]),? ?)+)`)
	clockPattern = regexp.MustCompile(`(?i)(?:try again|resets?|regain access)(?: at| on)? ` +
		`(\d{4}-\d\d-\d\d|[a-z]{3} \d+)?(?:st|nd|rd|th)?,? ?(\d{4} )?(?:at )?(\d+(?::\d\d)? ?[ap]m|\d+:\d\d)(?: \(?(UTC|\w+/[\w/+-]+))?`)
)

// EndIn returns when a message says that its limit ends, or zero. A time without a zone is in that of now.
func EndIn(message string, now time.Time) time.Time {
	if match := timestampPattern.FindStringSubmatch(message); match != nil {
		return readReset(match[1], now)
	}
	if match := lengthPattern.FindStringSubmatch(message); match != nil {
		return readReset(match[1], now)
	}
	if match := clockPattern.FindStringSubmatch(message); match != nil {
		return readClock(match[1], match[2], match[3], match[4], now)
	}
	return time.Time{}
}

// readClock takes the next time that fits. Only the clock is required.
func readClock(day, year, clock, zone string, now time.Time) time.Time {
	if zone != "" {
		location, err := time.LoadLocation(zone)
		if err != nil {
			return time.Time{}
		}
		now = now.In(location)
	}
	clock = strings.ToLower(strings.ReplaceAll(clock, " ", ""))
	text := cmp.Or(day, now.Format(time.DateOnly)) + " " + year + clock
	for _, dayLayout := range []string{time.DateOnly, "Jan 2", "Jan 2 2006"} {
		for _, clockLayout := range []string{"3pm", "3:04pm", "15:04"} {
			end, err := time.ParseInLocation(dayLayout+" "+clockLayout, text, now.Location())
			if err != nil {
				continue
			}
			// A time that has only just passed is not tomorrow's: the clocks differ.
			earliest := now.Add(-time.Hour)
			switch {
			case end.Year() == 0:
				end = end.AddDate(now.Year(), 0, 0)
				if end.Before(now.AddDate(0, -1, 0)) {
					end = end.AddDate(1, 0, 0)
				}
			case day == "" && end.Before(earliest):
				end = end.AddDate(0, 0, 1)
			}
			return end.Add(time.Minute) // the tools leave out the seconds
		}
	}
	return time.Time{}
}

// EndOf returns when an API's refusal says that its limit ends, or zero.
func EndOf(header http.Header, body string, now time.Time) time.Time {
	// Each limit has a header for what remains of it, and one of the same name for its reset.
	var reset time.Time
	for name := range header {
		if strings.Contains(name, "Remaining") && header.Get(name) == "0" {
			if end := readReset(header.Get(strings.Replace(name, "Remaining", "Reset", 1)), now); end.After(reset) {
				reset = end
			}
		}
	}
	return cmp.Or(readReset(header.Get("Retry-After-Ms")+"ms", now), readReset(header.Get("Retry-After"), now), EndIn(body, now), reset)
}

// readReset reads a length of time, a date, or a number: of seconds from now, or of seconds or milliseconds since 1970.
func readReset(text string, now time.Time) time.Time {
	const earliestSeconds, earliestMilliseconds = 1e9, 1e12
	switch number, err := strconv.ParseFloat(text, 64); {
	case err != nil:
	case number >= earliestMilliseconds:
		return time.UnixMilli(int64(number))
	case number >= earliestSeconds:
		return time.Unix(int64(number), 0)
	default:
		text += "s"
	}
	if length, ok := duration.Parse(text); ok {
		return now.Add(length)
	}
	if end, err := http.ParseTime(text); err == nil {
		return end
	}
	end, _ := time.Parse(time.RFC3339, text) // it is zero for any other text
	return end
}
