package index

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/internal/analysis"
	"github.com/taskbrief/taskbrief/internal/filekind"
)

// A chunk's evidence has four parts: its own text, the names that it defines, the text of its whole file, and the
// file's path. docs/workspace.md says how the weights were chosen.
var (
	chunkWeight   float32 = 0.5
	definedWeight float32 = 0.3
	fileWeight    float32 = 0.5
	pathWeight    float32 = 0.5

	// BM25's k1 and b for whole files, whose length is counted in chunks.
	fileSaturation    float32 = 2
	fileLengthPenalty float32 = 0.5

	// Each further chunk of a file keeps this share of the evidence of the one before it, at most.
	furtherChunk float32 = 0.7

	shareExp                                  = 0.5
	idfMix                                    = 0.0
	fileDefined                       float32 = 0
	lowTest, lowEx, lowProse, lowData float32 = 0.6, 0.6, 0.6, 0.6
)

const (
	maxChunksOfFile = 3
	// minFiles is the least number of files whose chunks are weighed.
	minFiles = 60
)

// fileTerm is a term of the query, with its postings in definitions and paths.
type fileTerm struct {
	*queryTerm
	defined, named postingList
}

// fileTally is what a file as a whole adds to each of its chunks.
type fileTally struct {
	*document
	evidence, defined float32
	standing          float32
	// count adds up one term at a time.
	count, share float32
}

