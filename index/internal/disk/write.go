package disk

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"os"
	"time"

	bleveDocument "github.com/blevesearch/bleve/v2/document"
	bleve "github.com/blevesearch/bleve_index_api"
	"github.com/cenkalti/backoff/v4"
)

// Each record is one Bleve document, with an entry and a body. Each group of postings is one with terms and a body.
const (
	termsField    = "terms"
	entryField    = "entry"
	bodyField     = "body"
	checkpointKey = "checkpoint"
	groupsKey     = "groups"
)

// Batch is a change that reaches the disk whole or not at all.
type Batch struct {
	// Checkpoint replaces the last one.
	Checkpoint []byte
	// Delete names records of earlier batches.
	Delete []Span
	// Records must be in the order of their passages, which follow those of earlier batches.
	Records []Record
	// Postings yields them by rising term and value. Any in a passage of no record is left out.
	Postings iter.Seq[Posting]
}

// Span is the passages from First up to End.
type Span struct{ First, End uint32 }

// Record holds some passages. [Index.Load] returns its Entry, and [Index.Body] its Body.
type Record struct {
	Span
	Entry, Body []byte
}

// Write returns once a batch is durable, or the index is damaged or closed. It calls build when a processor is free.
// While the disk refuses, it goes on trying, and tells troubled of the first failure.
func (d *Index) Write(build func() (Batch, error), troubled func(error)) error {
	if err := d.takeTurn(d.closing); err != nil {
		return err
	}
	defer func() { <-d.turn }()
	reported := false
	report := func(err error) {
		if !reported {
			reported = true
			d.shared.logger.Warn("cannot write an index, and will keep trying", "path", d.dir, "error", err)
			troubled(err)
		}
	}
	waits := backoff.NewExponentialBackOff(backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
	err := backoff.RetryNotify(d.create, backoff.WithContext(waits, d.closing), func(err error, _ time.Duration) { report(err) })
	if err != nil {
		return err
	}
	err = d.write(d.closing, report, func() (*bleve.Batch, error) {
		b, err := build()
		if err != nil {
			return nil, err
		}
		return b.forBleve(&d.groups)
	})
	if err != nil {
		return err
	}
	return d.thin(d.closing, report, d.groups.isHalfDeleted)
}

// create makes an empty index, unless one is open.
func (d *Index) create() error {
	if d.bleve != nil {
		return nil
	}
	if err := os.RemoveAll(d.dir); err != nil {
		return err
	}
	return guard(d.open)
}

// write returns once a batch is durable. While the disk refuses it, it reports why and goes on waiting.
func (d *Index) write(ctx context.Context, report func(error), build func() (*bleve.Batch, error)) error {
	select {
	case d.shared.building <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	persisted := make(chan error, 1)
	err := guard(func() error {
		defer func() { <-d.shared.building }()
		b, err := build()
		if err != nil {
			return err
		}
		b.SetPersistedCallback(func(err error) { persisted <- err })
		return d.bleve.Batch(b)
	})
	if err != nil {
		return d.markDamaged(err)
	}
	for d.Damage() == nil {
		select {
		case err := <-persisted:
			if err != nil {
				return d.markDamaged(err)
			}
			d.countFiles()
			return nil
		case err := <-d.failures:
			report(err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return d.Damage()
}

// forBleve also brings the groups up to date.
func (b Batch) forBleve(gs *groups) (*bleve.Batch, error) {
	batch := bleve.NewBatch()
	batch.SetInternal([]byte(checkpointKey), seal(b.Checkpoint))
	for _, record := range b.Delete {
		batch.Delete(recordID(record.First))
		gs.Deleted.AddRange(uint64(record.First), uint64(record.End))
	}
	for _, r := range b.Records {
		d := bleveDocument.NewDocument(recordID(r.First))
		d.AddField(&field{name: entryField, options: bleve.StoreField, value: r.Entry})
		d.AddField(&field{name: bodyField, options: bleve.StoreField, value: seal(r.Body)})
		batch.Update(d)
	}
	if len(b.Records) > 0 {
		g, holds := groupOf(b.Records)
		batch.Update(pack(b.Postings, holds).document(g.id()))
		gs.All = append(gs.All, g)
	}
	return batch, gs.storeWith(batch)
}

func recordID(first uint32) string { return string(binary.BigEndian.AppendUint32(nil, first)) }

// seal appends a checksum, which catches bytes that change after the index has been opened.
func seal(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }

// field is a Bleve field that needs no analysis: it has either terms or a value to store.
type field struct {
	name    string
	options bleve.FieldIndexingOptions
	terms   bleve.TokenFrequencies
	value   []byte
}

func (f *field) Name() string                                     { return f.name }
func (f *field) Options() bleve.FieldIndexingOptions              { return f.options }
func (f *field) Value() []byte                                    { return f.value }
func (f *field) AnalyzedTokenFrequencies() bleve.TokenFrequencies { return f.terms }
func (f *field) Size() int                                        { return len(f.value) }
func (f *field) NumPlainTextBytes() uint64                        { return uint64(len(f.value)) }
func (*field) AnalyzedLength() int                                { return 1 }
func (*field) ArrayPositions() []uint64                           { return nil }
func (*field) EncodedFieldType() byte                             { return 't' }
func (*field) Analyze()                                           {}
