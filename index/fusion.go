package index

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// This file joins what a passage means to what it says. docs/relevance.md explains how the constants were chosen.

const (
	// maxNear is how many of the nearest passages count. spareNear more are fetched, as the query excludes some.
	maxNear   = 128
	spareNear = 32

	// keywordShare is what a passage's terms are still worth when its vector has a say too.
	keywordShare = 0.64
	// Similarity counts from leastSimilarity, plus a share of what is ordinary in the session.
	leastSimilarity = 0.11
	ordinaryShare   = 0.8
	// meaningWeight is the match that a unit of similarity is worth where nothing else is near. Where much is,
	// similarity tells documents apart less well, and counts for less.
	meaningWeight = 0.82
	crowdDiscount = 3.1
	// The longer a query, the less likely it is that the right passage shares none of its words.
	lengthDiscount = 0.2
	// unseenNeighbours pads a small session with passages on other matters.
	unseenNeighbours = 2
	// turnShare is what a turn gains of the meaning of the one before or after it.
	turnShare = 0.7
)

// nearby is the embedder's answer to a query.
type nearby struct {
	// from is nil if the search goes by keywords alone.
	from       *semantic.Session
	neighbours []semantic.Neighbour
	warnings   []event.Warning
}

// findNearby runs outside the index's lock, as it waits for the model.
func (ix *Index) findNearby(ctx context.Context, query search.Query) (near nearby) {
	if ix.store.config.Semantic == nil || query.Limit <= 0 || len(query.Kinds) > 0 && !slices.ContainsFunc(query.Kinds, hasVectors) {
		return near
	}
	var (
		session *semantic.Session
		among   []uint32
	)
	// The search itself reports a failure to read.
	_ = ix.read(func(s *state) error {
		if len(query.Kinds) > 0 || query.PathPrefix != "" {
			if among = s.passagesWithin(query); len(among) == 0 {
				return nil
			}
		}
		if s.searchable > 0 {
			session = s.vectors
		}
		return nil
	})
	if session == nil {
		return near
	}

	text := joinParagraphs(clean(bothEnds(query.Subject)), clean(bothEnds(query.Body)))
	found, err := session.Nearest(ctx, text[:runeStart(text, maxHeadingBytes+maxPassageBytes)], maxNear+spareNear, among)
	if len(found) > 0 {
		near.from, near.neighbours = session, found
	}
	switch {
	case errors.Is(err, semantic.ErrPending):
		near.warnings = []event.Warning{{Code: "semantic_pending", Message: err.Error()}}
	case err != nil:
		near.warnings = []event.Warning{{Code: "semantic_failed", Message: "only keywords were searched: " + err.Error()}}
	}
	return near
}

func (s *state) passagesWithin(query search.Query) (ordinals []uint32) {
	bounds := ranking{query: query}
	for ordinal, p := range s.passages {
		if s.lengths[ordinal] > 0 && hasVectors(p.record.document.Kind) && bounds.admits(p.record.document) {
			ordinals = append(ordinals, uint32(ordinal))
		}
	}
	return ordinals
}

// fusion is the part of a ranking that goes by meaning.
type fusion struct {
	// meaning holds the evidence that passages have from their vectors. It is nil in a search by keywords alone.
	meaning map[uint32]float32
	// routes names the way to each candidate that meaning had a part in.
	routes map[uint32]string
}

// weighNearby turns similarities into evidence on the scale of the query's terms.
func (r *ranking) weighNearby(near nearby) {
	if near.from == nil || near.from != r.vectors || r.fullWeight == 0 {
		return
	}
	// Passages that were not fetched count as 0, so those that were must rise from there.
	var floor float32
	if len(near.neighbours) == maxNear+spareNear {
		floor = near.neighbours[maxNear-1].Similarity
	}
	neighbours := slices.DeleteFunc(near.neighbours, func(n semantic.Neighbour) bool {
		return r.lengths[n.ID] == 0 || !r.admits(r.passages[n.ID].record.document)
	})
	neighbours = neighbours[:min(len(neighbours), maxNear)]
	ordinary := r.ordinarySimilarity(neighbours)
	floor = max(floor, leastSimilarity+float32(ordinaryShare*ordinary))
	unit := math.Pow(r.fullWeight, queryDiscount) / math.Pow(max(r.fullWeight, 1), lengthDiscount)
	weight := float32(unit) * meaningWeight / (1 + float32(crowdDiscount*ordinary))

	r.meaning, r.routes = map[uint32]float32{}, map[uint32]string{}
	for _, n := range neighbours {
		if n.Similarity > floor {
			r.meaning[n.ID] = weight * (n.Similarity - floor)
		}
	}
}

