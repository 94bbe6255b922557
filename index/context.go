package index

import (
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// loan is the share of a term's strength that a passage gets from the neighbour so many places away.
type loan struct {
	offset int
	share  float32
}

var (
	turnLoans    = []loan{{-1, 0.55}, {-2, 0.3}, {1, 0.4}, {2, 0.2}}
	passageLoans = []loan{{-1, 0.2}, {1, 0.2}}
)

// repeatShare is what a borrowed term is still worth where the passage has it too.
const repeatShare = 0.3

// addContext lets passages gain from their neighbours: an answer rarely repeats the words of its question.
// For the same reason, the turns next to a candidate become candidates too.
func (r *ranking) addContext(candidates []candidate) []candidate {
	var known map[uint32]bool
	for _, c := range candidates {
		if r.passages[c.ordinal].record.document.Kind != event.KindMessage {
			continue
		}
		if known == nil {
			known = map[uint32]bool{}
			for _, other := range candidates {
				known[other.ordinal] = true
			}
		}
		for _, offset := range [...]int{-1, 1} {
			if ordinal, ok := r.neighbour(c.ordinal, offset); ok && !known[ordinal] && r.admits(r.passages[ordinal].record.document) {
				known[ordinal] = true
				candidates = append(candidates, candidate{ordinal: ordinal, tally: r.tallyOf(ordinal)})
			}
		}
	}
	for i := range candidates {
		candidates[i].evidence += r.borrowed(candidates[i].ordinal)
	}
	return candidates
}

// tallyOf adds up one passage from scratch, since pruning may have left its running tally short.
func (r *ranking) tallyOf(ordinal uint32) (sum tally) {
	for i := range r.terms {
		if strength := r.strengthIn(r.terms[i], ordinal); strength > 0 {
			sum.add(r.terms[i], strength)
		}
	}
	return sum
}

func (r *ranking) strengthIn(t *queryTerm, ordinal uint32) float32 {
	count := t.postings.countIn(ordinal)
	if count == 0 {
		return 0
	}
	return r.strength(newPosting(ordinal, count))
}

// borrowed is the evidence that a passage gains from its neighbours.
func (r *ranking) borrowed(ordinal uint32) (evidence float32) {
	type lender struct {
		ordinal uint32
		share   float32
	}
	loans := passageLoans
	if r.passages[ordinal].record.document.Kind == event.KindMessage {
		loans = turnLoans
	}
	lenders := make([]lender, 0, 4)
	for _, l := range loans {
		if other, ok := r.neighbour(ordinal, l.offset); ok {
			lenders = append(lenders, lender{other, l.share})
		}
	}
	if len(lenders) == 0 {
		return 0
	}
	for i := range r.terms {
		t := r.terms[i]
		var lent float32
		for _, l := range lenders {
			lent = max(lent, l.share*r.strengthIn(t, l.ordinal))
		}
		if lent > 0 {
			own := r.strengthIn(t, ordinal)
			evidence += float32(t.weight * (max(lent-own, 0) + float32(repeatShare*min(lent, own))))
		}
	}
	return evidence
}

// neighbour returns the passage that is offset places away: within the document, and on through a message's thread.
func (c *catalog) neighbour(ordinal uint32, offset int) (_ uint32, ok bool) {
	direction := max(-1, min(offset, 1))
	for ok = true; ok && offset != 0; offset -= direction {
		ordinal, ok = c.step(ordinal, direction)
	}
	return ordinal, ok
}

func (c *catalog) step(ordinal uint32, direction int) (uint32, bool) {
	r := c.passages[ordinal].record
	if next := int(ordinal) + direction; next >= int(r.first) && next < int(r.end()) {
		return uint32(next), true
	}
	d := r.document
	if d.Kind == event.KindResult {
		return 0, false
	}
	records := d.records
	at, _ := d.recordAt(r.firstPart)
	if at += direction; at < 0 || at == len(records) {
		if d.Kind != event.KindMessage {
			return 0, false
		}
		turns, turn := c.turnsAround(d)
		if turn += direction; turn < 0 || turn == len(turns) {
			return 0, false
		}
		if records, at = turns[turn].records, 0; direction < 0 {
			at = len(records) - 1
		}
	}
	if direction < 0 {
		return records[at].end() - 1, true
	}
	return records[at].first, true
}
