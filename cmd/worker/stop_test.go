//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestSIGTERMUnderLoadDrains(t *testing.T) {
	t.Parallel()
	const tasks = 400
	ctx, url := patient(t), testbed.StartServer(t).ClientURL()
	first := start(t, "--nats", url)
	conn := testbed.Connect(t, url)
	js, briefs := must(jetstream.New(conn)), must(conn.SubscribeSync("task.ready.*"))
	stream := must(js.Stream(ctx, "TASKS"))
	publishTasks := func(from, to int) {
		for i := from; i < to; i++ {
			must(js.PublishAsync(fmt.Sprint("task.created.s", i%20), fmt.Appendf(nil, `{"id": "t-%d", "subject": "Tune cache %[1]d"}`, i)))
		}
	}

	publishTasks(0, tasks/2)
	must(briefs.NextMsgWithContext(ctx))
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		publishTasks(tasks/2, tasks)
	}()
	first.stop(t)
	<-loaded
	if log := first.log.String(); !strings.Contains(log, `"msg":"stopped"`) {
		t.Error("the log does not end in a stop")
	}

	second := start(t, "--nats", url)
	stored := must(must(stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"task.ready.*"}})).Messages())
	defer stored.Stop()
	for briefed := map[string]bool{}; len(briefed) < tasks; {
		var ready event.Ready
		err := json.Unmarshal(must(stored.Next(jetstream.NextContext(ctx))).Data(), &ready)
		if err != nil || briefed[ready.ID] || ready.Brief.Degraded {
			t.Fatalf("task %s is unreadable, repeated or degraded: %v, %v", ready.ID, err, ready.Brief.Warnings)
		}
		briefed[ready.ID] = true
	}
	second.stop(t)
	if events := must(stream.Info(ctx)).State.Msgs; events != 2*tasks {
		t.Errorf("%d events are stored, want %d tasks and one brief for each", events, tasks)
	}
}

// This is the procedure in docs/fleet.md for the embedded server.
func TestABurstAtTheDefaultSettingOutlastsAKill(t *testing.T) {
	t.Parallel()
	const tasks = 1000
	ctx, flags := patient(t), []string{"--data", t.TempDir(), "--sync", "always"}
	first := start(t, flags...)
	conn := testbed.Connect(t, first.NATS)
	briefs := must(conn.SubscribeSync("task.ready.*"))
	var burst []client.Outgoing
	for i := range tasks {
		burst = append(burst, client.Outgoing{Session: fmt.Sprint("s", i%20), Input: event.Task{ID: fmt.Sprint("t-", i), Subject: "Tune the cache"}})
	}
	must(must(client.New(conn, client.Config{})).PublishAll(ctx, burst, nil))
	for range tasks / 4 {
		must(briefs.NextMsgWithContext(ctx))
	}
	if err := first.command.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	first.exitCode()

	second := start(t, flags...)
	stream := must(must(jetstream.New(testbed.Connect(t, second.NATS))).Stream(ctx, "TASKS"))
	testbed.Eventually(t, func() error {
		taking := must(stream.Consumer(ctx, "taskbrief-tasks")).CachedInfo()
		if taking.NumPending > 0 || taking.NumAckPending > 0 {
			return errors.New("tasks are still being answered")
		}
		return nil
	})
	answered := map[string]int{}
	stored := must(must(stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"task.ready.*"}})).Messages())
	defer stored.Stop()
	for left := uint64(1); left > 0; {
		msg := must(stored.Next(jetstream.NextContext(ctx)))
		answered[must(event.DecodeTask(msg.Data())).ID]++
		left = must(msg.Metadata()).NumPending
	}
	if most := slices.Max(slices.Collect(maps.Values(answered))); len(answered) != tasks || most != 1 {
		t.Errorf("%d of %d tasks are answered, and one of them %d times", len(answered), tasks, most)
	}
	second.stop(t)
}

func TestACopyOfTheStreamFolderIsABackup(t *testing.T) {
	t.Parallel()
	ctx, original, restored := patient(t), t.TempDir(), t.TempDir()
	worker := start(t, "--data", original)
	mustPublish(t, "--nats", worker.NATS, "knowledge", "--id", "k", "The invoice printer jams on thick paper")
	mustPublish(t, "--nats", worker.NATS, "task", "--wait", "--id", "before", "Order lunch")
	worker.stop(t)
	if err := os.CopyFS(filepath.Join(restored, "jetstream"), os.DirFS(filepath.Join(original, "jetstream"))); err != nil {
		t.Fatal(err)
	}

	c := newClient(t, start(t, "--data", restored).NATS)
	ready := must(c.Brief(ctx, "s", event.Task{ID: "after", Subject: "Fix the invoice printer that jams"}))
	if len(ready.Brief.Hits) != 1 || ready.Brief.Hits[0].ID != "k" {
		t.Errorf("hits: %+v, want the note", ready.Brief.Hits)
	}
	for _, want := range []string{"before", "after"} {
		if got := must(c.Claim(ctx, event.ClaimRequest{Agent: "a", Wait: event.Duration(event.MaxClaimWait)})).Task.ID; got != want {
			t.Errorf("a brief for %s, want one for %s", got, want)
		}
	}
}
