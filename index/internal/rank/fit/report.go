package main

import (
	"cmp"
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
	minScore    = 0.3
	prosePlaces = 5
	codePlaces  = 3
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

// order returns a question's candidates, best first, and how many a brief would show. It reports false if one of them
// has no model.
func (m models) order(q question) (ids []string, shown int, ok bool) {
	scores, places := map[string]float64{}, prosePlaces
	for _, c := range q.candidates {
		w := m[c.signals[0].Name]
		if w == nil {
			return nil, 0, false
		}
		if scores[c.id], ids = w.score(c.signals), append(ids, c.id); scores[c.id] >= minScore {
			shown++
		}
		if c.isFile {
			places = codePlaces
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return ids, min(shown, places), true
}

// measure adds what a brief would hold to the figures that docs/relevance.md defines.
func (f figures) measure(q question, order []string, shown int) {
	hits, grades := order[:shown], slices.Collect(maps.Values(q.grades))
	holds := func(labels map[string]int) bool {
		return slices.ContainsFunc(hits, func(id string) bool { return labels[id] == 2 })
	}
	switch q.scenario {
	case onBoard:
		f.add("hits", float64(shown))
		if q.links != nil {
			f.count("linked", holds(q.links))
		}
		if q.grades == nil {
			return
		}
		if best := slices.Max(grades); best == 2 {
			f.count("kept", holds(q.grades))
		} else if best == 0 {
			f.count("silent", shown == 0)
		}
		for _, id := range hits {
			f.count("useful", q.grades[id] > 0)
		}
	case foreign, chatter:
		f.count(string(q.scenario), shown == 0)
	case forFiles:
		f.count("changed file", holds(q.grades))
	case inCorpus:
		var gain, ideal float64
		answers := len(slices.DeleteFunc(grades, func(grade int) bool { return grade < 2 }))
		for i := range 10 {
			if i < len(order) && q.grades[order[i]] == 2 {
				gain += 1 / math.Log2(float64(i+2))
			}
			if i < answers {
				ideal += 1 / math.Log2(float64(i+2))
			}
		}
		f.add("nDCG@10", gain/max(ideal, 1))
	case present:
		if q.size == smallSize {
			f.count("kept among ten", holds(q.grades))
		}
	case absent:
		if q.size == smallSize {
			f.count("silent among ten", shown == 0)
		}
	}
}

// report prints a set's figures under some models, by words alone and with meaning.
func report(out io.Writer, set string, questions []question, m models) {
	for _, meaning := range []bool{false, true} {
		f := figures{}
		name := map[bool]string{false: set, true: set + ", with meaning"}[meaning]
		for _, q := range questions {
			if q.set != set || q.meaning != meaning {
				continue
			}
			order, shown, ok := m.order(q)
			if !ok {
				fmt.Fprintf(out, "%s: no other set has documents of its sort\n", name)
				return
			}
			f.measure(q, order, shown)
		}
		if len(f) > 0 {
			fmt.Fprintf(out, "%s: %v\n", name, f)
		}
	}
}
