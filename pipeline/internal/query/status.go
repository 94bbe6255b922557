package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

func (a *Answers) answerStatus(ctx context.Context, body []byte) (any, error) {
	request, err := event.DecodeStatusRequest(body)
	if err != nil {
		return nil, err
	}
	var status event.Status
	if status.Workers, err = a.Workers(ctx); err != nil {
		return nil, err
	}
	for index := 1; index <= a.Shards; index++ {
		backlog, err := answer.Backlog(ctx, a.Journal, answer.Shard{Index: index, Of: a.Shards})
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		status.Backlog = max(status.Backlog, backlog) // every shard is given every input, so the slowest has them all
	}
	sessions, err := a.Sessions.Counts(ctx)
	if err != nil {
		return nil, err
	}
	status.Sessions, status.Next = page(sessions, request)
	patience := firstPageCounting
	if request.After != "" {
		patience = laterPageCounting
	}
	a.countHoldings(ctx, status.Sessions, patience)
	waiting := a.Waiting.Counts(ctx)
	for _, tasks := range waiting {
		status.Waiting += tasks
	}
	for i, session := range status.Sessions {
		status.Sessions[i].Waiting = waiting[session.ID]
	}
	return fitStatus(status, a.MaxBytes())
}

// fitStatus ends the page early if it is larger than a reply may be.
func fitStatus(status event.Status, maxBytes int) (event.Status, error) {
	rest := status
	rest.Sessions, rest.Next = nil, "-"
	encoded, err := plainjson.Marshal(rest)
	if err != nil {
		return status, err
	}
	fitting, err := countFitting(status.Sessions, maxBytes-len(encoded))
	if err == nil && fitting < len(status.Sessions) {
		status.Sessions, status.Next = status.Sessions[:fitting], status.Sessions[fitting-1].ID
	}
	return status, err
}

func page(sessions map[string]map[string]uint64, request event.StatusRequest) (listed []event.SessionStatus, next string) {
	maps.DeleteFunc(sessions, func(id string, _ map[string]uint64) bool { return id <= request.After })
	ids := slices.Sorted(maps.Keys(sessions))
	if size := min(cmp.Or(max(request.Limit, 0), defaultPageSize), maxPageSize); len(ids) > size {
		ids, next = ids[:size], ids[size-1]
	}
	listed = make([]event.SessionStatus, len(ids))
	for i, id := range ids {
		counts := sessions[id]
		listed[i] = event.SessionStatus{ID: id, Tasks: counts[subject.Created], Results: counts[subject.Result], Knowledge: counts[subject.Knowledge]}
	}
	return listed, next
}
