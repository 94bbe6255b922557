package index

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

// A chunk's evidence comes half from itself and half from its file. docs/workspace.md says how the weights were chosen.
const (
	// textWeight counts for the words of the chunk, and again for those of the file.
	textWeight = 0.4
	// definedWeight counts for the names that the chunk defines, and again for those of the file.
	definedWeight = 0.24
	// symbolWeight counts for each word of an identifier, since its uses also gain from each.
	symbolWeight = 0.2
	pathWeight   = 0.4
)

// BM25's k1 and b for whole files, whose length is counted in chunks.
const (
	fileSaturation    = 2
	fileLengthPenalty = 0.5
)

const (
	// Each further chunk of a file is lowered by furtherChunk once more.
	maxChunksOfFile = 3
	furtherChunk    = 0.7
	// minFiles is the least number of files whose chunks are weighed.
	minFiles = 60
)

// fileTerm is a term of the query, with its postings in definitions and paths.
type fileTerm struct {
	*queryTerm
	defined, named postingList
	// symbol is what a chunk gains for defining just this name, if the query spells it as an identifier.
	symbol float32
}

// fileTally is what a file as a whole adds to each of its chunks.
type fileTally struct {
	*document
	evidence, standing float32
	// count and share add up one term at a time.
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
		terms[i].queryTerm, terms[i].symbol = t, symbolWeight*float32(r.wordsOfIdentifier(t))
		if terms[i].defined, err = r.postingsOf(t.term ^ definedSalt); err == nil {
			terms[i].named, err = r.postingsOf(t.term ^ namedSalt)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	files := r.tallyFiles(terms)
	slices.SortFunc(files, func(a, b *fileTally) int {
		return cmp.Or(cmp.Compare(b.standing*b.evidence, a.standing*a.evidence), cmp.Compare(b.records[0].seq, a.records[0].seq))
	})
	var candidates []candidate
	for _, f := range files[:min(len(files), max(minFiles, wanted))] {
		candidates = append(candidates, r.bestChunks(f, terms)...)
	}
	return candidates, ctx.Err()
}

// wordsOfIdentifier returns how many words make up a term that is a whole identifier of the query, or else 0.
func (r *ranking) wordsOfIdentifier(t *queryTerm) int {
	const maxNameBytes = 128
	if len(t.text) > maxNameBytes {
		return 0
	}
	for name := range strings.FieldsFuncSeq(t.text, func(c rune) bool { return strings.ContainsRune(`./\:-`, c) }) {
		if tokens, _ := r.bag.analyzer.Analyze(name, analysis.English); len(tokens) > 1 && tokens[len(tokens)-1].Term == t.term {
			return len(tokens) - 1
		}
	}
	return 0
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
			if f := tallyAt(p.ordinal()); f != nil {
				if f.count == 0 {
					holders = append(holders, f)
				}
				f.count += float32(p.count())
			}
		}
		for p := range t.defined.all() {
			if f := tallyAt(p.ordinal()); f != nil && f.count > 0 {
				f.share = max(f.share, nameShare(p.count()))
			}
		}
		for p := range t.named.all() {
			if f := tallyAt(p.ordinal()); f != nil {
				f.evidence += float32(pathWeight * t.weight * nameShare(p.count()))
			}
		}
		for _, f := range holders {
			length := 1 - fileLengthPenalty + float32(fileLengthPenalty*float32(f.chunks())/averageChunks)
			strength := f.count * (fileSaturation + 1) / (f.count + float32(fileSaturation*length))
			f.evidence += float32(t.weight * (float32(textWeight*strength) + float32(definedWeight*f.share)))
			f.count, f.share = 0, 0
		}
	}
	return all
}

// nameShare is how much a match in a name counts: most for all of the name.
func nameShare(count uint8) float32 { return float32(math.Sqrt(float64(count) / wholeName)) }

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
				tallies[p.ordinal()-record.first].add(t.queryTerm, textWeight*r.strength(p))
			}
			for p := range t.defined.within(record) {
				tallies[p.ordinal()-record.first].add(t.queryTerm, definedWeight*nameShare(p.count()))
				if p.count() == wholeName {
					tallies[p.ordinal()-record.first].add(t.queryTerm, t.symbol)
				}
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
