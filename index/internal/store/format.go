package store

import (
	"fmt"
	"math"
	"unique"

	"github.com/fxamacker/cbor/v2"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// layoutVersion changes whenever the same events would be stored differently.
const layoutVersion = 11

// formatVersion covers all that shapes an index. One with another version is rebuilt.
var formatVersion = fmt.Sprintf("layout %d, analysis %d, scrub %s, chunk %d", layoutVersion, analysis.Version, scrub.Version, chunk.Version)

// checkpoint is stored with every batch, and says what the index then holds.
type checkpoint struct {
	Version  string
	Position event.Position
	// Passages is the next ordinal.
	Passages uint32
	Records  int
}

// Bodies and entries are stored as CBOR, in which a long text is copied and not parsed. Both calls fail only for an option
// that is out of range.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

// storedEntry has no field names on disk, because opening an index decodes every entry.
type storedEntry struct {
	_ struct{} `cbor:",toarray"`

	Kind, ID, Thread, Source, Hash string
	Place, Seq                     uint64
	UnixMicro                      int64
	First                          uint32
	FirstPart, LastPart, Attempt   int
	Failed                         bool
	Sketch                         sketch
	Marks                          *marks
	Extents                        []extent
}

func encodeEntry(e entry) ([]byte, error) {
	r := e.record
	source, hash := r.from.fields()
	return encoding.Marshal(&storedEntry{
		Kind: e.key.Kind, ID: e.key.ID, Thread: e.thread, Source: source, Hash: hash, Place: e.place, Extents: e.extents,
		Seq: r.seq, UnixMicro: r.unixMicro, First: r.first, FirstPart: r.firstPart, LastPart: r.lastPart,
		Attempt: r.attempt, Failed: r.failed, Sketch: r.sketch, Marks: r.marks,
	})
}

func decodeEntry(data []byte) (entry, error) {
	var e storedEntry
	if err := decoding.Unmarshal(data, &e); err != nil {
		return entry{}, fmt.Errorf("read an entry: %w", err)
	}
	for i, tag := range e.Marks.orEmpty().Tags {
		e.Marks.Tags[i] = unique.Make(tag).Value() // many documents have the same
	}
	key := event.Key{Kind: e.Kind, ID: e.ID}
	return entry{key: key, thread: e.Thread, place: e.Place, extents: e.Extents, record: &Record{
		seq: e.Seq, unixMicro: e.UnixMicro, first: e.First, count: uint32(len(e.Extents)), firstPart: e.FirstPart, lastPart: e.LastPart,
		attempt: e.Attempt, failed: e.Failed, sketch: e.Sketch, marks: e.Marks, from: newProvenance(e.Source, e.Hash), role: roleOf(key, e.Source),
	}}, nil
}
