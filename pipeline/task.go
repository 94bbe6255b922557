package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// answerer answers the inputs that this worker is handed, and the tasks whose waits have ended.
type answerer struct {
	journal   *journal.Journal
	outbox    *answer.Outbox
	sessions  *sessions.Sessions
	briefer   *briefing.Briefer
	retention *retention.Manager
	waiting   *waiting.Tracker
	claims    *claims.Service
	metrics   *metrics
	logger    *slog.Logger
	// beforeHandle lets a test make a handler slow, or panic.
	beforeHandle func(journal.Record)
}

// serveTask turns one task.created into its task.ready.
func (a *answerer) serveTask(ctx context.Context, d answer.Delivery, task event.Task) error {
	if answered, err := a.outbox.Answered(ctx, d); answered || err != nil {
		return err
	}
	if err := a.refuseIfOverLimit(ctx, d, task); err != nil {
		return err
	}
	brief, standing, err := a.briefer.Brief(ctx, a.requestFor(d, task))
	if err != nil {
		return err
	}
	return a.publishReady(ctx, d, event.Ready{Task: task, Brief: brief}, standing)
}

// requestFor has a task see all that was stored before it, or before its wait ended.
func (a *answerer) requestFor(d answer.Delivery, task event.Task) briefing.Request {
	return briefing.Request{Task: task, Seq: d.Seq, Sees: cmp.Or(d.ReleasedAt, d.Position), Wait: d.Wait}
}

// refuseIfOverLimit rejects a task that has to wait, if there was no room for it.
func (a *answerer) refuseIfOverLimit(ctx context.Context, d answer.Delivery, task event.Task) error {
	if !task.Waits() || !a.waiting.IsOverLimit(d.Seq) {
		return nil
	}
	var wait session.Wait
	err := a.sessions.ReadState(ctx, d.Session, d.Position, func(state *session.State) { wait, _ = state.Wait(d.Seq) })
	if err != nil || wait.HasEnded() {
		return err
	}
	return &event.Error{Code: "too_many_waiting", ID: task.ID, Message: fmt.Sprintf(
		"wait_for_dependencies: at most %d tasks, with %d dependencies in all, can wait at once: publish the task again when some have ended",
		a.waiting.Capacity, waiting.MaxDependencies)}
}

func (a *answerer) publishReady(ctx context.Context, d answer.Delivery, ready event.Ready, standing session.Standing) error {
	if err := ctx.Err(); err != nil {
		return err // the brief was cut short by a stop, not by its deadline
	}
	ready.Brief.Seq = d.Seq
	sent, err := a.outbox.SendReady(ctx, d, ready)
	if !sent {
		return err
	}
	brief := ready.Brief
	a.metrics.observeBrief(brief, a.journal.Now().Sub(cmp.Or(standing.Ended, d.Time)))
	if standing.Cause != "" {
		a.metrics.released.WithLabelValues(string(standing.Cause)).Inc()
	}
	describeBrief(ctx, brief)
	if brief.Degraded {
		a.logger.Warn("a brief is degraded", "session", d.Session, "seq", d.Seq, "warnings", warningCodes(brief.Warnings))
	}
	a.logger.Debug("task ready", "session", d.Session, "seq", d.Seq, "task", ready.ID, "hits", len(brief.Hits), "tokens", brief.Tokens)
	return nil
}

func warningCodes(warnings []event.Warning) []string {
	codes := make([]string, len(warnings))
	for i, warning := range warnings {
		codes[i] = warning.Code
	}
	return codes
}
