package publisher

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// forgetInFollowUps takes a turn's prompt out of the follow-ups, such as "yes, do that", that were stored under it. It comes
// before the turn's own forget, since they are found by the turn's words.
func (a *app) forgetInFollowUps(ctx context.Context, forget event.Forget) (reports []event.Forgotten, err error) {
	key := event.Key{Kind: event.KindResult, ID: forget.ID}
	if !strings.HasPrefix(forget.ID, transcript.IDPrefix) || !document.Forgets(forget).Names(key) {
		return nil, nil
	}
	followUps, err := inSession(ctx, a, key, findFollowUps)
	if err != nil {
		return nil, err
	}
	for _, result := range followUps {
		report, err := inSession(ctx, a, result, func(c *client.Client, ctx context.Context, session string, result event.Result) (event.Forgotten, error) {
			old := event.Forget{Kind: event.KindResult, ID: result.TaskID, Erase: forget.Erase}
			report, err := c.Forget(ctx, session, old, client.WithHeader(nats.Header{subject.WithdrawalHeader: {"true"}}))
			// Even if the report is late, the old form is gone.
			_, storeErr := c.Publish(context.WithoutCancel(ctx), session, result)
			return report, errors.Join(err, storeErr)
		})
		if err != nil {
			return reports, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// findFollowUps returns those of a turn as they would be without it.
func findFollowUps(c *client.Client, ctx context.Context, session string, key event.Key) (results []event.Result, err error) {
	turn, err := c.Get(ctx, session, key)
	if errors.Is(err, client.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	turns, err := c.List(ctx, session, "", client.WithFilter(event.ListFilter{Kinds: []string{event.KindResult}, Tags: []string{transcript.Tag}}))
	if err != nil {
		return nil, err
	}
	for _, listed := range turns {
		if listed.Key == key || listed.Title != turn.Title || listed.Time.Before(turn.Time) {
			continue
		}
		later, err := c.Get(ctx, session, listed.Key)
		if err != nil {
			return nil, err
		}
		if result, isFollowUp := transcript.WithoutTopic(later, turn); isFollowUp {
			results = append(results, result)
		}
	}
	return results, nil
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
