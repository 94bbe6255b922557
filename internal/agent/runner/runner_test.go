package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const lease = 2 * time.Second

// scene is one test's session, on a server and worker that all share.
type scene struct {
	*testing.T
	ctx     context.Context
	conn    *nats.Conn
	client  *client.Client
	session string
}

func TestRunner(t *testing.T) {
	bed := testbed.Start(t, pipeline.Config{Lease: lease, RetryDelay: time.Millisecond})
	for name, test := range map[string]func(scene){
		"retries":   retriesSeeTheirFailuresAndEnd,
		"again":     aTaskPublishedAgainRunsAgain,
		"large":     largeTasksAndOutputsLoseNothing,
		"refused":   aResultThatIsRefusedBecomesAFailure,
		"stop":      aStoppedAgentHandsItsTaskBack,
		"drain":     aDrainingAgentKeepsOnlySuccesses,
		"cancel":    aCancelledTaskStopsAndStoresNothing,
		"heartbeat": aLongTaskIsKeptUntilItsTimeOut,
		"depends":   aQueuedTaskGetsItsDependency,
		"delegate":  subtasksRunWithOneSlotInTheirParentsQueue,
		"takeover":  aSecondRunFindsItsSubtask,
		"limit":     aLimitReleasesTheTaskAndPausesTheAgent,
		"bounce":    aTaskThatAlwaysMeetsALimitFails,
		"parent":    aPauseCostsAParentNoAttempt,
		"values":    largeValuesArriveOrFailClearly,
		"graph":     aGraphComesToAnEnd,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			test(scene{t, ctx, bed.Conn, must(client.New(bed.Conn, client.Config{})), name})
		})
	}
}

