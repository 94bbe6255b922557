package rank

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// BM25's k1 and b for whole files, whose length is counted in chunks.
const (
	fileSaturation    = 2
	fileLengthPenalty = 0.5
)

// A file's match is its words' BM25 and these shares of the words in its names. The model weighs the parts afresh:
// the sum only chooses the candidates, and each file's chunks.
const (
	definedShare = 0.6
	// symbolShare counts for each word of an identifier, since its uses also gain from each.
	symbolShare = 0.5
	// preambleShare is what is left of a chunk that holds little but imports.
	preambleShare = 0.3
)

const (
	minFiles        = 40
	maxChunksOfFile = 3
)

// codeTerm is a term of the task, with its postings in definitions and paths.
type codeTerm struct {
	*term
	defined, path store.PostingList
	// symbol is how many words make it up, if the task spells it as an identifier.
	symbol float32
}

// file is what the task's terms add up to in a source file.
type file struct {
	*store.Document
	text, defined, path float32
	// changed is the share of the similar tasks that changed it.
	changed float32
	// chunks holds its best chunks, best first.
	chunks []candidate
	// count and share add up one term at a time.
	count, share float32
}

func (f *file) match() float32 { return f.text + float32(definedShare*f.defined) + f.path }

func (f *file) role() filekind.Role { return f.Records()[0].Role() }

// findCode returns the best chunks of the likeliest files, best first.
func (r *ranking) findCode(ctx context.Context, p prose) ([]Hit, error) {
	if r.view.Population(store.Code).Records == 0 || !r.allows(event.KindCode) || r.query.Limit <= 0 && r.query.CodeLimit <= 0 {
		return nil, nil
	}
	w, err := r.weigh(ctx, store.Code)
	if err != nil {
		return nil, err
	}
	terms := make([]codeTerm, len(w.terms))
	for i, t := range w.terms {
		terms[i].term, terms[i].symbol = t, float32(r.wordsOfIdentifier(t))
		if terms[i].defined, err = r.view.Postings(store.Defined, t.term); err == nil {
			terms[i].path, err = r.view.Postings(store.Path, t.term)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	files := r.tallyFiles(terms)
	similar := r.similarTasks(p)
	if err := r.addChanges(files, similar); err != nil {
		return nil, err
	}
	chosen := r.chooseFiles(files)
	preambles, err := r.view.Postings(store.Defined, store.Preamble)
	if err != nil {
		return nil, err
	}
	for _, f := range chosen {
		r.chooseChunks(f, w, terms, &preambles)
	}
	return r.scoreFiles(w, chosen, similar)
}

// wordsOfIdentifier returns how many words make up a term that is a whole identifier of the task, or else 0.
func (r *ranking) wordsOfIdentifier(t *term) int {
	const maxNameBytes = 128
	if len(t.text) > maxNameBytes {
		return 0
	}
	for name := range strings.FieldsFuncSeq(t.text, func(c rune) bool { return strings.ContainsRune(`./\:-`, c) }) {
		if tokens, _ := r.analyzer.Analyze(name, analysis.English); len(tokens) > 1 && tokens[len(tokens)-1].Term == t.term {
			return len(tokens) - 1
		}
	}
	return 0
}

// tallyFiles weighs every file that holds a term and that the query admits.
func (r *ranking) tallyFiles(terms []codeTerm) map[*store.Document]*file {
	var (
		files = map[*store.Document]*file{}
		// Postings come a file at a time, which saves most look-ups.
		current *store.Record
		last    *file
	)
	fileAt := func(p store.Posting) *file {
		if record := r.view.Record(p.Ordinal()); record != current {
			current, last = record, r.fileOf(files, record.Document())
		}
		return last
	}
	population := r.view.Population(store.Code)
	averageChunks := float32(population.Passages) / float32(population.Records)
	var holders []*file
	for _, t := range terms {
		holders = holders[:0]
		for p := range t.postings.All() {
			if f := fileAt(p); f != nil {
				if f.count == 0 {
					holders = append(holders, f)
				}
				f.count += float32(p.Count())
			}
		}
		for p := range t.defined.All() {
			if f := fileAt(p); f != nil && f.count > 0 {
				f.share = max(f.share, nameShare(p))
			}
		}
		for p := range t.path.All() {
			if f := fileAt(p); f != nil {
				f.path += float32(t.weight * nameShare(p))
			}
		}
		for _, f := range holders {
			length := 1 - fileLengthPenalty + float32(fileLengthPenalty*float32(f.Passages(math.MaxInt))/averageChunks)
			f.text += t.weight * f.count * (fileSaturation + 1) / (f.count + float32(fileSaturation*length))
			f.defined += float32(t.weight * f.share)
			f.count, f.share = 0, 0
		}
	}
	return files
}

// fileOf returns a document's tally, which is new if need be, or nil if the query does not admit it.
func (r *ranking) fileOf(files map[*store.Document]*file, d *store.Document) *file {
	if files[d] == nil && r.Admits(d) {
		files[d] = &file{Document: d}
	}
	return files[d]
}

// nameShare is how much a match in a name counts: most for all of the name.
func nameShare(p store.Posting) float32 { return sqrt(float32(p.Count()) / store.MaxCount) }

// chooseFiles takes the files that match best, and those that similar tasks changed.
func (r *ranking) chooseFiles(files map[*store.Document]*file) []*file {
	type ranked struct {
		*file
		key float32
	}
	all := make([]ranked, 0, len(files))
	for _, f := range files {
		all = append(all, ranked{f, f.match() * r.standing(f)})
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.key != b.key {
			return cmp.Compare(b.key, a.key)
		}
		return cmp.Compare(b.Records()[0].Seq(), a.Records()[0].Seq())
	})
	wanted := max(minFiles, r.query.Limit, r.query.CodeLimit)
	var chosen []*file
	for i, f := range all {
		if i < wanted || f.changed >= leastChanged {
			chosen = append(chosen, f.file)
		}
	}
	return chosen
}

// chooseChunks gives a file its best chunks, or its first if none holds a term.
func (r *ranking) chooseChunks(f *file, w *weighed, terms []codeTerm, preambles *store.PostingList) {
	for _, record := range f.Records() {
		first, end := record.Ordinals()
		chunks := make([]candidate, end-first)
		for _, t := range terms {
			for p := range t.postings.Within(record) {
				chunks[p.Ordinal()-first].add(t.term, p, w.strength(p))
			}
			for p := range t.defined.Within(record) {
				strength := float32(definedShare * nameShare(p))
				if p.Count() == store.MaxCount {
					strength += float32(symbolShare * t.symbol)
				}
				chunks[p.Ordinal()-first].bm25 += float32(t.weight * strength)
			}
		}
		for p := range preambles.Within(record) {
			chunks[p.Ordinal()-first].bm25 *= preambleShare
		}
		for i := range chunks {
			chunks[i].ordinal = first + uint32(i)
		}
		f.chunks = append(f.chunks, chunks...)
	}
	slices.SortStableFunc(f.chunks, func(a, b candidate) int { return cmp.Compare(b.bm25, a.bm25) })
	f.chunks = f.chunks[:min(len(f.chunks), maxChunksOfFile)]
}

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
		if at, found := t.places[term]; found {
			asked = max(asked, min(t.terms[at].emphasis(), 1))
		}
	}
	return asked
}

