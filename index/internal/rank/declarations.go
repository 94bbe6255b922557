package rank

import (
	"cmp"
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// declarationWords is the usual length of a declaration, for its BM25.
	declarationWords = 60
	// preambleShare is what is left of the match of a stretch that holds little but imports.
	preambleShare = 0.3
	// furtherDeclaration lowers the log-odds of all but a file's best declaration, so that hits spread over files.
	furtherDeclaration = 0.9
)

// declaration is what the task's terms add up to in one declaration of a file.
type declaration struct {
	features
	// best is the chunk to show.
	best  candidate
	words float32
	// value adds up one term at a time.
	value   float32
	logOdds float64
}

// hasEvidence reports whether the task points to a declaration. The first of a record holds the words of the file's path, so
// those alone do not count for it.
func (r *ranking) hasEvidence(d *declaration) bool {
	if d.features[namedLine]+d.features[inParent] > 0 {
		return true
	}
	if first, _ := r.view.Record(d.best.ordinal).Ordinals(); d.best.ordinal == first {
		return d.features[inDeclaration]+d.features[inName] > 0
	}
	return d.best.held != 0
}

// outline is a record's declarations.
type outline struct {
	record *store.Record
	all    []declaration
	// owners holds the declaration of each chunk, from the record's first on.
	owners []*declaration
}

func (o *outline) at(ordinal uint32) *declaration {
	first, _ := o.record.Ordinals()
	return o.owners[ordinal-first]
}

// scoreDeclarations returns a hit for each declaration of a file that has any of the task's words, best first, or else for
// its likeliest. The best has the file's score, and the others less by as much as they are behind it.
func (r *ranking) scoreDeclarations(file Hit, w *weighed, terms []codeTerm, named mentions) (hits []Hit, err error) {
	d := r.view.Record(file.Ordinal).Document()
	var namedChunks []uint32
	if lines := named.linesIn(d.ID); len(lines) > 0 {
		if namedChunks, err = r.view.ChunksAt(d, lines); err != nil {
			return nil, err
		}
	}
	var all []*declaration
	for _, record := range d.Records() {
		o, err := r.tallyDeclarations(record, w, terms, namedChunks)
		if err != nil {
			return nil, err
		}
		for i := range o.all {
			all = append(all, &o.all[i])
		}
	}
	for _, each := range all {
		each.logOdds = declarationModel.logOdds(&each.features)
	}
	slices.SortStableFunc(all, func(a, b *declaration) int { return cmp.Compare(b.logOdds, a.logOdds) })
	for i, each := range all {
		if i > 0 && !r.hasEvidence(each) {
			continue
		}
		h := file
		h.Ordinal, h.Held = each.best.ordinal, each.best.held
		if r.query.Signals {
			for _, in := range declarationModel.inputs {
				h.addSignal(in.signal(&each.features, in.effect(&all[0].features)))
			}
		}
		if i > 0 {
			h.addSignal(event.Signal{Name: "further_declaration", Value: 1, Effect: -furtherDeclaration})
			h.Score = sigmoid(search.LogOdds(file.Score) + each.logOdds - all[0].logOdds - furtherDeclaration)
		}
		hits = append(hits, h)
		if len(hits) == max(maxPlacesOfFile, r.query.Limit) {
			break
		}
	}
	return hits, nil
}

func (r *ranking) outlineOf(record *store.Record) (*outline, error) {
	continuations, err := r.view.Postings(store.Defined, store.Continuation)
	first, end := record.Ordinals()
	o := &outline{record: record, all: make([]declaration, 0, end-first), owners: make([]*declaration, end-first)}
	goesOn := make([]bool, end-first)
	for p := range continuations.Within(record) {
		goesOn[p.Ordinal()-first] = true
	}
	for i := range o.owners {
		if i == 0 || !goesOn[i] {
			o.all = append(o.all, declaration{best: candidate{ordinal: first + uint32(i)}})
		}
		o.owners[i] = &o.all[len(o.all)-1]
		o.owners[i].words += float32(r.view.Lengths()[first+uint32(i)])
	}
	return o, err
}

// tallyDeclarations gives each declaration of a record its features. A word counts for less the more of them hold it: the
// words that led to the file are often all over it.
func (r *ranking) tallyDeclarations(record *store.Record, w *weighed, terms []codeTerm, namedChunks []uint32) (*outline, error) {
	o, outlineErr := r.outlineOf(record)
	preambles, err := r.view.Postings(store.Defined, store.Preamble)
	if err := cmp.Or(outlineErr, err); err != nil {
		return nil, err
	}
	first, end := record.Ordinals()
	chunks := make([]candidate, end-first)
	pathTerms := analysis.TermsOf(record.Document().ID)
	for _, t := range terms {
		o.add(inName, &t.defined, t.naming(), func(d *declaration) float32 { return min(d.value/store.MaxCount, 1) })
		o.add(inParent, &t.parent, t.weight/w.fullMatch, func(d *declaration) float32 { return sqrt(d.value / store.MaxCount) })
		for p := range t.postings.Within(record) {
			chunks[p.Ordinal()-first].add(t.term, p, w.strength(p))
		}
		if slices.Contains(pathTerms, t.taskTerm.term) { // the first chunk has the path's words, which are no more about it than about the rest
			continue
		}
		o.add(inDeclaration, &t.postings, t.weight/w.fullMatch, func(d *declaration) float32 {
			length := 1 - lengthPenalty + lengthPenalty*d.words/declarationWords
			return d.value * (saturation + 1) / (d.value + float32(saturation*length))
		})
	}
	for p := range preambles.Within(record) {
		o.at(p.Ordinal()).features[inDeclaration] *= preambleShare
	}
	for i, c := range chunks {
		c.ordinal = first + uint32(i)
		d := o.owners[i]
		if slices.Contains(namedChunks, c.ordinal) {
			d.best, d.features[namedLine] = c, 1
		} else if c.bm25 > d.best.bm25 && d.features[namedLine] == 0 {
			d.best = c
		}
	}
	// Of a long task, any declaration holds little. What counts is which holds the most.
	const slight = 0.03
	var bestText, bestParent float32
	for i := range o.all {
		bestText, bestParent = max(bestText, o.all[i].features[inDeclaration]), max(bestParent, o.all[i].features[inParent])
	}
	for i := range o.all {
		f := &o.all[i].features
		f[inDeclaration] /= bestText + slight
		f[inParent] /= bestParent + slight
		f[declarationLength] = log(o.all[i].words + 5)
	}
	return o, nil
}

// naming is what a term counts for in a declaration's name. A whole identifier counts again, since each of its uses gains
// from each of its words too.
func (t *taskTerm) naming() float32 {
	if t.isIdentifier {
		return 2 * min(t.emphasis(), 1)
	}
	return min(t.emphasis(), 1)
}

// add adds a term to one feature of the declarations that hold it.
func (o *outline) add(to feature, postings *store.PostingList, weight float32, strength func(*declaration) float32) {
	var holders []*declaration
	for p := range postings.Within(o.record) {
		d := o.at(p.Ordinal())
		if d.value == 0 {
			holders = append(holders, d)
		}
		d.value += float32(p.Count())
	}
	if len(holders) == 0 {
		return
	}
	all := float64(len(o.all) + 1)
	weight *= float32(math.Log(all/(float64(len(holders))+0.5)) / math.Log(2*all))
	for _, d := range holders {
		d.features[to] += float32(weight * strength(d))
		d.value = 0
	}
}
