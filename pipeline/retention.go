package pipeline

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// expiredNote holds the sequence up to which outputs have been purged.
const expiredNote = "expired"

// keepHouse expires outputs, idle sessions and old files until ctx ends. Every worker does; doing it twice is harmless.
func (s *service) keepHouse(ctx context.Context) error {
	var chores sync.WaitGroup
	if ttl := s.config.OutputTTL; ttl > 0 && !s.journal.Adopted {
		chores.Go(func() { s.every(ctx, ttl, "expire outputs", s.expireOutputs) })
	}
	if ttl := s.config.SessionTTL; ttl > 0 {
		chores.Go(func() { s.every(ctx, ttl, "forget idle sessions", s.forgetIdleSessions) })
	}
	chores.Go(func() { s.every(ctx, queryPatience, "remove superseded files", s.pruner.Prune) })
	chores.Wait()
	return nil
}

// every runs a chore often enough that nothing outlives its TTL by more than a tenth, or an hour.
func (s *service) every(ctx context.Context, ttl time.Duration, what string, chore func(ctx context.Context, before time.Time) error) {
	interval := min(max(ttl/10, 50*time.Millisecond), time.Hour)
	for wait := min(interval, time.Minute); ; wait = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := chore(ctx, s.journal.Now().Add(-ttl)); err != nil && ctx.Err() == nil {
			s.logger.Warn("could not "+what, "error", err)
		}
	}
}

// expireOutputs purges old answers, but none that is still needed to recognise a redelivered input.
func (s *service) expireOutputs(ctx context.Context, before time.Time) error {
	through, err := s.journal.SeqAt(ctx, before)
	if err != nil {
		return err
	}
	queues := []queue{taskQueue, recordQueue}
	for _, q := range queues {
		if through, err = s.finished(ctx, q, through); err != nil {
			return err
		}
	}
	for _, outputs := range s.ns.Events(subject.Outputs, ">") {
		oldest, found, err := s.journal.Next(ctx, outputs, 0)
		if err != nil {
			return err
		}
		if !found || oldest.Seq > through {
			continue
		}
		for _, q := range queues {
			if err := s.noteFinished(ctx, q, through); err != nil {
				return err
			}
		}
		var expired uint64
		if err := s.journal.UpdateNote(ctx, expiredNote, &expired, func() { expired = max(expired, through) }); err != nil {
			return err
		}
		if err := s.journal.Purge(ctx, outputs, through); err != nil {
			return err
		}
	}
	return nil
}

// forgetIdleSessions publishes an ordinary forget for each. Shared sessions are spared: they are read, not written.
func (s *service) forgetIdleSessions(ctx context.Context, before time.Time) error {
	sessions, err := s.countSessions(ctx)
	if err != nil {
		return err
	}
	for session := range sessions {
		if s.shard.owns(session) && !strings.HasPrefix(session, subject.ScopePrefix) {
			if err := s.forgetIfIdle(ctx, session, before); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *service) forgetIfIdle(ctx context.Context, session string, before time.Time) error {
	anyEvent := s.ns.Event("*", session)
	newest, err := s.journal.Last(ctx, anyEvent)
	if err != nil || newest.Time.After(before) {
		return err
	}
	lastInput, err := s.journal.Last(ctx, s.ns.Events(subject.Inputs, session)...)
	if err != nil {
		return err
	}
	if seq := s.sessions.LastBare(session); seq > lastInput.Seq {
		if lastInput, _, err = s.journal.At(ctx, seq); err != nil {
			return err
		}
	}
	if lastInput.Seq == 0 || lastInput.Time.After(before) {
		return nil
	}
	input, _ := inbound.Parse(s.ns, lastInput)
	if forget, isForget := input.(event.Forget); isForget && forget.All {
		return nil
	}
	msg := nats.NewMsg(s.ns.Event(subject.Forget, session))
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("idle-%s-%d", s.journal.Epoch, lastInput.Seq))
	msg.Data = []byte(`{"all":true}`)
	s.logger.Info("forgetting an idle session", "session", session)
	return s.journal.AppendIfQuiet(ctx, msg, anyEvent, newest.Seq)
}
