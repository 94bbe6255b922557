package analysis

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// usageTable is written by ./count. A line has the logarithm of a rate, a spread, and the terms that have both.
//
//go:embed words/usage.txt
var usageTable string

// Usage is how software projects use a term in their commit messages.
type Usage struct {
	// Rate is the median number of messages that hold it, for each word written.
	Rate float32
	// Spread is the standard deviation of the logarithm of that rate, between projects. All of them commit, rename and
	// simplify about as often, while only some speak of invoices.
	Spread float32
}

// LeastRate is the rate below which a term is not in the table.
const LeastRate = 3e-5

var usages = sync.OnceValue(func() map[Term]Usage {
	usages := make(map[Term]Usage, strings.Count(usageTable, " "))
	for line := range strings.Lines(usageTable) {
		fields := strings.Fields(line)
		logRate, _ := strconv.ParseFloat(fields[0], 32) // a test reads the table
		spread, _ := strconv.ParseFloat(fields[1], 32)
		usage := Usage{Rate: float32(math.Exp(logRate)), Spread: float32(spread)}
		for _, term := range fields[2:] {
			usages[hash(wordSeed, term)] = usage
		}
	}
	return usages
})

// People say common words more often to an agent than in a commit message, so these rates are the least that they have.
const (
	everydayRate = 1.5e-3
	familiarRate = 3e-4
)

// unlistedSpread is that of the rarest terms, which the table lacks.
const unlistedSpread = 1.8

// UsageOf returns the usage of a token's term. What the table lacks follows from the term's rarity.
func UsageOf(term Term, rarity float32) Usage {
	usage, listed := usages()[term]
	if !listed {
		usage = Usage{Rate: LeastRate, Spread: unlistedSpread * rarity}
	}
	switch rarity {
	case everydayRarity:
		return Usage{Rate: max(usage.Rate, everydayRate), Spread: usage.Spread / 2}
	case familiarRarity:
		return Usage{Rate: max(usage.Rate, familiarRate), Spread: usage.Spread}
	default:
		return usage
	}
}

// evenSpread is the spread that even the most evenly used words have.
const evenSpread = 0.4

// Topicality says how much the term is about some projects and not others. It is about 1 for a word such as "invoice".
func (u Usage) Topicality() float32 { return max(u.Spread-evenSpread, 0) }

// Telling is what a token tells by some measure, and how many words it stands for.
type Telling struct{ Value, Words float32 }

// MostTelling adds up the values of the best three words' worth, so that a long text gains nothing by its length. It
// reorders them.
func MostTelling(all []Telling) (sum float32) {
	slices.SortFunc(all, func(a, b Telling) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(b.Words, a.Words)) })
	left := float32(3)
	for _, each := range all {
		words := min(each.Words, left)
		sum += float32(words * max(each.Value, 0))
		left -= words
	}
	return sum
}

// Topicality is that of a text's most topical words: near 0 for "ok, go ahead", and from about 1.5 for a text with a subject.
func Topicality(text string) float32 {
	tokens, _ := new(Analyzer).Analyze(text, English)
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Compare(a.Term, b.Term) })
	var all []Telling
	for _, token := range slices.CompactFunc(tokens, func(a, b Token) bool { return a.Term == b.Term }) {
		all = append(all, Telling{UsageOf(token.Term, token.Rarity).Topicality(), token.Words})
	}
	return MostTelling(all)
}
