package rank

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

const (
	maxPeriods          = 4
	firstYear, lastYear = 1970, 2099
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

// findPeriods reads the dates in a query's prose.
func findPeriods(texts ...string) []period {
	var periods []period
	for _, text := range texts {
		for line := range strings.Lines(text[:excerpt.RuneStart(text, maxDatedBytes)]) {
			if !mayHoldDate(line) || analysis.IsPasted(line) {
				continue
			}
			for words := dateWords(line); len(words) > 0 && len(periods) < maxPeriods; {
				p, size := readPeriod(words)
				if size > 0 && p.month <= time.December && p.day <= 31 {
					periods = append(periods, p)
				}
				words = words[max(size, 1):]
			}
		}
	}
	return periods
}

// mayHoldDate spares most lines their reading: a date has a year, a month's name, or a unit outside ASCII.
func mayHoldDate(line string) bool {
	for i := range len(line) {
		if line[i] >= utf8.RuneSelf {
			return true
		}
		if i+3 <= len(line) && (i == 0 || line[i-1] < 'A') && dateStarts[startOf(line[i:])] {
			return true
		}
	}
	return false
}

// startOf packs the first three letters or digits of a word, in either case, into a number. Some share one.
func startOf(word string) uint16 {
	return uint16(word[0]&31)<<10 | uint16(word[1]&31)<<5 | uint16(word[2]&31)
}

var dateStarts = func() *[1 << 15]bool {
	var starts [1 << 15]bool
	for word, w := range dateVocabulary {
		if w.class == 'M' {
			starts[startOf(word)] = true
		}
	}
	for decade := firstYear / 10; decade <= lastYear/10; decade++ {
		starts[startOf(strconv.Itoa(decade))] = true
	}
	return &starts
}()

// dateWord is a word of a line, in the terms that dates are made of.
type dateWord struct {
	// class is 'Y' for a year, 'N' for a small number, 'M' for a month's name, 'i' for a word such as "in",
	// 'y', 'm' or 'd' for the Chinese, Japanese and Korean units, '-' for a hyphen or slash, '.' for a dot between
	// digits, and '?' for the rest.
	class byte
	value int
}

// dateForms lists the ways to write a date, the longest first. In fields, y, m and d say what each word gives.
var dateForms = []struct{ classes, fields string }{
	{"YyNmNd", "y m d "}, {"Y-N-N", "y m d"}, {"N.N.Y", "d m y"}, {"Y.N.N", "y m d"}, {"YyNm", "y m "}, {"NmNd", "m d "},
	{"iNMY", " dmy"}, {"iMNY", " mdy"}, {"NMY", "dmy"}, {"MNY", "mdy"}, {"iMY", " my"}, {"iMN", " md"}, {"iNM", " dm"},
	{"iY-N-N", " y m d"}, {"iY-N", " y m"}, {"MY", "my"}, {"iM", " m"}, {"iY", " y"}, {"Yy", "y "},
}

func readPeriod(words []dateWord) (p period, size int) {
forms:
	for _, form := range dateForms {
		if words[0].class != form.classes[0] || len(words) < len(form.classes) {
			continue
		}
		p = period{}
		for i := range len(form.classes) {
			if words[i].class != form.classes[i] {
				continue forms
			}
			switch form.fields[i] {
			case 'y':
				p.year = words[i].value
			case 'm':
				p.month = time.Month(words[i].value)
			case 'd':
				p.day = words[i].value
			}
		}
		return p, len(form.classes)
	}
	return period{}, 0
}

func dateWords(line string) []dateWord {
	words := make([]dateWord, 0, len(line)/4)
	for rest := strings.ToLower(line); rest != ""; {
		if rest[0] == ' ' {
			rest = rest[1:]
			continue
		}
		var word string
		word, rest = cutDateWord(rest)
		if w, known := dateVocabulary[word]; known {
			if w.class != 0 {
				words = append(words, w)
			}
		} else if word == "." && rest != "" && isDigit(rest[0]) {
			words = append(words, dateWord{class: '.'})
		} else if word != "." {
			words = append(words, classifyNumber(word))
		}
	}
	return words
}

// cutDateWord cuts off a run of digits, a run of letters with case, or one other character.
func cutDateWord(text string) (word, rest string) {
	digits := isDigit(text[0])
	for i, r := range text {
		if digits && (r < '0' || r > '9') || !digits && !unicode.IsLower(r) {
			if i == 0 {
				i = len(string(r))
			}
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func classifyNumber(word string) dateWord {
	if !isDigit(word[0]) || len(word) > 4 {
		return dateWord{class: '?'}
	}
	switch number, _ := strconv.Atoi(word); {
	case number >= firstYear && number <= lastYear:
		return dateWord{class: 'Y', value: number}
	case number >= 1 && number <= 31:
		return dateWord{class: 'N', value: number}
	default:
		return dateWord{class: '?'}
	}
}

// dateVocabulary gives the words of dates their class. Those of class 0 are skipped.
var dateVocabulary = func() map[string]dateWord {
	vocabulary := map[string]dateWord{",": {}}
	for class, words := range map[byte]string{
		0:   "st nd rd th of the de del er",
		'i': "in on during since from last early late mid before after until im am vom seit en le el em il nel op в",
		'y': "年 년", 'm': "月 월", 'd': "日 号 일", '-': "- /",
	} {
		for word := range strings.FieldsSeq(words) {
			vocabulary[word] = dateWord{class: class}
		}
	}
	for i, names := range []string{
		"january jan januar janvier enero gennaio janeiro januari января январе ocak",
		"february feb februar février febrero febbraio fevereiro februari февраля феврале şubat",
		"march mar märz mars marzo março maart марта марте mart",
		"april apr avril abril aprile апреля апреле nisan",
		"may mai mayo maggio maio mei мая мае mayıs",
		"june jun juni juin junio giugno junho июня июне haziran",
		"july jul juli juillet julio luglio julho июля июле temmuz",
		"august aug août agosto augustus августа августе ağustos",
		"september sep sept septembre septiembre settembre setembro сентября сентябре eylül",
		"october oct oktober octobre octubre ottobre outubro октября октябре ekim",
		"november nov novembre noviembre novembro ноября ноябре kasım",
		"december dec dezember décembre diciembre dicembre dezembro декабря декабре aralık",
	} {
		for name := range strings.FieldsSeq(names) {
			vocabulary[name] = dateWord{class: 'M', value: i + 1}
		}
	}
	return vocabulary
}()

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
