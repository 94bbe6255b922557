package disk

import (
	"bytes"
	"context"
	"encoding/gob"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	bleve "github.com/blevesearch/bleve_index_api"
)

// thinnedAtOnce bounds the passages whose postings one batch writes again, but for one group's.
const thinnedAtOnce = 2048

// groups says whose postings the index holds. Those of a deleted passage stay until their group is written again: once
// half of it is deleted, or for a compaction. It is stored with every batch, and belongs to whoever has the turn.
type groups struct {
	All []group
	// Deleted has the deleted passages whose postings are still there.
	Deleted *roaring.Bitmap
}

// group has the postings of some of the passages in a span.
type group struct {
	Span
	Passages int
}

// groupOf also returns a quick test of whether a passage is in one of the records.
func groupOf(records []Record) (g group, holds func(passage uint32) bool) {
	g.Span = Span{records[0].First, records[len(records)-1].End}
	isHeld := make([]bool, g.End-g.First)
	for _, r := range records {
		for passage := r.First; passage < r.End; passage++ {
			isHeld[passage-g.First] = true
			g.Passages++
		}
	}
	return g, func(passage uint32) bool { return g.First <= passage && passage < g.End && isHeld[passage-g.First] }
}

// id differs in length from that of any record.
func (g group) id() string { return "g" + recordID(g.First) }

func (gs *groups) countDeleted(g group) int {
	return int(gs.Deleted.CardinalityInRange(uint64(g.First), uint64(g.End)))
}

func (gs *groups) isHalfDeleted(g group) bool { return 2*gs.countDeleted(g) >= g.Passages }
func (gs *groups) hasDeleted(g group) bool    { return gs.countDeleted(g) > 0 }

func (gs *groups) storeWith(batch *bleve.Batch) error {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(gs)
	batch.SetInternal([]byte(groupsKey), seal(encoded.Bytes()))
	return err
}

func (gs *groups) decode(encoded []byte) error {
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(gs)
}

// thin writes the groups that are due again, without the postings of their deleted passages. The caller has the turn.
func (d *Index) thin(ctx context.Context, report func(error), isDue func(group) bool) error {
	for slices.ContainsFunc(d.groups.All, isDue) {
		if err := d.write(ctx, report, func() (*bleve.Batch, error) { return d.thinSome(isDue) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *Index) thinSome(isDue func(group) bool) (*bleve.Batch, error) {
	gs := &d.groups
	batch := bleve.NewBatch()
	isKept := func(passage uint32) bool { return !gs.Deleted.Contains(passage) }
	written := 0
	for i := 0; i < len(gs.All) && written < thinnedAtOnce; i++ {
		g := &gs.All[i]
		if !isDue(*g) {
			continue
		}
		g.Passages -= gs.countDeleted(*g)
		if g.Passages == 0 {
			batch.Delete(g.id())
		} else {
			stored, err := d.body(g.id())
			if err != nil {
				return nil, err
			}
			batch.Update(pack(decodePacked(stored).postings, isKept).document(g.id()))
		}
		gs.Deleted.RemoveRange(uint64(g.First), uint64(g.End))
		written += g.Passages
	}
	gs.All = slices.DeleteFunc(gs.All, func(g group) bool { return g.Passages == 0 })
	return batch, gs.storeWith(batch)
}
