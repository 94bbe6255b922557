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

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Each passage is one Bleve document with its terms. A record's first passage also stores the record.
const (
	termsField    = "terms"
	entryField    = "entry"
	bodyField     = "body"
	checkpointKey = "checkpoint"
)

// Batch is a change that reaches the disk whole or not at all.
type Batch struct {
	// Checkpoint replaces the last one.
	Checkpoint []byte
	// Delete names passages of earlier batches.
	Delete []uint32
	// Records must be in the order of their passages.
	Records []Record
	// Postings yields those of one term in a row. Any in a passage of no record is left out.
	Postings iter.Seq[Posting]
}

// Record holds the passages from First up to End. [Index.Load] returns its Entry, and [Index.Body] its Body.
type Record struct {
	First, End  uint32
	Entry, Body []byte
}

// Posting says that a passage holds a term. [Index.Postings] returns its Value, which must not be 0.
type Posting struct {
	Term           analysis.Term
	Passage, Value uint32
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
	return d.write(d.closing, report, func() (*bleve.Batch, error) {
		b, err := build()
		if err != nil {
			return nil, err
		}
		return b.forBleve(), nil
	})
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

func (b Batch) forBleve() *bleve.Batch {
	batch := bleve.NewBatch()
	batch.SetInternal([]byte(checkpointKey), seal(b.Checkpoint))
	for _, passage := range b.Delete {
		batch.Delete(passageID(passage))
	}
	if len(b.Records) == 0 {
		return batch
	}
	first := b.Records[0].First
	terms := termsByPassage(b.Postings, first, b.Records[len(b.Records)-1].End)
	for _, r := range b.Records {
		for passage := r.First; passage < r.End; passage++ {
			d := bleveDocument.NewDocument(passageID(passage))
			d.AddField(&field{name: termsField, options: bleve.IndexField, terms: terms[passage-first]})
			if passage == r.First {
				d.AddField(&field{name: entryField, options: bleve.StoreField, value: r.Entry})
				d.AddField(&field{name: bodyField, options: bleve.StoreField, value: seal(r.Body)})
			}
			batch.Update(d)
		}
	}
	return batch
}

// termsByPassage turns the postings of the passages from first up to end round, into the form that Bleve takes.
func termsByPassage(postings iter.Seq[Posting], first, end uint32) []bleve.TokenFrequencies {
	sizes := make([]int, end-first)
	total := 0
	for p := range postings {
		if first <= p.Passage && p.Passage < end {
			sizes[p.Passage-first]++
			total++
		}
	}
	terms := make([]bleve.TokenFrequencies, len(sizes))
	for i, size := range sizes {
		terms[i] = make(bleve.TokenFrequencies, size)
	}
	frequencies := make([]bleve.TokenFreq, total)
	var term analysis.Term
	spelled := spell(term)
	for p := range postings {
		if p.Passage < first || p.Passage >= end {
			continue
		}
		if p.Term != term {
			term, spelled = p.Term, spell(p.Term)
		}
		total--
		// The value goes in as the frequency. Bleve's own document numbers change with every merge, and looking each
		// one up would cost more than reading the posting.
		frequencies[total].SetFrequency(int(p.Value))
		terms[p.Passage-first][spelled] = &frequencies[total]
	}
	return terms
}

func passageID(passage uint32) string { return string(binary.BigEndian.AppendUint32(nil, passage)) }

func spell(term analysis.Term) string {
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], uint64(term))
	return string(whole[8-analysis.TermBits/8:])
}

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
