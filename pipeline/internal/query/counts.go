package query

import (
	"context"
	"encoding/json"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"

	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxCounted bounds the sessions whose counts are remembered, and maxCounting those that are counted at once.
	maxCounted  = 20_000
	maxCounting = 8
	// The time that a page of status spends on counting. Whoever pages on is going through a great many sessions.
	firstPageCounting = time.Second
	laterPageCounting = 100 * time.Millisecond
)

// counted is what a session held at a position, by kind.
type counted struct {
	at     journal.Position
	counts map[string]int
}

// countHoldings replaces the sessions' counts of events by those of documents, as far as time allows.
func (a *Answers) countHoldings(ctx context.Context, sessions []event.SessionStatus, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var counting errgroup.Group
	counting.SetLimit(maxCounting)
	for i := range sessions {
		s := &sessions[i]
		counting.Go(func() error {
			counts, err := a.holdingsOf(ctx, s.ID)
			if s.Approximate = err != nil; err == nil {
				s.Tasks, s.Results, s.Knowledge = uint64(counts[event.KindTask]), uint64(counts[event.KindResult]), 0
				for _, count := range counts {
					s.Knowledge += uint64(count)
				}
				s.Knowledge -= s.Tasks + s.Results
			}
			return nil
		})
	}
	_ = counting.Wait() // none fails
}

func (a *Answers) holdingsOf(ctx context.Context, session string) (map[string]int, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request := []byte(`{"limit":0}`)
	var body []byte
	var err error
	if a.Shard.Owns(session) {
		body, err = a.Answer(ctx, "list", session, request)
	} else {
		body, err = rpc.Call(ctx, a.Conn, a.Journal.Namespace.Query("list", session), request)
	}
	var reply event.ListReply
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply.Counts, err
}
