// Package excerpt chooses the part of a passage that an agent needs: whole sentences and lines that bear on its task,
// say what was decided or went wrong, or name files.
package excerpt

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Gap stands where text was left out.
const Gap = "[…]"

// maxWords bounds the words that count, so that a set of them is one number.
const maxWords = 63

const shortUnitBytes = 12

// cueBit stands in a set of words for any of the cues.
const cueBit = 1 << maxWords

// cues are the words with which a report gives a decision, a cause or a trap.
var cues = analysis.TermsOf(`decided decision chose agreed instead deliberately intentionally cause root reason never always
	reverted rejected workaround tradeoff caveat gotcha limitation broke wrong deprecated avoid`)

// chooser weighs the parts of a text against a task's words.
type chooser struct {
	words []search.Word
	// maybe has a bit for each word and cue. Most tokens are neither, and one bit tells so.
	maybe [64]uint64
}

func newChooser(words []search.Word) *chooser {
	c := &chooser{words: words[:min(len(words), maxWords)]}
	for _, w := range c.words {
		c.maybe[w.Term/64%64] |= 1 << (w.Term % 64)
	}
	for _, cue := range cues {
		c.maybe[cue/64%64] |= 1 << (cue % 64)
	}
	return c
}

// Choose returns about size bytes of a text, with a [Gap] wherever it leaves some out. The words are the task's, the
// heaviest first.
func Choose(t Text, words []search.Word, size int) string {
	if whole := strings.TrimSpace(t.Text); len(whole) <= max(MinBytes, size/3) {
		return whole
	}
	c := newChooser(words)
	units := splitUnits(t.Text, max(size/2, MinBytes))
	c.findWords(units, t)
	c.weigh(units, t.Text)

	order := make([]*unit, len(units))
	for i := range units {
		order[i] = &units[i]
	}
	slices.SortStableFunc(order, func(a, b *unit) int { return cmp.Compare(b.worth, a.worth) })
	used, said := 0, make([]string, 0, 16)
	for i, u := range order {
		text := strings.TrimSpace(t.Text[u.start:u.end])
		// A short line, such as a fence or a bracket, means something each time.
		isRepeat := len(text) > shortUnitBytes && slices.Contains(said, text)
		u.chosen = i == 0 || u.worth >= leastWorth && used+u.end-u.start <= size && !isRepeat
		if u.chosen {
			used += u.end - u.start
			said = append(said, text)
		}
	}
	if used == len(t.Text) {
		return strings.TrimSpace(t.Text)
	}
	return joinChosen(units, t.Text, used+used/8)
}

// findWords notes which words each unit holds.
func (c *chooser) findWords(units []unit, t Text) {
	for i := range t.Outline.len() {
		term, offset := t.Outline.token(i)
		if c.maybe[term/64%64]&(1<<(term%64)) == 0 {
			continue
		}
		for len(units) > 1 && offset-t.start >= units[0].end {
			units = units[1:]
		}
		if at := slices.IndexFunc(c.words, func(w search.Word) bool { return shortTerm(w.Term) == term }); at >= 0 {
			units[0].words |= 1 << at
		}
		if slices.ContainsFunc(cues, func(cue analysis.Term) bool { return shortTerm(cue) == term }) {
			units[0].words |= cueBit
		}
	}
}

// What a unit is worth. The one that holds the most of the task has 1 for that.
const (
	// leadWorth is that of a text's first sentence, which mostly sums it up. It fades over leadBytes.
	leadWorth = 0.6
	leadBytes = 400
	cueWorth  = 0.4
	fileWorth = 0.2
	// proseWorth lets plain sentences fill what room is left.
	proseWorth = 0.1
	// A unit has these shares of the worth of the one before and after it, as an answer follows its question.
	followingShare = 0.5
	precedingShare = 0.25
	// Routine, such as a log or a list of the checks that passed, is worth only routineShare of its words.
	routineShare = 0.5
	leastWorth   = 0.1
)

func (c *chooser) weigh(units []unit, text string) {
	// A word counts for less the more units hold it, so that one line beats a log that says the same again and again.
	var holders [maxWords]int
	for _, u := range units {
		for set := u.words &^ cueBit; set != 0; set &= set - 1 {
			holders[bits.TrailingZeros64(set)]++
		}
	}
	var most float32
	for i := range units {
		u := &units[i]
		for set := u.words &^ cueBit; set != 0; set &= set - 1 {
			word := bits.TrailingZeros64(set)
			u.worth += c.words[word].Weight / float32(math.Sqrt(float64(holders[word])))
		}
		most = max(most, u.worth)
	}
	var before float32
	for i := range units {
		u := &units[i]
		if most > 0 {
			u.worth /= most
		}
		if u.routine {
			// Only the lines of a log that the task is about are shown.
			u.worth *= routineShare
			before = 0
			if u.worth < routineShare*routineShare {
				u.worth = 0
			}
			continue
		}
		if i > 0 && !units[i-1].routine {
			units[i-1].worth = max(units[i-1].worth, precedingShare*u.worth)
		}
		own := u.worth + proseWorth + leadWorth*leadBytes/float32(leadBytes+u.start*u.start/leadBytes)
		if u.words&cueBit != 0 {
			own += cueWorth
		}
		if namesFile(text[u.start:u.end]) {
			own += fileWorth
		}
		u.worth, before = max(own, followingShare*before), own
	}
}

// joinChosen marks each run of units that is left out. The mark has a line of its own if the run had.
func joinChosen(units []unit, text string, size int) string {
	out := make([]byte, 0, size)
	for i, u := range units {
		switch {
		case u.chosen:
			out = append(out, text[u.start:u.end]...)
		case i == len(units)-1:
			out = append(bytes.TrimRight(out, " \n"), " "+Gap...)
		case units[i+1].chosen && text[u.end-1] == '\n':
			out = append(out, Gap+"\n"...)
		case units[i+1].chosen:
			out = append(out, Gap+" "...)
		}
	}
	return string(bytes.TrimSpace(out))
}
