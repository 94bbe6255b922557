package retention

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
)

// purgedNote holds the sequence up to which sessions have been purged.
const purgedNote = "purged"

// documentKinds are the inputs that can hold a document.
var documentKinds = []string{subject.Created, subject.Result, subject.Knowledge}

// purgeForgotten removes every event of the sessions that were forgotten as a whole before a time, up to that forget.
func (k *Keeper) purgeForgotten(ctx context.Context, before time.Time) error {
	return k.eachEnding(ctx, k.purged, before, func(event.Forget) bool { return true }, func(end sighting, limit uint64) error {
		// The forget goes last: an index that is being rebuilt meanwhile must not see the documents without it.
		ns := k.Journal.Namespace
		if err := k.deleteBare(ctx, end, documentKinds); err != nil {
			return err
		}
		if err := k.Journal.Purge(ctx, ns.Event("*", end.session), end.Seq); err != nil {
			return err
		}
		if err := k.deleteBare(ctx, end, []string{subject.Forget}); err != nil {
			return err
		}
		return k.Journal.Purge(ctx, ns.Event(subject.Forgotten, end.session), limit)
	})
}

// expireErasures removes the forgets of the sessions that were erased as a whole before a time, which are all that is left
// of them. If an erasure had to leave events, its request stays to hide them.
func (k *Keeper) expireErasures(ctx context.Context, before time.Time) error {
	return k.eachEnding(ctx, k.erased, before, func(forget event.Forget) bool { return forget.Erase }, func(end sighting, _ uint64) error {
		ns := k.Journal.Namespace
		err := k.Sessions.Replay(ctx, end.session, 0, end.Seq, func(record journal.Record) error {
			if kind, _ := ns.Split(record.Subject); kind != subject.Forget {
				return journal.ErrStop
			}
			return nil
		})
		if errors.Is(err, journal.ErrStop) {
			return nil
		}
		if err == nil {
			err = k.Journal.Purge(ctx, ns.Event(subject.Forget, end.session), end.Seq)
		}
		if err == nil {
			err = k.deleteBare(ctx, end, []string{subject.Forget})
		}
		return err
	})
}

// eachEnding calls remove for the wanted forgets of whole sessions, once every worker has had time to see them. All inputs
// up to limit have been answered.
func (k *Keeper) eachEnding(ctx context.Context, c *cursor, before time.Time, wanted func(event.Forget) bool, remove func(end sighting, limit uint64) error) error {
	// A worker that is silent for longer has been cut off, and finds out what it missed when it returns.
	if recent := k.Journal.Now().Add(-k.AckWait); recent.Before(before) {
		before = recent
	}
	limit, err := k.answeredBefore(ctx, before)
	if err != nil {
		return err
	}
	ns := k.Journal.Namespace
	forgets := journal.Range{Subjects: []string{ns.Event(subject.Forget, ""), ns.Event(subject.Forget, "*")}, Through: min(limit, k.Sessions.Position().Seq)}
	return c.advance(ctx, forgets, func(_ string, record journal.Record) bool {
		input, _ := inbound.Parse(ns, record)
		forget, _ := input.(event.Forget)
		return forget.All && wanted(forget)
	}, func(page []sighting) (done int, err error) {
		if len(page) == 0 {
			return 0, nil
		}
		err = removeNoted(func() error {
			last := page[len(page)-1].Seq
			err := errors.Join(k.noteFinished(ctx, limit, answer.Tasks, answer.Records), catchup.NoteRemoved(ctx, k.Journal, last))
			if err == nil && c == k.purged {
				err = k.raiseNote(ctx, purgedNote, last)
			}
			return err
		}, func() error {
			for ; done < len(page); done++ {
				if err := remove(page[done], limit); err != nil {
					return err
				}
			}
			return nil
		})
		return done, err
	})
}

func (k *Keeper) deleteBare(ctx context.Context, end sighting, kinds []string) error {
	for _, seq := range k.Sessions.BareBetween(end.session, kinds, 0, end.Seq) {
		if err := k.Journal.Delete(ctx, seq); err != nil {
			return err
		}
	}
	return nil
}
