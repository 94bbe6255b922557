package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// task answers with a task's newest publication: its ready event if the stream has one, and otherwise the task alone.
func (a *api) task(r request) (int, []byte, error) {
	id := r.URL.Query().Get("id")
	if id == "" {
		return 0, nil, newProblem(http.StatusBadRequest, "missing_field", "id is missing: name the task, as in task?id=t-1")
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	graph, err := a.client.Graph(ctx, r.session, id)
	if err != nil {
		return 0, nil, err
	}
	notFound := newProblem(http.StatusNotFound, "not_found", "the session has no published task %.160q: check the id and the session", id)
	if len(graph.Tasks) == 0 || graph.Tasks[0].Seq == 0 || graph.Tasks[0].Forgotten {
		return 0, nil, notFound
	}
	state := graph.Tasks[0]
	stream, err := journal.FindIn(ctx, a.Conn, a.Domain, a.Namespace)
	if err != nil {
		return 0, nil, err
	}
	record, found, err := stream.At(ctx, cmp.Or(state.ReadySeq, state.Seq))
	switch {
	case err != nil:
		return 0, nil, err
	case !found:
		return 0, nil, newProblem(http.StatusServiceUnavailable, "unavailable", "the task's event has just expired or been erased: try again")
	case state.ReadySeq > 0:
		var briefed event.Task
		err := briefed.UnmarshalJSON(record.Data)
		return http.StatusOK, record.Data, cmp.Or(err, r.checkScopes(briefed)) // its brief quotes them
	}
	task, isValid := inbound.As[event.Task](inbound.Read(a.Namespace, record))
	if !isValid {
		return 0, nil, notFound
	}
	reply, err := plainjson.Marshal(task)
	return http.StatusOK, reply, err
}
