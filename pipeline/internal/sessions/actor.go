package sessions

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxResets bounds how often an index may be found damaged on its way to the present, before that counts as a failure.
const maxResets = 4

// actor applies one session's events, in turns. One goroutine at a time takes a turn.
type actor struct {
	*Sessions
	id string

	// The lock of Sessions guards these.
	//
	// inbox holds the session's events after the sequence inboxAfter, up to the follower's position.
	inbox      []*inbound.Event
	inboxAfter uint64
	inboxBytes int
	// queued says that it is among the scheduled, wanted that it needs another turn, and urgent that tasks wait for that.
	queued, running, wanted, urgent bool
	// Once loaded, the state has every event up to applied. The last of them is at lastApplied.
	loaded      bool
	applied     uint64
	lastApplied journal.Position
	// indexing says that the index is kept level too, and verified that it was built from this stream.
	indexing, verified         bool
	stateReaders, indexReaders waiters
	indexFailure               error
	indexFailedAt              time.Time
	// erasedAt is the newest erasure, or forget of everything, that is known. reindexAt is the newest [session.Change.Reindex].
	erasedAt, reindexAt uint64
	// skipped holds the events that caused a panic, and what they are left out of.
	skipped map[uint64]leftOut
	usedAt  time.Time
	// emptied says that its newest event forgot the whole session.
	emptied bool
	// timer fires at deadline, when a wait's limit passes.
	timer    *time.Timer
	deadline time.Time

	// stateMu guards state, which is nil until it is loaded. It is taken before the lock of Sessions.
	stateMu sync.Mutex
	state   *session.State
	// catchingUp says that the state is known to lack events, so that its tasks stand as they once did.
	catchingUp bool
	// size and weight are the state's, and savedSize what its size was when last saved.
	size, weight, savedSize atomic.Int64

	// These belong to the turn.
	farBehind, lookedAhead bool
	resets                 int
	// indexingSince is when the index last made progress, in Unix nanoseconds, or 0 while it has no work.
	indexingSince atomic.Int64
}

// batch is every event of a session in a stretch of the stream.
type batch struct {
	events  []*inbound.Event
	through uint64
	// partial says that there was more to read than one turn takes.
	partial bool
}

// turn applies a batch to the state, and one to the index. It reports whether either is still behind.
// Its error is one of reading the stream: the index's go to its readers.
func (a *actor) turn(ctx context.Context) (behind bool, err error) {
	if err := a.load(ctx); err != nil {
		return true, err
	}
	a.mu.Lock()
	before, applied, inboxAfter := a.lastApplied, a.applied, a.inboxAfter
	isLevel := applied >= inboxAfter
	var next batch
	if isLevel {
		next = a.takeInbox()
	}
	a.mu.Unlock()
	if !isLevel {
		if next, err = a.backFill(ctx, applied, inboxAfter); err != nil {
			return true, err
		}
	}
	if err := a.updateState(next); err != nil {
		return true, err
	}
	indexBehind, err := a.updateIndex(ctx, before, next, isLevel)
	return indexBehind || !isLevel, err
}

// backFill reads what the state lacks. If that takes several turns, it first looks for the erasures that lie ahead.
func (a *actor) backFill(ctx context.Context, after, through uint64) (batch, error) {
	next, err := a.readBatch(ctx, after, through)
	if err != nil || !next.partial || a.lookedAhead {
		a.lookedAhead = a.lookedAhead && next.partial
		return next, err
	}
	last, err := a.lastErasure(ctx, a.id, next.through, through)
	a.lookedAhead = err == nil
	a.mu.Lock()
	defer a.mu.Unlock()
	a.erasedAt = max(a.erasedAt, last)
	return next, err
}

func (a *actor) updateState(next batch) error {
	a.stateMu.Lock()
	defer a.stateMu.Unlock()
	var ended []session.Wait
	var reindexAt uint64
	for _, e := range next.events {
		if a.skipped[e.Seq] == ofState {
			a.state.Apply(e.Position, nil)
			continue
		}
		err := fault.Catch(func() error {
			change := e.ApplyTo(a.state)
			ended = append(ended, change.Ended...)
			if change.Reindex {
				reindexAt = e.Seq
			}
			return nil
		})
		if err != nil {
			a.skip(e, ofState, err)
			a.unload()
			return err
		}
	}
	a.catchingUp = next.partial
	a.report(ended)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reindexAt = max(a.reindexAt, reindexAt)
	a.applied = max(a.applied, next.through)
	a.lastApplied = a.state.Position()
	a.stateReaders.wake(a.applied)
	return nil
}

