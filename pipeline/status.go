package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/internal/version"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// rollCall is the query that every worker answers with its own status.
	rollCall     = "workers"
	rollCallWait = 150 * time.Millisecond

	defaultPageSize = 100
	maxPageSize     = 1000
)

func (w *Worker) status() event.WorkerStatus {
	status := event.WorkerStatus{ID: w.id, Version: version.String(), Shard: w.shard.String(), Started: w.started, Ready: w.Ready() == nil}
	if current := w.current.Load(); current != nil {
		status.OpenIndexes = current.store.OpenCount()
	}
	return status
}

func (s *service) answerRollCall(context.Context, string, []byte) (any, error) {
	return s.status(), nil
}

func (s *service) answerStatus(ctx context.Context, _ string, body []byte) (any, error) {
	request, err := event.DecodeStatusRequest(body)
	if err != nil {
		return nil, err
	}
	var status event.Status
	if status.Workers, err = s.callRoll(ctx); err != nil {
		return nil, err
	}
	for index := 1; index <= s.shard.of; index++ {
		backlog, err := s.backlog(ctx, shard{index: index, of: s.shard.of})
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		status.Backlog = max(status.Backlog, backlog) // every shard is given every input, so the slowest has them all
	}
	sessions, err := s.countSessions(ctx)
	if err != nil {
		return nil, err
	}
	status.Sessions, status.Next = page(sessions, request)
	return status, nil
}

func (s *service) callRoll(ctx context.Context) ([]event.WorkerStatus, error) {
	answers, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := s.conn.PublishRequest(s.ns.Query(rollCall, ""), answers.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rollCallWait)
	defer cancel()
	workers := []event.WorkerStatus{s.status()}
	for answer, err := answers.NextMsgWithContext(ctx); err == nil; answer, err = answers.NextMsgWithContext(ctx) {
		var worker event.WorkerStatus
		if json.Unmarshal(answer.Data, &worker) == nil && worker.ID != "" && worker.ID != s.id {
			workers = append(workers, worker)
		}
	}
	slices.SortFunc(workers, func(a, b event.WorkerStatus) int { return strings.Compare(a.ID, b.ID) })
	return workers, nil
}

func (s *service) backlog(ctx context.Context, of shard) (events uint64, err error) {
	for _, q := range []queue{taskQueue, recordQueue} {
		durable, err := s.journal.Stream.Consumer(ctx, q.durableName(of))
		if err != nil {
			return 0, err
		}
		info := durable.CachedInfo()
		events += info.NumPending + uint64(info.NumAckPending)
	}
	return events, nil
}

// countSessions returns how many inputs of each kind each session has in the stream.
func (s *service) countSessions(ctx context.Context) (map[string]map[string]uint64, error) {
	sessions := s.sessions.BareCounts()
	for _, kind := range []string{subject.Created, subject.Result, subject.Knowledge} {
		info, err := s.journal.Info(ctx, jetstream.WithSubjectFilter(s.ns.Event(kind, "*")))
		if err != nil {
			return nil, err
		}
		for name, count := range info.State.Subjects {
			_, session := s.ns.Split(name)
			if subject.CheckSession(session) != nil {
				continue
			}
			if sessions[session] == nil {
				sessions[session] = map[string]uint64{}
			}
			sessions[session][kind] += count
		}
	}
	return sessions, nil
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
