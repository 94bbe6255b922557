//go:build unix

package pipeline_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var longRun = flag.Int("tasks", 0, "how many tasks TestFaultsAtLength pushes through the faults")

type fault struct {
	name    string
	servers int
	strike  func(*fleet)
}

var faults = []fault{
	{"the stream's leader is lost", 3, (*fleet).loseLeader},
	{"2,000 cold sessions come at once", 1, (*fleet).wakeColdSessions},
	{"a worker is paused past AckWait and the duplicate window", 1, (*fleet).pauseWorker},
	{"a worker is killed", 1, (*fleet).killWorker},
	{"an agent is killed", 1, (*fleet).killAgent},
	{"an agent is paused past its lease", 1, (*fleet).pauseAgent},
	{"every event is delivered twice", 1, (*fleet).deliverTwice},
	{"the servers restart", 1, (*fleet).restartServers},
	{"connections drop", 1, (*fleet).dropConnections},
	{"the consumers are deleted", 1, (*fleet).deleteConsumers},
	{"the stream is deleted", 1, (*fleet).deleteStream},
	{"the stream is full", 1, (*fleet).fillStream},
	{"the index disk is full", 1, (*fleet).fillIndexDisk},
	{"the index folder cannot be written", 1, (*fleet).blockIndexFolder},
	{"an open index is truncated", 1, (*fleet).truncateIndexes},
	{"events panic their handlers", 1, (*fleet).panicHandlers},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, fleetSettings{servers: fault.servers, workers: 2, agents: 2, ackWait: 2 * time.Second, window: 2 * time.Second, burst: 240})
			fault.strike(f)
			f.audit()
			f.sendBurst()()
			f.audit()
			t.Logf("%+v", f.tally)
		})
	}
}

// TestFaultsAtLength keeps the real AckWait. Only the duplicate window is short, so that a pause can pass it.
func TestFaultsAtLength(t *testing.T) {
	if *longRun == 0 {
		t.Skip("the long form takes minutes: run it with -tasks 100000")
	}
	f := startFleet(t, fleetSettings{servers: 3, workers: 3, agents: 3, ackWait: 10 * time.Second, window: 15 * time.Second, burst: 3300})
	for f.tasks < *longRun {
		for _, n := range f.random.Perm(len(faults)) {
			f.slowestSeconds = 0
			faults[n].strike(f)
			f.audit()
			t.Logf("%s: %+v", faults[n].name, f.tally)
		}
	}
}

// freezeBusyWorker stops a worker at a moment when it holds tasks.
func (f *fleet) freezeBusyWorker() (victim *process, wait func()) {
	victim = f.anyWorker()
	wait = f.sendBurst()
	victim.signal(syscall.SIGSTOP) // its open pull is still served, so it is handed tasks even if it had none
	return victim, wait
}

func (f *fleet) awaitHeldTasks() {
	f.eventually(func() error {
		durable, err := f.stream().Consumer(context.Background(), "taskbrief-tasks")
		if err == nil && durable.CachedInfo().NumAckPending == 0 {
			err = errors.New("no task is held")
		}
		return err
	})
}

func (f *fleet) killWorker() {
	victim, wait := f.freezeBusyWorker()
	f.awaitHeldTasks()
	victim.kill()
	wait()
	f.awaitAnswers() // by the others
	victim.start()
}

func (f *fleet) pauseWorker() {
	victim, wait := f.freezeBusyWorker()
	f.awaitHeldTasks()
	wait()
	f.awaitAnswers()
	f.awaitForgottenIDs()
	victim.signal(syscall.SIGCONT)
	f.eventually(victim.ready)
	victim.stop() // it has now done all that it ever will with what it held
	victim.start()
}

// awaitForgottenIDs waits until the stream takes a message id again that it has now.
func (f *fleet) awaitForgottenIDs() {
	id, stored := nonsense(f.random), 0
	f.eventually(func() error {
		ack, err := f.js.Publish(context.Background(), "task.clock", nil, jetstream.WithMsgID(id))
		if err == nil && !ack.Duplicate {
			stored++
		}
		if stored < 2 {
			return errors.Join(err, errors.New("the duplicate window has not passed"))
		}
		return nil
	})
}

func (f *fleet) deliverTwice() {
	from := f.stream().CachedInfo().State.LastSeq + 1
	f.sendBurst()()
	f.awaitAnswers()
	for _, name := range []string{"taskbrief-tasks", "taskbrief-records"} {
		if reset := must(f.stream().ResetConsumerToSequence(context.Background(), name, from)); reset.ResetSeq != from {
			f.t.Fatalf("%s went back to %d, want %d", name, reset.ResetSeq, from)
		}
	}
}

func (f *fleet) restartServers() {
	f.during(func() {
		for n := range f.servers {
			f.stopServer(n)
		}
		for _, worker := range f.workers {
			f.eventually(func() error { return notReady(worker.ready()) })
		}
		for n := range f.servers {
			f.startServer(n)
		}
	})
}

func (f *fleet) loseLeader() {
	var leader int
	f.eventually(func() error {
		if leader = slices.IndexFunc(f.servers, func(s *server.Server) bool { return s.JetStreamIsStreamLeader("$G", "TASKS") }); leader < 0 {
			return errors.New("the stream has no leader")
		}
		return nil
	})
	f.during(func() { f.stopServer(leader) })
	f.awaitAnswers() // with two servers of three
	f.startServer(leader)
}

