package index

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const defaultMinScore = 0.3

type goldenSet struct {
	Documents []event.Knowledge
	Tasks     []struct {
		Subject, Description string
		Want                 []string
	}
}

func readGolden(t *testing.T) (golden goldenSet) {
	data, err := os.ReadFile("testdata/golden.json")
	must(t, err)
	must(t, json.Unmarshal(data, &golden))
	return golden
}

// TestGoldenSet asks for the right documents first and for silence where there are none, in a small session and again
// among a thousand more documents. Those are made of the English documents' own words, so that they compete.
func TestGoldenSet(t *testing.T) {
	golden := readGolden(t)
	var words []string
	for _, document := range golden.Documents {
		if _, language := new(analysis.Analyzer).Analyze(document.Content, analysis.Other); language == analysis.English {
			words = append(words, strings.Fields(document.Content)...)
		}
	}
	for _, rivals := range []int{0, 1000} {
		t.Run(fmt.Sprint(rivals, " rivals"), func(t *testing.T) {
			s, prose, chance := newSession(t), newProse(1), rand.New(rand.NewPCG(1, 1))
			for _, document := range golden.Documents {
				s.apply(document)
			}
			for i := range rivals {
				text := prose.words(16)
				for range 4 {
					text += words[chance.IntN(len(words))] + " "
				}
				s.apply(event.Knowledge{ID: fmt.Sprint("rival-", i), Title: prose.words(3), Content: text})
			}
			for _, task := range golden.Tasks {
				found := s.search(search.Query{Subject: task.Subject, Body: task.Description, MinScore: defaultMinScore}).Ranked
				if len(task.Want) > 0 && len(found) == len(task.Want)+1 {
					found = found[:len(task.Want)] // one near miss may follow
				}
				if got := strings.Join(idsOf(found), " "); got != strings.Join(task.Want, " ") {
					t.Errorf("%q finds %q, want %q", task.Subject, got, task.Want)
				}
			}
		})
	}
}

// prose makes up words whose frequencies fall off as those of real words do.
type prose struct{ ranks *rand.Zipf }

func newProse(seed uint64) prose {
	return prose{rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 8, 30_000)}
}

func (p prose) words(count int) string {
	const consonants, vowels = "bdfgklmnprtvz", "aiou"
	var text []byte
	for range count {
		for rank := p.ranks.Uint64() + 52; rank > 0; rank /= 52 {
			text = append(text, consonants[rank%13], vowels[rank/13%4])
		}
		text = append(text, "x "...)
	}
	return string(text)
}