// lowStanding is what is left of the match of a test, an example or data that the task does not ask for. They repeat
// the words of the source, and would take its places.
const lowStanding = 0.6

func (t *task) standing(f *file) float32 {
	return lowStanding + float32((1-lowStanding)*t.asksFor(f.role()))
}

// furtherChunk is the most that a file's next chunk has of the score of the one before it, so that hits spread over files.
const furtherChunk = 0.4

// scoreFiles scores each file by how likely the task is to change it, and returns its chunks, best first.
func (r *ranking) scoreFiles(w *weighed, files []*file, similar []similarTask) (hits []Hit, err error) {
	whole := func(f *file) float32 { return f.match() + f.chunks[0].bm25 }
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(whole(b)*r.standing(b), whole(a)*r.standing(a)) })

	var bestChunk float32
	for _, f := range files {
		bestChunk = max(bestChunk, f.chunks[0].bm25)
	}
	shared, all := r.taskFeatures(w), make([]features, len(files))
	for i, file := range files {
		f := &all[i]
		*f = shared
		f[match], f[place] = logMatch(whole(file)/w.fullMatch), log(1+float32(i))
		// A large file holds most words of any long ticket, somewhere. One place that holds them says more.
		f[chunkForTicket] = (shareOf(file.chunks[0].bm25, bestChunk) - 1) * w.ticketness() * w.ticketness()
		f[askedFor] = r.asksFor(file.role())
		if file.role() == filekind.Test {
			f[testFile] = 1 - f[askedFor]
		}
		if err := r.addPathEvidence(f, file, similar); err != nil {
			return nil, err
		}
		score := codeModel.score(f)
		for j, c := range file.chunks {
			if j > 0 {
				score *= furtherChunk * float64(shareOf(c.bm25, file.chunks[j-1].bm25))
			}
			if j == 0 || c.bm25 > 0 {
				hits = append(hits, Hit{Ordinal: c.ordinal, Score: score, Via: "keyword", model: codeModel, features: f, Words: w.words, Held: c.held})
			}
		}
	}
	r.sortHits(hits)
	return hits, nil
}
