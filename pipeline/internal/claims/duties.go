package claims

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Every worker of a shard does each duty, and the stream keeps the first one's event.

const (
	tick = 100 * time.Millisecond
	// maxDuties bounds those under way, and dutyPause is how long a failed one is left.
	maxDuties = 32
	dutyPause = time.Second
	// deafAfter is a gap between two ticks in which heartbeats may have gone unheard.
	deafAfter = time.Second
)

// tend ends delays and leases, and does the duties, until ctx ends.
func (s *Service) tend(ctx context.Context) {
	var duties sync.WaitGroup
	defer duties.Wait()
	tendedAt, reconnects := time.Now(), s.Conn.Stats().Reconnects
	for {
		var ticks <-chan time.Time
		if s.Board.HasQueues() {
			ticks = time.After(tick)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.Board.changed:
		case <-ticks:
		}
		// The wall clock also counts a suspended machine.
		now, nowReconnects := time.Now().Round(0), s.Conn.Stats().Reconnects
		if now.Sub(tendedAt) > deafAfter || nowReconnects != reconnects || !s.Conn.IsConnected() {
			s.Board.renewLeases()
		}
		tendedAt, reconnects = now, nowReconnects
		s.announceOffers()
		for _, key := range s.Board.reserveDuties() {
			duties.Go(func() { s.do(ctx, key) })
		}
		for _, build := range s.Board.takeUnawaited() {
			duties.Go(func() { s.awaitBuild(ctx, build) })
		}
	}
}

func (b *Board) renewLeases() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.leased {
		e.heardAt = time.Now()
	}
}

// reserveDuties makes the tasks ready whose delays have ended, and returns some that a worker must act on.
func (b *Board) reserveDuties() (keys []taskKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reserve := func(e *entry) {
		if !b.reserved[e.taskKey] && b.duties < maxDuties {
			b.reserved[e.taskKey] = true
			b.duties++
			keys = append(keys, e.taskKey)
		}
	}
	for _, e := range b.leased {
		if e.leaseHasEnded() {
			reserve(e)
		}
	}
	var ended []*entry
	now := b.now()
	b.timed.Scan(func(e *entry) bool {
		if e.at.After(now) {
			return false
		}
		if e.phase == delayed {
			ended = append(ended, e)
		} else {
			reserve(e)
		}
		return b.duties < maxDuties
	})
	for _, e := range ended {
		b.remove(e)
		e.phase = ready
		b.add(e)
		b.announce(e)
	}
	maps.DeleteFunc(b.building, func(id string, _ *build) bool { return b.owed[id] == 0 })
	return keys
}

func (e *entry) leaseHasEnded() bool { return e.claim != nil && time.Since(e.heardAt) > e.claim.Lease }

func (b *Board) leaseHasEnded(key taskKey) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[key] != nil && b.entries[key].leaseHasEnded()
}

