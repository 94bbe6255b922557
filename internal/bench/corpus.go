package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

type corpus []pair

// pair is a task and then its result, both with the same text.
type pair struct {
	Session string `json:"session"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	Text    string `json:"text"`
	// Keywords is what the peers search for: the first ten, as their users would write it.
	Keywords []string `json:"keywords"`
}

func (p pair) task() event.Task {
	return event.Task{ID: p.ID, Subject: p.Title, Description: p.Text, Remember: new(false)}
}

func (p pair) result() event.Result {
	return event.Result{TaskID: p.ID, Subject: p.Title, Output: p.Text}
}

var word = regexp.MustCompile(`[\pL\pN]{3,}`)

func readCorpus(path string) (texts corpus, err error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	for lines := json.NewDecoder(bytes.NewReader(file.Text)); lines.More(); {
		var p pair
		if err := lines.Decode(&p); err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", path, len(texts)+1, err)
		}
		for _, keyword := range word.FindAllString(strings.ToLower(p.Title+" "+p.Text), 100) {
			if len(p.Keywords) < 10 && !analysis.IsStopWord(keyword) && !slices.Contains(p.Keywords, keyword) {
				p.Keywords = append(p.Keywords, keyword)
			}
		}
		if len(p.Keywords) > 0 {
			texts = append(texts, p)
		}
	}
	if len(texts) == 0 {
		return nil, fmt.Errorf("%s has no document with a title or a text", path)
	}
	return texts, nil
}

// pairs deals texts round the sessions, each of which starts at another place in the corpus.
func (c corpus) pairs(prefix string, sessions, count int) []pair {
	work := make([]pair, count)
	for i := range work {
		work[i] = c[(i/sessions+i%sessions*300)%len(c)]
		work[i].Session, work[i].ID = fmt.Sprint(prefix, i%sessions), fmt.Sprint(prefix, "-", i)
	}
	return work
}

// documents makes more documents than the corpus has, each from the halves of two texts, so that none is a copy.
func (c corpus) documents(count int) iter.Seq[event.Knowledge] {
	middle := func(text string) int { return max(0, strings.LastIndexByte(text[:len(text)/2], ' ')) }
	return func(yield func(event.Knowledge) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		for n := range count {
			first, second := c[n%len(c)], c[random.IntN(len(c))]
			content := first.Text[:middle(first.Text)] + second.Text[middle(second.Text):]
			if !yield(event.Knowledge{ID: fmt.Sprint("d", n), Kind: event.KindKnowledge, Title: first.Title, Content: content}) {
				return
			}
		}
	}
}
