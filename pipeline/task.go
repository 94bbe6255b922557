package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// serveTask turns one task.created into its task.ready.
func (s *service) serveTask(ctx context.Context, d delivery, task event.Task) error {
	if answered, err := s.outbox.answered(ctx, d.Position); answered || err != nil {
		return err
	}
	return s.publishReady(ctx, d, task, s.brief(ctx, task, s.readAt(d.Position)))
}

// brief builds a task's brief. If an index turns out to be damaged, what is left of the deadline goes to its rebuild.
func (s *service) brief(ctx context.Context, task event.Task, sessions *reading) event.Brief {
	defer sessions.release()
	started := time.Now()
	brief := s.enricher.Brief(ctx, sessions.open, task)
	if brief.Degraded && sessions.anyWasReset() {
		ctx, cancel := context.WithDeadline(ctx, started.Add(s.config.Brief.Deadline))
		defer cancel()
		if again := s.enricher.Brief(ctx, sessions.open, task); !again.Degraded {
			return again
		}
	}
	return brief
}

func (s *service) publishReady(ctx context.Context, d delivery, task event.Task, brief event.Brief) error {
	if err := ctx.Err(); err != nil {
		return err // the brief was cut short by a stop, not by its deadline
	}
	brief.Seq = d.Seq
	msg := answerTo(ctx, d, s.ns.Event(subject.Ready, d.session))
	body, err := fitReady(event.Ready{Task: task, Brief: brief}, s.journal.MaxEventBytes()-headerBytes(msg))
	if err != nil {
		return err
	}
	msg.Data = body
	sent, err := s.outbox.send(ctx, d.Position, msg)
	if !sent {
		return err
	}
	s.metrics.observeBrief(brief, s.journal.Now().Sub(d.Time))
	describeBrief(ctx, brief)
	if brief.Degraded {
		s.logger.Warn("a brief is degraded", "session", d.session, "seq", d.Seq, "warnings", warningCodes(brief.Warnings))
	}
	s.logger.Debug("task ready", "session", d.session, "seq", d.Seq, "task", task.ID, "hits", len(brief.Hits), "tokens", brief.Tokens)
	return nil
}

// omissions are the parts of a brief that give way to the payload limit, in the order that they do.
var omissions = []struct {
	name  string
	empty func(*event.Brief) (wasFilled bool)
}{
	{"prompt", func(b *event.Brief) bool { return take(&b.Prompt, "") != "" }},
	{"context", func(b *event.Brief) bool { return take(&b.Context, "") != "" }},
	{"sections", func(b *event.Brief) bool { return len(take(&b.Sections, b.Sections[:0])) > 0 }},
	{"dropped", func(b *event.Brief) bool { return len(take(&b.Dropped, b.Dropped[:0])) > 0 }},
	{"hits", func(b *event.Brief) bool { return len(take(&b.Hits, b.Hits[:0])) > 0 }},
	{"restored", func(b *event.Brief) bool { return len(take(&b.Restored, b.Restored[:0])) > 0 }},
}

func take[T any](field *T, replacement T) T {
	old := *field
	*field = replacement
	return old
}

// fitReady encodes a ready event in at most limit bytes, or returns the [event.Error] that rejects its task.
func fitReady(ready event.Ready, limit int) ([]byte, error) {
	body, err := ready.MarshalJSON()
	for _, omission := range omissions {
		if err != nil || len(body) <= limit {
			break
		}
		if omission.empty(&ready.Brief) {
			ready.Brief.Omitted = append(ready.Brief.Omitted, omission.name)
			body, err = ready.MarshalJSON()
		}
	}
	switch {
	case err != nil:
		return nil, &event.Error{Code: codeInternal, ID: ready.ID, Message: "the task could not be encoded again: " + err.Error()}
	case len(body) > limit:
		return nil, &event.Error{Code: codeTooLarge, ID: ready.ID, Message: fmt.Sprintf(
			"the task with an empty brief takes %d bytes, and an event may take %d: publish its long description or context as task.knowledge", len(body), limit)}
	}
	return body, nil
}

func warningCodes(warnings []event.Warning) []string {
	codes := make([]string, len(warnings))
	for i, warning := range warnings {
		codes[i] = warning.Code
	}
	return codes
}
