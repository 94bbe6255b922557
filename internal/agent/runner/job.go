package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxStemBytes keeps an id that is made from a task's within the limit on ids.
	maxStemBytes = 300
	// checkPatience bounds the heartbeat before a publish, which goes ahead without an answer.
	checkPatience = 2 * time.Second
)

// Job is one run of a claimed task. Its Attempt is at least 1, and its brief has a prompt.
// Its methods are for the executor's own goroutine.
type Job struct {
	event.Ready
	Traceparent string
	// Origin says where a subtask came from. It is zero for any other task.
	Origin Origin
	Client *client.Client
	Logger *slog.Logger
	// Files holds the paths that the task has changed, as far as its executor knows. They go into the result.
	Files []string
	// Value is the result's JSON for programs, if it has any.
	Value json.RawMessage
	// Supersedes names what the result overrules, if the task succeeds.
	Supersedes []event.Key

	runner *runner
	claim  *client.Claim
	// started tells this run from others of the same task.
	started time.Time
	// place is the runner's slots or its waiting list, whichever counts this job.
	place     chan struct{}
	delegated map[string]int
}

func (r *runner) newJob(claim *client.Claim) *Job {
	job := &Job{
		Ready: claim.Task, Traceparent: claim.Traceparent, Origin: originOf(claim.Task.Task), Client: r.Client,
		runner: r, claim: claim, started: time.Now(), place: r.slots, delegated: map[string]int{},
	}
	job.Attempt = max(job.Attempt, 1)
	job.Logger = r.Logger.With("session", job.SessionID, "task", job.ID, "attempt", job.Attempt)
	return job
}

func (j *Job) leave() { <-j.place }

// name returns an id that is the same in every run of this publication of the task.
func (j *Job) name(suffix string) string {
	return fmt.Sprintf("%s/%d/%s", clip.Head(j.ID, maxStemBytes), j.Brief.Seq, suffix)
}

// DocumentID returns an id that no other run of the task uses.
func (j *Job) DocumentID(suffix string) string {
	return j.name(fmt.Sprintf("%x/%s", j.started.UnixMilli(), suffix))
}

// Publish stores an event in the job's session and trace, unless the claim has ended. The id makes a repeat safe.
func (j *Job) Publish(ctx context.Context, id string, input event.Input) error {
	// Between two heartbeats, a tool's output could otherwise follow the erasure of its session.
	check, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	if err := j.claim.Heartbeat(check); hasEnded(err) {
		return err
	}
	_, err := j.Client.Publish(ctx, j.SessionID, document.WithLocalTime(input), client.WithKey("agent "+id), client.WithTraceparent(j.Traceparent))
	return err
}

// get reads a document of the job's session, through any outage.
func (j *Job) get(ctx context.Context, kind, id string) (document event.Document, found bool, err error) {
	err = insist(ctx, j.Logger, "read a "+kind, func() (err error) {
		document, err = j.Client.Get(ctx, j.SessionID, event.Key{Kind: kind, ID: id})
		return err
	})
	if errors.Is(err, client.ErrNotFound) {
		return document, false, nil
	}
	return document, err == nil, err
}

// release gives the task back without using an attempt, also after ctx has ended.
func (j *Job) release(ctx context.Context, reason error) {
	j.Logger.Warn("handing the task back", "reason", reason)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releasePatience)
	defer cancel()
	if err := j.claim.Release(ctx, 0); err != nil && !hasEnded(err) {
		j.Logger.Warn("cannot hand the task back, so it waits for its lease to end", "error", err)
	}
}

// insist repeats a step through an outage, until it succeeds or is refused.
func insist(ctx context.Context, logger *slog.Logger, what string, step func() error) error {
	return retry.Forever(ctx, logger, what, func() error {
		err := step()
		if isRefusal(err) || hasEnded(err) || errors.Is(err, client.ErrNotFound) || errors.Is(err, nats.ErrConnectionClosed) {
			return retry.Final(err)
		}
		return err
	})
}

// hasEnded reports whether an error says that the claim no longer holds its task.
func hasEnded(err error) bool {
	return errors.Is(err, client.ErrCancelled) || errors.Is(err, client.ErrLost)
}

// isRefusal reports whether the same request would always fail.
func isRefusal(err error) bool {
	_, invalid := errors.AsType[*event.Error](err)
	return invalid || hasCode(err, http.StatusBadRequest) || isTooLarge(err)
}

func isTooLarge(err error) bool {
	return errors.Is(err, client.ErrTooLarge) || hasCode(err, http.StatusRequestEntityTooLarge)
}

func hasCode(err error, code int) bool {
	query, refused := errors.AsType[*client.QueryError](err)
	return refused && query.Code == code
}