func (f *fleet) dropConnections() {
	f.during(func() {
		dropped := 0
		for _, s := range f.servers {
			for _, client := range must(s.Connz(nil)).Conns {
				if client.Name == "worker" && s.DisconnectClientByID(client.Cid) == nil {
					dropped++
				}
			}
		}
		same(f.t, "a connection was dropped", dropped > 0, true)
	})
}

func (f *fleet) deleteConsumers() {
	f.during(func() {
		stream := f.stream()
		var names []string
		for name := range stream.ConsumerNames(context.Background()).Name() {
			names = append(names, name)
		}
		same(f.t, "the tasks' durable was there", slices.Contains(names, "taskbrief-tasks"), true)
		for _, name := range names {
			_ = stream.DeleteConsumer(context.Background(), name) // a reader may have gone by itself
		}
	})
}

// deleteStream keeps one worker asleep while the stream is replaced and grows past that worker's position.
func (f *fleet) deleteStream() {
	f.sendBurst()()
	f.audit()
	sleeper := f.anyWorker()
	noticed := sleeper.logs("starting over")
	sleeper.signal(syscall.SIGSTOP)
	check(f.js.DeleteStream(context.Background(), "TASKS"))
	f.audited, f.briefs = 0, nil
	f.createStream()
	f.sendBurst()()
	f.during(func() { sleeper.signal(syscall.SIGCONT) })
	f.eventually(noticed)
}

func (f *fleet) fillStream() {
	config := f.streamConfig()
	for _, worker := range f.workers {
		worker.stop()
	}
	f.sendBurst()()
	config.MaxBytes = int64(f.stream().CachedInfo().State.Bytes) + 5000
	must(f.js.UpdateStream(context.Background(), config))
	for _, worker := range f.workers {
		worker.start()
	}
	f.eventually(func() error {
		for _, worker := range f.workers {
			if reason := worker.ready(); reason != nil && strings.Contains(reason.Error(), "maximum bytes") {
				return nil
			}
		}
		return errors.New("no worker says that the stream is full")
	})
	f.createStream()
}

func (f *fleet) fillIndexDisk() {
	victim := f.anyWorker()
	victim.stop()
	victim.MaxFileBytes = 4096
	struck := victim.logs("file too large")
	victim.start()
	session := "bulk-" + nonsense(f.random)
	f.eventually(func() error { // until the session outgrows what a worker keeps in memory
		id := nonsense(f.random)
		check(f.store("task.knowledge."+session, id, object{"content": strings.Repeat("filler for "+id+"\n", 30000)}))
		return struck()
	})
	f.send(f.settings.burst, func(int) string { return session })()
	f.awaitAnswers()
	victim.stop()
	victim.MaxFileBytes = 0
	victim.start()
}

// blockIndexFolder puts a file in the folder's place, since permissions do not stop root.
func (f *fleet) blockIndexFolder() {
	victim := f.anyWorker()
	victim.stop()
	check(errors.Join(os.RemoveAll(victim.Dir), os.WriteFile(victim.Dir, nil, 0o400)))
	struck := victim.logs("not a directory")
	victim.start()
	f.sendBurst()()
	f.eventually(struck)
	f.awaitAnswers()
	check(os.Remove(victim.Dir))
}

func (f *fleet) truncateIndexes() {
	victim := f.anyWorker()
	f.sendBurst()()
	f.awaitAnswers()
	victim.stop() // which writes its indexes
	victim.start()
	f.sendBurst()()
	f.awaitAnswers()
	struck := victim.logs("rebuilding")
	f.during(func() { eachFile(victim.Dir, func(path string, _ []byte) { _ = os.Truncate(path, 0) }) })
	f.eventually(struck)
}

func (f *fleet) panicHandlers() {
	w := dial(f.t, f.url, "")
	defer w.conn.Close()
	session := "panics-" + nonsense(f.random)
	f.during(func() {
		var rejected event.Rejected
		w.answer("rejected", w.publish("task.result."+session, object{"task_id": "p", "output": panicsHandler}), &rejected)
		same(f.t, "code", rejected.Code, "internal_error")
		same(f.t, "a task that panics its handler is degraded", w.brief(session, panicsHandler).Degraded, true)

		w.know(session, object{"content": panicsIndex}, webhooks)
		brief := w.brief(session, "Webhook signatures")
		same(f.t, "after an event that panics the index", []any{ids(brief.Hits), codes(brief.Warnings), brief.Degraded}, []any{[]string{"webhooks"}, []string{"event_skipped"}, false})
	})
}

func (f *fleet) wakeColdSessions() {
	const sessions = 2000
	prefix := "cold-" + nonsense(f.random)
	for _, worker := range f.workers {
		worker.stop()
	}
	f.send(sessions, func(n int) string { return fmt.Sprint(prefix, n) })()
	for _, worker := range f.workers {
		worker.start()
	}
}

func TestAClustersNotesAreReadFromTheLeader(t *testing.T) {
	t.Parallel()
	f := startFleet(t, fleetSettings{servers: 3, workers: 1, ackWait: 2 * time.Second, window: 2 * time.Second})
	conn := testbed.Connect(t, f.url)
	stream := must(journal.Open(t.Context(), conn, journal.Config{Logger: testbed.Logger(t)}))
	direct := must(conn.SubscribeSync("$JS.API.DIRECT.GET.>"))
	for _, seq := range []uint64{7, 3} {
		var noted uint64
		check(errors.Join(stream.RaiseNote(t.Context(), "n", seq), stream.Note(t.Context(), "n", &noted), stream.DeleteNote(t.Context(), "n")))
		same(t, "the note", noted, seq)
	}
	asked, _, _ := direct.Pending()
	same(t, "requests that a replica may answer", asked, 0)
}
