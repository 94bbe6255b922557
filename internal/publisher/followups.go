package publisher

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// forgetInFollowUps takes a turn's prompt out of the follow-ups, such as "yes, do that", that were stored under it. It comes
// before the turn's own forget, since they are found by the turn's words.
func (a *app) forgetInFollowUps(ctx context.Context, forget event.Forget, wait bool) (reports []event.Forgotten, err error) {
	key := event.Key{Kind: event.KindResult, ID: forget.ID}
	if !strings.HasPrefix(forget.ID, transcript.IDPrefix) || !document.Forgets(forget).Names(key) {
		return nil, nil
	}
	c, err := a.connectToSession()
	if err != nil {
		return nil, err
	}
	stream, err := a.openStream(ctx)
	if err != nil {
		return nil, err
	}
	followUps, err := history.FollowUpsOf(ctx, stream, a.session, forget.ID)
	if err != nil {
		return nil, err
	}
	withdrawal := client.WithHeader(nats.Header{subject.WithdrawalHeader: {"true"}})
	for _, followUp := range followUps {
		if !forget.Erase && !followUp.ShowsPrompt {
			continue
		}
		old := event.Forget{Kind: event.KindResult, ID: followUp.Result.TaskID, Erase: forget.Erase}
		var report event.Forgotten
		patient, cancel := context.WithTimeout(ctx, a.timeout)
		if wait {
			report, err = c.Forget(patient, a.session, old, withdrawal)
		} else {
			_, err = c.Publish(patient, a.session, old, withdrawal)
		}
		cancel()
		if followUp.IsHeld { // even if the report is late, the old form is gone
			_, storeErr := c.Publish(context.WithoutCancel(ctx), a.session, followUp.Result)
			err = errors.Join(err, storeErr)
		}
		if err != nil {
			return reports, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// addReports makes one report of a forget and those that went with it.
func addReports(report event.Forgotten, others []event.Forgotten) event.Forgotten {
	for _, other := range others {
		report.Erased += other.Erased
		report.Briefed = lists.OrEmpty(lists.Distinct(append(report.Briefed, other.Briefed...)))
		report.NotErased = lists.Distinct(append(report.NotErased, other.NotErased...))
	}
	return report
}
