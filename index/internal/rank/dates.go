package rank

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	maxPeriods = 4
	// maxDatedBytes is how far into a query dates are looked for. Later ones are mostly pasted.
	maxDatedBytes = 1024
)

// period is a day, a month or a year that a query names. Without a year it comes round every year.
type period struct {
	year  int
	month time.Month
	day   int
}

// closeness is 1 for a time within the period, and fades over a few days around it: people speak of a thing
// shortly before it, and for longer after.
func (p period) closeness(t time.Time) float32 {
	year := p.year
	if year == 0 {
		year = t.Year()
	}
	start := time.Date(year, max(p.month, time.January), max(p.day, 1), 0, 0, 0, 0, time.UTC)
	end := start.AddDate(0, 0, 1)
	if p.month == 0 {
		end = start.AddDate(1, 0, 0)
	} else if p.day == 0 {
		end = start.AddDate(0, 1, 0)
	}
	const fadeBefore, fadeAfter = 3 * 24, 10 * 24
	hoursOff := max(start.Sub(t).Hours()/fadeBefore, t.Sub(end).Hours()/fadeAfter, 0)
	return float32(max(0, 1-hoursOff) * max(0, 1-hoursOff))
}

// timeliness returns how near each passage's time is to the dates in the query, from 0 to 1. The more of the given
// passages are of that time, the less it tells.
func (r *ranking) timeliness(ordinals []uint32) func(ordinal uint32) float32 {
	if len(r.periods) == 0 {
		return func(uint32) float32 { return 0 }
	}
	byHour := map[int64]float32{}
	closeness := func(ordinal uint32) float32 {
		hour := r.view.Record(ordinal).UnixMicro() / time.Hour.Microseconds()
		best, known := byHour[hour]
		if !known {
			for _, p := range r.periods {
				best = max(best, p.closeness(time.Unix(hour*3600, 0).UTC()))
			}
			byHour[hour] = best
		}
		return best
	}
	// The sum must not depend on the order of the passages, as rounding would.
	const steps = 1 << 10
	var sum int
	for _, ordinal := range ordinals {
		sum += int(closeness(ordinal) * steps)
	}
	telling := 1 - float32(sum)/steps/float32(max(len(ordinals), 1))
	return func(ordinal uint32) float32 { return telling * closeness(ordinal) }
}

// dateForms matches dates in numbers, in English, and with the units of Chinese, Japanese and Korean, in lower case. A month's
// name or a year alone is a date only after a word such as "in". Y, M and D stand for numbers, N for a month's
// name, and _ for what lies between words.
var dateForms = sync.OnceValue(func() *regexp.Regexp {
	const anywhere = `Y[-/]M[-/]D|Y\.M\.D|D\.M\.Y|Y ?[年년] ?M ?[月월](?: ?D ?[日号일])?|M ?[月월] ?D ?[日号일]|Y ?[年년]|D_N_Y|N_D_Y|N_Y`
	const onlyAfterIn = `N_D\b|D_N|Y[-/]M|N|Y\b`
	in := `\b(?:` + strings.Join(prepositions, "|") + `) (?:the )?`
	return regexp.MustCompile(strings.NewReplacer(
		"Y", `\b(?P<y>19[7-9]\d|20\d\d)`,
		"M", `\b(?P<m>0?[1-9]|1[0-2])\b`,
		"D", `\b(?P<d>[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?`,
		"N", `\b(?P<n>`+strings.Join(slices.Sorted(maps.Keys(monthNames)), "|")+`)\b`,
		"_", `[.,]* (?:of )?`,
	).Replace(`(?:` + in + `)?(?:` + anywhere + `)|` + in + `(?:` + onlyAfterIn + `)`))
})

var prepositions = strings.Fields("in on during since from last early late mid before after until")

var monthNames = func() map[string]time.Month {
	names := map[string]time.Month{"sept": time.September}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		names[name], names[name[:3]] = month, month
	}
	return names
}()

// findPeriods reads the dates in a query's prose.
func findPeriods(texts ...string) (periods []period) {
	for _, text := range texts {
		for line := range strings.Lines(clip.Head(text, maxDatedBytes)) {
			if analysis.IsPasted(line) {
				continue
			}
			for _, stretch := range datedStretches(strings.ToLower(line)) {
				for _, groups := range dateForms().FindAllStringSubmatch(stretch, maxPeriods-len(periods)) {
					periods = append(periods, periodOf(groups))
				}
			}
		}
	}
	return periods
}

// datedStretches spares most of a line the pattern, which is slow. A date is a word with a year, a month's name or a month's
// unit, and a few words around it, as in "since the 14th of March".
func datedStretches(line string) (stretches []string) {
	const wordsBefore, wordsAfter = 4, 2
	if !mayBeInDate(line) {
		return nil
	}
	words := strings.Split(line, " ")
	for i := 0; i < len(words); i++ {
		if !mayBeInDate(words[i]) {
			continue
		}
		start := max(i-wordsBefore, 0)
		end := i + wordsAfter + 1
		for ; i < min(end+wordsBefore, len(words)); i++ { // stretches that would overlap are one
			if mayBeInDate(words[i]) {
				end = i + wordsAfter + 1
			}
		}
		i--
		stretch := words[start:min(end, len(words))]
		if slices.ContainsFunc(stretch, makesMonthADate) {
			stretches = append(stretches, strings.Join(stretch, " "))
		}
	}
	return stretches
}

// makesMonthADate reports a word with a number, or one such as "in". Without any, "may" is a verb.
func makesMonthADate(word string) bool {
	lastPart := word[len(strings.TrimRightFunc(word, func(r rune) bool { return r >= 'a' && r <= 'z' })):]
	return strings.ContainsAny(word, "0123456789") || slices.Contains(prepositions, lastPart)
}

func mayBeInDate(word string) bool {
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		isYear := len(part) == 4 && part[0] <= '2' && part >= "1970" && part <= "2099"
		if isYear || len(part) >= 3 && strings.IndexByte("jfmasond", part[0]) >= 0 && monthNames[part] != 0 {
			return true
		}
	}
	return strings.Contains(word, "月") || strings.Contains(word, "월")
}

func periodOf(groups []string) (p period) {
	for i, name := range dateForms().SubexpNames() {
		if groups[i] == "" {
			continue
		}
		number, _ := strconv.Atoi(groups[i]) // a month's name is none
		switch name {
		case "y":
			p.year = number
		case "m":
			p.month = time.Month(number)
		case "n":
			p.month = monthNames[groups[i]]
		case "d":
			p.day = number
		}
	}
	return p
}
