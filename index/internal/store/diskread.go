package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// load opens the index that the folder holds, and reads its catalog.
func (d *disk) load() (stored checkpoint, entries []entry, err error) {
	// Bleve writes checksums and never checks them. A bad segment may be the harmless remains of a crash: without
	// it Bleve falls back on the newest snapshot that is whole, or on none.
	for _, path := range d.segmentPaths() {
		if !hasValidChecksum(path) {
			d.shared.logger.Warn("removing an index segment with a wrong checksum", "path", path)
			if err := os.Remove(path); err != nil {
				return stored, nil, err
			}
		}
	}
	if err := d.open(); err != nil {
		return stored, nil, err
	}
	err = d.view(func(reader bleve.IndexReader) error {
		data, err := reader.GetInternal([]byte(checkpointKey))
		if err != nil {
			return err
		}
		if stored, err = decodeCheckpoint(data); err != nil {
			return err
		}
		entries, err = readEntries(reader.(*scorch.IndexSnapshot))
		return err
	})
	return stored, entries, err
}

// hasValidChecksum checks a segment file, which ends with the CRC-32 of all before it.
func hasValidChecksum(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() <= crc32.Size {
		return false
	}
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, info.Size()-crc32.Size); err != nil {
		return false
	}
	var want uint32
	return binary.Read(file, binary.BigEndian, &want) == nil && want == sum.Sum32()
}

func readEntries(snapshot *scorch.IndexSnapshot) ([]entry, error) {
	var (
		entries   []entry
		decodeErr error
	)
	visit := func(field string, _ byte, value []byte, _ []uint64) bool {
		if field != entryField {
			return true
		}
		var e entry
		e, decodeErr = decodeEntry(value)
		entries = append(entries, e)
		return false
	}
	for _, segment := range snapshot.Segments() {
		for live := segment.DocNumbersLive().Iterator(); live.HasNext(); {
			if err := segment.VisitDocument(uint64(live.Next()), visit); err != nil || decodeErr != nil {
				return nil, errors.Join(err, decodeErr)
			}
		}
	}
	return entries, nil
}

// view reads the current snapshot. Any failure means damage, since all that is read is already mapped.
func (d *disk) view(f func(bleve.IndexReader) error) error {
	return guard(func() error {
		reader, err := d.bleve.Reader()
		if err == nil {
			defer reader.Close()
			err = f(reader)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return nil
	})
}

// readPostings returns a term's postings by rising ordinal.
func (d *disk) readPostings(term analysis.Term) (postings []Posting, err error) {
	err = d.view(func(reader bleve.IndexReader) error {
		found, err := reader.TermFieldReader(context.Background(), appendTerm(nil, term), termsField, true, false, false)
		if err != nil {
			return err
		}
		defer found.Close()
		postings = make([]Posting, 0, min(found.Count(), 1<<20))
		for scratch := new(bleve.TermFieldDoc); ; {
			next, err := found.Next(scratch.Reset())
			if err != nil || next == nil {
				return err
			}
			postings = append(postings, Posting(next.Freq))
		}
	})
	slices.Sort(postings)
	return postings, err
}

// readBody returns the text of the record that starts at an ordinal.
func (d *disk) readBody(first uint32) (b *body, err error) {
	err = d.view(func(reader bleve.IndexReader) error {
		stored, err := reader.Document(passageID(first))
		if err != nil {
			return err
		}
		if stored == nil {
			return fmt.Errorf("passage %d is missing", first)
		}
		var data []byte
		stored.VisitFields(func(field bleve.Field) {
			if field.Name() == bodyField {
				data = field.Value()
			}
		})
		b, err = decodeBody(data)
		return err
	})
	return b, err
}