// rankFiles returns the best chunks of the best files, in no order.
func (r *ranking) rankFiles(ctx context.Context, wanted int) ([]candidate, error) {
	if r.files == 0 {
		return nil, nil
	}
	terms := make([]fileTerm, len(r.terms))
	for i, t := range r.terms {
		var err error
		terms[i].queryTerm = t
		if terms[i].defined, err = r.postingsOf(t.term ^ definedSalt); err == nil {
			terms[i].named, err = r.postingsOf(t.term ^ namedSalt)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	files := r.tallyFiles(terms)
	slices.SortFunc(files, func(a, b *fileTally) int {
		x, y := a.standing*(a.evidence+float32(definedWeight*a.defined)), b.standing*(b.evidence+float32(definedWeight*b.defined))
		return cmp.Or(cmp.Compare(y, x), cmp.Compare(b.records[0].seq, a.records[0].seq))
	})
	var candidates []candidate
	for _, f := range files[:min(len(files), max(minFiles, wanted))] {
		candidates = append(candidates, r.bestChunks(f, terms)...)
	}
	return candidates, ctx.Err()
}

// tallyFiles weighs every file that holds a term and that the query admits.
func (r *ranking) tallyFiles(terms []fileTerm) []*fileTally {
	var (
		byDocument = map[*document]*fileTally{}
		standings  = r.standings()
		all        []*fileTally
		// Postings come a file at a time, which saves most look-ups.
		current *record
		tally   *fileTally
	)
	tallyAt := func(ordinal uint32) *fileTally {
		if record := r.passages[ordinal].record; record != current {
			current, tally = record, byDocument[record.document]
			if tally == nil && record.file != nil && r.admits(record.document) {
				tally = &fileTally{document: record.document, standing: standings[record.file.role]}
				byDocument[record.document], all = tally, append(all, tally)
			}
		}
		return tally
	}
	averageChunks := float32(r.chunks) / float32(r.files)
	var holders []*fileTally
	for _, t := range terms {
		holders = holders[:0]
		for p := range t.postings.all() {
			if f := tallyAt(p.ordinal); f != nil {
				if f.count == 0 {
					holders = append(holders, f)
				}
				f.count += float32(p.count)
			}
		}
		for p := range t.defined.all() {
			if f := tallyAt(p.ordinal); f != nil && f.count > 0 {
				f.share = max(f.share, nameShare(p.count))
			}
		}
		for p := range t.named.all() {
			if f := tallyAt(p.ordinal); f != nil {
				f.evidence += float32(pathWeight * t.weight * nameShare(p.count))
			}
		}
		size := float64(r.files) + unseenPassages
		idf := math.Log(size/(float64(len(holders))+0.5)) / math.Log(2*size)
		w := t.weight * float32(math.Pow(idf*float64(t.rarity)/float64(r.informativeness(t.queryTerm)), idfMix))
		for _, f := range holders {
			length := 1 - fileLengthPenalty + float32(fileLengthPenalty*float32(f.chunks())/averageChunks)
			strength := f.count * (fileSaturation + 1) / (f.count + float32(fileSaturation*length))
			f.evidence += float32(fileWeight*w*strength) + fileDefined*t.weight*f.share
			f.defined += float32(t.weight * f.share)
			f.count, f.share = 0, 0
		}
	}
	return all
}

// nameShare is how much a match in a name counts: most for all of the name.
func nameShare(count uint8) float32 { return float32(math.Pow(float64(count)/wholeName, shareExp)) }

func (d *document) chunks() (count uint32) {
	for _, r := range d.records {
		count += r.count
	}
	return count
}

// bestChunks lowers a file's further chunks, so that hits spread over files.
func (r *ranking) bestChunks(f *fileTally, terms []fileTerm) []candidate {
	var chunks []candidate
	for _, record := range f.records {
		tallies := make([]tally, record.count)
		for _, t := range terms {
			for p := range t.postings.within(record) {
				tallies[p.ordinal-record.first].add(t.queryTerm, chunkWeight*r.strength(p))
			}
			for p := range t.defined.within(record) {
				tallies[p.ordinal-record.first].add(t.queryTerm, definedWeight*nameShare(p.count))
			}
		}
		for i, t := range tallies {
			if t.evidence > 0 && record.file != nil {
				chunks = append(chunks, candidate{ordinal: record.first + uint32(i), tally: t})
			}
		}
	}
	slices.SortFunc(chunks, r.bestFirst)
	chunks = chunks[:min(len(chunks), maxChunksOfFile)]
	factor := f.standing
	for i := range chunks {
		chunks[i].evidence = factor * (chunks[i].evidence + f.evidence)
		factor *= furtherChunk
	}
	return chunks
}

// askingFor holds the terms with which a task asks for the files of a role.
var askingFor = map[filekind.Role][]analysis.Term{
	filekind.Test:    termsOf("test testcase unittest pytest benchmark fixture"),
	filekind.Example: termsOf("example demo"),
	filekind.Prose:   termsOf("doc documentation readme guide changelog"),
	filekind.Data:    termsOf("yaml yml toml workflow dependency"),
}

func termsOf(words string) (terms []analysis.Term) {
	tokens, _ := new(analysis.Analyzer).Analyze(words, analysis.English)
	for _, token := range tokens {
		terms = append(terms, token.Term)
	}
	return terms
}

// standings returns the factor on the evidence of each role's files. Asking in the subject lifts a role all the way,
// and asking in passing part of it.
func (r *ranking) standings() (byRole [filekind.Data + 1]float32) {
	byRole = [...]float32{1, lowTest, lowEx, lowProse, lowData}
	for role, terms := range askingFor {
		var asked float32
		for _, term := range terms {
			if at, found := r.bag.places[term]; found {
				asked = max(asked, min(r.bag.terms[at].emphasis(), 1))
			}
		}
		byRole[role] += float32((1 - byRole[role]) * asked)
	}
	return byRole
}

func (l *postingList) all() iter.Seq[posting] {
	return func(yield func(posting) bool) {
		for _, postings := range l {
			for _, p := range postings {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// within yields the postings in one record.
func (l *postingList) within(r *record) iter.Seq[posting] {
	var own postingList
	for i, postings := range l {
		postings = skipTo(postings, r.first)
		own[i] = postings[:len(postings)-len(skipTo(postings, r.end()))]
	}
	return own.all()
}
