package main

import (
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// This file turns questions into each model's examples.

// The models that are not fitted on one candidate at a time.
const (
	codeModel        = "code"
	declarationModel = "declaration"
	subjectModel     = "subject"
)

// helps is the label of each grade: how sure it is that such a hit helps.
var helps = [...]float64{0, 0.85, 1}

// These say how much all of a set's questions in one scenario count, in questions. Real tickets count most, and the rest
// keep a score's meaning the same elsewhere.
var (
	proseSay   = map[scenario]float64{onBoard: 600, bySubject: 100, inCorpus: 300, present: 150, absent: 215, onTopic: 10, foreign: 100, foreignToCode: 10}
	codeSay    = map[scenario]float64{forFiles: 40, filesByTitle: 16, forLines: 40, inCorpus: 60, present: 20, absent: 20, foreignToCode: 40}
	subjectSay = map[scenario]float64{bySubject: 100, filesByTitle: 50, inCorpus: 100, present: 50, short: 100, routine: 100, routineAmongFew: 50}
)

// With meaning, the features tell a ticket from a short question, so tickets can have more say at little cost to the
// rest. A wrong hit on a board counts for more too: meaning then makes a brief cleaner, where it would make it longer.
const (
	meaningModel         = "document_with_meaning"
	ticketSayWithMeaning = 3.3
	noiseWithMeaning     = 1.5
)

// collect gathers the examples of each model.
func collect(questions []question) map[string]examples {
	type group struct {
		set      string
		scenario scenario
		meaning  bool
	}
	sizes := map[group]float64{}
	for _, q := range questions {
		if q.grades != nil || q.asksNothing() || q.scenario == short {
			sizes[group{q.set, q.scenario, q.meaning}]++
		}
	}
	byModel := map[string]examples{}
	for _, q := range questions {
		if q.grades == nil && !q.asksNothing() && q.scenario != short {
			continue
		}
		share := 1 / sizes[group{q.set, q.scenario, q.meaning}]
		if q.subject != nil && !q.meaning && subjectSay[q.scenario] > 0 {
			byModel[subjectModel] = append(byModel[subjectModel], q.subjectChoice(share*subjectSay[q.scenario]))
		}
		if q.grades == nil {
			continue
		}
		for _, model := range []string{codeModel, declarationModel} {
			if c, isUsable := q.codeChoice(model, q.emphasis*share*codeSay[q.scenario]); isUsable {
				byModel[model] = append(byModel[model], c)
			}
		}
		for _, c := range q.candidates {
			if model := c.model(); model != codeModel && model != declarationModel && proseSay[q.scenario] > 0 {
				byModel[model] = append(byModel[model], q.proseChoice(c, q.emphasis*share*proseSay[q.scenario]))
			}
		}
	}
	return byModel
}

func (c candidate) model() string { return c.signals[0].Name }

func (q question) asksNothing() bool { return q.scenario == routine || q.scenario == routineAmongFew }

func (q question) subjectChoice(weight float64) choice {
	label := 1.0
	if q.asksNothing() {
		label = 0
	}
	return choice{candidates: [][]event.Signal{q.subject}, labels: []float64{label}, weight: weight}
}

// codeChoice sets files, or a file's declarations, against each other. A question whose right answer is no candidate teaches nothing.
func (q question) codeChoice(model string, weight float64) (all choice, isUsable bool) {
	all.weight = weight
	var right []int
	for _, c := range q.candidates {
		if c.model() != model {
			continue
		}
		if q.grades[c.id] == 2 {
			right = append(right, len(all.candidates))
		}
		all.candidates = append(all.candidates, c.signals)
	}
	all.labels = make([]float64, len(all.candidates))
	for _, i := range right {
		all.labels[i] = 1 / float64(len(right))
	}
	needsNone := q.scenario == foreignToCode || q.scenario == absent
	return all, weight > 0 && len(all.candidates) > 0 && (len(right) > 0 || needsNone)
}

func (q question) proseChoice(c candidate, weight float64) choice {
	label := helps[q.grades[c.id]]
	if c.model() == meaningModel && (q.scenario == onBoard || q.scenario == foreign) {
		weight *= ticketSayWithMeaning
		if q.scenario == onBoard && label == 0 {
			weight *= noiseWithMeaning
		}
	}
	// The labels of a corpus of documents name the one answer, and pass over the many documents that would help a little.
	// They teach the order of hits, and not how likely they are.
	hasOffset := q.scenario == inCorpus && slices.Contains([]string{"document", meaningModel}, c.model())
	return choice{set: q.set, candidates: [][]event.Signal{c.signals}, labels: []float64{label}, weight: weight, hasOffset: hasOffset}
}
