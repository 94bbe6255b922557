package query

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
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
	reports, err := a.workers(ctx)
	if err != nil {
		return nil, err
	}
	var queues claims.Report
	counted := map[string]bool{}
	for _, worker := range reports {
		status.Workers = append(status.Workers, worker.WorkerStatus)
		queues.Add(worker.Report, !counted[worker.Shard])
		counted[worker.Shard] = counted[worker.Shard] || len(worker.Queues) > 0
	}
	status.Queues = lists.OrEmpty(queues.Queues)
	status.Running = lists.OrEmpty(queues.Running)
	if status.Backlog, err = a.backlog(ctx, status.Workers); err != nil {
		return nil, err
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
	waiting, err := a.Waiting.Counts(ctx)
	if err != nil {
		waiting = a.Waiting.KnownCounts() // a status must come also while the worker reads them again
	}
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

// workerReport answers the roll call.
type workerReport struct {
	event.WorkerStatus
	claims.Report
}

func (a *Answers) ownReport() workerReport { return workerReport{a.Status(), a.Claims.Board.Report()} }

// workers asks every worker of the namespace for its status.
func (a *Answers) workers(ctx context.Context) ([]workerReport, error) {
	answers, err := a.Conn.SubscribeSync(a.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := a.Conn.PublishRequest(a.Journal.Namespace.Query(rollCall, ""), answers.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rollCallWait)
	defer cancel()
	workers := []workerReport{a.ownReport()}
	for reply, err := answers.NextMsgWithContext(ctx); err == nil; reply, err = answers.NextMsgWithContext(ctx) {
		var worker workerReport
		if json.Unmarshal(reply.Data, &worker) == nil && worker.ID != "" && worker.ID != workers[0].ID {
			workers = append(workers, worker)
		}
	}
	slices.SortFunc(workers, func(x, y workerReport) int { return strings.Compare(x.ID, y.ID) })
	return workers, nil
}
