package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// pageSessions is how many sessions a chore deals with before it notes how far it has come.
	pageSessions   = 5000
	sessionsAtOnce = 4
)

// cursor takes a shard's chore through the stream once, so that it costs nothing for the sessions that it has dealt with.
type cursor struct {
	journal *journal.Journal
	shard   answer.Shard
	note    string
	// done is the time of the last event dealt with.
	done time.Time
}

// cursorNote shares a cursor among workers. A restored stream does not pass through Tail, and has brought back sessions that
// were dealt with.
type cursorNote struct {
	Done time.Time        `json:"done"`
	Tail journal.Position `json:"tail"`
}

func (m *Manager) cursor(name string) *cursor {
	return &cursor{journal: m.Journal, shard: m.Shard, note: fmt.Sprintf("%s.%d-of-%d", name, m.Shard.Index, m.Shard.Of)}
}

// sessionEvent is an event of a session.
type sessionEvent struct {
	journal.Position
	session string
}

// chore is what a cursor does with the events that it passes.
type chore struct {
	span   journal.Range
	wanted func(*inbound.Event) bool
	// around, if set, is given each page, and must call handle.
	around func(page []sessionEvent, handle func() error) error
	// handle is given a session's last wanted event of a page. Unless it is done, it is given that event again next time.
	handle func(sessionEvent) (done bool, err error)
}

// advance does a chore for the events of its span that are new.
func (c *cursor) advance(ctx context.Context, chore chore) error {
	err := c.readNote(ctx)
	if err == nil && !c.done.IsZero() {
		chore.span.After, err = c.journal.SeqAt(ctx, c.done.Add(time.Nanosecond))
	}
	for held := false; err == nil && chore.span.After < chore.span.Through; {
		var (
			page []sessionEvent
			end  journal.Position
		)
		if page, end, err = c.readPage(ctx, chore); err != nil || end.Seq == 0 {
			return err
		}
		undone, failure := chore.do(page)
		chore.span.After = end.Seq
		if undone >= 0 {
			end.Time = page[undone].Time.Add(-time.Nanosecond)
		}
		err = failure
		if !held {
			err = errors.Join(failure, c.moveTo(ctx, end.Time))
		}
		held = held || undone >= 0
	}
	return err
}

// readPage returns each session's last wanted event, in order, and how far it has read.
func (c *cursor) readPage(ctx context.Context, chore chore) (page []sessionEvent, end journal.Position, err error) {
	last := map[string]sessionEvent{}
	err = c.journal.Scan(ctx, chore.span, func(record journal.Record) error {
		end = record.Position
		if e := inbound.Read(c.journal.Namespace, record); e.Session != "" && c.shard.Owns(e.Session) && chore.wanted(e) {
			last[e.Session] = sessionEvent{e.Position, e.Session}
		}
		if len(last) == pageSessions {
			return journal.ErrStop
		}
		return nil
	})
	if errors.Is(err, journal.ErrStop) {
		err = nil
	}
	return slices.SortedFunc(maps.Values(last), func(a, b sessionEvent) int { return cmp.Compare(a.Seq, b.Seq) }), end, err
}

// do returns the place of the first event that is not done, or -1.
func (c chore) do(page []sessionEvent) (undone int, err error) {
	done := make([]bool, len(page))
	handle := func() error {
		group, failed := errgroup.WithContext(context.Background())
		group.SetLimit(sessionsAtOnce)
		for i := 0; i < len(page) && failed.Err() == nil; i++ {
			group.Go(func() (err error) {
				done[i], err = c.handle(page[i])
				return err
			})
		}
		return group.Wait()
	}
	if c.around != nil && len(page) > 0 {
		err = c.around(page, handle)
	} else {
		err = handle()
	}
	return slices.Index(done, false), err
}

func (c *cursor) readNote(ctx context.Context) error {
	var noted cursorNote
	if err := c.journal.Note(ctx, c.note, &noted); err != nil || !noted.Done.After(c.done) {
		return err
	}
	err := c.journal.Verify(ctx, noted.Tail)
	if errors.Is(err, journal.ErrReplaced) {
		return unlessOutOfRoom(c.journal.DeleteNote(ctx, c.note))
	}
	if err == nil {
		c.done = noted.Done
	}
	return err
}

func (c *cursor) moveTo(ctx context.Context, done time.Time) error {
	if !done.After(c.done) {
		return nil
	}
	c.done = done
	if c.journal.Adopted {
		return nil
	}
	tail, err := c.journal.Tail(ctx)
	if err != nil {
		return err
	}
	var noted cursorNote
	return unlessOutOfRoom(c.journal.UpdateNote(ctx, c.note, &noted, func() { noted = cursorNote{Done: done, Tail: tail} }))
}
