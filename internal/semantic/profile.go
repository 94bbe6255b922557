package semantic

import (
	"context"
	"errors"
	"math"
	"slices"
	"unicode"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// probes pairs tasks with notes on the same matter in other words. Cosines mean little until it is known what a
// model gives such pairs: one model puts unrelated texts at 0.05, and another at 0.75.
var probes = []struct{ task, note string }{
	{"Customers cannot log in", "Authentication is rejected for every user account."},
	{"Make the home page load faster", "The landing screen is slow to render in browsers."},
	{"The disk is almost full", "We are running out of storage space on the volume."},
	{"Give buyers their money back", "Refunds are issued to the card that paid for the order."},
	{"Book a trip to the seaside", "She is planning a beach holiday in July."},
	{"The doctor changed my medicine", "His physician prescribed a different drug."},
	{"Hire two more programmers", "The team is recruiting software engineers."},
	{"Translate the menus into French", "Localisation of the interface for users in France."},
}

// translations holds the first probes' tasks in German, Korean, Chinese and Russian.
var translations = []string{"Kunden können sich nicht anmelden", "홈페이지가 더 빨리 열리게 해 주세요", "磁盘快满了", "Верните покупателям деньги"}

// profile is what the probes showed of a model.
type profile struct {
	// sample tells this model from another of the same name.
	sample vectors.Vector
	// centre is the mean of the probes' vectors: what all texts have in common.
	centre []float32
	// unrelated is the cosine of texts on different matters, and spread how much higher that of a paraphrase is.
	unrelated, spread float32
	multilingual      bool
}

func measure(ctx context.Context, model embed.Model) (*profile, error) {
	var taskTexts, noteTexts []string
	for _, probe := range probes {
		taskTexts, noteTexts = append(taskTexts, probe.task), append(noteTexts, probe.note)
	}
	tasks, err := embedTexts(ctx, model, embed.Query, taskTexts)
	if err != nil {
		return nil, err
	}
	notes, err := embedTexts(ctx, model, embed.Document, append(noteTexts, translations...))
	if err != nil {
		return nil, err
	}
	p := &profile{sample: tasks[0]}
	if slices.ContainsFunc(slices.Concat(tasks, notes), func(v vectors.Vector) bool { return v.Dimensions() != p.dimensions() }) {
		return nil, errors.New("its vectors differ in length")
	}

	p.centre = make([]float32, p.dimensions())
	for _, v := range slices.Concat(tasks, notes[:len(probes)]) {
		f32.AddScaled(p.centre, 1/float32(2*len(probes)), v.Floats())
	}
	unrelated, related := cosines(tasks, notes[:len(probes)])
	// Rounding hides the noise in a provider's answers.
	round := func(cosine float32) float32 { return float32(math.Round(float64(cosine)*200) / 200) }
	p.unrelated, p.spread = round(f32.Mean(unrelated)), round(f32.Mean(related)-f32.Mean(unrelated))
	const leastSpread, leastDeviations = 0.03, 2
	if p.spread < max(leastSpread, leastDeviations*f32.StdDev(unrelated)) {
		p.spread = max((1-p.unrelated)/2, leastSpread) // the model missed the paraphrases: put them halfway to a copy
	}
	mistranslated, translated := cosines(tasks[:len(translations)], notes[len(probes):])
	p.multilingual = f32.Mean(translated)-f32.Mean(mistranslated) > 0.6*p.spread
	return p, nil
}

// cosines compares two lists: at different places, and at the same place.
func cosines(queries, documents []vectors.Vector) (crossed, paired []float32) {
	for i, query := range queries {
		for j, document := range documents {
			if i == j {
				paired = append(paired, query.Cosine(document))
			} else {
				crossed = append(crossed, query.Cosine(document))
			}
		}
	}
	return crossed, paired
}

func (p *profile) dimensions() int { return p.sample.Dimensions() }

func (p *profile) sameModelAs(other *profile) bool {
	return p.dimensions() == other.dimensions() && p.sample.Cosine(other.sample) > 0.98
}

func (p *profile) similarity(cosine float32) float32 { return (cosine - p.unrelated) / p.spread }

// reads reports whether the model's vector of a text would mean anything. To an English model, all texts in
// another language look alike.
func (p *profile) reads(text string) bool {
	var latin, other int
	for _, r := range text {
		if unicode.Is(unicode.Latin, r) {
			latin++
		} else if unicode.IsLetter(r) {
			other++
		}
	}
	if p.multilingual || latin == 0 {
		return p.multilingual && latin+other > 0
	}
	// A character of Chinese or Korean says as much as several letters.
	if other*8 > latin {
		return false
	}
	var analyzer analysis.Analyzer
	_, language := analyzer.Analyze(text, analysis.English)
	return language == analysis.English
}

func isOverQuota(err error) bool {
	throttled, _ := errors.AsType[embed.Throttled](err)
	return throttled.OverQuota
}

// resumable keeps the vectors of the probes while a quota interrupts a measurement, which would otherwise start
// afresh and never end. It belongs to the goroutine that probes.
type resumable struct {
	embed.Model
	// done holds the vectors of each purpose's first probes.
	done [2][][]float32
}

func (r *resumable) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (_ [][]float32, err error) {
	if rest := texts[len(r.done[purpose]):]; len(rest) > 0 {
		var found [][]float32
		found, err = r.Model.Embed(ctx, purpose, rest)
		r.done[purpose] = append(r.done[purpose], found...)
	}
	return r.done[purpose], err
}
