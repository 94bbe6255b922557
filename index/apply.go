package index

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Event is an input at its place in the log. A nil input only advances the position.
type Event struct {
	Position
	Input event.Input
}

// Apply indexes one event, which the next search sees. An event at or below the position is ignored. After an error
// the event has not been applied. If its text makes the analysis panic, that is an error too, and the index is as it was.
func (ix *Index) Apply(at Position, input event.Input) error {
	_, err := ix.ApplyAll([]Event{{at, input}}, func() {})
	return err
}

// ApplyAll is [Index.Apply] for each event in turn, with several analysed at once. Its error is that of the first event
// that it has not applied. It calls progressed, from any goroutine, whenever it has analysed or applied an event.
func (ix *Index) ApplyAll(events []Event, progressed func()) (applied int, err error) {
	for applied < len(events) {
		if err := ix.awaitDisk(); err != nil {
			return applied, err
		}
		// Analysis is the slow part, and searches go on beside it.
		var planned *state
		plans, err := read(ix, func(s *state) ([]plan, error) {
			planned = s
			return s.planAll(independent(events[applied:]), progressed)
		})
		for _, p := range plans {
			if err := ix.commit(planned, events[applied].Position, p); err != nil {
				return applied, err
			}
			applied++
			progressed()
		}
		if err != nil {
			return applied, err
		}
	}
	return applied, nil
}

// independent returns the first events, as far as none changes what another's plan depends on. Only a forget reaches
// beyond the documents of its own id.
func independent(events []Event) []Event {
	if len(events) == 1 {
		return events
	}
	seen := map[string]bool{}
	for i, e := range events {
		if _, isForget := e.Input.(event.Forget); isForget {
			return events[:max(i, 1)]
		}
		input, _ := document.Defined(e.Input, e.Time)
		key, isDocument := document.KeyOf(e.Seq, input)
		if isDocument && seen[key.ID] {
			return events[:i]
		}
		seen[key.ID] = true
	}
	return events
}

type plan struct {
	store.Change
	err error
}

// planAll returns the plans before the first that fails.
func (s *state) planAll(events []Event, progressed func()) ([]plan, error) {
	plans := make([]plan, len(events))
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(events); i = int(taken.Add(1)) - 1 {
			plans[i] = s.plan(events[i])
			progressed()
		}
	}
	var helpers sync.WaitGroup
	for range min(len(events), runtime.NumCPU(), runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	for i, p := range plans {
		if p.err != nil {
			return plans[:i], p.err
		}
	}
	return plans, nil
}

func (s *state) plan(e Event) (p plan) {
	if e.Seq <= s.Position().Seq {
		return p
	}
	p.err = fault.Catch(func() (err error) {
		p.Change, err = s.Plan(e.Position, e.Input)
		return err
	})
	return p
}

func (ix *Index) commit(planned *state, at Position, p plan) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.state != planned {
		return ErrReset
	}
	if at.Seq <= planned.Position().Seq {
		return nil
	}
	if p.ForgetAll {
		ix.logIfFailed("remove a forgotten index", ix.wipe())
	}
	err := fault.Catch(func() error {
		ix.state.updateVectors(ix.state.Commit(at, p.Change))
		return nil
	})
	if err != nil {
		ix.logIfFailed("remove a half-written index", ix.reset())
		return fmt.Errorf("%w: %w", ErrReset, err)
	}
	return nil
}

// awaitDisk holds back a writer that has outrun the disk, and refuses it once a failing disk has filled the buffer.
func (ix *Index) awaitDisk() error {
	for {
		ix.mu.RLock()
		s, err := ix.current()
		var wait func(context.Context) error
		hasRoom := false
		if err == nil {
			wait = s.Stall()
			hasRoom = s.HasRoomWithoutDisk()
		}
		ix.mu.RUnlock()
		if wait == nil {
			return err
		}

		switch err := wait(context.Background()); {
		case errors.Is(err, disk.ErrDamaged), errors.Is(err, context.Canceled):
			return nil // Apply goes on to report the reset
		case err != nil && hasRoom:
			return nil
		case err != nil:
			return fmt.Errorf("the buffer of index %s is full, and it cannot be written: %w", ix.dir, err)
		}
		ix.mu.Lock()
		if ix.state == s {
			s.Tend()
		}
		ix.mu.Unlock()
	}
}
