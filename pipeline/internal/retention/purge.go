package retention

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

const (
	// purgedNote holds the sequence up to which sessions have been purged.
	purgedNote = "purged"
	// maxDeletedSingly is the size up to which a session's events are deleted one by one. After a purge, the server counts
	// every consumer's events again, which takes as long as the stream has subjects.
	maxDeletedSingly = 256
)

// purgeForgotten removes every event of the sessions that were forgotten as a whole before a time, up to that forget.
func (m *Manager) purgeForgotten(ctx context.Context, before time.Time) error {
	return m.eachEnding(ctx, m.purged, before, func(event.Forget) bool { return true }, func(end sessionEvent, limit uint64) (bool, error) {
		return m.removeSession(ctx, end, limit)
	})
}

// expireErasures removes the forgets of the sessions that were erased as a whole before a time, which are all that is left
// of them. If an erasure had to leave events, its request stays to hide them.
func (m *Manager) expireErasures(ctx context.Context, before time.Time) error {
	return m.eachEnding(ctx, m.erased, before, func(forget event.Forget) bool { return forget.Erase }, func(end sessionEvent, limit uint64) (bool, error) {
		err := m.Sessions.Replay(ctx, end.session, end.Seq, func(e *inbound.Event) error {
			if e.Kind != subject.Forget {
				return journal.ErrStop
			}
			return nil
		})
		switch {
		case errors.Is(err, journal.ErrStop):
			return true, nil
		case err != nil:
			return false, err
		}
		return m.removeSession(ctx, end, limit)
	})
}

// removeSession removes a forget of a whole session, its report, and the session's events before it. It does nothing while
// the report is above limit. The forget goes last, so that an interrupted removal is resumed, and an index that is rebuilt
// meanwhile does not see the documents without it.
func (m *Manager) removeSession(ctx context.Context, end sessionEvent, limit uint64) (done bool, err error) {
	ns := m.Journal.Namespace
	var seqs []uint64
	reports := journal.Range{Subjects: []string{ns.Event(subject.Forgotten, end.session)}, After: end.Seq, Through: math.MaxUint64}
	err = m.Journal.Skim(ctx, reports, func(report journal.Record) error {
		if input, _ := answer.InputOf(report); input <= end.Seq {
			seqs = append(seqs, report.Seq)
		}
		return nil
	})
	if err != nil || len(seqs) > 0 && slices.Max(seqs) > limit {
		return false, err
	}
	earlier, err := m.fewBefore(ctx, end)
	if err != nil {
		return false, err
	}
	for _, seq := range slices.Concat(m.Sessions.BareBetween(end.session, subject.Inputs, 0, end.Seq-1), earlier, seqs, []uint64{end.Seq}) {
		if err := m.Journal.Delete(ctx, seq); err != nil {
			return false, err
		}
	}
	return true, nil
}

// fewBefore lists the events on a session's subjects before its end. If they are many, it purges them instead.
func (m *Manager) fewBefore(ctx context.Context, end sessionEvent) (seqs []uint64, err error) {
	every := m.Journal.Namespace.Event("*", end.session)
	info, err := m.Journal.Info(ctx, jetstream.WithSubjectFilter(every))
	if err != nil || end.Seq == 1 {
		return nil, err
	}
	var stored uint64
	for _, count := range info.State.Subjects {
		stored += count
	}
	if stored > maxDeletedSingly {
		return nil, m.Journal.Purge(ctx, every, end.Seq-1)
	}
	span := journal.Range{Subjects: slices.Collect(maps.Keys(info.State.Subjects)), Through: end.Seq - 1, HeadersOnly: true}
	err = m.Journal.Skim(ctx, span, func(record journal.Record) error {
		seqs = append(seqs, record.Seq)
		return nil
	})
	return seqs, err
}

// eachEnding calls remove for the wanted forgets of whole sessions, once every worker has had time to see them. All inputs
// up to limit have been answered.
func (m *Manager) eachEnding(ctx context.Context, c *cursor, before time.Time, wanted func(event.Forget) bool, remove func(end sessionEvent, limit uint64) (done bool, err error)) error {
	// A worker that is silent for longer has been cut off, and finds out what it missed when it returns.
	if recent := m.Journal.Now().Add(-m.AckWait); recent.Before(before) {
		before = recent
	}
	limit, err := m.answeredBefore(ctx, before)
	if err != nil {
		return err
	}
	ns := m.Journal.Namespace
	return c.advance(ctx, chore{
		span: journal.Range{Subjects: []string{ns.Event(subject.Forget, ""), ns.Event(subject.Forget, "*")}, Through: min(limit, m.Sessions.Position().Seq)},
		wanted: func(e *inbound.Event) bool {
			forget, _ := inbound.As[event.Forget](e)
			return forget.All && wanted(forget)
		},
		around: func(page []sessionEvent, handle func() error) error {
			last := page[len(page)-1].Seq
			notes := marks{answer.Tasks.Name: limit, answer.Records.Name: limit, sessions.RemovedNote: last}
			if c == m.purged {
				notes[purgedNote] = last
			}
			return m.remove(ctx, notes, handle)
		},
		handle: func(end sessionEvent) (bool, error) { return remove(end, limit) },
	})
}
