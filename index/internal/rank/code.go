package rank

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	minFiles = 40
	// leastChanged makes a candidate of a file, whatever its words.
	leastChanged = 0.03
	// A file gives at most maxHitsOfFile hits and maxPlacesOfFile places.
	maxHitsOfFile   = 3
	maxPlacesOfFile = 6
)

// code is the declarations that a search found, best first.
type code struct{ hits, places []Hit }

// findCode scores the source files, and then the declarations of the likeliest.
func (r *ranking) findCode(ctx context.Context, history prose) (found code, err error) {
	limit := cmp.Or(r.query.CodeLimit, r.query.Limit)
	if r.view.Population(store.Code).Records == 0 || !r.allows(event.KindCode) || limit <= 0 {
		return found, nil
	}
	w, terms, err := r.weighCode(ctx)
	if err != nil {
		return found, err
	}
	history, err = r.withResults(ctx, history)
	if err != nil {
		return found, err
	}
	similar := r.similarTasks(history)
	tally := r.tallyFiles(w, terms)
	named := r.readMentions()
	if err := r.addChanges(tally, similar); err != nil {
		return found, err
	}
	files, err := r.scoreFiles(w, history, r.chooseFiles(tally, named, max(minFiles, limit)), named, similar)
	if err != nil {
		return found, err
	}
	for i, f := range files {
		d := r.view.Record(f.Ordinal).Document()
		isPlace := r.query.Places && i < search.MaxPlaceFiles
		if r.excluded[d] || !isPlace && (f.Score < r.query.MinScore || len(found.hits) >= limit*maxHitsOfFile) {
			continue
		}
		hits, err := r.scoreDeclarations(f, w, terms, named)
		if err != nil {
			return found, err
		}
		if isPlace {
			found.places = append(found.places, hits[:min(len(hits), maxPlacesOfFile)]...)
		}
		if r.pathPrefix != d.ID { // a search within one file may have all of its hits there
			hits = hits[:min(len(hits), maxHitsOfFile)]
		}
		found.hits = append(found.hits, hits...)
	}
	found.places = r.choosePlaces(found.places)
	r.lowerWithoutSubject(found.hits)
	r.lowerWithoutSubject(found.places)
	r.sortHits(found.hits)
	return found, ctx.Err()
}

func (r *ranking) weighCode(ctx context.Context) (*weighed, []codeTerm, error) {
	w, err := r.weigh(ctx, store.Code)
	if err != nil {
		return nil, nil, err
	}
	terms := make([]codeTerm, len(w.terms))
	for i, t := range w.terms {
		defined, definedErr := r.view.Postings(store.Defined, t.term)
		parent, parentErr := r.view.Postings(store.Parent, t.term)
		path, pathErr := r.view.Postings(store.Path, t.term)
		if err := cmp.Or(definedErr, parentErr, pathErr, ctx.Err()); err != nil {
			return nil, nil, err
		}
		terms[i] = codeTerm{t, defined, parent, path}
	}
	return w, terms, nil
}

// chooseFiles takes the files that match best, those that similar tasks changed, and those that the task names.
func (r *ranking) chooseFiles(tally *fileTally, named mentions, wanted int) (chosen []*file) {
	for _, d := range named.files {
		tally.at(d.FirstPassage())
	}
	type ranked struct {
		*file
		key float32
	}
	all := make([]ranked, len(tally.all))
	for i, f := range tally.all {
		standing := lowStanding + float32((1-lowStanding)*r.asksFor(f.role()))
		all[i] = ranked{f, (f.text + f.path) * standing}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.key != b.key {
			return cmp.Compare(b.key, a.key)
		}
		return cmp.Compare(b.Records()[0].Seq(), a.Records()[0].Seq())
	})
	for i, f := range all {
		if i < wanted || f.changed >= leastChanged || slices.Contains(named.files, f.Document) {
			chosen = append(chosen, f.file)
		}
	}
	return chosen
}

// lowStanding is what is left of the match of a test, an example or data that the task does not ask for. They repeat
// the words of the source, and would take its places among the candidates.
const lowStanding = 0.5

