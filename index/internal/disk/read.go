package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"
)

// Load opens the index that the folder holds, and returns its checkpoint and the entries of its records, in no order.
// If it fails after the checkpoint, it still returns that.
func (d *Index) Load() (checkpoint []byte, entries [][]byte, err error) {
	// Bleve writes checksums and never checks them. A bad segment may be the harmless remains of a crash: without
	// it Bleve falls back on the newest snapshot that is whole, or on none.
	for _, path := range d.segmentPaths() {
		if !hasValidChecksum(path) {
			d.shared.logger.Warn("removing an index segment with a wrong checksum", "path", path)
			if err := os.Remove(path); err != nil {
				return nil, nil, err
			}
		}
	}
	if err := guard(d.open); err != nil {
		return nil, nil, err
	}
	err = d.view(func(snapshot *scorch.IndexSnapshot) error {
		if checkpoint, err = readInternal(snapshot, checkpointKey); err != nil {
			return err
		}
		groups, err := readInternal(snapshot, groupsKey)
		if err == nil {
			err = d.groups.decode(groups)
		}
		if err != nil {
			return err
		}
		entries, err = readEntries(snapshot)
		return err
	})
	return checkpoint, entries, err
}

func readInternal(snapshot *scorch.IndexSnapshot, key string) ([]byte, error) {
	value, err := snapshot.GetInternal([]byte(key))
	if err == nil {
		value, err = unseal(slices.Clone(value))
	}
	if err != nil {
		return nil, fmt.Errorf("read the %s: %w", key, err)
	}
	return value, nil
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

func readEntries(snapshot *scorch.IndexSnapshot) (entries [][]byte, err error) {
	visit := func(field string, _ byte, value []byte, _ []uint64) (goOn bool) {
		if field == entryField {
			entries = append(entries, slices.Clone(value))
		}
		return field != entryField
	}
	for _, segment := range snapshot.Segments() {
		for live := segment.DocNumbersLive().Iterator(); live.HasNext(); {
			if err := segment.VisitDocument(uint64(live.Next()), visit); err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// view reads the current snapshot. Any failure means damage, since all that is read is already mapped.
func (d *Index) view(f func(*scorch.IndexSnapshot) error) error {
	return guard(func() error {
		reader, err := d.bleve.Reader()
		if err == nil {
			defer reader.Close()
			err = f(reader.(*scorch.IndexSnapshot))
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return nil
	})
}

// Body returns the body of the record that starts at a passage.
func (d *Index) Body(first uint32) ([]byte, error) { return d.body(recordID(first)) }

func (d *Index) body(id string) (body []byte, err error) {
	err = d.view(func(snapshot *scorch.IndexSnapshot) error {
		stored, err := snapshot.Document(id)
		if err != nil {
			return err
		}
		if stored == nil {
			return fmt.Errorf("document %x is missing", id)
		}
		stored.VisitFields(func(field bleve.Field) {
			if field.Name() == bodyField {
				body = field.Value()
			}
		})
		body, err = unseal(body)
		return err
	})
	return body, err
}

func unseal(sealed []byte) ([]byte, error) {
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != crc32.ChecksumIEEE(sealed[:end]) {
		return nil, errors.New("it is missing or fails its checksum")
	}
	return sealed[:end], nil
}