func TestAnAgentWaitsForAWorkerAndKeepsItsResultThroughAnOutage(t *testing.T) {
	t.Parallel()
	url := testbed.StartServer(t).ClientURL()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	conn := testbed.Connect(t, url)
	s := scene{t, ctx, conn, must(client.New(conn, client.Config{})), "s"}
	started, workerStopped := make(chan struct{}), make(chan struct{})
	s.start(Config{Execute: func(context.Context, *Job) (string, error) {
		close(started) // a second run would panic, and fail
		<-workerStopped
		return "", nil
	}})
	worker := testbed.StartWorker(t, testbed.Connect(t, url), pipeline.Config{})
	s.brief(event.Task{ID: "a", Subject: "Slow"})
	<-started
	must(0, worker.Stop())
	close(workerStopped)
	testbed.StartWorker(t, testbed.Connect(t, url), pipeline.Config{})
	s.expect("a 1 success")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs an agent, and returns the way to stop it without a drain.
func (s scene) start(config Config) (stop func()) { return s.startUntil(s.ctx, config) }

// startUntil runs an agent that takes no more tasks once a context has ended.
func (s scene) startUntil(taking context.Context, config Config) (stop func()) {
	config.Client = s.client
	config.Claim.Agent = "tester"
	config.Claim.Session = s.session
	config.Concurrency = max(config.Concurrency, 1)
	config.Logger = slog.New(slog.DiscardHandler)
	if config.Timeout == 0 {
		config.Timeout = testbed.Patience
	}
	taking, stopTaking := context.WithCancel(taking)
	working, stopWorking := context.WithCancel(s.ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := Run(taking, working, config); err != nil {
			s.Error(err)
		}
	}()
	stop = func() { stopTaking(); stopWorking(); <-ended }
	s.Cleanup(stop)
	return stop
}

func (s scene) brief(task event.Task) event.Ready {
	return must(s.client.Brief(s.ctx, s.session, task))
}

// results waits for the session's first n results.
func (s scene) results(n int) (results []event.Result) {
	s.Helper()
	errFound := errors.New("found")
	err := s.client.Watch(s.ctx, client.WatchConfig{Session: s.session, Types: []string{"result"}, From: 1}, func(e client.Event) error {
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

// count returns how many events of a type the session has.
func (s scene) count(kind string) uint64 {
	subject := "task." + kind + "." + s.session
	stream := must(must(jetstream.New(s.conn)).Stream(s.ctx, "TASKS"))
	return must(stream.Info(s.ctx, jetstream.WithSubjectFilter(subject))).State.Subjects[subject]
}

func echo(_ context.Context, job *Job) (string, error) { return job.Brief.Prompt, nil }

func retriesSeeTheirFailuresAndEnd(s scene) {
	s.start(Config{Claim: event.ClaimRequest{MaxAttempts: 2}, Execute: func(_ context.Context, job *Job) (string, error) {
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

func aTaskPublishedAgainRunsAgain(s scene) {
	s.brief(event.Task{ID: "old", Subject: "Finished elsewhere"})
	must(s.client.Publish(s.ctx, s.session, event.Result{TaskID: "old", Status: "cancelled"}))
	s.start(Config{Claim: event.ClaimRequest{MaxAttempts: 3}, Execute: echo})
	s.brief(event.Task{ID: "a", Subject: "First"})
	s.results(2)
	s.brief(event.Task{ID: "a", Subject: "Second"})
	s.expect("old 0 cancelled", "a 1 success", "a 1 success")
}

func largeTasksAndOutputsLoseNothing(s scene) {
	must(s.client.Publish(s.ctx, s.session, event.Result{TaskID: "before", Output: "the dependency's finding"}))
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
	kept, note, _ := strings.Cut(s.results(2)[1].Output, "\n[The whole output is the tool_result ")
	if !strings.HasPrefix(kept, "start") || !strings.HasSuffix(kept, "end") {
		s.Errorf("the result is %.20q … %q", kept, kept[len(kept)-80:])
	}
	id := strings.Trim(note, `".]`)
	if whole := must(s.client.Get(s.ctx, s.session, event.Key{Kind: event.KindToolResult, ID: id})); !strings.HasSuffix(whole.Content, "end") {
		s.Errorf("the whole output has %d bytes, and lacks its end", len(whole.Content))
	}
}

func aResultThatIsRefusedBecomesAFailure(s scene) {
	s.start(Config{Execute: func(_ context.Context, job *Job) (string, error) {
		job.Files = []string{strings.Repeat("a", 2<<20)}
		return "the finding", nil
	}})
	s.brief(event.Task{ID: "a", Subject: "Large"})
	s.expect("a 1 failure the result cannot be stored")
	if got := s.results(1)[0].Output; got != "the finding" {
		s.Errorf("the output is %q", got)
	}
}

func aDrainingAgentKeepsOnlySuccesses(s scene) {
	taking, stopTaking := context.WithCancel(s.ctx)
	defer stopTaking()
	started := make(chan struct{})
	s.startUntil(taking, Config{Concurrency: 2, Execute: func(_ context.Context, job *Job) (string, error) {
		started <- struct{}{}
		<-taking.Done()
		if job.ID == "killed" {
			return "", errors.New("signal: terminated")
		}
		return "", nil
	}})
	for _, id := range []string{"killed", "done"} {
		s.brief(event.Task{ID: id, Subject: "Slow"})
		<-started
	}
	stopTaking()
	s.results(1)
	s.start(Config{Execute: echo})
	s.expect("done 1 success", "killed 1 success")
}

func aCancelledTaskStopsAndStoresNothing(s scene) {
	s.start(Config{Claim: event.ClaimRequest{MaxAttempts: 3}, Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.ID == "last" {
			return "", nil
		}
		must(s.client.Publish(s.ctx, s.session, event.Result{TaskID: job.ID, Status: "cancelled"}))
		if err := job.Publish(ctx, "late", event.Knowledge{Content: "late"}); !errors.Is(err, client.ErrCancelled) {
			s.Errorf("a publish after the cancellation gave %v", err)
		}
		if job.ID == "slow" {
			<-ctx.Done()
		}
		return strings.Repeat("large", 1<<20), nil
	}})
	for _, id := range []string{"slow", "quick", "last"} {
		s.brief(event.Task{ID: id, Subject: "Mail everybody"})
	}
	s.expect("slow 0 cancelled", "quick 0 cancelled", "last 1 success")
	if stored := s.count("knowledge"); stored > 0 {
		s.Errorf("%d documents were stored", stored)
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
	if prompt := s.results(1)[0].Output; strings.Contains(prompt, "tester") {
		s.Errorf("the task was not released, as its lease ended:\n%s", prompt)
	}
}

func aLongTaskIsKeptUntilItsTimeOut(s scene) {
	s.start(Config{Timeout: 2 * lease, Execute: func(ctx context.Context, _ *Job) (string, error) {
		<-ctx.Done()
		return "", context.Cause(ctx)
	}})
	s.brief(event.Task{ID: "a", Subject: "Slow"})
	s.expect("a 1 failure timed out after 4s")
}

func aQueuedTaskGetsItsDependency(s scene) {
	s.brief(event.Task{ID: "a", Subject: "Measure the span"})
	s.brief(event.Task{ID: "b", Subject: "Order beams", DependsOn: []string{"a"}})
	s.start(Config{Execute: func(_ context.Context, job *Job) (string, error) { return "14 metres " + job.Brief.Context, nil }})
	if got := s.results(2)[1].Output; !strings.Contains(got, "> 14 metres") {
		s.Errorf("b was given %q", got)
	}
}

func subtasksRunWithOneSlotInTheirParentsQueue(s scene) {
	s.start(Config{Claim: event.ClaimRequest{Queues: []string{"planners"}, MaxAttempts: 3}, Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.Origin.Depth == 2 {
			return "", fmt.Errorf("leaf with %v", job.Origin.Modes)
		}
		result, err := job.Delegate(ctx, event.Task{Subject: "Part"}, []string{"ask"})
		return result.Content, err
	}})
	s.brief(event.Task{ID: "a", Subject: "Whole", Queue: "planners"})
	if root := s.results(3)[2]; root.TaskID != "a" || root.Output != "leaf with [ask]" {
		s.Errorf("the third result is %+v", root)
	}
}

func aSecondRunFindsItsSubtask(s scene) {
	delegate := func(ctx context.Context, job *Job) (string, error) {
		result, err := job.Delegate(ctx, event.Task{Subject: "Part"}, nil)
		return result.Content, err
	}
	stop := s.start(Config{Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.Origin.Depth > 0 {
			return "done once", nil
		}
		_, _ = delegate(ctx, job)
		<-ctx.Done()
		return "", ctx.Err()
	}})
	s.brief(event.Task{ID: "a", Subject: "Whole"})
	s.results(1)
	stop()
	s.start(Config{Execute: delegate})
	if root := s.results(2)[1]; root.TaskID != "a" || root.Output != "done once" || s.count("created") != 2 {
		s.Errorf("the second result is %+v, after %d tasks", root, s.count("created"))
	}
}

func aLimitReleasesTheTaskAndPausesTheAgent(s scene) {
	var ends atomic.Pointer[time.Time]
	s.start(Config{Concurrency: 3, Execute: func(context.Context, *Job) (string, error) {
		if ends.CompareAndSwap(nil, new(time.Now().Add(time.Second))) {
			return "", &limit.Error{Ends: *ends.Load()}
		}
		if early := time.Until(*ends.Load()); early > 0 {
			return "", fmt.Errorf("ran %s before the limit's end", early)
		}
		return "", nil
	}})
	s.brief(event.Task{ID: "a", Subject: "Translate"})
	s.expect("a 1 success")
}

func aTaskThatAlwaysMeetsALimitFails(s scene) {
	var runs atomic.Int32
	s.start(Config{Execute: func(_ context.Context, job *Job) (string, error) {
		if job.ID == "b" {
			return "", nil
		}
		runs.Add(1)
		return "", &limit.Error{Message: "no quota"}
	}})
	s.brief(event.Task{ID: "a", Subject: "Translate", MaxAttempts: 1000})
	s.brief(event.Task{ID: "b", Subject: "Go on"})
	s.expect("a 1 failure the task met a usage limit 10 times: no quota", "b 1 success")
	if !s.results(1)[0].IsFinal() || runs.Load() != maxLimits {
		s.Errorf("after %d runs, the result is %+v", runs.Load(), s.results(1)[0])
	}
}

func aPauseCostsAParentNoAttempt(s scene) {
	limited := make(chan struct{})
	delegate := func(ctx context.Context, job *Job) (string, error) {
		if job.Origin.Depth > 0 {
			return "", nil
		}
		_, err := job.Delegate(ctx, event.Task{Subject: "Part"}, nil)
		return "", err
	}
	s.start(Config{Execute: func(ctx context.Context, job *Job) (string, error) {
		if job.Origin.Depth > 0 {
			return "", &limit.Error{Ends: time.Now().Add(time.Hour)}
		}
		defer close(limited)
		ctx, timeOut := context.WithCancel(ctx)
		go func() {
			defer timeOut()
			for job.runner.pause.left() <= 0 && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		}()
		return delegate(ctx, job)
	}})
	s.brief(event.Task{ID: "a", Subject: "Whole"})
	<-limited
	s.start(Config{Execute: delegate})
	s.expect("a/", "a 1 success")
}

func largeValuesArriveOrFailClearly(s scene) {
	value := func(size int) json.RawMessage { return fmt.Appendf(nil, `"%s"`, strings.Repeat("v", size-2)) }
	s.start(Config{Execute: func(ctx context.Context, job *Job) (string, error) {
		switch job.ID {
		case "huge":
			job.Value = value(2 << 20)
		case "sum":
			inputs, err := job.Inputs(ctx)
			return fmt.Sprint(len(inputs), len(inputs["a"]), len(inputs["b"]), job.Brief.Omitted), err
		default:
			job.Value = value(700_000)
			return strings.Repeat("word ", 100_000), nil
		}
		return "the finding", nil
	}})
	for _, id := range []string{"a", "b", "huge"} {
		s.brief(event.Task{ID: id, Subject: "Count"})
	}
	s.brief(event.Task{ID: "sum", Subject: "Add up", DependsOn: []string{"a", "b", "huge", "absent"}})
	s.expect("a 1 success", "b 1 success", "huge 1 failure the result cannot be stored: too large for the server: its value has 2097152 bytes")
	if results := s.results(4); results[2].Output != "the finding" || results[3].Output != "2 700000 700000 [inputs]" {
		s.Errorf("the outputs are %q and %q", results[2].Output, results[3].Output)
	}
}

func aGraphComesToAnEnd(s scene) {
	wait := func(id string, limit time.Duration, dependsOn ...string) {
		task := event.Task{ID: id, Subject: "Step", DependsOn: dependsOn, WaitForDependencies: event.Wait{Enabled: true, Limit: limit}}
		must(s.client.Publish(s.ctx, s.session, task))
	}
	wait("forgotten", 0, "never")
	must(s.client.Forget(s.ctx, s.session, event.Forget{ID: "forgotten"}))
	wait("announce", 0, "ship")
	wait("ship", 0, "broken")
	wait("broken", 0, "flaky")
	wait("flaky", 0)
	s.start(Config{Claim: event.ClaimRequest{MaxAttempts: 2}, Execute: func(_ context.Context, job *Job) (string, error) {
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
		`ship 1 skipped Not run: it depends on "broken"`, `announce 1 skipped Not run: it depends on "ship"`,
		"late 1 skipped Not run: its time limit", "loop 1 skipped Not run: it waits for itself")
}
