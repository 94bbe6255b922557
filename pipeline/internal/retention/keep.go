package retention

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// keepRuns stores how tasks stand, where that is known only from results that are about to be erased.
func (e *erasure) keepRuns(ctx context.Context) error {
	var runs []event.KeptRun
	d := e.request
	err := e.Sessions.ReadState(ctx, d.Session, d.Position, func(state *session.State) { runs = state.ToKeep(e.report.Forget) })
	if err != nil {
		return err
	}
	const maxRunBytes = 4096
	for some := range slices.Chunk(runs, max(e.Journal.MaxEventBytes()/maxRunBytes, 1)) {
		if err = e.storeKept(ctx, d.Session, some); err != nil {
			break
		}
	}
	if !e.Queues.HasQueues() {
		return nil // a worker whose users claim nothing may lack the permission
	}
	return err
}

func (m *Manager) storeKept(ctx context.Context, id string, runs []event.KeptRun) error {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := plainjson.Marshal(event.ClaimEvent{Type: event.Kept, Runs: runs})
	if err == nil {
		_, err = m.Journal.Append(ctx, &nats.Msg{Subject: m.Journal.Namespace.Event(subject.Claim, id), Data: body})
	}
	return err
}
