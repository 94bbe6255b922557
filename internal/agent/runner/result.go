package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxFiles bounds the paths in a result, which must fit one message.
	maxFiles = 200
	// minKeptBytes is how far a result's output and error are cut to make it fit.
	minKeptBytes = 256
)

// finish stores how the task ended. A result that can never be stored becomes a failure that says why: handing the task back
// would only run it again.
func (j *Job) finish(ctx context.Context, output string, failure error) error {
	result := event.Result{Status: "success", Output: output, Value: j.Value, Files: j.Files[:min(len(j.Files), maxFiles)]}
	if failure == nil {
		result.Supersedes = j.Supersedes[:min(len(j.Supersedes), maxFiles)]
	} else {
		result.Status = "failure"
		result.Error = failure.Error()
	}
	if errors.Is(failure, errTooManyLimits) {
		result.Final = new(true) // or each attempt could pause the agent as often again
	}
	err := j.storeCutToFit(ctx, result)
	if isTooLarge(err) && len(j.Value) > 0 {
		err = fmt.Errorf("%w: its value has %d bytes: keep large data elsewhere, and return where it is", client.ErrTooLarge, len(j.Value))
	}
	if isRefusal(err) {
		failure = errors.Join(fmt.Errorf("the result cannot be stored: %w", err), failure)
		err = j.storeCutToFit(ctx, event.Result{Status: "failure", Output: output, Error: failure.Error(), Final: result.Final})
	}
	if err != nil {
		return err
	}
	took := time.Since(j.started).Round(time.Millisecond).String()
	if failure == nil {
		j.Logger.Info("task succeeded", "took", took)
	} else {
		j.Logger.Warn("task failed", "took", took, "error", firstLine(failure.Error()))
	}
	return nil
}

// storeCutToFit redacts a result. An output past the server's payload limit is stored as a document, which can have parts, and
// the result keeps its two ends.
func (j *Job) storeCutToFit(ctx context.Context, whole event.Result) error {
	whole.Output, whole.Error = scrub.Secrets(whole.Output), scrub.Secrets(whole.Error)
	err := j.store(ctx, whole)
	if !isTooLarge(err) {
		return err
	}
	document := event.Knowledge{
		Kind: event.KindToolResult, ID: j.DocumentID("output"), TaskID: j.ID, Title: "Output of " + firstLine(j.ID), Content: whole.Output,
	}
	note := ""
	if len(whole.Output) > minKeptBytes {
		switch err := insist(ctx, j.Logger, "store the output", func() error { return j.Publish(ctx, document.ID, document) }); {
		case err == nil:
			note = fmt.Sprintf("\n[The whole output is the %s %q.]", document.Kind, document.ID)
		case !isRefusal(err):
			return err
		}
	}
	for keep := max(len(whole.Output), len(whole.Error)) / 2; isTooLarge(err) && keep >= minKeptBytes; keep /= 2 {
		cut := whole
		cut.Output = clip.Middle(whole.Output, keep) + note
		cut.Error = clip.Middle(whole.Error, keep)
		err = j.store(ctx, cut)
	}
	return err
}

func (j *Job) store(ctx context.Context, result event.Result) error {
	result = document.WithLocalTime(result).(event.Result)
	return insist(ctx, j.Logger, "store the result", func() error {
		_, err := j.claim.Finish(ctx, result)
		return err
	})
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(clip.Head(text, maxStemBytes), "\n")
	return line
}
