package store

import (
	"context"
	"encoding/json"

	"github.com/taskbrief/taskbrief/index/internal/disk"
)

// flush writes one buffer to the disk, in the background. It takes none of the index's locks: the buffer no longer
// changes, and searches read it until the index sees that the flush has succeeded.
type flush struct {
	buffer     *buffer
	entries    []entry
	checkpoint checkpoint

	// ended is closed after err is set.
	ended chan struct{}
	err   error
	// troubled is closed after trouble is set, when a write first fails. The flush keeps trying.
	troubled chan struct{}
	trouble  error
}

func startFlush(to *disk.Index, b *buffer, entries []entry, next checkpoint) *flush {
	f := &flush{buffer: b, entries: entries, checkpoint: next, ended: make(chan struct{}), troubled: make(chan struct{})}
	go func() {
		defer close(f.ended)
		f.err = to.Write(f.batch, func(err error) {
			f.trouble = err
			close(f.troubled)
		})
	}()
	return f
}

func (f *flush) batch() (batch disk.Batch, err error) {
	batch = disk.Batch{Delete: f.buffer.obsolete, Postings: f.buffer.allPostings}
	for _, e := range f.entries {
		body, err := encodeBody(e.record.body)
		if err != nil {
			return batch, err
		}
		batch.Records = append(batch.Records, disk.Record{Span: e.record.span(), Entry: encodeEntry(e), Body: body})
	}
	batch.Checkpoint, err = json.Marshal(f.checkpoint)
	return batch, err
}

func (f *flush) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

// wait returns when the flush has ended or is in trouble, and nil only if it has succeeded.
func (f *flush) wait(ctx context.Context) error {
	select {
	case <-f.ended:
	case <-f.troubled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.hasEnded() {
		return f.err
	}
	return f.trouble
}
