package inspector

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// windowSeqs is how many sequences are read forwards at a time, and so bounds the events in memory.
	windowSeqs = 16
	// A walk stops after this much, and its page links to the rest.
	walkReads = 4000
	walkBytes = 64 << 20
	walkTime  = pageTimeout / 3
)

// openStream looks the stream up for each page, since it may be made or replaced while the worker runs.
func (i *inspector) openStream(ctx context.Context) (*journal.Journal, error) {
	if !i.Conn.IsConnected() {
		return nil, nats.ErrConnectionReconnecting
	}
	return journal.FindIn(ctx, i.Conn, i.Domain, i.Namespace)
}

// walk reads the events on a subject newest first. JetStream only reads forwards, so it steps back in windows.
type walk struct {
	stream *journal.Journal
	filter string

	reads, bytes int
}

// backwards visits the events before a sequence, or from the newest for 0, until visit returns false or the walk has
// read its share. It returns the sequence to go on from, or 0 if no event is left.
func (w *walk) backwards(ctx context.Context, before uint64, visit func(journal.Record) (more bool)) (uint64, error) {
	started := time.Now()
	last, err := w.stream.Last(ctx, w.filter)
	if err != nil {
		return 0, err
	}
	through := last.Seq
	if before > 0 {
		through = min(through, before-1)
	}
	for more := true; ; {
		window, err := w.newest(ctx, through)
		if err != nil || len(window) == 0 {
			return 0, err
		}
		for _, record := range slices.Backward(window) {
			if !more {
				return record.Seq + 1, nil
			}
			more = visit(record) && w.reads < walkReads && w.bytes < walkBytes && time.Since(started) < walkTime
		}
		through = window[0].Seq - 1
	}
}

// newest returns the last few events up to a sequence, in order. A gap costs reads by its logarithm.
func (w *walk) newest(ctx context.Context, through uint64) (window []journal.Record, err error) {
	var first journal.Record
	for width := uint64(windowSeqs); first.Seq == 0; width *= 4 {
		if through == 0 {
			return nil, nil
		}
		after := through - min(width, through)
		if first, err = w.next(ctx, after, through); err != nil {
			return nil, err
		}
		if first.Seq == 0 {
			through = after
		}
	}
	for through-first.Seq > windowSeqs {
		middle := first.Seq + (through-first.Seq)/2
		switch later, err := w.next(ctx, middle, through); {
		case err != nil:
			return nil, err
		case later.Seq == 0:
			through = middle
		default:
			first = later
		}
	}
	for record := first; record.Seq != 0 && err == nil; record, err = w.next(ctx, record.Seq, through) {
		window = append(window, record)
	}
	return window, err
}

// next returns the first event after one sequence and up to another, or the zero Record.
func (w *walk) next(ctx context.Context, after, through uint64) (journal.Record, error) {
	if after >= through {
		return journal.Record{}, nil
	}
	record, _, err := w.stream.Next(ctx, w.filter, after)
	w.reads, w.bytes = w.reads+1, w.bytes+len(record.Data)
	if record.Seq > through {
		return journal.Record{}, err
	}
	return record, err
}
