//go:build unix

package pipeline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A job is a task for the fleet's agents. Its subject says how it goes.
const (
	jobSucceeds  = "succeeds"
	jobFailsOnce = "fails once"
	// jobLingers keeps its first agent until that is told that it no longer holds it.
	jobLingers = "lingers"
	// began is where an agent says that it has been handed a job.
	began = "task.began"
)

func runAgent(ctx context.Context, conn *nats.Conn, name string) {
	const places = 8
	c, js := must(client.New(conn, client.Config{})), must(jetstream.New(conn))
	var running sync.WaitGroup
	for range places {
		running.Go(func() {
			for ctx.Err() == nil {
				_ = retry.For(ctx, time.Minute, func() error {
					claim, err := c.Claim(ctx, event.ClaimRequest{Agent: name, Queues: []string{"jobs"}, MaxAttempts: 2, Wait: event.Duration(time.Second)})
					if claim != nil {
						runJob(ctx, js, claim, name)
					}
					return err
				})
			}
		})
	}
	running.Wait()
}

func runJob(ctx context.Context, js jetstream.JetStream, claim *client.Claim, name string) {
	held, stop := claim.Keep(ctx)
	defer stop()
	task := claim.Task
	_, _ = js.PublishAsync(began, bodyOf(object{"task_id": task.ID, "output": name})) // one that is lost only weakens the audit
	var result event.Result
	switch {
	case task.Subject == jobFailsOnce && task.Attempt < 2:
		result.Error = "the first attempt fails"
	case task.Subject == jobLingers && !strings.Contains(task.Brief.Prompt, "began this task"):
		<-held.Done()
	}
	_, _ = claim.Finish(ctx, result) // its lease ends otherwise
}

// job is what the audit has seen of one.
type job struct {
	// claims counts those that were stored before its first final result.
	claims, began int
	ended         bool
}

// sendJob cancels every third at once, so that the cancellation races with the claim, the result and the retry.
func (f *fleet) sendJob(session string, n int) error {
	id := fmt.Sprint("j", n)
	task := object{"id": id, "subject": []string{jobSucceeds, jobFailsOnce}[n%2], "queue": "jobs", "remember": false}
	if err := f.store("task.created."+session, id, task); err != nil || n%3 > 0 {
		return err
	}
	return f.store("task.result."+session, "cancel "+id, object{"task_id": id, "status": "cancelled"})
}

// auditJobs reads on until every job has a final result. It reads the stream again while the events of a race that was
// lost are still being taken out. Its patience starts again whenever a job ends, since a slow machine loses none.
func (f *fleet) auditJobs(after uint64) {
	var counted jobTally
	for faulty := math.MaxInt; faulty > 0; {
		f.eventually(func() error {
			var unfinished int
			var err error
			if counted, unfinished, err = f.countJobs(after); err != nil {
				return err
			}
			now := unfinished + counted.endedTwice + counted.handedOutLate
			if now >= faulty {
				return fmt.Errorf("%d jobs are lost, beside %+v", unfinished, counted)
			}
			faulty = now
			return nil
		})
		if faulty > 0 {
			time.Sleep(100 * time.Millisecond) // reading without a pause would starve the workers
		}
	}
	f.jobs += counted.jobs
	f.claims += counted.claims
	f.degradedClaims += counted.degradedClaims
	f.expired += counted.expired
	f.cancelled += counted.cancelled
}

func (f *fleet) countJobs(after uint64) (counted jobTally, unfinished int, err error) {
	log, err := journal.Find(context.Background(), f.js.Conn(), "")
	if err != nil {
		return counted, 0, err
	}
	jobs := map[string]*job{}
	span := journal.Range{Subjects: append(log.Namespace.Events([]string{"created", "result", "claim"}, "*"), began), After: after}
	err = log.Scan(context.Background(), span, func(record journal.Record) error {
		counted.take(jobs, record)
		return nil
	})
	for _, j := range jobs {
		if !j.ended {
			unfinished++
		}
		if j.began > j.claims {
			counted.handedOutLate++
		}
	}
	return counted, unfinished, err
}

type jobTally struct {
	jobs, claims, degradedClaims, expired, cancelled, endedTwice, handedOutLate int
}

func (t *jobTally) take(jobs map[string]*job, record journal.Record) {
	var body struct {
		ID, Type, Status string
		TaskID           string `json:"task_id"`
		Final            *bool
		Degraded         bool
	}
	_ = json.Unmarshal(record.Data, &body) // a job's events can be read
	if strings.HasPrefix(body.ID, "j") && record.Header.Get(subject.RunHeader) == "" {
		jobs[body.ID] = &job{}
		t.jobs++
	}
	j := jobs[body.TaskID]
	switch {
	case j == nil:
	case record.Subject == began:
		j.began++
	case body.Type == event.Claimed && !j.ended:
		j.claims++
		t.claims++
		if body.Degraded {
			t.degradedClaims++
		}
	case body.Type == event.Expired:
		t.expired++
	case body.Type != "":
	case j.ended && body.Status != "cancelled":
		t.endedTwice++
	case !j.ended && body.Final == nil:
		j.ended = true
		if body.Status == "cancelled" {
			t.cancelled++
		}
	}
}

// freezeBusyAgent stops an agent while it holds a job, and waits until another has taken that over.
func (f *fleet) freezeBusyAgent(then func(*process)) {
	begun := must(f.js.Conn().SubscribeSync(began))
	defer func() { _ = begun.Unsubscribe() }()
	id := "j" + nonsense(f.random)
	check(f.store("task.created.s0", id, object{"id": id, "subject": jobLingers, "queue": "jobs", "remember": false}))
	awaitHolder := func() *process {
		for {
			if result := must(event.DecodeResult(must(begun.NextMsg(testbed.Patience)).Data)); result.TaskID == id {
				return f.agents[must(strconv.Atoi(result.Output))]
			}
		}
	}
	victim := awaitHolder()
	f.during(func() { victim.signal(syscall.SIGSTOP) })
	awaitHolder()
	then(victim)
}

func (f *fleet) killAgent() {
	f.freezeBusyAgent(func(victim *process) {
		victim.kill()
		victim.start()
	})
}

func (f *fleet) pauseAgent() {
	f.freezeBusyAgent(func(victim *process) { victim.signal(syscall.SIGCONT) })
}