// askingFor holds the terms with which a task asks for the files of a role.
var askingFor = map[filekind.Role][]analysis.Term{
	filekind.Test:    analysis.TermsOf("test testcase unittest pytest benchmark fixture"),
	filekind.Example: analysis.TermsOf("example demo"),
	filekind.Prose:   analysis.TermsOf("doc documentation readme guide changelog"),
	filekind.Data:    analysis.TermsOf("yaml yml toml workflow dependency"),
}

// asksFor says how much the task asks for the files of a role, from 0 to 1: fully in its subject, and partly in passing.
func (t *task) asksFor(role filekind.Role) (asked float32) {
	if role == filekind.Source {
		return 1
	}
	for _, term := range askingFor[role] {
		if at, found := t.places[term]; found && t.terms[at].inSubject {
			return 1
		} else if found {
			asked = max(asked, min(t.terms[at].emphasis(), 1)/2)
		}
	}
	return asked
}

// scoreFiles returns a hit for each file, best first.
func (r *ranking) scoreFiles(w *weighed, history prose, files []*file, named mentions, similar []similarTask) ([]Hit, error) {
	shared := r.taskFeatures(w)
	shared[knownIdentifiers] = log(1 + w.identifiers)
	shared[projectWords] = w.keyness
	if history.weighed != nil {
		shared[projectWords] = max(w.keyness, history.keyness)
	}
	subjectMatch := float32(math.Pow(float64(w.subjectWeight+leastSubject), lengthDiscount))
	hits, all := make([]Hit, len(files)), make([]features, len(files))
	for i, file := range files {
		votes, err := r.votesFor(file, similar)
		if err != nil {
			return nil, err
		}
		f := &all[i]
		*f = shared
		f[match] = logMatch(file.text / w.fullMatch)
		f[bestChunk] = logMatch(file.bestChunk / w.fullMatch)
		f[subjectInNames] = file.subjectDefined / subjectMatch
		f[inPath] = file.path / sqrt(w.fullMatch)
		f[namedFile] = named.naming(file.ID)
		f[changedBySimilar] = sqrt(votes)
		f[askedFor] = r.asksFor(file.role())
		hits[i] = Hit{Ordinal: file.FirstPassage(), Via: "keyword", model: codeModel, features: f, Words: w.words}
	}
	r.shareOut(hits)
	r.sortHits(hits)
	return hits, nil
}

// readPerChanged makes up for the files that a task has to read and does not change. The weights know only of the changed.
const readPerChanged = 1.5

// shareOut scores files against each other, and against the chance that the task needs none: a softmax. Whoever searches on
// purpose wants every good match, so there each is only set against the best of the others.
func (r *ranking) shareOut(hits []Hit) {
	odds := make([]float64, len(hits))
	for i := range hits {
		odds[i] = math.Exp(codeModel.logOdds(hits[i].features))
	}
	for i := range hits {
		var others float64
		for j, other := range odds {
			if j != i && r.query.Deliberate {
				others = max(others, other)
			} else if j != i {
				others += other
			}
		}
		against := (1 + others) / readPerChanged
		hits[i].Score = odds[i] / (odds[i] + against)
		hits[i].addSignal(event.Signal{Name: "other_files", Value: others / (others + odds[i]), Effect: -math.Log(against)})
	}
}

// leastPlace is the score below which a place is not worth its line.
const leastPlace = 0.01

// choosePlaces keeps each file's best declaration, and the best of the rest.
func (r *ranking) choosePlaces(hits []Hit) []Hit {
	var firsts, others []Hit
	for i, h := range hits {
		if i == 0 || r.view.Record(h.Ordinal).Document() != r.view.Record(hits[i-1].Ordinal).Document() {
			firsts = append(firsts, h)
		} else {
			others = append(others, h)
		}
	}
	r.sortHits(others)
	places := slices.DeleteFunc(append(firsts, others...), func(h Hit) bool { return h.Score < leastPlace })
	places = places[:min(len(places), search.MaxPlaces)]
	r.sortHits(places)
	return places
}
