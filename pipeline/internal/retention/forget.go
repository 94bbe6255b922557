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
func (k *Keeper) Forget(ctx context.Context, d answer.Delivery, forget event.Forget) error {
	if answered, err := k.Outbox.Answered(ctx, d.Position); answered || err != nil {
		return err
	}
	forget.SessionID = d.Session
	report := event.Forgotten{Forget: forget, Seq: d.Seq}
	if forget.Erase {
		return (&erasure{Keeper: k, request: d, report: report}).run(ctx)
	}
	_, briefed, err := k.holders(ctx, d, forget)
	if err != nil {
		return err
	}
	report.Briefed = briefed
	return k.publishForgotten(ctx, d, report)
}

func (k *Keeper) publishForgotten(ctx context.Context, d answer.Delivery, report event.Forgotten) error {
	all := len(report.Briefed) + report.BriefedOmitted
	sent, err := k.Outbox.Send(ctx, d, subject.Forgotten, func(limit int) ([]byte, error) {
		for ; ; report.Briefed = report.Briefed[:len(report.Briefed)*3/4] {
			report.BriefedOmitted = all - len(report.Briefed)
			if body, err := plainjson.Marshal(report); err != nil || len(body) <= limit {
				return body, err
			}
			if len(report.Briefed) == 0 {
				return nil, &event.Error{Code: answer.CodeTooLarge, ID: report.ID, Message: fmt.Sprintf(
					"the forget took effect, but its report does not fit the stream's limit of %d bytes", k.Journal.MaxEventBytes())}
			}
		}
	})
	if sent {
		k.Forgotten()
	}
	return err
}
