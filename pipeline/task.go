package pipeline

import (
	"context"
	"log/slog"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// answerer answers the inputs that a consumer takes.
type answerer struct {
	*briefer
	journal   *journal.Journal
	outbox    *answer.Outbox
	sessions  *catchup.Sessions
	retention *retention.Keeper
	waiting   *waiting.Room
	semantic  *semantic.Engine
	metrics   *metrics
	logger    *slog.Logger
	// beforeHandle lets a test make a handler slow, or panic.
	beforeHandle func(journal.Record)
}

// readyTask is a task that is due its brief.
type readyTask struct {
	event.Task
	// since is when it became due: when it was stored, or when its wait ended. The rest is set only after a wait.
	since  time.Time
	cause  waiting.Cause
	waited enrich.Waited
}

// serveTask turns one task.created into its task.ready.
func (a *answerer) serveTask(ctx context.Context, d answer.Delivery, task event.Task) error {
	if answered, err := a.outbox.Answered(ctx, d.Position); answered || err != nil {
		return err
	}
	return a.briefAndPublish(ctx, d, readyTask{Task: task, since: d.Time}, d.Position)
}

// briefAndPublish first lets a burst wait for an embedding model in the process, before any deadline runs.
func (a *answerer) briefAndPublish(ctx context.Context, d answer.Delivery, task readyTask, sees journal.Position) error {
	brief := func() event.Brief {
		defer a.semantic.Pace(ctx, d.Session)()
		return a.brief(ctx, task.Task, task.waited, a.sessions.ReadAt(sees))
	}()
	return a.publishReady(ctx, d, task, brief)
}

// briefer builds the briefs of tasks and of queries.
type briefer struct {
	enricher *enrich.Enricher
	deadline time.Duration
}

// brief builds a task's brief. If an index turns out to be damaged, what is left of the deadline goes to its rebuild.
func (b *briefer) brief(ctx context.Context, task event.Task, waited enrich.Waited, sessions *catchup.Reading) event.Brief {
	defer sessions.Release()
	started := time.Now()
	brief := b.enricher.Brief(ctx, sessions.Open, task, enrich.AfterWait(waited))
	if brief.Degraded && sessions.AnyWasReset() {
		ctx, cancel := context.WithDeadline(ctx, started.Add(b.deadline))
		defer cancel()
		if again := b.enricher.Brief(ctx, sessions.Open, task, enrich.AfterWait(waited)); !again.Degraded {
			return again
		}
	}
	return brief
}

func (a *answerer) publishReady(ctx context.Context, d answer.Delivery, task readyTask, brief event.Brief) error {
	if err := ctx.Err(); err != nil {
		return err // the brief was cut short by a stop, not by its deadline
	}
	brief.Seq = d.Seq
	sent, err := a.outbox.Send(ctx, d, subject.Ready, func(limit int) ([]byte, error) {
		return answer.FitReady(event.Ready{Task: task.Task, Brief: brief}, limit)
	})
	if !sent {
		return err
	}
	a.metrics.observeBrief(brief, a.journal.Now().Sub(task.since))
	if task.cause != "" {
		a.metrics.released.WithLabelValues(string(task.cause)).Inc()
	}
	describeBrief(ctx, brief)
	if brief.Degraded {
		a.logger.Warn("a brief is degraded", "session", d.Session, "seq", d.Seq, "warnings", warningCodes(brief.Warnings))
	}
	a.logger.Debug("task ready", "session", d.Session, "seq", d.Seq, "task", task.ID, "hits", len(brief.Hits), "tokens", brief.Tokens)
	return nil
}

func warningCodes(warnings []event.Warning) []string {
	codes := make([]string, len(warnings))
	for i, warning := range warnings {
		codes[i] = warning.Code
	}
	return codes
}
