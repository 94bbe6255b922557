package retention

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// forgetIdleSessions publishes an ordinary forget for each. It looks at a session when one of its inputs has become old
// enough. Shared sessions are spared: they are read, not written.
func (m *Manager) forgetIdleSessions(ctx context.Context, before time.Time) error {
	through, err := m.Journal.SeqAt(ctx, before)
	if err != nil {
		return err
	}
	waiting, err := m.Waiting.Counts(ctx)
	if err != nil {
		return fmt.Errorf("count the tasks that wait: %w", err)
	}
	ns := m.Journal.Namespace
	through = min(through, m.Sessions.Position().Seq) // the follower knows whose the bare events are
	idle := chore{
		span:   journal.Range{Subjects: ns.Events(subject.Inputs, "*"), Through: through, HeadersOnly: true},
		wanted: func(e *inbound.Event) bool { return !strings.HasPrefix(e.Session, subject.ScopePrefix) },
		handle: func(input sessionEvent) (bool, error) {
			return m.forgetIfIdle(ctx, input.session, input.Seq, before, waiting[input.session] > 0)
		},
	}
	if err := m.idle.advance(ctx, idle); err != nil {
		return err
	}
	idle.span = journal.Range{Subjects: ns.Events(subject.Inputs, ""), Through: through} // their sessions are in their bodies
	return m.idleBare.advance(ctx, idle)
}

// forgetIfIdle forgets a session whose last input is the one at seq. It is not settled if it must be looked at again
// without a new input, because it has tasks that wait or are queued, or a recent answer.
func (m *Manager) forgetIfIdle(ctx context.Context, session string, seq uint64, before time.Time, waits bool) (settled bool, err error) {
	ns := m.Journal.Namespace
	anyEvent := ns.Event("*", session)
	newest, err := m.Journal.Last(ctx, anyEvent)
	if err != nil {
		return false, err
	}
	last, err := m.Journal.Last(ctx, ns.Events(subject.Inputs, session)...)
	if bare := m.Sessions.LastBare(session); err == nil && bare > last.Seq {
		last, _, err = m.Journal.At(ctx, bare)
	}
	if err != nil || last.Seq != seq {
		return err == nil, err
	}
	if forget, _ := inbound.As[event.Forget](inbound.Read(ns, last)); forget.All {
		return true, nil
	}
	if waits || newest.Time.After(before) {
		return false, nil
	}
	if owed, err := m.Queues.Owes(ctx, session); owed || err != nil {
		return false, err
	}
	m.Logger.Info("forgetting an idle session", "session", session)
	request := func(body string) *nats.Msg {
		id := fmt.Sprintf("idle-%s-%d", m.Journal.Epoch, seq)
		return &nats.Msg{Subject: ns.Event(subject.Forget, session), Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: []byte(body)}
	}
	unlessUsed := request(`{"all":true}`)
	m.Journal.ExpectLast(unlessUsed, anyEvent, newest.Seq)
	switch _, err = m.Journal.Append(ctx, unlessUsed); {
	case journal.IsUnexpected(err):
		return false, nil
	case journal.IsOutOfRoom(err) && m.PurgeAfter > 0:
		// A purge waits until the forget and every task before it have their answers, for which there is no room either.
		if err = m.storeInFullStream(ctx, session, event.Forget{All: true}, request(`{"all":true,"erase":true}`)); errors.Is(err, errTooSmall) {
			return false, nil
		}
	}
	return err == nil, err
}
