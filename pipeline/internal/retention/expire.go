package retention

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// expiredNote holds the sequence up to which outputs have been purged.
const expiredNote = "expired"

// expireOutputs purges old answers, but none that is still needed to recognise a redelivered input.
func (k *Keeper) expireOutputs(ctx context.Context, before time.Time) error {
	through, err := k.Journal.SeqAt(ctx, before)
	if err != nil {
		return err
	}
	queues := []answer.Queue{answer.Tasks, answer.Records}
	for _, q := range queues {
		if through, err = q.Finished(ctx, k.Journal, through); err != nil {
			return err
		}
	}
	for _, outputs := range k.Journal.Namespace.Events(subject.Outputs, ">") {
		oldest, found, err := k.Journal.Next(ctx, outputs, 0)
		if err != nil {
			return err
		}
		if !found || oldest.Seq > through {
			continue
		}
		if err := k.BeforeRemoval(ctx); err != nil {
			return err
		}
		for _, q := range queues {
			if err := q.NoteFinished(ctx, k.Journal, through); err != nil {
				return err
			}
		}
		var expired uint64
		if err := k.Journal.UpdateNote(ctx, expiredNote, &expired, func() { expired = max(expired, through) }); err != nil {
			return err
		}
		if err := k.Journal.Purge(ctx, outputs, through); err != nil {
			return err
		}
	}
	return nil
}

// forgetIdleSessions publishes an ordinary forget for each. Shared sessions are spared: they are read, not written.
func (k *Keeper) forgetIdleSessions(ctx context.Context, before time.Time) error {
	sessions, err := k.Sessions.Counts(ctx)
	if err != nil {
		return err
	}
	for session := range sessions {
		if k.Shard.Owns(session) && !strings.HasPrefix(session, subject.ScopePrefix) {
			if err := k.forgetIfIdle(ctx, session, before); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Keeper) forgetIfIdle(ctx context.Context, session string, before time.Time) error {
	anyEvent := k.Journal.Namespace.Event("*", session)
	newest, err := k.Journal.Last(ctx, anyEvent)
	if err != nil || newest.Time.After(before) {
		return err
	}
	lastInput, err := k.Journal.Last(ctx, k.Journal.Namespace.Events(subject.Inputs, session)...)
	if err != nil {
		return err
	}
	if seq := k.Sessions.LastBare(session); seq > lastInput.Seq {
		if lastInput, _, err = k.Journal.At(ctx, seq); err != nil {
			return err
		}
	}
	if lastInput.Seq == 0 || lastInput.Time.After(before) {
		return nil
	}
	input, _ := inbound.Parse(k.Journal.Namespace, lastInput)
	if forget, isForget := input.(event.Forget); isForget && forget.All {
		return nil
	}
	msg := nats.NewMsg(k.Journal.Namespace.Event(subject.Forget, session))
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprintf("idle-%s-%d", k.Journal.Epoch, lastInput.Seq))
	msg.Data = []byte(`{"all":true}`)
	k.Logger.Info("forgetting an idle session", "session", session)
	return k.Journal.AppendIfQuiet(ctx, msg, anyEvent, newest.Seq)
}
