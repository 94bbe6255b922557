package history

import (
	"bytes"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// FollowUp is a turn such as "yes, do that", which was once stored under the prompt of an earlier one.
type FollowUp struct {
	// Result is its latest form, without that prompt.
	Result event.Result
	// IsHeld says that it has not been forgotten, and ShowsPrompt that the session holds it with that prompt.
	IsHeld, ShowsPrompt bool
}

// FollowUpsOf finds those of a turn by its words. It asks the stream, which has those also once they are forgotten.
func FollowUpsOf(ctx context.Context, stream *journal.Journal, session, id string) (found []FollowUp, err error) {
	var (
		inputs []event.Input
		turn   event.Result
	)
	span := journal.Range{Subjects: subjectsOf(stream, session, subject.Result, subject.Forget)}
	err = stream.Scan(ctx, span, func(record journal.Record) error {
		if kind, _ := stream.Namespace.Split(record.Subject); kind == subject.Result && !bytes.Contains(record.Data, []byte(transcript.Tag)) {
			return nil // most are commits, and decoding is the costly part
		}
		e := inbound.Read(stream.Namespace, record)
		if e.Session != session {
			return nil
		}
		input, _ := e.Input()
		if result, isResult := input.(event.Result); isResult && result.TaskID == id {
			turn = result
		} else {
			inputs = append(inputs, input)
		}
		return nil
	})
	if err != nil || turn.TaskID == "" {
		return nil, err
	}
	for _, input := range inputs {
		switch input := input.(type) {
		case event.Result:
			latest := FollowUp{Result: input, IsHeld: true}
			if own, isFollowUp := transcript.WithoutTopic(input, turn); isFollowUp && !input.Time.Before(turn.Time) {
				latest = FollowUp{Result: own, IsHeld: true, ShowsPrompt: true}
			}
			if at := slices.IndexFunc(found, func(f FollowUp) bool { return f.Result.TaskID == input.TaskID }); at >= 0 {
				found[at] = latest
			} else if latest.ShowsPrompt {
				found = append(found, latest)
			}
		case event.Forget:
			for i, f := range found {
				if document.Forgets(input).Names(event.Key{Kind: event.KindResult, ID: f.Result.TaskID}) {
					found[i] = FollowUp{Result: f.Result}
				}
			}
		}
	}
	return found, nil
}
