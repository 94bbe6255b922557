package claims

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxQueues bounds those of a namespace, and with them the metrics' series.
	maxQueues = 1000
	// discoveryPatience is how long a claim waits for a queue's older tasks to be found, before it takes what there is.
	discoveryPatience = 5 * time.Second
)

// queueEvent is the body of task.queue.created.<name>.
type queueEvent struct {
	// Back is how long before the event a task may have become ready, and still be owed. Without it, any is.
	Back *event.Duration `json:"back,omitempty"`
}

// Observe takes the stream's next event, and says whether a queue may be waiting for it.
func (b *Board) Observe(e *inbound.Event) (urgent bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Kind == subject.Queue {
		b.addQueue(e.Record)
	}
	return len(b.queues) > 0 && (e.Kind == subject.Created || b.owed[e.Session] > 0)
}

// addQueue takes a queue's first event, and passes over any other.
func (b *Board) addQueue(record journal.Record) {
	name := record.Subject[strings.LastIndexByte(record.Subject, '.')+1:]
	var body queueEvent
	if json.Unmarshal(record.Data, &body) != nil || b.queues[name] != nil || len(b.queues) >= 2*maxQueues {
		return
	}
	q := &queue{
		name: name, seq: record.Seq, discovered: make(chan struct{}), counts: map[phase]uint64{}, outcomes: map[string]uint64{},
		oldest:    newTree(func(*entry, *entry) int { return 0 }),
		bySession: newTree(func(a, b *entry) int { return strings.Compare(a.session, b.session) }),
	}
	if body.Back != nil {
		q.since = record.Time.Add(-time.Duration(*body.Back))
	}
	b.queues[name] = q
	b.signal()
	select {
	case b.hasNewQueue <- struct{}{}:
	default:
	}
}

func (b *Board) queue(name string) (q *queue, queues int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.queues[name], len(b.queues)
}

// makeQueues makes those of a claim that do not exist yet.
func (s *Service) makeQueues(ctx context.Context, request event.ClaimRequest) error {
	select {
	case <-s.queuesRead:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.joinSession(ctx, request); err != nil {
		return err
	}
	for _, name := range request.Queues {
		q, queues := s.Board.queue(name)
		if q != nil {
			continue
		}
		if queues >= maxQueues {
			return &event.Error{Code: "over_limit", Message: fmt.Sprintf("queues: %q would be one more than the %d that a namespace may have: use one that exists", name, maxQueues)}
		}
		if err := s.makeQueue(ctx, name, request); err != nil {
			return err
		}
	}
	patient, cancel := context.WithTimeout(ctx, discoveryPatience)
	defer cancel()
	s.awaitQueues(patient, request.Queues)
	return nil
}

func (s *Service) makeQueue(ctx context.Context, name string, request event.ClaimRequest) error {
	var body queueEvent
	if s.OutputTTL > 0 {
		body.Back = new(event.Duration(s.OutputTTL))
	}
	if request.OnlyNew && request.Session == "" {
		back, err := s.earlierQueuesAge(ctx, request)
		if err != nil {
			return err
		}
		if body.Back == nil || back < *body.Back {
			body.Back = &back
		}
	}
	msg, err := jsonMessage(s.ns.QueueEvent(name), "queue."+name, body)
	if err != nil {
		return err
	}
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, "0")
	if _, _, err := s.store(ctx, msg); err != nil && !journal.IsUnexpected(err) {
		return err
	}
	record, err := s.Journal.Last(ctx, msg.Subject)
	if err != nil {
		return err
	}
	return s.Sessions.Reach(ctx, record.Position)
}

// newSince says, by queue, from when a claim wants tasks. It is nil unless the claim wants only one session's new ones.
func (s *Service) newSince(ctx context.Context, request event.ClaimRequest) (since map[string]time.Time, err error) {
	if request.OnlyNew && request.Session != "" {
		err = s.Sessions.ReadStateNow(ctx, request.Session, func(state *session.State) { since = state.NewSince() })
	}
	return since, err
}

// joinSession notes when such a claim was first made, so that an agent that restarts does not pass over what came meanwhile.
func (s *Service) joinSession(ctx context.Context, request event.ClaimRequest) error {
	since, err := s.newSince(ctx, request)
	if since == nil {
		return err
	}
	for _, name := range request.Queues {
		if _, joined := since[name]; joined {
			continue
		}
		back, err := s.earlierQueuesAge(ctx, request)
		if err != nil {
			return err
		}
		msg, err := jsonMessage(s.ns.Event(subject.Claim, request.Session), rand.Text(), event.ClaimEvent{Type: event.Joined, Queue: name, Back: back})
		if err != nil {
			return err
		}
		if _, _, err := s.store(ctx, msg); err != nil {
			return err
		}
	}
	return nil
}

// earlierQueuesAge returns how long agents have had a queue in the form that releases before claims stored: a consumer of
// task.ready. For them the queue is not new, and what it still holds must not be passed over. It returns 0 if there is none.
func (s *Service) earlierQueuesAge(ctx context.Context, request event.ClaimRequest) (age event.Duration, err error) {
	durables, err := s.Journal.Durables(ctx)
	for _, durable := range durables {
		isAgents := slices.Contains(request.Queues, durable.Name) || durable.Name == "agents" || strings.HasPrefix(durable.Name, "agents-")
		kind, id := s.ns.Split(durable.Config.FilterSubject)
		if isAgents && kind == subject.Ready && (request.Session == "" || id == request.Session) {
			age = max(age, event.Duration(s.Journal.Now().Sub(durable.Created)))
		}
	}
	return age, err
}

// awaitQueues returns once the older tasks of some queues are on the board, or ctx ends.
func (s *Service) awaitQueues(ctx context.Context, names []string) {
	for _, name := range names {
		if q, _ := s.Board.queue(name); q != nil {
			select {
			case <-q.discovered:
			case <-ctx.Done():
			}
		}
	}
}
