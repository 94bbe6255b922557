package retention

import (
	"context"
	"fmt"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// Forget reports on a forget, and carries out its erasure. The forgetting itself needs nothing from here:
// every index applies the event before it serves a later task.
func (m *Manager) Forget(ctx context.Context, d answer.Delivery, forget event.Forget) error {
	if answered, err := m.Outbox.Answered(ctx, d); answered || err != nil {
		return err
	}
	forget.SessionID = d.Session
	report := event.Forgotten{Forget: forget, Seq: d.Seq}
	if forget.Erase {
		return (&erasure{Manager: m, request: d, report: report}).run(ctx)
	}
	_, briefed, err := m.holders(ctx, d, forget, nil)
	if err != nil {
		return err
	}
	report.Briefed = briefed
	return m.publishForgotten(ctx, d, report)
}

func (m *Manager) publishForgotten(ctx context.Context, d answer.Delivery, report event.Forgotten) error {
	all := len(report.Briefed) + report.BriefedOmitted
	sent, err := m.Outbox.Send(ctx, d, subject.Forgotten, func(limit int) ([]byte, error) {
		for ; ; report.Briefed = report.Briefed[:len(report.Briefed)*3/4] {
			report.BriefedOmitted = all - len(report.Briefed)
			if body, err := plainjson.Marshal(report); err != nil || len(body) <= limit {
				return body, err
			}
			if len(report.Briefed) == 0 {
				return nil, &event.Error{Code: answer.CodeTooLarge, ID: report.ID, Message: fmt.Sprintf(
					"the forget took effect, but its report does not fit the stream's limit of %d bytes", m.Journal.MaxEventBytes())}
			}
		}
	})
	if sent {
		m.Forgotten()
	}
	return err
}
