package rank

import (
	"cmp"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
)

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
