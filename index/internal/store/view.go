package store

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// View reads a state, and cannot change it. Passages are named by their ordinals. A view, and the documents and
// records that it returns, are good until the state next changes.
type View struct{ s *State }

// View returns a view of the state.
func (s *State) View() View { return View{s} }

// Ordinals is one more than the highest ordinal so far.
func (v View) Ordinals() int { return len(v.s.passages) }

// Population counts the passages that a field of words is spread over: [Prose], [Manual] or [Code].
func (v View) Population(field Field) Population { return *v.s.populationOf(field) }

// Postings returns the searchable passages that hold a term in a field.
func (v View) Postings(field Field, term analysis.Term) (PostingList, error) {
	return v.s.postingsOf(field.of(term))
}

// Lengths gives each passage's length in words, by ordinal: 0 if it cannot be found. It must not be changed.
func (v View) Lengths() []uint16 { return v.s.lengths }

// Norm is the length of a passage's vector of [Damped] counts. It leaves out how rare the terms are, which changes with
// every document, and ranks real tasks no better.
func (v View) Norm(ordinal uint32) float32 {
	root := float32(v.s.passages[ordinal].norm) / normRootSteps
	return root * root
}

// TitleWords is the length of a passage's title in words.
func (v View) TitleWords(ordinal uint32) float32 {
	return float32(v.s.passages[ordinal].titleWords) / titleSteps
}

// Record returns the record that a searchable passage is part of.
func (v View) Record(ordinal uint32) *Record { return v.s.passages[ordinal].record }

// Find returns a document, or nil.
func (v View) Find(kind, id string) *Document { return v.s.find(kind, id) }

// HasKind reports whether any document is of a kind.
func (v View) HasKind(kind string) bool { return len(v.s.documents[kind]) > 0 }

// OfKind yields the documents of a kind, in no order.
func (v View) OfKind(kind string) iter.Seq[*Document] { return maps.Values(v.s.documents[kind]) }

// Select yields the documents of a selection.
func (v View) Select(s document.Selection) iter.Seq2[event.Key, *Document] {
	return v.s.documents.Select(s)
}

// TasksSince counts the tasks that have been defined or ended after a sequence.
func (v View) TasksSince(seq uint64) int {
	at, _ := slices.BinarySearch(v.s.tasks, seq+1)
	return len(v.s.tasks) - at
}

// Files returns the paths that a result's task changed.
func (v View) Files(r *Record) ([]string, error) {
	b, err := v.s.bodyOf(r)
	if err != nil {
		return nil, err
	}
	return b.Files, nil
}

// Neighbour returns the passage that is offset places away: within the document, and on through a message's thread.
func (v View) Neighbour(ordinal uint32, offset int) (_ uint32, ok bool) {
	direction := max(-1, min(offset, 1))
	for ok = true; ok && offset != 0; offset -= direction {
		ordinal, ok = v.s.step(ordinal, direction)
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
	at += direction
	if at < 0 || at == len(records) {
		if d.Kind != event.KindMessage {
			return 0, false
		}
		turns, turn := c.turnsAround(d)
		turn += direction
		if turn < 0 || turn == len(turns) {
			return 0, false
		}
		records, at = turns[turn].records, 0
		if direction < 0 {
			at = len(records) - 1
		}
	}
	if direction < 0 {
		return records[at].end() - 1, true
	}
	return records[at].first, true
}

// TurnsAround returns a message with up to reach turns on either side, as far as no pause is longer than maxPause.
func (v View) TurnsAround(d *Document, reach int, maxPause time.Duration) []*Document {
	turns, at := v.s.turnsAround(d)
	follows := func(i int) bool {
		return (time.Duration(turns[i].records[0].unixMicro-turns[i-1].records[0].unixMicro) * time.Microsecond).Abs() <= maxPause
	}
	first, end := at, at+1
	for first > max(at-reach, 0) && follows(first) {
		first--
	}
	for end < min(at+1+reach, len(turns)) && follows(end) {
		end++
	}
	return turns[first:end]
}