// do keeps its task reserved through the pause after a failure.
func (s *Service) do(ctx context.Context, key taskKey) {
	defer s.Board.endDuty(key)
	patient, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	err := fault.Catch(func() error { return s.doWhatIsDue(patient, key) })
	if err == nil || ctx.Err() != nil {
		return
	}
	s.Logger.Warn("could not move a task on, and will try again", "session", key.session, fault.Attr(err))
	pause(ctx, dutyPause)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

func (b *Board) endDuty(key taskKey) {
	b.unreserve(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.duties--
	b.signal()
}

func (s *Service) doWhatIsDue(ctx context.Context, key taskKey) error {
	current, err := s.Sessions.Current(ctx, key.session)
	if err != nil {
		return err
	}
	offer, err := s.refresh(ctx, key, current)
	if err != nil {
		return err
	}
	switch phase := s.Board.phaseOf(key); {
	case phase == mustRetry:
		return s.retry(ctx, key, offer)
	case phase == mustSkip:
		return s.end(ctx, key, offer, event.Result{Status: event.StatusSkipped, Error: whySkipped(offer.Wait)})
	case phase == mustFail:
		return s.end(ctx, key, offer, event.Result{Status: "failure", Error: fmt.Sprintf(
			"%d agents in a row took this task, and each stopped without a result. The task may be what kills them, as by using up their memory.", maxInterruptions)})
	case offer.Holder > 0 && s.Board.leaseHasEnded(key):
		s.Logger.Warn("a lease has ended", "session", key.session, "seq", offer.Seq, "agent", offer.Claim.Agent)
		_, err = s.endClaim(ctx, held{key.session, offer.Claim}, event.ClaimEvent{Type: event.Expired})
	}
	return err
}

func whySkipped(wait session.Wait) string {
	dependencies := lists.Some(wait.DependsOn)
	switch wait.Cause {
	case session.Blocked:
		return "Not run: it depends on " + dependencies + ", which did not succeed."
	case session.Cycle:
		return "Not run: it waits for itself, by way of " + dependencies + "."
	default:
		return "Not run: its time limit passed while it waited for " + dependencies + "."
	}
}

// retry publishes a task again as its next attempt, with its own headers if they fit.
func (s *Service) retry(ctx context.Context, key taskKey, offer session.Offer) error {
	stored, task, err := s.readTask(ctx, offer.Seq, offer.Attempt+1)
	var msg *nats.Msg
	if err == nil {
		msg, err = s.runMessage(subject.Created, key, offer, task)
	}
	if err == nil {
		own := stored.OwnHeader()
		if inbound.HeaderBytes(own) <= min(inbound.MaxOwnHeaderBytes, s.Journal.MaxEventBytes()-msg.Size()) {
			maps.Copy(msg.Header, own)
		}
		_, err = s.recordDocument(ctx, key.session, event.Key{Kind: event.KindTask, ID: key.id}, msg)
	}
	if refusal, cannotRun := errors.AsType[*event.Error](err); cannotRun {
		return s.reject(ctx, key, offer, refusal)
	}
	return err
}

func (s *Service) reject(ctx context.Context, key taskKey, offer session.Offer, refusal *event.Error) error {
	return s.end(ctx, key, offer, event.Result{Status: event.StateRejected, Error: refusal.Message})
}

// end gives a task that will not run its final failure.
func (s *Service) end(ctx context.Context, key taskKey, offer session.Offer, failure event.Result) error {
	failure.TaskID, failure.Attempt = key.id, offer.Attempt
	msg, err := s.runMessage(subject.Result, key, offer, failure)
	if err != nil {
		return err
	}
	stored, err := s.recordDocument(ctx, key.session, event.Key{Kind: event.KindResult, ID: key.id}, msg)
	if stored {
		s.Board.count(offer.Queue, session.OutcomeOf(failure).String())
	}
	if err == nil {
		_, err = s.refresh(ctx, key, s.Sessions.Position())
	}
	return err
}

func (s *Service) runMessage(kind string, key taskKey, offer session.Offer, body any) (*nats.Msg, error) {
	msg, err := jsonMessage(s.ns.Event(kind, key.session), fmt.Sprintf("%s-for.%d", kind, offer.Seq), body)
	msg.Header.Set(subject.RunHeader, strconv.FormatUint(offer.Seq, 10))
	return msg, err
}

// Reject ends the run of a valid task that is about to be rejected, if its queue exists. No agent will hear of it, and its
// dependents would wait to their limits.
func (s *Service) Reject(ctx context.Context, e *inbound.Event, refusal *event.Error) error {
	task, isTask := inbound.As[event.Task](e)
	if !isTask || !s.Board.HasQueues() {
		return nil
	}
	key := taskKey{e.Session, task.ID}
	offer, err := s.refresh(ctx, key, e.Position)
	if err != nil || offer.Seq != e.Seq || offer.Holder > 0 || s.Board.phaseOf(key) == notOwed {
		return err
	}
	return s.reject(ctx, key, offer, refusal)
}
