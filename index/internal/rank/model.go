package rank

import (
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// model is a regression of log-odds on some features.
type model struct {
	name string
	// typical is the log-odds of a hit whose every feature has its typical value.
	typical float64
	inputs  []input
}

type input struct {
	feature feature
	Coefficient
}

// Fitted and Coefficient are what weights.go holds.
type (
	Fitted struct {
		Typical      float64
		Coefficients map[string]Coefficient
	}
	Coefficient struct{ Weight, Typical float64 }
)

// models holds every model, for [UseWeights].
var models []*model

func newModel(name string, features ...feature) *model {
	m := &model{name: name}
	for _, f := range features {
		m.inputs = append(m.inputs, input{feature: f})
	}
	m.use(weights[name])
	models = append(models, m)
	return m
}

// use gives a feature that has not been fitted yet no weight.
func (m *model) use(fitted Fitted) {
	m.typical = fitted.Typical
	for i, in := range m.inputs {
		m.inputs[i].Coefficient = fitted.Coefficients[featureNames[in.feature]]
	}
}

// UseWeights lets the fitting program try weights, by the names of their models. The other models go back to those of
// weights.go. No search may be running.
func UseWeights(tried map[string]Fitted) {
	for _, m := range models {
		if fitted, isTried := tried[m.name]; isTried {
			m.use(fitted)
		} else {
			m.use(weights[m.name])
		}
	}
}

// FeatureCount says how many signals after a model's own are its features'.
func FeatureCount(name string) int {
	return len(models[slices.IndexFunc(models, func(m *model) bool { return m.name == name })].inputs)
}

func (in input) effect(f *features) float64 {
	return float64(in.Weight * (float64(f[in.feature]) - in.Typical))
}

// signal gives a feature's effect as far as it passes some base.
func (in input) signal(f *features, base float64) event.Signal {
	return event.Signal{Name: featureNames[in.feature], Value: float64(f[in.feature]), Effect: in.effect(f) - base}
}

func (m *model) logOdds(f *features) float64 {
	logOdds := m.typical
	for _, in := range m.inputs {
		logOdds += in.effect(f)
	}
	return logOdds
}

func sigmoid(logOdds float64) float64 { return 1 / (1 + math.Exp(-logOdds)) }

// signals returns the model's own signal, and then its features'.
func (m *model) signals(f *features) []event.Signal {
	signals := []event.Signal{{Name: m.name, Value: 1, Effect: m.typical}}
	for _, in := range m.inputs {
		signals = append(signals, in.signal(f, 0))
	}
	return signals
}

// addSignal records what has changed a hit's score, apart from its model.
func (h *Hit) addSignal(signal event.Signal) { h.changes = append(slices.Clip(h.changes), signal) }

// setScore changes a hit's score by a rule.
func (h *Hit) setScore(score float64, rule string, value float64) {
	h.addSignal(event.Signal{Name: rule, Value: value, Effect: search.LogOdds(score) - search.LogOdds(h.Score)})
	h.Score = score
}

// Signals says how the score came about: the model, then its features, then what a rule changed. The effects add up to
// the score's log-odds.
func (h *Hit) Signals() []event.Signal {
	switch {
	case h.Via == "link":
		return []event.Signal{{Name: "link", Value: 1, Effect: search.LogOdds(h.Score)}}
	case h.model != nil:
		return append(h.model.signals(h.features), h.changes...)
	case h.reason > 0:
		return []event.Signal{{Name: "exact_term", Value: h.reason, Effect: search.LogOdds(h.Score)}}
	default:
		return nil
	}
}
