package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// pageEvents is how many events a chore reads before it acts on them, and notes how far it has come.
const pageEvents = 5000

// cursor takes a shard's chore through the stream once, so that it costs nothing for the sessions that it has dealt with.
// It keeps a time, which still means the same after the stream has been restored.
type cursor struct {
	journal *journal.Journal
	shard   answer.Shard
	note    string
	// done is the time of the last event dealt with.
	done time.Time
}

func (k *Keeper) cursor(chore string) *cursor {
	return &cursor{journal: k.Journal, shard: k.Shard, note: fmt.Sprintf("%s.%d-of-%d", chore, k.Shard.Index, k.Shard.Of)}
}

// sighting is an event of a session.
type sighting struct {
	journal.Position
	session string
}

// advance hands pages of the span's new, wanted events to handle, which returns how many of them it is done with. From the
// first that it is not, they are handed to it again next time.
func (c *cursor) advance(ctx context.Context, span journal.Range, wanted func(session string, record journal.Record) bool, handle func([]sighting) (done int, err error)) error {
	var noted time.Time
	err := c.journal.Note(ctx, c.note, &noted)
	if noted.After(c.done) {
		c.done = noted
	}
	if err == nil && !c.done.IsZero() {
		span.After, err = c.journal.SeqAt(ctx, c.done.Add(time.Nanosecond))
	}
	for more, held := true, false; err == nil && more && span.After < span.Through; {
		var (
			page []sighting
			last time.Time
		)
		err = c.journal.Scan(ctx, span, func(record journal.Record) error {
			span.After, last = record.Seq, record.Time
			if session := inbound.Session(c.journal.Namespace, record); session != "" && c.shard.Owns(session) && wanted(session, record) {
				page = append(page, sighting{record.Position, session})
			}
			if len(page) == pageEvents {
				return journal.ErrStop
			}
			return nil
		})
		if more = errors.Is(err, journal.ErrStop); err != nil && !more {
			return err
		}
		done, failure := handle(page)
		if done < len(page) {
			last = page[done].Time.Add(-time.Nanosecond)
		}
		if err = failure; !held {
			err = errors.Join(failure, c.moveTo(ctx, last))
		}
		held = held || done < len(page)
	}
	return err
}

func (c *cursor) moveTo(ctx context.Context, done time.Time) error {
	if !done.After(c.done) {
		return nil
	}
	if c.done = done; c.journal.Adopted {
		return nil
	}
	var noted time.Time
	return unlessOutOfRoom(c.journal.UpdateNote(ctx, c.note, &noted, func() { noted = done }))
}
