package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	statusSuccess = "success"
	statusFailure = "failure"

	// maxStemBytes keeps an id that is made from a task's within the limit on ids.
	maxStemBytes = 300
	// maxFiles bounds the paths in a result, which must fit one message.
	maxFiles = 200
)

// Name returns an id for something that belongs to this publication of the task.
func (j *Job) Name(suffix string) string {
	return fmt.Sprintf("%s/%d/%s", clip.Head(j.ID, maxStemBytes), j.Brief.Seq, suffix)
}

// storedResult returns the result that the task has got since it was published, if any.
func (j *Job) storedResult(ctx context.Context) (found *event.Document, err error) {
	look := func() error {
		result, err := j.Client.Get(ctx, j.SessionID, event.Key{Kind: event.KindResult, ID: j.ID})
		if err == nil && result.Seq > j.Brief.Seq && max(result.Attempt, 1) >= j.Attempt {
			found = &result
		}
		if errors.Is(err, client.ErrNotFound) {
			return nil
		}
		return err
	}
	if j.Delivery > 1 {
		err = j.insist(ctx, "look for an earlier result", look)
		return found, err
	}
	// Nobody in this queue has had the task, so it need not wait for a worker to say so.
	if err := look(); err != nil {
		j.Logger.Debug("cannot look for an earlier result", "error", err)
	}
	return found, ctx.Err()
}

// storeResult publishes how the task ended. An output past the server's payload limit is stored as a document,
// which can have parts, and the result keeps its two ends.
func (j *Job) storeResult(ctx context.Context, output string, failure error) error {
	whole := event.Result{TaskID: j.ID, Attempt: j.Attempt, Status: statusSuccess, Output: output}
	whole.Files = j.Files[:min(len(j.Files), maxFiles)]
	if failure == nil {
		whole.Supersedes = j.Supersedes[:min(len(j.Supersedes), maxFiles)]
	} else {
		whole.Status, whole.Error = statusFailure, failure.Error()
		if !j.isLastAttempt() {
			whole.Final = new(false)
		}
	}
	return j.insist(ctx, "store the result", func() error {
		err := j.Publish(ctx, "result", whole)
		if !errors.Is(err, client.ErrTooLarge) {
			return err
		}
		document := event.Knowledge{
			Kind: event.KindToolResult, ID: j.Name("output"), TaskID: j.ID, Title: "Output of " + firstLine(j.ID), Content: output,
		}
		if err := j.Publish(ctx, "output", document); err != nil && !isRefusal(err) {
			return err
		}
		for keep := max(len(output), len(whole.Error)) / 2; errors.Is(err, client.ErrTooLarge) && keep > 0; keep /= 2 {
			cut := whole
			cut.Output = fmt.Sprintf("%s\n[The whole output is the %s %q.]", clip.Middle(output, keep), document.Kind, document.ID)
			cut.Error = clip.Middle(whole.Error, keep)
			err = j.Publish(ctx, "result", cut)
		}
		return err
	})
}

// insist repeats a step while the task is held, so that an outage does not cost finished work. A step that can
// never succeed is logged and passed over: handing the task back would only run it again.
func (j *Job) insist(ctx context.Context, what string, step func() error) error {
	return retry.Forever(ctx, j.Logger, what, func() error {
		err := step()
		switch {
		case isRefusal(err):
			j.Logger.Error("cannot "+what, "error", err)
			return nil
		case errors.Is(err, nats.ErrConnectionClosed):
			return retry.Final(err)
		}
		return err
	})
}

func isRefusal(err error) bool {
	if query, refused := errors.AsType[*client.QueryError](err); refused {
		return query.Code == http.StatusBadRequest
	}
	_, invalid := errors.AsType[*event.Error](err)
	return invalid || errors.Is(err, client.ErrTooLarge)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(clip.Head(text, maxStemBytes), "\n")
	return line
}
