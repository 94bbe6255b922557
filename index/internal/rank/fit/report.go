package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// A brief's defaults.
const (
	minScore  = 0.3
	proseHits = 5
	codeHits  = 3
	// smallSize is the size of the small sessions that are reported.
	smallSize = 10
)

// figures collects the values of each mean, by its name.
type figures map[string][]float64

func (f figures) add(name string, value float64) { f[name] = append(f[name], value) }

func (f figures) count(name string, holds bool) {
	if holds {
		f.add(name, 1)
	} else {
		f.add(name, 0)
	}
}

func (f figures) String() string {
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		cells = append(cells, fmt.Sprintf("%s %.3f", name, stat.Mean(f[name], nil)))
	}
	return strings.Join(cells, ", ")
}

// measure adds what a brief would hold to the figures of docs/measurements.md#relevance.
func (f figures) measure(q question) {
	holds := func(ids []string, labels map[string]int) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return labels[id] == 2 })
	}
	grades, isSilent := slices.Collect(maps.Values(q.grades)), len(q.hits)+len(q.places) == 0
	switch q.scenario {
	case onBoard:
		f.add("hits", float64(len(q.hits)))
		if q.links != nil {
			f.count("linked", holds(q.hits, q.links))
		}
		if q.grades == nil {
			return
		}
		if best := slices.Max(grades); best == 2 {
			f.count("kept", holds(q.hits, q.grades))
		} else if best == 0 {
			f.count("silent", isSilent)
		}
		for _, id := range q.hits {
			f.count("useful", q.grades[id] > 0)
		}
	case foreign, foreignToCode, routine:
		f.count(string(q.scenario), isSilent)
	case forFiles:
		f.count("top3", holds(q.order[:min(len(q.order), 3)], q.grades))
		f.count("file", holds(q.places, q.grades))
		f.count("line", q.hasLine)
		for _, id := range q.hits {
			f.count("right", q.grades[id] > 0)
		}
	case filesByTitle:
		f.count("by title", holds(q.places, q.grades))
	case inCorpus:
		var gain, ideal float64
		answers := len(slices.DeleteFunc(grades, func(grade int) bool { return grade < 2 }))
		for i := range 10 {
			if i < len(q.order) && q.grades[q.order[i]] == 2 {
				gain += 1 / math.Log2(float64(i+2))
			}
			if i < answers {
				ideal += 1 / math.Log2(float64(i+2))
			}
		}
		f.add("nDCG@10", gain/max(ideal, 1))
	case present:
		if q.size == smallSize {
			f.count("kept among ten", holds(q.hits, q.grades))
		}
	case absent:
		if q.size == smallSize {
			f.count("silent among ten", isSilent)
		}
	}
}

// report prints the figures of some questions, by words alone and with meaning.
func report(out io.Writer, name string, questions []question) {
	byWords, withMeaning := figures{}, figures{}
	for _, q := range questions {
		if q.meaning {
			withMeaning.measure(q)
		} else {
			byWords.measure(q)
		}
	}
	if len(byWords) > 0 {
		fmt.Fprintf(out, "%s: %v\n", name, byWords)
	}
	if len(withMeaning) > 0 {
		fmt.Fprintf(out, "%s, with meaning: %v\n", name, withMeaning)
	}
}
