package event

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const timeExample = "a time such as 2026-03-01T10:00:00Z"

var (
	// clockPattern finds the time of day and its zone, wherever they stand in a date.
	clockPattern = regexp.MustCompile(`(?:^|t|[\s,_]+(?:at )?)(\d{1,2}):(\d\d)(?::(\d\d)([.,]\d+)?)?\s*([ap]\.?m\b\.?)?` +
		`\s*(?:z\b|utc|gmt)?\s*(?:([+-]\d\d?):?(\d\d)?(?:\s*\(.*\)|\s*\[.*\]|\s+[a-z]{3,5}$)?)?`)
	weekdayPattern = regexp.MustCompile(`^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b`)
	ordinalPattern = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b( of\b)?`)
	separators     = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ", "sept ", "sep ",
		"年", " ", "月", " ", "日", " ", "년", " ", "월", " ", "일", " ")

	dateLayouts = []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2"}
)

// ParseTime reads a time in any spelling that an event may have, and "" as the zero time. The error starts with field.
func ParseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	moment, err := quote(text).time()
	if err != nil {
		return time.Time{}, problem{field, err}
	}
	return moment, nil
}

// time reads the common spellings of a moment. It keeps the writer's offset, by which the day is shown. Without one it is
// UTC, so that all workers agree.
func (v value) time() (time.Time, error) {
	text := strings.TrimSpace(v.literal())
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		if moment, err = parseLooseTime(v, text); err != nil {
			return time.Time{}, err
		}
	}
	utc := moment.UTC()
	if !hasFourDigitYear(utc) {
		return time.Time{}, v.instead(timeExample)
	}
	// JSON has no spelling for an offset of a day or more.
	if _, offset := moment.Zone(); offset != 0 && max(offset, -offset) < 24*60*60 && hasFourDigitYear(moment) {
		return moment.In(time.FixedZone("", offset)), nil
	}
	return utc, nil
}

func hasFourDigitYear(moment time.Time) bool { return moment.Year() >= 1 && moment.Year() <= 9999 }

func parseLooseTime(v value, text string) (time.Time, error) {
	const longestSpelling = 100
	if len(text) > longestSpelling {
		return time.Time{}, v.instead(timeExample)
	}
	if moment, ok := parseUnixTime(text); ok {
		return moment, nil
	}
	for _, layout := range []string{"20060102T150405Z0700", "20060102T150405"} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	date, sinceMidnight, zone, ok := cutClock(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	if !ok {
		return time.Time{}, v.instead(timeExample)
	}
	day, err := parseDate(v, date)
	return day.Add(sinceMidnight - zone).In(time.FixedZone("", int(zone.Seconds()))), err
}

// parseUnixTime tells seconds, milliseconds, microseconds and nanoseconds apart by their size.
func parseUnixTime(text string) (time.Time, bool) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && number == 0:
		return time.Time{}, true
	case err != nil || !(number >= 1e8 && number < 1e19):
		return time.Time{}, false
	}
	micros := 1e6
	for limit := 1e11; number >= limit; limit *= 1000 {
		micros /= 1000
	}
	moment := time.UnixMicro(int64(math.Round(number * micros)))
	// Further out, the digits are more likely a date with its separators left out.
	return moment.UTC(), moment.Year() < 2200
}

// cutClock takes the time of day and its zone out of a lower-case text.
func cutClock(text string) (date string, sinceMidnight, zone time.Duration, ok bool) {
	match := clockPattern.FindStringSubmatch(text)
	if match == nil {
		return text, 0, 0, true
	}
	number := func(digits string) time.Duration {
		n, _ := strconv.Atoi(digits) // an absent group is 0
		return time.Duration(n)
	}
	hour, minute, second := number(match[1]), number(match[2]), number(match[3])
	if half := match[5]; half != "" && hour <= 12 {
		hour %= 12
		if half[0] == 'p' {
			hour += 12
		}
	}
	fraction, _ := time.ParseDuration("0" + strings.Replace(match[4], ",", ".", 1) + "s")
	zone = number(match[6]).Abs()*time.Hour + number(match[7])*time.Minute
	if strings.HasPrefix(match[6], "-") {
		zone = -zone
	}
	sinceMidnight = hour*time.Hour + minute*time.Minute + second*time.Second + fraction
	return strings.Replace(text, match[0], " ", 1), sinceMidnight, zone, hour < 24 && minute < 60 && second < 61
}

func parseDate(v value, date string) (time.Time, error) {
	words := ordinalPattern.ReplaceAllString(weekdayPattern.ReplaceAllString(date, ""), "$1")
	words = strings.Join(strings.Fields(separators.Replace(words)), " ")
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, words); err == nil {
			return day, nil
		}
	}
	dayFirst, dayErr := time.Parse("2 1 2006", words)
	monthFirst, monthErr := time.Parse("1 2 2006", words)
	switch {
	case dayErr != nil && monthErr != nil:
		return time.Time{}, v.instead(timeExample + ", with a four-digit year and any zone as an offset")
	case dayErr == nil && monthErr == nil && !dayFirst.Equal(monthFirst) && !strings.Contains(date, "."): // dots mean day first
		return time.Time{}, fmt.Errorf("is ambiguous, as %s may be day or month first: write %s or %s",
			excerpt(strings.TrimSpace(date)), dayFirst.Format(time.DateOnly), monthFirst.Format(time.DateOnly))
	}
	return cmp.Or(dayFirst, monthFirst), nil
}
