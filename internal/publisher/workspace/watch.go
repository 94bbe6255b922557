package workspace

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
)

// A pass waits until the tree has been still for stillness, which lets an editor finish its save, but no longer than
// maxDelay.
const (
	stillness = 40 * time.Millisecond
	maxDelay  = 300 * time.Millisecond
)

// Watch syncs the tree, and then each change, until ctx ends. It tells observe of every pass.
//
// The first pass must succeed. A later one that fails is tried again, as a comparison of the whole tree with the
// session. So is a reconnection of conn, which is the client's, since the server may have lost the stream meanwhile.
func (s *Syncer) Watch(ctx context.Context, conn *nats.Conn, observe func(Report, error)) (err error) {
	if s.watcher, err = newWatcher(s.root); err != nil {
		return err
	}
	defer func() { s.watcher.close(); s.watcher = nil }()
	reconnected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(reconnected)

	report, err := s.Sync(ctx)
	if err != nil {
		return err
	}
	observe(report, nil)
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		compareAll := err != nil
		changed, again := s.watcher.changed, (<-chan time.Time)(nil)
		if compareAll {
			changed, again = nil, time.After(pauses.NextBackOff())
		} else {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-reconnected:
			compareAll = true
		case <-again:
		case <-changed:
			s.watcher.awaitStillness()
		}

		paths := s.watcher.take()
		if compareAll {
			report, err = s.Sync(ctx)
		} else {
			report, err = s.syncPaths(ctx, paths)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errCannotWatch), conn.IsClosed():
			return err
		}
		observe(report, err)
	}
}
