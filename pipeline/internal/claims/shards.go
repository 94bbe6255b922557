package claims

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// Any worker may be handed a claim. It asks each shard for its best task, and has the shard with the best of all claim it.
// Shards tell each other when a task becomes ready, so that only the worker that was asked holds a waiting claim.

const (
	// ShardName and a [ShardToken] make the subject on which a shard is asked.
	ShardName   = "shard"
	offeredName = "offered"
	// peekPatience is how long a claim waits for the shards' answers. It does not wait for one that missed the last round.
	peekPatience = 500 * time.Millisecond
	// catchUpPatience bounds the wait for the newest task to reach the board.
	catchUpPatience = 250 * time.Millisecond
)

// ShardToken ends the subject on which a shard is asked for a task.
func ShardToken(shard answer.Shard) string { return fmt.Sprintf("%d-of-%d", shard.Index, shard.Of) }

// shardRequest asks a shard for its candidate, or with Take, for a task.
type shardRequest struct {
	event.ClaimRequest
	Take  bool `json:"take,omitempty"`
	Fresh bool `json:"fresh,omitempty"`
}

// AnswerShard answers another worker's request, as [Service.Claim] does.
func (s *Service) AnswerShard(ctx context.Context, body []byte) (reply []byte, claim string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var request shardRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, "", &event.Error{Code: "invalid_json", Message: "only workers send this request: use brief.claim"}
	}
	if !request.Take {
		reply, err = plainjson.Marshal(s.peek(ctx, request))
		return reply, "", err
	}
	got, err := s.take(ctx, request.ClaimRequest, request.Fresh)
	if got.Claim == "" {
		return []byte("{}"), "", err
	}
	return got.reply, got.Claim, err
}

func (s *Service) takeFromShards(ctx context.Context, request event.ClaimRequest, fresh bool) (taken, error) {
	asked := shardRequest{ClaimRequest: request, Fresh: fresh}
	if s.Shard.Of == 1 || request.Session != "" && s.Shard.Owns(request.Session) {
		s.catchUp(ctx, asked)
		return s.take(ctx, request, fresh)
	}
	for _, shard := range s.shardsWithTasks(ctx, asked) {
		if got, err := s.takeFrom(ctx, shard, asked); got.Claim != "" || err != nil && shard == s.Shard {
			return got, err
		}
	}
	return taken{}, nil
}

func (s *Service) takeFrom(ctx context.Context, shard answer.Shard, request shardRequest) (taken, error) {
	if shard == s.Shard {
		return s.take(ctx, request.ClaimRequest, request.Fresh)
	}
	request.Take = true
	var claim event.Claim
	reply, err := s.askShard(ctx, shard, request, &claim)
	if err != nil || claim.Task == nil {
		return taken{}, err
	}
	return taken{Claim: claim.Claim, reply: reply, where: offered{cmp.Or(claim.Task.Queue, event.DefaultQueue), claim.Task.SessionID}}, nil
}

// shardsWithTasks returns those that have a task for a request, the one with the best first.
func (s *Service) shardsWithTasks(ctx context.Context, request shardRequest) []answer.Shard {
	type peeked struct {
		shard   answer.Shard
		best    candidate
		awaited bool
	}
	answers := make(chan peeked, s.Shard.Of)
	awaited := 0
	for index := 1; index <= s.Shard.Of; index++ {
		shard := answer.Shard{Index: index, Of: s.Shard.Of}
		if request.Session != "" && !shard.Owns(request.Session) {
			continue
		}
		_, isSilent := s.silent.Load(shard)
		isAwaited := !isSilent || request.Session != ""
		if isAwaited {
			awaited++
		}
		go func() { answers <- peeked{shard, s.peekAt(ctx, shard, request), isAwaited} }()
	}
	best := map[answer.Shard]candidate{}
	for awaited > 0 {
		got := <-answers
		if got.best.Seq > 0 {
			best[got.shard] = got.best
		}
		if got.awaited {
			awaited--
		}
	}
	return slices.SortedFunc(maps.Keys(best), func(a, b answer.Shard) int { return best[a].compare(best[b]) })
}

func (s *Service) peekAt(ctx context.Context, shard answer.Shard, request shardRequest) (best candidate) {
	// The claim may be over before a slow shard answers, which must still count as a sign of life.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), peekPatience)
	defer cancel()
	if shard == s.Shard {
		return s.peek(ctx, request)
	}
	if _, err := s.askShard(ctx, shard, request, &best); errors.Is(err, context.DeadlineExceeded) {
		s.silent.Store(shard, nil)
	} else {
		s.silent.Delete(shard)
	}
	return best
}

func (s *Service) askShard(ctx context.Context, shard answer.Shard, request shardRequest, into any) (reply []byte, err error) {
	body, err := plainjson.Marshal(request)
	if err == nil {
		reply, err = rpc.Await(ctx, s.Conn, s.ns.Query(ShardName, ShardToken(shard)), body)
	}
	if err != nil {
		return nil, err
	}
	return reply, json.Unmarshal(reply, into)
}

func (s *Service) peek(ctx context.Context, request shardRequest) candidate {
	s.catchUp(ctx, request)
	return s.Board.peek(request.ClaimRequest)
}

// catchUp lets a new claim find the task that was published just before it, and those of a queue that has just been made.
// It gives up soon, as one slow session must not hold up every claim.
func (s *Service) catchUp(ctx context.Context, request shardRequest) {
	if !request.Fresh {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	if request.Session != "" {
		_ = s.Sessions.ReadStateNow(ctx, request.Session, func(*session.State) {})
	} else if record, err := s.Journal.Last(ctx, s.ns.Event(subject.Created, ""), s.ns.Event(subject.Created, "*")); err == nil {
		if newest := inbound.Read(s.ns, record); newest.Session != "" && s.Shard.Owns(newest.Session) {
			_ = s.Sessions.ReadState(ctx, newest.Session, newest.Position, func(*session.State) {})
		}
	}
	s.awaitQueues(ctx, request.Queues)
}

// announceOffers tells the other shards' workers where tasks have become ready. If that is lost, their claims look again soon.
func (s *Service) announceOffers() {
	const perMessage = 8
	s.Board.mu.Lock()
	offers := slices.Collect(maps.Keys(s.Board.offered))
	clear(s.Board.offered)
	s.Board.mu.Unlock()
	for some := range slices.Chunk(offers, perMessage) {
		body, _ := plainjson.Marshal(some) // texts always encode
		_ = s.Conn.Publish(s.ns.Query(offeredName, ""), body)
	}
}

func (s *Service) hearOffers(msg *nats.Msg) {
	var offers []offered
	_ = json.Unmarshal(msg.Data, &offers) // no worker sent one that cannot be read
	for _, where := range offers {
		if !s.Shard.Owns(where.Session) {
			s.Board.wake(where)
		}
	}
}
