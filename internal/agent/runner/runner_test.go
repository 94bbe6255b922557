package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// scene is one test's session and queue, on a server and worker that all share.
type scene struct {
	*testing.T
	ctx    context.Context
	client *client.Client
	queue  client.QueueConfig
}

func TestRunner(t *testing.T) {
	bed := testbed.Start(t, pipeline.Config{})
	for name, test := range map[string]func(scene){
		"retries":   retriesSeeTheirFailuresAndEnd,
		"crash":     aCrashAfterTheResultRepeatsNothing,
		"again":     aTaskPublishedAgainRunsAgain,
		"large":     largeTasksAndOutputsLoseNothing,
		"stop":      aStoppedAgentHandsItsTaskBack,
		"heartbeat": aLongTaskIsKeptUntilItsTimeOut,
		"depends":   aQueuedTaskGetsItsDependency,
		"delegate":  subtasksRunWithOneSlot,
		"graph":     aGraphComesToAnEnd,
		"poison":    aTaskThatKillsAgentsFails,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			c, err := client.New(bed.Conn, client.Config{})
			if err != nil {
				t.Fatal(err)
			}
			test(scene{t, ctx, c, client.QueueConfig{Name: name, Session: name, AckWait: time.Minute}})
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs an agent, and returns the way to stop it without a drain.
func (s scene) start(config Config) (stop func()) {
	config.Client, config.Queue, config.Concurrency, config.Logger = s.client, s.queue, max(config.Concurrency, 1), slog.New(slog.DiscardHandler)
	if config.Timeout == 0 {
		config.Timeout = testbed.Patience
	}
	ctx, cancel := context.WithCancel(s.ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := Run(ctx, ctx, config); err != nil {
			s.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	s.Cleanup(stop)
	return stop
}

func (s scene) brief(task event.Task) event.Ready {
	return must(s.client.Brief(s.ctx, s.queue.Session, task))
}

// results waits for the session's first n results.
func (s scene) results(n int) (results []event.Result) {
	s.Helper()
	err := s.client.Watch(s.ctx, client.WatchConfig{Session: s.queue.Session, Types: []string{"result"}, From: 1}, func(e client.Event) error {
		if results = append(results, must(event.DecodeResult(e.Data))); len(results) == n {
			return errFound
		}
		return nil
	})
	if !errors.Is(err, errFound) {
		s.Fatalf("after %d of %d results: %v", len(results), n, err)
	}
	return results
}

func (s scene) expect(want ...string) {
	s.Helper()
	for i, r := range s.results(len(want)) {
		if got := fmt.Sprintf("%s %d %s %s", r.TaskID, r.Attempt, r.Status, r.Error); !strings.HasPrefix(got, want[i]) {
			s.Errorf("result %d is %q, want %q", i+1, got, want[i])
		}
	}
}

func echo(_ context.Context, job *Job) (string, error) { return job.Brief.Prompt, nil }

func retriesSeeTheirFailuresAndEnd(s scene) {
	s.start(Config{MaxAttempts: 2, Execute: func(_ context.Context, job *Job) (string, error) {
		if job.ID == "last" {
			panic("boom")
		}
		return "", fmt.Errorf("saw=%t ticket=%s", strings.Contains(job.Brief.Prompt, "saw=false"), job.Extra["ticket"])
	}})
	s.brief(event.Task{ID: "a", Subject: "Migrate", Extra: map[string]json.RawMessage{"ticket": []byte("9007199254740993")}})
	s.results(2)
	s.brief(event.Task{ID: "last", Subject: "Other", Attempt: 2})
	s.expect("a 1 failure saw=false", "a 2 failure saw=true ticket=9007199254740993", "last 2 failure the agent has a bug: panic: a string")
}

func aCrashAfterTheResultRepeatsNothing(s scene) {
	queue := must(s.client.Queue(s.ctx, s.queue))
	dead := &runner{Config: Config{Client: s.client, MaxAttempts: 2, Logger: slog.Default()}}
	var held []*client.Delivery
	for _, id := range []string{"succeeded", "failed", "republished"} {
		s.brief(event.Task{ID: id, Subject: "Task " + id})
		delivery := must(queue.Next(s.ctx))
		job, failure := dead.newJob(delivery), errors.New("no")
		if id == "succeeded" {
			failure = nil
		}
		err := job.storeResult(s.ctx, "", failure)
		if id == "republished" {
			err = errors.Join(err, dead.tryAgain(s.ctx, job))
		}
		if err != nil {
			s.Fatal(err)
		}
		held = append(held, delivery)
	}
	for _, delivery := range held {
		must(0, delivery.Nak(0))
	}
	ran := make(chan string, 10)
	s.start(Config{MaxAttempts: 2, Execute: func(_ context.Context, job *Job) (string, error) {
		ran <- fmt.Sprint(job.ID, job.Attempt)
		return "", nil
	}})
	s.results(5)
	s.brief(event.Task{ID: "last", Subject: "Other"})
	if first, second, third := <-ran, <-ran, <-ran; min(first, second) != "failed2" || max(first, second) != "republished2" || third != "last1" {
		s.Errorf("ran %s, %s and %s", first, second, third)
	}
}

func aTaskPublishedAgainRunsAgain(s scene) {
	s.brief(event.Task{ID: "old", Subject: "Finished elsewhere"})
	must(s.client.Publish(s.ctx, s.queue.Session, event.Result{TaskID: "old", Status: "cancelled"}))
	s.start(Config{MaxAttempts: 3, Execute: echo})
	s.brief(event.Task{ID: "a", Subject: "First"})
	s.results(2)
	s.brief(event.Task{ID: "a", Subject: "Second"})
	s.expect("old 0 cancelled", "a 1 success", "a 1 success")
}

func largeTasksAndOutputsLoseNothing(s scene) {
	must(s.client.Publish(s.ctx, s.queue.Session, event.Result{TaskID: "before", Output: "the dependency's finding"}))
	own := strings.Repeat("-", 600<<10)
	ready := s.brief(event.Task{ID: "a", Subject: "Large", DependsOn: []string{"before"}, Context: []event.ContextDocument{{Title: "Own", Content: own}}})
	if len(ready.Brief.Omitted) != 2 {
		s.Fatalf("omitted %q, want the prompt and the context", ready.Brief.Omitted)
	}
	output := "start" + strings.Repeat("\"\n", 300<<10) + "end"
	s.start(Config{Execute: func(_ context.Context, job *Job) (string, error) {
		for _, want := range []string{"## Role", "the dependency's finding", "## Own\n\n" + own, "## Task\n\nLarge"} {
			if !strings.Contains(job.Brief.Prompt, want) {
				s.Errorf("the prompt lacks %.30q", want)
			}
		}
		return output, nil
	}})
	id := fmt.Sprintf("a/%d/output", ready.Brief.Seq)
	if got := s.results(2)[1].Output; !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, fmt.Sprintf("end\n[The whole output is the tool_result %q.]", id)) {
		s.Errorf("the result is %.20q … %q", got, got[len(got)-80:])
	}
	if whole := must(s.client.Get(s.ctx, s.queue.Session, event.Key{Kind: event.KindToolResult, ID: id})); !strings.HasSuffix(whole.Content, "end") {
		s.Errorf("the whole output has %d bytes, and lacks its end", len(whole.Content))
	}
}

func aStoppedAgentHandsItsTaskBack(s scene) {
	started := make(chan struct{})
	stop := s.start(Config{Execute: func(ctx context.Context, _ *Job) (string, error) {
		close(started)
		<-ctx.Done()
		return "", ctx.Err()
	}})
	s.brief(event.Task{ID: "a", Subject: "Slow"})
	<-started
	stop()
	s.start(Config{Execute: echo})
	s.expect("a 1 success")
}

func aLongTaskIsKeptUntilItsTimeOut(s scene) {
	s.queue.AckWait = time.Second
	s.start(Config{Concurrency: 2, Timeout: 2 * time.Second, Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.Delivery > 1 {
			return "", nil
		}
		<-ctx.Done()
		return "", context.Cause(ctx)
	}})
	s.brief(event.Task{ID: "a", Subject: "Slow"})
	s.expect("a 1 failure timed out after 2s")
}

func aQueuedTaskGetsItsDependency(s scene) {
	s.brief(event.Task{ID: "a", Subject: "Measure the span"})
	s.brief(event.Task{ID: "b", Subject: "Order beams", DependsOn: []string{"a"}})
	s.start(Config{Execute: func(_ context.Context, job *Job) (string, error) { return "14 metres " + job.Brief.Context, nil }})
	if got := s.results(2)[1].Output; !strings.Contains(got, "> 14 metres") {
		s.Errorf("b was given %q", got)
	}
}

func subtasksRunWithOneSlot(s scene) {
	s.start(Config{MaxAttempts: 3, Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.Origin.Depth == 2 {
			return "", fmt.Errorf("leaf with %v", job.Origin.Modes)
		}
		result, err := job.Delegate(ctx, event.Task{Subject: "Part"}, []string{"ask"})
		return result.Output + result.Error, err
	}})
	s.brief(event.Task{ID: "a", Subject: "Whole"})
	if root := s.results(3)[2]; root.TaskID != "a" || root.Output != "leaf with [ask]" {
		s.Errorf("the third result is %+v", root)
	}
}

func aTaskThatKillsAgentsFails(s scene) {
	queue := must(s.client.Queue(s.ctx, s.queue))
	s.brief(event.Task{ID: "a", Subject: "Fatal"})
	for range maxDeliveries {
		must(0, must(queue.Next(s.ctx)).Nak(0))
	}
	s.start(Config{Execute: echo})
	s.expect("a 1 failure 10 agents took the task")
}

func aGraphComesToAnEnd(s scene) {
	wait := func(id string, limit time.Duration, dependsOn ...string) {
		task := event.Task{ID: id, Subject: "Step", DependsOn: dependsOn, WaitForDependencies: event.Wait{Enabled: true, Limit: limit}}
		must(s.client.Publish(s.ctx, s.queue.Session, task))
	}
	wait("forgotten", 0, "never")
	must(s.client.Forget(s.ctx, s.queue.Session, event.Forget{ID: "forgotten"}))
	wait("announce", 0, "ship")
	wait("ship", 0, "broken")
	wait("broken", 0, "flaky")
	wait("flaky", 0)
	s.start(Config{MaxAttempts: 2, Execute: func(_ context.Context, job *Job) (string, error) {
		if job.ID == "flaky" && job.Attempt == 2 {
			return "done", nil
		}
		return "", errors.New("ran")
	}})
	s.results(6)
	wait("late", time.Millisecond, "never")
	s.results(7)
	wait("loop", 0, "loop")
	s.expect("flaky 1 failure ran", "flaky 2 success", "broken 1 failure ran", "broken 2 failure ran",
		"ship 1 skipped Not run: it depends on broken", "announce 1 skipped Not run: it depends on ship",
		"late 1 skipped Not run: the time limit", "loop 1 skipped Not run: the task waits for itself")
}
