package retention

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// target is an event to erase.
type target struct {
	seq     uint64
	subject string
	bytes   int
}

// inputsNamed lists the inputs up to a position that hold what a forget names, oldest first.
func (m *Manager) inputsNamed(ctx context.Context, id string, forget event.Forget, through journal.Position) (seqs []uint64, err error) {
	err = m.Sessions.ReadState(ctx, id, through, func(state *session.State) { seqs = state.Carrying(forget, through.Seq+1) })
	return seqs, err
}

// targetsAmong returns those of a session's inputs, and of some answers, that are still in the stream, oldest first.
func (m *Manager) targetsAmong(ctx context.Context, id string, seqs []uint64) (targets []target, err error) {
	slices.Sort(seqs)
	err = m.work(ctx, func() error {
		return m.Journal.Each(ctx, slices.Compact(seqs), func(record journal.Record) error {
			t := target{seq: record.Seq, subject: record.Subject, bytes: len(record.Subject) + len(record.Data)}
			// After a restore that has not been noticed yet, the sequence may be another session's.
			if m.isAnswer(t) || inbound.Read(m.Journal.Namespace, record).Session == id {
				targets = append(targets, t)
			}
			return nil
		})
	})
	return targets, err
}
