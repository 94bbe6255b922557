package rank

import (
	"math"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// model is a logistic regression over some features.
type model struct {
	name string
	// typical is the log-odds of a hit whose every feature has its typical value.
	typical float64
	inputs  []input
}

type input struct {
	feature feature
	coefficient
}

// fitted and coefficient are what weights.go holds.
type (
	fitted struct {
		typical      float64
		coefficients map[string]coefficient
	}
	coefficient struct{ weight, typical float64 }
)

// newModel gives a feature that has not been fitted yet no weight.
func newModel(name string, features ...feature) *model {
	m := &model{name: name, typical: weights[name].typical}
	for _, f := range features {
		m.inputs = append(m.inputs, input{f, weights[name].coefficients[featureNames[f]]})
	}
	return m
}

func (in input) effect(f *features) float64 {
	return float64(in.weight * (float64(f[in.feature]) - in.typical))
}

func (m *model) score(f *features) float64 {
	logOdds := m.typical
	for _, in := range m.inputs {
		logOdds += in.effect(f)
	}
	return 1 / (1 + math.Exp(-logOdds))
}

// Signals says how the score came about: the model, then its features, then what a rule changed. The effects add up to
// the score's log-odds.
func (h *Hit) Signals() []event.Signal {
	if h.Via == "link" {
		return []event.Signal{{Name: "link", Value: 1, Effect: search.LogOdds(h.Score)}}
	}
	if h.model == nil && h.reason == 0 {
		return nil
	}
	if h.model == nil {
		return []event.Signal{{Name: "exact_term", Value: h.reason, Effect: search.LogOdds(h.Score)}}
	}
	signals := []event.Signal{{Name: h.model.name, Value: 1, Effect: h.model.typical}}
	for _, in := range h.model.inputs {
		signals = append(signals, event.Signal{Name: featureNames[in.feature], Value: float64(h.features[in.feature]), Effect: in.effect(h.features)})
	}
	switch change := search.LogOdds(h.Score) - search.LogOdds(h.model.score(h.features)); {
	case h.reason > 0:
		signals = append(signals, event.Signal{Name: "exact_term", Value: h.reason, Effect: change})
	case change > 0:
		signals = append(signals, event.Signal{Name: "newer_version", Value: 1, Effect: change})
	case change < 0:
		signals = append(signals, event.Signal{Name: "further_chunk", Value: 1, Effect: change})
	}
	return signals
}
