package store

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// flush writes one buffer to the disk, in the background. It takes none of the index's locks: the buffer no longer
// changes, and searches read it until the index sees that the flush has succeeded.
type flush struct {
	buffer     *buffer
	checkpoint checkpoint
	cancel     context.CancelFunc

	// ended is closed after err is set.
	ended chan struct{}
	err   error
	// troubled is closed after trouble is set, when a write first fails. The flush keeps trying.
	troubled    chan struct{}
	trouble     error
	troubleOnce sync.Once
}

func startFlush(d *disk, b *buffer, entries []entry, next checkpoint) *flush {
	ctx, cancel := context.WithCancel(context.Background())
	f := &flush{buffer: b, checkpoint: next, cancel: cancel, ended: make(chan struct{}), troubled: make(chan struct{})}
	report := func(err error) {
		f.troubleOnce.Do(func() {
			d.shared.logger.Warn("cannot write an index, and will keep trying", "path", d.dir, "error", err)
			f.trouble = err
			close(f.troubled)
		})
	}
	go func() {
		defer close(f.ended)
		defer cancel()
		patience := backoff.NewExponentialBackOff(backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
		f.err = backoff.RetryNotify(d.create, backoff.WithContext(patience, ctx), func(err error, _ time.Duration) { report(err) })
		if f.err == nil {
			f.err = d.write(ctx, func() (*batch, error) { return newBatch(b, entries, next) }, report)
		}
	}()
	return f
}

func (f *flush) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

func (f *flush) succeeded() bool { return f.hasEnded() && f.err == nil }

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

func (f *flush) stop() {
	f.cancel()
	<-f.ended
}
