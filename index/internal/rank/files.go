package rank

import (
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
)

// BM25's k1 and b for whole files.
const (
	fileSaturation    = 2
	fileLengthPenalty = 0.5
)

// definedShare is what a word counts for again in a name that the file defines.
const definedShare = 0.6

// codeTerm is a term of the task, with its postings in names.
type codeTerm struct {
	*term
	defined, parent, path store.PostingList
}

// file is what the task's terms add up to in a source file.
type file struct {
	*store.Document
	// text is the BM25 of its words and of the names that it defines, and path that of its path.
	text, path float32
	// subjectDefined is the part of text that the subject's words have in those names.
	subjectDefined float32
	// bestChunk is the highest BM25 of one of its chunks.
	bestChunk float32
	// changed is the share of the similar tasks that changed it.
	changed float32
	words   float32
	// count and share add up one term at a time.
	count, share float32
}

func (f *file) role() filekind.Role { return f.Records()[0].Role() }

// fileTally holds the files that a search has met.
type fileTally struct {
	*ranking
	all []*file
	// byChunk holds, by ordinal, one more than the place in all of a chunk's file. It is barred for a file that may not be found.
	byChunk []int32
}

const barred = -1

// at returns the file of a chunk, or nil if the query does not admit it. An excluded file is admitted: the agent has it, so
// that makes no other likelier.
func (t *fileTally) at(ordinal uint32) *file {
	if t.byChunk[ordinal] == 0 {
		d := t.view.Record(ordinal).Document()
		f, place := &file{Document: d}, int32(barred)
		if t.Admits(d) || t.excluded[d] {
			t.all = append(t.all, f)
			place = int32(len(t.all))
		}
		for _, record := range d.Records() {
			for chunk, end := record.Ordinals(); chunk < end; chunk++ {
				t.byChunk[chunk] = place
				f.words += float32(t.view.Lengths()[chunk])
			}
		}
	}
	if t.byChunk[ordinal] == barred {
		return nil
	}
	return t.all[t.byChunk[ordinal]-1]
}

// tallyFiles weighs every file that holds a term.
func (r *ranking) tallyFiles(w *weighed, terms []codeTerm) *fileTally {
	files := &fileTally{ranking: r, byChunk: make([]int32, r.view.Ordinals())}
	population := r.view.Population(store.Code)
	count := float32(population.Records)
	lengthCost := fileSaturation * fileLengthPenalty * count / float32(population.Words)
	var holders []*file
	chunks := make([]float32, r.view.Ordinals())
	for _, t := range terms {
		holders = holders[:0]
		for p := range t.postings.All() {
			if f := files.at(p.Ordinal()); f != nil {
				if f.count == 0 {
					holders = append(holders, f)
				}
				f.count += float32(p.Count())
				chunks[p.Ordinal()] += float32(t.weight * w.strength(p))
				f.bestChunk = max(f.bestChunk, chunks[p.Ordinal()])
			}
		}
		for p := range t.defined.All() {
			if f := files.at(p.Ordinal()); f != nil && f.count > 0 {
				f.share = max(f.share, nameShare(p))
			}
		}
		// A word that is all over the code may still be in few paths.
		pathWeight := t.emphasis() * t.rarity * log((count+1)/(1+float32(t.path.Len()))) / log(count+1)
		for p := range t.path.All() {
			if f := files.at(p.Ordinal()); f != nil {
				f.path += float32(pathWeight * nameShare(p))
			}
		}
		for _, f := range holders {
			text := t.weight * f.count * (fileSaturation + 1) / (f.count + fileSaturation*(1-fileLengthPenalty) + float32(lengthCost*f.words))
			defined := float32(t.weight * sqrt(f.share))
			f.text += text + float32(definedShare*defined)
			if t.inSubject {
				f.subjectDefined += defined
			}
			f.count, f.share = 0, 0
		}
	}
	return files
}

// nameShare is how much of a name a word is.
func nameShare(p store.Posting) float32 { return float32(p.Count()) / store.MaxCount }
