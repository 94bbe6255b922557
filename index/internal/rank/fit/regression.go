package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// helps is the label of each grade: how sure it is that such a hit helps.
var helps = [...]float64{0, 0.85, 1}

// say is how much all of a set's questions in one scenario count, in questions. A real ticket on a real board counts
// most, and the rest keep a score's meaning the same elsewhere.
var say = map[scenario]float64{
	onBoard: 600, bySubject: 100, forFiles: 300, inCorpus: 300, present: 150, absent: 215, onTopic: 10, foreign: 50, chatter: 50,
}

// With meaning, the features tell a ticket from a short question, so tickets can have more say at little cost to the
// rest. A wrong hit on a board counts for more too: meaning then makes a brief cleaner, where it would make it longer.
const (
	meaningModel         = "document_with_meaning"
	ticketSayWithMeaning = 3.3
	noiseWithMeaning     = 1.5
)

const (
	// ridge draws the weights of standardised features towards 0.
	ridge       = 1
	newtonSteps = 12
)

// weights is a fitted model. typical holds each feature's median over the hits that help.
type weights struct {
	names           []string
	weight, typical []float64
	// logOdds is that of a hit with the typical values.
	logOdds float64
}

func (w *weights) score(signals []event.Signal) float64 {
	logOdds := w.logOdds
	for i, signal := range signals[1:] {
		logOdds += w.weight[i] * (signal.Value - w.typical[i])
	}
	return sigmoid(logOdds)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// examples holds the judged candidates of one model.
type examples struct {
	names           []string
	values          [][]float64
	labels, weights []float64
	// offsets gives each example an intercept. All have the first, and some a second that is not kept.
	offsets []int
	groups  []string
}

// collect gathers the examples of each model, from the sets that counts lets through.
func collect(questions []question, counts func(set string) bool) map[string]*examples {
	type group struct {
		set      string
		scenario scenario
		meaning  bool
	}
	sizes := map[group]float64{}
	for _, q := range questions {
		if q.grades != nil {
			sizes[group{q.set, q.scenario, q.meaning}]++
		}
	}
	byModel := map[string]*examples{}
	for _, q := range questions {
		for _, c := range q.candidates {
			if model := c.signals[0].Name; q.grades != nil && counts(q.set) {
				if byModel[model] == nil {
					byModel[model] = &examples{}
				}
				byModel[model].add(q, c, q.emphasis*say[q.scenario]/sizes[group{q.set, q.scenario, q.meaning}])
			}
		}
	}
	return byModel
}

func (e *examples) add(q question, c candidate, weight float64) {
	if e.names == nil {
		e.groups = []string{""}
		for _, signal := range c.signals[1:] {
			e.names = append(e.names, signal.Name)
		}
	}
	values := make([]float64, len(e.names))
	for i := range values {
		values[i] = c.signals[1+i].Value
	}
	// The labels of a corpus of documents name the one answer, and pass over the many documents that would help a little. They teach the
	// order of hits, and not how likely they are.
	offset := 0
	if q.scenario == inCorpus && !c.isFile && !c.isTurn {
		if offset = slices.Index(e.groups, q.set); offset < 0 {
			offset, e.groups = len(e.groups), append(e.groups, q.set)
		}
	}
	label := helps[q.grades[c.id]]
	if c.signals[0].Name == meaningModel && (q.scenario == onBoard || q.scenario == foreign) {
		if weight *= ticketSayWithMeaning; q.scenario == onBoard && label == 0 {
			weight *= noiseWithMeaning
		}
	}
	if c.isFile && filekind.RoleOf(c.id) != filekind.Source {
		label *= besideSource
	} else if c.isFile && label > 0 {
		weight *= readPerChanged
	}
	e.values, e.labels, e.weights, e.offsets = append(e.values, values), append(e.labels, label), append(e.weights, weight), append(e.offsets, offset)
}

// readPerChanged makes up for the files that a task has to read and does not change, which have no labels.
const readPerChanged = 2.5

// besideSource is what a changed test or manual helps, beside a changed source file: it follows from that.
const besideSource = 0.3

// fit finds the weights by Newton's method.
func (e *examples) fit() (*weights, error) {
	n := len(e.names)
	size := n + len(e.groups)
	w := &weights{names: e.names, weight: make([]float64, n), typical: make([]float64, n)}
	spreads, column, helpful := make([]float64, n), make([]float64, len(e.values)), make([]float64, len(e.values))
	floats.MulTo(helpful, e.labels, e.weights)
	x := mat.NewDense(len(e.values), size, nil)
	for j := range n {
		for i, values := range e.values {
			column[i] = values[j]
		}
		w.typical[j], spreads[j] = median(column, helpful), stat.PopStdDev(column, e.weights)+1e-9
		for i, value := range column {
			x.Set(i, j, (value-w.typical[j])/spreads[j])
		}
	}
	for i, offset := range e.offsets {
		x.Set(i, n, 1)
		x.Set(i, n+offset, 1)
	}

	beta := mat.NewVecDense(size, nil)
	for range newtonSteps {
		hessian, gradient := mat.NewSymDense(size, nil), mat.NewVecDense(size, nil)
		for i, label := range e.labels {
			row := x.RowView(i)
			p := sigmoid(mat.Dot(row, beta))
			hessian.SymRankOne(hessian, e.weights[i]*p*(1-p), row)
			gradient.AddScaledVec(gradient, e.weights[i]*(label-p), row)
		}
		for j := range size {
			hessian.SetSym(j, j, hessian.At(j, j)+ridge)
		}
		gradient.AddScaledVec(gradient, -ridge, beta)
		var step mat.VecDense
		if err := step.SolveVec(hessian, gradient); err != nil {
			return nil, fmt.Errorf("the regression does not converge: %w", err)
		}
		beta.AddVec(beta, &step)
	}
	floats.DivTo(w.weight, beta.RawVector().Data[:n], spreads)
	w.logOdds = beta.AtVec(n)
	return w, nil
}

func median(values, weights []float64) float64 {
	values, weights = slices.Clone(values), slices.Clone(weights)
	stat.SortWeighted(values, weights)
	return stat.Quantile(0.5, stat.Empirical, values, weights)
}

// models holds fitted weights by the name of their model.
type models map[string]*weights

func fitAll(questions []question, counts func(set string) bool) (models, error) {
	all := models{}
	for name, e := range collect(questions, counts) {
		if floats.Dot(e.labels, e.weights) == 0 {
			continue
		}
		var err error
		if all[name], err = e.fit(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}
