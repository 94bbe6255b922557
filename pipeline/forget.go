package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// serveForget reports on a forget, and carries out its erasure. The forgetting itself needs nothing from here:
// every index applies the event before it serves a later task.
func (s *service) serveForget(ctx context.Context, d delivery, forget event.Forget) error {
	if answered, err := s.outbox.answered(ctx, d.Position); answered || err != nil {
		return err
	}
	forget.SessionID = d.session
	report := event.Forgotten{Forget: forget, Seq: d.Seq}
	if forget.Erase {
		return s.erase(ctx, d, report)
	}
	briefs, err := s.briefsHolding(ctx, d, forget)
	if err != nil {
		return err
	}
	report.Briefed = taskIDs(briefs)
	return s.publishForgotten(ctx, d, report)
}

func (s *service) publishForgotten(ctx context.Context, d delivery, report event.Forgotten) error {
	msg := answerTo(ctx, d, s.ns.Event(subject.Forgotten, d.session))
	all := len(report.Briefed) + report.BriefedOmitted
	for {
		report.BriefedOmitted = all - len(report.Briefed)
		body, err := encode(report)
		if err != nil {
			return err
		}
		if msg.Data = body; len(body)+headerBytes(msg) <= s.journal.MaxEventBytes() {
			break
		}
		if len(report.Briefed) == 0 {
			return &event.Error{Code: codeTooLarge, ID: report.ID, Message: fmt.Sprintf("the forget took effect, but its report does not fit the stream's limit of %d bytes", s.journal.MaxEventBytes())}
		}
		report.Briefed = report.Briefed[:len(report.Briefed)*3/4]
	}
	sent, err := s.outbox.send(ctx, d.Position, msg)
	if sent {
		s.metrics.forgotten.Inc()
	}
	return err
}

// taskIDs lists the briefs' tasks once each, in the order of their first brief.
func taskIDs(briefs []retainedBrief) []string {
	ids, seen := []string{}, map[string]bool{}
	for _, brief := range briefs {
		if !seen[brief.taskID] && !brief.onlyOwn {
			seen[brief.taskID] = true
			ids = append(ids, brief.taskID)
		}
	}
	return slices.Clip(ids)
}