// updateIndex gives the index the batch that the state has just taken. If the index lacks earlier events, it is given
// those instead, once the state is level.
func (a *actor) updateIndex(ctx context.Context, before journal.Position, next batch, isLevel bool) (behind bool, err error) {
	a.mu.Lock()
	target, verified := a.lastApplied, a.verified
	// What has been erased is kept from the index only if the state knows of it.
	isDue := a.indexing && a.recentIndexFailure() == nil && (isLevel || a.applied >= a.erasedAt)
	a.mu.Unlock()
	if !isDue {
		return false, nil
	}
	ix, err := a.config.Store.Acquire(a.id)
	if err != nil {
		return a.indexed(0, err), nil
	}
	defer ix.Release()
	held := ix.Position()
	if !verified && held.Seq > 0 {
		holds, err := a.journal.Holds(ctx, held)
		if err != nil {
			return true, err
		}
		if !holds {
			return a.indexed(0, errors.Join(a.config.Store.Drop(a.id), index.ErrReset)), nil
		}
	}
	a.indexed(held.Seq, nil)
	if held.Seq < before.Seq {
		if !isLevel {
			return true, nil
		}
		if next, err = a.readBatch(ctx, held.Seq, target.Seq); err != nil {
			return true, err
		}
	}
	for rest := next.events; len(rest) > 0; {
		applied, err := a.index(ix, nextRun(rest))
		if err != nil || ctx.Err() != nil {
			return a.indexed(0, err), ctx.Err()
		}
		a.indexed(rest[applied-1].Seq, nil)
		rest = rest[applied:]
	}
	if next.partial {
		return true, nil
	}
	err = ix.Apply(target, nil) // that event may have left the stream
	if err == nil {
		a.resets = 0
	}
	return a.indexed(target.Seq, err), nil
}

// nextRun returns the events to analyse at once. Only a backlog is worth taking other processors for, and readers wait
// for the end of a run.
func nextRun(events []*inbound.Event) []*inbound.Event {
	const runEvents, runBytes = 64, 256 << 10
	if len(events) < runEvents {
		return events[:1]
	}
	bytes := 0
	for i, e := range events[:runEvents] {
		if bytes += e.Bytes(); bytes > runBytes {
			return events[:max(i, 1)]
		}
	}
	return events[:runEvents]
}

// index applies the first events of a run, and at least one unless it fails. An invalid, erased or skipped one only moves
// the position.
func (a *actor) index(ix *index.Index, run []*inbound.Event) (applied int, err error) {
	defer a.indexingSince.Store(0)
	events := make([]index.Event, len(run))
	for i, e := range run {
		a.noteProgress()
		events[i] = index.Event{Position: e.Position, Input: a.resolve(e)}
		if events[i].Input != nil && a.config.BeforeApply != nil {
			a.config.BeforeApply(e.Record)
		}
	}
	applied, err = ix.ApplyAll(events, a.noteProgress)
	if fault.IsPanic(err) {
		a.skip(run[applied], ofIndex, err)
		return applied + 1, ix.Apply(run[applied].Position, nil)
	}
	return applied, err
}

func (a *actor) noteProgress() { a.indexingSince.Store(time.Now().UnixNano()) }

func (a *actor) resolve(e *inbound.Event) event.Input {
	if a.skipped[e.Seq] != 0 {
		return nil
	}
	decoded, _ := e.Input()
	a.stateMu.Lock()
	defer a.stateMu.Unlock()
	return a.state.Resolve(e.Seq, decoded)
}

// indexed tells the readers how far the index has come, or why it cannot go on. It reports whether to begin again.
func (a *actor) indexed(through uint64, err error) (again bool) {
	if errors.Is(err, index.ErrReset) && a.resets < maxResets {
		a.resets++
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.verified = true
		a.indexReaders.wake(through)
		return false
	}
	a.config.Logger.Warn("could not update an index", "session", a.id, "error", err)
	a.resets, a.farBehind = 0, false
	a.indexFailure, a.indexFailedAt = err, time.Now()
	a.indexReaders.wakeAll(err)
	return false
}

// recentIndexFailure is repeated to readers, so that a failing index is not tried for each. The caller holds the lock.
func (a *actor) recentIndexFailure() error {
	if time.Since(a.indexFailedAt) < failurePause {
		return a.indexFailure
	}
	return nil
}

// leftOut says what lacks an event. An index lacks all that its state does.
type leftOut uint8

const (
	ofIndex leftOut = iota + 1
	ofState
)

// skip leaves an event out, until the worker restarts.
func (a *actor) skip(e *inbound.Event, of leftOut, cause error) {
	a.config.Logger.Error("applying an event panicked, so it is left out", "session", a.id, "seq", e.Seq, fault.Attr(cause))
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.skipped == nil {
		a.skipped = map[uint64]leftOut{}
	}
	a.skipped[e.Seq] = of
}

// report passes on how the state has changed, and sets the timer for the next limit. The caller holds the state's lock.
func (a *actor) report(ended []session.Wait) {
	a.size.Store(int64(a.state.Size()))
	a.weight.Store(int64(a.state.Weight()))
	if !a.config.Owns(a.id) {
		a.state.TakeChanged()
		return
	}
	if !a.catchingUp {
		a.config.Observer.Changed(a.id, a.state)
	}
	if len(ended) > 0 {
		a.config.Observer.Ended(ended)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.setTimer(a.state.NextDeadline())
}

// setTimer is called with the lock held. The zero time stops the timer.
func (a *actor) setTimer(deadline time.Time) {
	if deadline.Equal(a.deadline) {
		return
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	a.deadline = deadline
	if deadline.IsZero() {
		return
	}
	a.timer = time.AfterFunc(deadline.Sub(a.journal.Now()), func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.spawn(a.expireWaits)
	})
}

// expireWaits reads all that the session has by now first: a result that was stored in time must count.
func (a *actor) expireWaits() {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(a.ctx, patience)
	defer cancel()
	now := a.journal.Now()
	a.mu.Lock()
	a.setTimer(now.Add(patience))
	a.mu.Unlock()
	err := a.ReadStateNow(ctx, a.id, func(state *session.State) { a.report(state.Expire(now).Ended) })
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.setTimer(a.journal.Now().Add(time.Second))
	}
}
