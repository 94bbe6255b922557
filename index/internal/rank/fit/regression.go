package main

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// ridge draws the weights of standardised features towards 0.
	ridge       = 1
	newtonSteps = 25
	// maxStep keeps Newton's method from overshooting while it is far off, and it has arrived at a step of leastStep.
	maxStep, leastStep = 1.5, 1e-4
)

// choice is some candidates, of which one or none is right. With one candidate, that is an example of a logistic regression.
type choice struct {
	set string
	// candidates holds each one's signals, and labels how sure it is that that one is right.
	candidates [][]event.Signal
	labels     []float64
	weight     float64
	// hasOffset gives it a second intercept, which is its set's and is not kept.
	hasOffset bool
}

// examples holds the choices of one model.
type examples []choice

// design is examples as a matrix: a row for each candidate, with its standardised features and then its intercepts.
type design struct {
	*mat.Dense
	// typical holds each feature's median over the candidates that are right.
	typical, spreads []float64
}

func (e examples) design() design {
	var rows [][]event.Signal
	var weights, right []float64
	var offsets []string
	for _, c := range e {
		rows = append(rows, c.candidates...)
		for _, label := range c.labels {
			weights, right = append(weights, c.weight), append(right, c.weight*label)
		}
		if c.hasOffset && !slices.Contains(offsets, c.set) {
			offsets = append(offsets, c.set)
		}
	}
	features := len(rows[0]) - 1
	d := design{Dense: mat.NewDense(len(rows), features+1+len(offsets), nil)}
	column := make([]float64, len(rows))
	for j := range features {
		for i, signals := range rows {
			column[i] = signals[1+j].Value
		}
		d.typical, d.spreads = append(d.typical, median(column, right)), append(d.spreads, stat.PopStdDev(column, weights)+1e-9)
		for i, value := range column {
			d.Set(i, j, (value-d.typical[j])/d.spreads[j])
		}
	}
	row := 0
	for _, c := range e {
		for range c.candidates {
			d.Set(row, features, 1)
			if c.hasOffset {
				d.Set(row, features+1+slices.Index(offsets, c.set), 1)
			}
			row++
		}
	}
	return d
}

func median(values, weights []float64) float64 {
	values, weights = slices.Clone(values), slices.Clone(weights)
	stat.SortWeighted(values, weights)
	return stat.Quantile(0.5, stat.Empirical, values, weights)
}

// fit finds the weights of a softmax over each choice's candidates and none, by Newton's method.
func (e examples) fit() (rank.Fitted, error) {
	d := e.design()
	_, size := d.Dims()
	beta := make([]float64, size)
	for range newtonSteps {
		var step mat.VecDense
		if err := step.SolveVec(e.derivatives(d, beta)); err != nil {
			return rank.Fitted{}, fmt.Errorf("the regression does not converge: %w", err)
		}
		longest := mat.Norm(&step, math.Inf(1))
		floats.AddScaled(beta, min(maxStep/longest, 1), step.RawVector().Data)
		if longest < leastStep {
			break
		}
	}
	fitted := rank.Fitted{Typical: beta[len(d.typical)], Coefficients: map[string]rank.Coefficient{}}
	for j, signal := range e[0].candidates[0][1:] {
		fitted.Coefficients[signal.Name] = rank.Coefficient{Weight: beta[j] / d.spreads[j], Typical: d.typical[j]}
	}
	return fitted, nil
}

// derivatives returns the negated Hessian of the log-likelihood, and its gradient.
func (e examples) derivatives(d design, beta []float64) (*mat.SymDense, *mat.VecDense) {
	hessian, gradient := mat.NewSymDense(len(beta), nil), mat.NewVecDense(len(beta), nil)
	for j := range beta {
		hessian.SetSym(j, j, ridge)
		gradient.SetVec(j, -ridge*beta[j])
	}
	mean, first := mat.NewVecDense(len(beta), nil), 0
	for _, c := range e {
		logOdds := make([]float64, len(c.labels)+1) // the last is that of none
		for i := range c.labels {
			logOdds[i] = floats.Dot(d.RawRowView(first+i), beta)
		}
		all := floats.LogSumExp(logOdds)
		mean.Zero()
		for i, label := range c.labels {
			row, p := d.RowView(first+i), math.Exp(logOdds[i]-all)
			hessian.SymRankOne(hessian, c.weight*p, row)
			gradient.AddScaledVec(gradient, c.weight*(label-p), row)
			mean.AddScaledVec(mean, p, row)
		}
		hessian.SymRankOne(hessian, -c.weight, mean)
		first += len(c.labels)
	}
	return hessian, gradient
}

// models holds fitted weights by the name of their model.
type models map[string]rank.Fitted

// fitAll fits the models that some questions have right answers for. It skips those that are known.
func fitAll(questions []question, known models) (models, error) {
	all := models{}
	maps.Copy(all, known)
	for name, e := range collect(questions) {
		if _, isKnown := known[name]; isKnown || !slices.ContainsFunc(e, func(c choice) bool { return floats.Sum(c.labels) > 0 }) {
			continue
		}
		var err error
		if all[name], err = e.fit(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

// without fits again those models that a set had a part in.
func (m models) without(set string, questions []question) (models, error) {
	isOwn := func(q question) bool { return q.set == set }
	own := slices.DeleteFunc(slices.Clone(questions), func(q question) bool { return !isOwn(q) })
	blind := maps.Clone(m)
	for name := range collect(own) {
		delete(blind, name)
	}
	return fitAll(slices.DeleteFunc(slices.Clone(questions), isOwn), blind)
}
