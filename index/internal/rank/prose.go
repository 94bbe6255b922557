package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// minCandidates is the least number of documents that are scored.
const minCandidates = 24

// prose is the candidates in one field other than code.
type prose struct {
	*weighed
	candidates []candidate
	timeliness func(ordinal uint32) float32
}

// findProse takes the best passages by BM25, those nearest in meaning, and the turns next to either.
func (r *ranking) findProse(ctx context.Context, field store.Field) (p prose, err error) {
	if r.query.Limit <= 0 || r.view.Population(field).Passages == 0 {
		return p, nil
	}
	if p.weighed, err = r.weigh(ctx, field); err != nil {
		return p, err
	}
	defer r.clearTallies()
	wanted := max(minCandidates, min(r.query.Limit, int(p.passages)))
	contenders, err := r.tallyTerms(ctx, p.weighed, wanted)
	if err != nil {
		return p, err
	}
	p.timeliness = r.timeliness(contenders)
	p.candidates = r.bestPassages(contenders, wanted, p.timeliness)
	r.addCandidates(&p, r.meaning.nearest(wanted))
	r.addCandidates(&p, r.adjacentTurns(p.candidates))
	return p, nil
}

func (r *ranking) addCandidates(p *prose, ordinals []uint32) {
	if len(ordinals) == 0 {
		return
	}
	known := make(map[uint32]bool, len(p.candidates)+len(ordinals))
	for _, c := range p.candidates {
		known[c.ordinal] = true
	}
	for _, ordinal := range ordinals {
		if !known[ordinal] && p.lengths[ordinal] > 0 && r.view.Record(ordinal).Field() == p.field && r.Admits(r.view.Record(ordinal).Document()) {
			known[ordinal], p.candidates = true, append(p.candidates, p.tallyOf(ordinal))
		}
	}
}

// rivalCount is how many candidates after the best show how well the session matches anyway.
const rivalCount = 5

// usualLength is the length feature of a text of some 80 words.
const usualLength = 2.5

// leastSubject keeps a subject of one common word from being held in full.
const leastSubject = 0.3

// scoreProse returns each document's best hit, best first.
func (r *ranking) scoreProse(p prose) []Hit {
	if len(p.candidates) == 0 {
		return nil
	}
	matches, cosines := make([]float32, len(p.candidates)), make([]float32, len(p.candidates))
	for i, c := range p.candidates {
		matches[i] = (c.bm25 + r.fromNeighbours(p.weighed, c.ordinal)) * (1 + p.timeliness(c.ordinal)) / p.fullMatch
		cosines[i] = r.cosine(p.weighed, c)
	}
	shared, bestCosine := r.taskFeatures(p.weighed), slices.Max(cosines)
	shared[rivals] = rivalsOf(matches) * (1 - p.onTopic)
	var around surroundings
	if r.meaning != nil {
		around = r.surroundings(p.weighed)
	}

	hits, all := make([]Hit, len(p.candidates)), make([]features, len(p.candidates))
	for i, c := range p.candidates {
		f := &all[i]
		*f = shared
		f[match], f[likeness], f[length] = logMatch(matches[i]), shareOf(cosines[i], bestCosine), log(1+r.view.Norm(c.ordinal))
		held := c.title / (r.view.TitleWords(c.ordinal) + 1)
		f[title], f[titleInTicket] = sqrt(held), held*p.ticketness()
		f[subjectAmongFew] = c.subject / (p.subjectWeight + leastSubject) * p.smallness()
		f[lengthForTicket] = (f[length] - usualLength) * p.ticketness()
		hits[i] = Hit{Ordinal: c.ordinal, Via: "keyword", model: documentModel, features: f, Words: p.words, Held: c.held}
		if r.isTurn(c.ordinal) {
			hits[i].model = turnModel
		}
		if r.meaning != nil && r.meaning.Embedded(c.ordinal) {
			r.addMeaning(&hits[i], matches[i], around)
		}
	}
	r.addHistory(hits, matches, 1-p.smallness())
	docs := float64(r.projectDocs(p.field))
	for i := range hits {
		logOdds := hits[i].model.logOdds(hits[i].features)
		if docs > 0 {
			hits[i].addSignal(event.Signal{Name: "project_docs", Value: docs, Effect: -docsPenalty * docs})
		}
		hits[i].Score = sigmoid(logOdds - float64(docsPenalty*docs))
	}
	r.sortHits(hits)
	isRepeat := r.repeats()
	hits = slices.DeleteFunc(hits, func(h Hit) bool { return isRepeat(h.Ordinal) })
	r.preferNewer(hits)
	r.lowerWithoutSubject(hits)
	return hits
}

