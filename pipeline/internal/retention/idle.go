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
func (k *Keeper) forgetIdleSessions(ctx context.Context, before time.Time) error {
	through, err := k.Journal.SeqAt(ctx, before)
	if err != nil {
		return err
	}
	var waiting map[string]uint64
	if k.Waiting != nil {
		waiting = k.Waiting(ctx)
	}
	ns := k.Journal.Namespace
	through = min(through, k.Sessions.Position().Seq) // the follower knows whose the bare events are
	idle := chore{
		span:   journal.Range{Subjects: ns.Events(subject.Inputs, "*"), Through: through, HeadersOnly: true},
		wanted: func(session string, _ journal.Record) bool { return !strings.HasPrefix(session, subject.ScopePrefix) },
		handle: func(input sighting) (bool, error) {
			return k.forgetIfIdle(ctx, input.session, input.Seq, before, waiting[input.session] > 0)
		},
	}
	if err := k.idle.advance(ctx, idle); err != nil {
		return err
	}
	idle.span = journal.Range{Subjects: ns.Events(subject.Inputs, ""), Through: through} // their sessions are in their bodies
	return k.idleBare.advance(ctx, idle)
}

// forgetIfIdle forgets a session whose last input is the one at seq. It is not settled if it must be looked at again
// without a new input, because it has tasks that wait or a recent answer.
func (k *Keeper) forgetIfIdle(ctx context.Context, session string, seq uint64, before time.Time, waits bool) (settled bool, err error) {
	ns := k.Journal.Namespace
	anyEvent := ns.Event("*", session)
	newest, err := k.Journal.Last(ctx, anyEvent)
	if err != nil {
		return false, err
	}
	last, err := k.Journal.Last(ctx, ns.Events(subject.Inputs, session)...)
	if bare := k.Sessions.LastBare(session); err == nil && bare > last.Seq {
		last, _, err = k.Journal.At(ctx, bare)
	}
	if err != nil || last.Seq != seq {
		return err == nil, err
	}
	input, _ := inbound.Parse(ns, last)
	if forget, _ := input.(event.Forget); forget.All {
		return true, nil
	}
	if waits || newest.Time.After(before) {
		return false, nil
	}
	k.Logger.Info("forgetting an idle session", "session", session)
	request := func(body string) *nats.Msg {
		id := fmt.Sprintf("idle-%s-%d", k.Journal.Epoch, seq)
		return &nats.Msg{Subject: ns.Event(subject.Forget, session), Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: []byte(body)}
	}
	unlessStirred := request(`{"all":true}`)
	k.Journal.ExpectLast(unlessStirred, anyEvent, newest.Seq)
	switch _, err = k.Journal.Append(ctx, unlessStirred); {
	case journal.IsUnexpected(err):
		return false, nil
	case journal.IsOutOfRoom(err) && k.PurgeAfter > 0:
		// A purge waits until the forget and every task before it have their answers, for which there is no room either.
		if err = k.storeInFullStream(ctx, session, event.Forget{All: true}, request(`{"all":true,"erase":true}`)); errors.Is(err, errTooSmall) {
			return false, nil
		}
	}
	return err == nil, err
}
