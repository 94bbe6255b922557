package claims

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

const (
	// Patience bounds a call, beyond the time that a claim asks to wait.
	Patience = 10 * time.Second
	// attemptPatience is short because an acknowledgement lost with a leader never comes, and repeating is safe.
	attemptPatience = 2 * time.Second
	// discardPatience is how long after it was stored the erasure of a void event is still tried again.
	discardPatience = 15 * time.Minute
	// maxTaking bounds the claims whose briefs are being made.
	maxTaking = 64
)

// Config holds what a [Service] needs.
type Config struct {
	Conn    *nats.Conn
	Journal *journal.Journal
	Shard   answer.Shard
	// Board must be given the offers of Sessions.
	Board    *Board
	Sessions *sessions.Sessions
	Briefer  *briefing.Briefer
	// Waiting lists the sessions in which tasks wait for their dependencies.
	Waiting func(context.Context) (map[string]uint64, error)

	Lease, RetryDelay time.Duration
	// OutputTTL is how far back a new queue owes tasks, if it is above 0. WaitLimit is the worker's.
	OutputTTL, WaitLimit time.Duration
	Logger               *slog.Logger
}

// Service serves claims, and does what a queue needs done. It is safe for concurrent use.
type Service struct {
	Config
	ns     subject.Namespace
	taking *semaphore.Weighted
	// queuesRead closes once the queues from before the start are on the board.
	queuesRead chan struct{}
	// silent has, as its keys, the shards that did not answer the last time that they were asked for a task.
	silent sync.Map
}

// New returns a service, whose own work starts with [Service.Run].
func New(config Config) *Service {
	return &Service{Config: config, ns: config.Journal.Namespace, taking: semaphore.NewWeighted(maxTaking), queuesRead: make(chan struct{})}
}

// Run finds the tasks that queues owe, hears heartbeats, and retries, skips and fails tasks, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var parts sync.WaitGroup
	defer parts.Wait()
	forever := func(what string, part func(context.Context) error) {
		parts.Go(func() { _ = retry.Forever(ctx, s.Logger, what, func() error { return part(ctx) }) })
	}
	forever("listen for heartbeats", func(ctx context.Context) error {
		return s.Journal.Overhear(ctx, s.ns.Query(Heartbeat, ""), "", s.hearHeartbeat)
	})
	forever("listen for other shards' tasks", func(ctx context.Context) error {
		return s.Journal.Overhear(ctx, s.ns.Query(offeredName, ""), "", s.hearOffers)
	})
	forever("find the tasks that queues owe", s.discover)
	s.tend(ctx)
	return nil
}

// newMessage returns an event of ours, without its body. The id keeps two workers from storing the same one.
func newMessage(to, id string) *nats.Msg {
	msg := nats.NewMsg(to)
	msg.Header.Set(jetstream.MsgIDHeader, "taskbrief."+id)
	return msg
}

func jsonMessage(to, id string, body any) (msg *nats.Msg, err error) {
	msg = newMessage(to, id)
	msg.Data, err = plainjson.Marshal(body)
	return msg, err
}

// sizeOf counts what the payload limit does.
func sizeOf(msg *nats.Msg) int { return msg.Size() - len(msg.Subject) }

// store appends an event. It returns the sequence of the one with its id, and whether that is this one.
func (s *Service) store(ctx context.Context, msg *nats.Msg) (seq uint64, isNew bool, err error) {
	if size, limit := sizeOf(msg), s.Journal.MaxEventBytes(); size > limit {
		return 0, false, &event.Error{Code: answer.CodeTooLarge, Message: fmt.Sprintf(
			"the event takes %d bytes, and may take %d: publish long text as task.knowledge", size, limit)}
	}
	var ack *jetstream.PubAck
	err = retry.For(ctx, Patience/2, func() (err error) {
		attempt, cancel := context.WithTimeout(ctx, attemptPatience)
		defer cancel()
		ack, err = s.Journal.Store(attempt, msg)
		if journal.IsOutOfRoom(err) {
			return retry.Final(err)
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jetstream.ErrNoStreamResponse) {
		return 0, false, fmt.Errorf("the stream did not take an event on %s (%v): try again, and check the worker's permissions", msg.Subject, err) //nolint:errorlint // it is no time-out of the caller's
	}
	if err != nil {
		return 0, false, err
	}
	return ack.Sequence, !ack.Duplicate, nil
}

// record stores an event of a session, and shows read the state once that has it.
func (s *Service) record(ctx context.Context, id string, msg *nats.Msg, read func(state *session.State, seq uint64)) (isNew bool, err error) {
	seq, isNew, err := s.store(ctx, msg)
	if err != nil {
		return false, err
	}
	return isNew, s.Sessions.ReadState(ctx, id, journal.Position{Seq: seq}, func(state *session.State) { read(state, seq) })
}

// recordDocument stores a task or a result for a claim or a run. It reports whether this call stored one that counts.
func (s *Service) recordDocument(ctx context.Context, id string, key event.Key, msg *nats.Msg) (stored bool, err error) {
	seq, isNew, err := s.store(ctx, msg)
	if err != nil {
		return false, err
	}
	void, err := s.isVoid(ctx, id, key, seq)
	return isNew && !void && err == nil, err
}

// DiscardIfVoid takes out a task or a result that was stored just after its claim or its run had ended. Such a task must get
// no ready event. An error asks for another try.
func (s *Service) DiscardIfVoid(ctx context.Context, e *inbound.Event, input event.Input) (void bool, err error) {
	if e.Origin() == (session.Origin{}) {
		return false, nil
	}
	key, _ := document.KeyOf(e.Seq, input)
	void, err = s.isVoid(ctx, e.Session, key, e.Seq)
	if !void || s.Journal.Adopted {
		return void, err
	}
	err = s.Journal.Erase(ctx, e.Session, "void."+strconv.FormatUint(e.Seq, 10), e.Seq)
	if err != nil && s.Journal.Now().Sub(e.Time) > discardPatience {
		s.Logger.Warn("an event that lost a race stays in the stream, and counts for nothing", "session", e.Session, "seq", e.Seq, fault.Attr(err))
		return true, nil
	}
	return true, err
}

func (s *Service) isVoid(ctx context.Context, id string, key event.Key, seq uint64) (void bool, err error) {
	err = s.Sessions.ReadState(ctx, id, journal.Position{Seq: seq}, func(state *session.State) { void = state.IsVoid(seq, key) })
	return void, err
}

// refresh returns how a task stands as of a position, and tells the board.
func (s *Service) refresh(ctx context.Context, key taskKey, at journal.Position) (offer session.Offer, err error) {
	err = s.Sessions.ReadState(ctx, key.session, at, func(state *session.State) {
		offer = state.Offer(key.id)
		s.Board.Update(key.session, offer)
	})
	return offer, err
}
