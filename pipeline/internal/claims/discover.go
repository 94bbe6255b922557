package claims

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// noteEvery is how often a shard notes where tasks are owed, which bounds what a starting worker reads.
	noteEvery = time.Minute
	// sessionsAtOnce bounds the states that are read in one pass.
	sessionsAtOnce = 5000
)

// owedNote lists the sessions of a shard in which a task may be owed, as of a position. Any other has such a task only if it
// has had one published since, or a queue has been made.
type owedNote struct {
	Through  journal.Position `json:"through"`
	Sessions []string         `json:"sessions"`
	// Queues is the sequence of the newest queue that it takes into account.
	Queues uint64 `json:"queues"`
}

func (s *Service) noteName() string { return "owed." + ShardToken(s.Shard) }

// discover puts on the board the tasks from before the worker started, and from before each new queue was made. All others
// come there as their sessions' events do.
func (s *Service) discover(ctx context.Context) error {
	if err := s.readQueues(ctx); err != nil {
		return err
	}
	var noted owedNote
	if s.Board.HasQueues() {
		if err := s.readNote(ctx, &noted); err != nil {
			return err
		}
	}
	for {
		if queues := s.Board.undiscovered(); len(queues) > 0 {
			if err := s.discoverQueues(ctx, queues, noted); err != nil {
				return err
			}
			noted.Sessions = nil
			continue
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.Board.hasNewQueue:
		case <-time.After(noteEvery):
			if err := s.writeNote(ctx); err != nil {
				s.Logger.Warn("could not note where tasks are owed, so the next start reads more", "error", err)
			}
		}
	}
}

func (s *Service) readQueues(ctx context.Context) error {
	select {
	case <-s.queuesRead:
		return nil
	default:
	}
	err := s.Journal.Scan(ctx, journal.Range{Subjects: []string{s.ns.QueueEvent("*")}}, func(record journal.Record) error {
		s.Board.Observe(inbound.Read(s.ns, record))
		return nil
	})
	if err == nil {
		close(s.queuesRead)
	}
	return err
}

func (b *Board) undiscovered() []*queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(b.queues)), func(q *queue) bool {
		select {
		case <-q.discovered:
			return true
		default:
			return false
		}
	})
}

func (s *Service) discoverQueues(ctx context.Context, queues []*queue, noted owedNote) error {
	span := journal.Range{Subjects: s.ns.Filters(subject.Created), After: s.Sessions.Position().Seq, Through: s.Sessions.Position().Seq}
	names := map[string]bool{}
	for _, q := range queues {
		names[q.name] = true
		after := noted.Through.Seq
		if q.seq > noted.Queues {
			var err error
			if after, err = s.Journal.SeqAt(ctx, q.since.Add(-s.WaitLimit)); err != nil { // it may have waited, and become ready since
				return err
			}
		}
		span.After = min(span.After, after)
	}
	ids := slices.Clone(noted.Sessions)
	err := s.Journal.Scan(ctx, span, func(record journal.Record) error {
		e := inbound.Read(s.ns, record)
		if e.Session == "" || !s.Shard.Owns(e.Session) || len(ids) > 0 && ids[len(ids)-1] == e.Session {
			return nil
		}
		if task, valid := inbound.As[event.Task](e); valid && names[cmp.Or(task.Queue, event.DefaultQueue)] {
			ids = append(ids, e.Session)
		}
		return nil
	})
	if err == nil {
		err = s.offerAll(ctx, lists.Distinct(ids))
	}
	if err != nil {
		return err
	}
	waiting, err := s.Waiting(ctx)
	if err == nil {
		err = s.offerAll(ctx, slices.Collect(maps.Keys(waiting)))
	}
	if err != nil {
		return err
	}
	for _, q := range queues {
		close(q.discovered)
	}
	return nil
}

// offerAll gives the board every run of some sessions.
func (s *Service) offerAll(ctx context.Context, ids []string) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { return !s.Shard.Owns(id) })
	for some := range slices.Chunk(ids, sessionsAtOnce) {
		if err := s.Sessions.Preload(ctx, some); err != nil {
			return err
		}
		for _, id := range some {
			err := s.Sessions.ReadState(ctx, id, s.Sessions.Position(), func(state *session.State) { s.Board.Update(id, state.Offers()...) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readNote leaves the note empty if it is of another history of the stream.
func (s *Service) readNote(ctx context.Context, noted *owedNote) error {
	if err := s.Journal.Note(ctx, s.noteName(), noted); err != nil {
		return err
	}
	err := s.Journal.Verify(ctx, noted.Through)
	if errors.Is(err, journal.ErrReplaced) {
		*noted = owedNote{}
		return nil
	}
	return err
}

// writeNote leaves the last note as it is if the list has outgrown a message.
func (s *Service) writeNote(ctx context.Context) error {
	var own owedNote
	// The board lacks nothing of a session whose actor was idle, so the busy ones are read first.
	own.Through, own.Sessions = s.Sessions.Busy()
	own.Sessions = slices.Compact(slices.Sorted(slices.Values(append(own.Sessions, s.Board.sessions()...))))
	own.Queues = s.Board.newestQueue()
	if s.Journal.Adopted || own.Queues == 0 || len(s.Board.undiscovered()) > 0 {
		return nil
	}
	var noted owedNote
	return s.Journal.UpdateNote(ctx, s.noteName(), &noted, func() { noted = own })
}

func (b *Board) newestQueue() (seq uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.queues {
		seq = max(seq, q.seq)
	}
	return seq
}

// HasQueues reports whether any queue may exist.
func (s *Service) HasQueues() bool {
	select {
	case <-s.queuesRead:
		return s.Board.HasQueues()
	default:
		return true
	}
}

// Owes reports whether a queue owes a task of one of this shard's sessions, or would from its first claim on. It fails
// until that is known.
func (s *Service) Owes(ctx context.Context, id string) (owes bool, err error) {
	if s.HasQueues() && (!s.Board.HasQueues() || len(s.Board.undiscovered()) > 0) {
		return false, errors.New("the tasks that queues owe are still being read")
	}
	if s.Board.owes(id) {
		return true, nil
	}
	err = s.Sessions.ReadState(ctx, id, s.Sessions.Position(), func(state *session.State) {
		owes = slices.ContainsFunc(state.Offers(), s.awaitsItsQueue)
	})
	return owes, err
}

// awaitsItsQueue goes by the name: the default queue is also that of all tasks that nobody will ever claim.
func (s *Service) awaitsItsQueue(offer session.Offer) bool {
	q, _ := s.Board.queue(offer.Queue)
	isRecent := s.OutputTTL <= 0 || s.Journal.Now().Sub(offer.DueSince()) < s.OutputTTL
	return q == nil && offer.Queue != event.DefaultQueue && isRecent
}