// docsPenalty is what a project's docs lose in log-odds. The sets have no labels for docs, so it is not fitted.
const docsPenalty = 6.2

// projectDocs is 1 for the docs that come with code, and less as far as the task asks for docs. They speak of all that
// the project does, so they match well and seldom help.
func (r *ranking) projectDocs(field store.Field) float32 {
	if field != store.Manual || r.query.Deliberate || r.view.Population(store.Code).Records == 0 || !r.allows(event.KindCode) {
		return 0
	}
	return 1 - r.asksFor(filekind.Prose)/2
}

// rivalsOf is the mean match of the candidates after the best, with one more that matches nothing.
func rivalsOf(matches []float32) (mean float32) {
	sorted := slices.Sorted(slices.Values(matches))
	rivals := sorted[max(len(sorted)-1-rivalCount, 0) : len(sorted)-1]
	for _, match := range rivals {
		mean += match / float32(len(rivals)+1)
	}
	return mean
}

const (
	// forgottenAfter is the logarithm of the number of later tasks, about 400, from which a task is as old as any.
	forgottenAfter = 6
	// batchReach is how many tasks apart two may be to count as of one batch of work.
	batchReach = 6
)

// addHistory describes where the hits that are tasks stand among the session's. Work comes in batches: a task builds on
// the latest ones, and one next to a good match is often part of the same piece. In a small session, all are near.
func (r *ranking) addHistory(hits []Hit, matches []float32, size float32) {
	type task struct{ hit, ago int }
	tasks := make([]task, 0, len(hits))
	for i := range hits {
		if record := r.view.Record(hits[i].Ordinal); record.Document().Kind == event.KindResult || record.Document().Kind == event.KindTask {
			ago := r.view.TasksSince(record.Seq())
			for _, own := range r.own {
				if first, _ := r.view.Record(own).Ordinals(); own == first && r.view.Record(own).Seq() > record.Seq() {
					ago--
				}
			}
			tasks = append(tasks, task{i, ago})
		}
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(a.ago, b.ago) })
	best := slices.Max(matches)
	for i, t := range tasks {
		f := hits[t.hit].features
		f[recency] = size * max(1-log(1+float32(t.ago))/forgottenAfter, 0)
		for _, other := range tasks[max(i-batchReach, 0):min(i+batchReach+1, len(tasks))] {
			if apart := max(t.ago-other.ago, other.ago-t.ago); apart > 0 && apart <= batchReach {
				share := shareOf(matches[other.hit], best)
				f[sameBatch] = max(f[sameBatch], size*share*share*share/float32(apart))
			}
		}
	}
}

// nearEqual is how far a newer document's match may be behind an older one's, as a logarithm, for it to pass that.
const nearEqual = 0.08

// preferNewer lifts a hit to the level of an older one that holds the same of the task's words and is only a little
// ahead. Such a pair is often a fact and its correction. The hits are best first, and stay so.
func (r *ranking) preferNewer(hits []Hit) {
	// A search for segments has up to a thousand hits, so their pairs are sifted by these alone.
	held, matches := make([]search.WordSet, len(hits)), make([]float32, len(hits))
	for i := range hits {
		held[i], matches[i] = hits[i].Held, hits[i].features[match]
	}
	lifted := false
	for i := len(hits) - 1; i > 0; i-- {
		h := &hits[i]
		for j, words := range held[:i] {
			if words != h.Held || words == 0 || matches[j]-matches[i] > nearEqual {
				continue
			}
			if older := &hits[j]; older.model == h.model && r.newestFirst(h.Ordinal, older.Ordinal) < 0 {
				h.setScore(older.Score, "newer_version", 1)
				lifted = true
				break
			}
		}
	}
	if lifted {
		r.sortHits(hits)
	}
}