// ordinarySimilarity is the median outside the nearest document, which may be the right one.
func (r *ranking) ordinarySimilarity(neighbours []semantic.Neighbour) float32 {
	var others []float32
	for _, n := range neighbours {
		if r.passages[n.ID].record.document != r.passages[neighbours[0].ID].record.document {
			others = append(others, n.Similarity)
		}
	}
	count := len(others)
	if count == 0 {
		return 0
	}
	median := (others[(count-1)/2] + others[count/2]) / 2
	return max(median, 0) * float32(count) / float32(count+unseenNeighbours)
}

// addNearby makes candidates of the passages outside files that meaning speaks for.
func (r *ranking) addNearby(candidates []candidate) []candidate {
	for _, ordinal := range r.nearBeyond(candidates) {
		if r.passages[ordinal].record.file == nil {
			candidates = append(candidates, candidate{ordinal: ordinal, tally: r.tallyOf(ordinal)})
		}
	}
	return candidates
}

// nearBeyond returns the passages that meaning speaks for, and that are not candidates yet.
func (r *ranking) nearBeyond(candidates []candidate) []uint32 {
	if len(r.meaning) == 0 {
		return nil
	}
	others := maps.Clone(r.meaning)
	for _, c := range candidates {
		delete(others, c.ordinal)
	}
	return slices.Sorted(maps.Keys(others))
}

// fuse adds meaning to the evidence of candidates outside files.
func (r *ranking) fuse(candidates []candidate) {
	if r.meaning == nil {
		return
	}
	for i, c := range candidates {
		r.addMeaning(&candidates[i], r.meaning[c.ordinal]+float32(turnShare*r.meaningAround(c.ordinal)))
	}
}

// fuseChunks does for the chunks of files what addNearby and fuse do for the rest.
func (r *ranking) fuseChunks(chunks []candidate) []candidate {
	if r.meaning == nil || r.files == 0 {
		return chunks
	}
	for _, ordinal := range r.nearBeyond(chunks) {
		if r.passages[ordinal].record.file != nil {
			chunks = append(chunks, candidate{ordinal: ordinal})
		}
	}
	standings := r.standings()
	for i, c := range chunks {
		r.addMeaning(&chunks[i], standings[r.passages[c.ordinal].record.file.role]*r.meaning[c.ordinal])
	}
	slices.SortFunc(chunks, r.bestFirst)
	taken := map[*document]int{}
	return slices.DeleteFunc(chunks, func(c candidate) bool {
		file := r.passages[c.ordinal].record.document
		taken[file]++
		return taken[file] > maxChunksOfFile
	})
}

// addMeaning leaves a passage without a vector with all that its terms gave it.
func (r *ranking) addMeaning(c *candidate, meaning float32) {
	switch {
	case meaning > 0 && c.evidence > 0:
		r.routes[c.ordinal] = "hybrid"
	case meaning > 0:
		r.routes[c.ordinal] = "semantic"
	}
	if r.vectors.Embedded(c.ordinal) {
		c.evidence = float32(keywordShare * c.evidence)
	}
	c.evidence += meaning
}

func (r *ranking) meaningAround(ordinal uint32) (best float32) {
	if r.passages[ordinal].record.document.Kind != event.KindMessage {
		return 0
	}
	for _, offset := range [...]int{-1, 1} {
		if other, ok := r.neighbour(ordinal, offset); ok {
			best = max(best, r.meaning[other])
		}
	}
	return best
}

// nameRoutes corrects the Via of the matches that were not found by keywords alone.
func (r *ranking) nameRoutes(matches []search.Match, ranked []candidate) {
	for i, c := range ranked {
		if route := r.routes[c.ordinal]; route != "" {
			matches[i].Via = route
		}
	}
}
