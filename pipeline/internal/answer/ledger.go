package answer

import (
	"context"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// ledger recognises inputs that were answered longer ago than the stream remembers message ids.
//
// It is an input's age that counts, not its deliveries: a paused worker wakes holding first deliveries. One reading of
// the answers' headers serves a whole backlog, and stays good for a while, since the stream knows every later answer.
type ledger struct {
	journal *journal.Journal
	lock    *semaphore.Weighted
	// inputs holds the inputs of the answers above low, up to and including high, as they were at readAt.
	inputs    *roaring64.Bitmap
	low, high uint64
	readAt    time.Time
}

func newLedger(j *journal.Journal) *ledger {
	return &ledger{journal: j, lock: semaphore.NewWeighted(1), inputs: roaring64.New()}
}

func (l *ledger) has(ctx context.Context, input journal.Position) (bool, error) {
	if l.isRecent(input.Time) {
		return false, nil
	}
	if err := l.lock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer l.lock.Release(1)
	if input.Seq > l.high {
		l.inputs, l.low, l.high, l.readAt = roaring64.New(), input.Seq, input.Seq, time.Time{}
	}
	if input.Seq < l.low {
		if err := l.read(ctx, input.Seq, l.low); err != nil {
			return false, err
		}
		l.low = input.Seq
	}
	// Reading a long run of answers can outlast half the duplicate window. An answer stored as it began would then be known
	// neither here nor to the stream, so a second, short reading covers what came meanwhile.
	for tries := 0; tries < 2 && !l.inputs.Contains(input.Seq) && !l.isRecent(l.readAt); tries++ {
		now := l.journal.Now()
		tail, err := l.journal.Tail(ctx)
		if err == nil {
			err = l.read(ctx, l.high, tail.Seq)
		}
		if err != nil {
			return false, err
		}
		l.high, l.readAt = tail.Seq, now
	}
	return l.inputs.Contains(input.Seq), nil
}

// isRecent leaves half the window for clock error and for the publish itself.
func (l *ledger) isRecent(at time.Time) bool {
	return l.journal.Now().Sub(at) < l.journal.DuplicateWindow()/2
}

func (l *ledger) read(ctx context.Context, after, through uint64) error {
	answers := journal.Range{Subjects: l.journal.Namespace.Events(subject.Outputs, "*"), After: after, Through: through, HeadersOnly: true}
	return l.journal.Scan(ctx, answers, func(answer journal.Record) error {
		if seq, ours := InputOf(answer); ours {
			l.inputs.Add(seq)
		}
		return nil
	})
}
