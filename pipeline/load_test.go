//go:build unix

package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// load sends pairs: a result with a word of its own, then a task with that word. So each brief has one right hit.
//
// Every fourth pair has two waiting tasks, which come first. The result frees w, and v waits for w, whose result only the
// audit publishes. So some waits end in the middle of a fault, and others last through it. Every eighth has a job.
type load struct {
	pairs int
	// audited is how far the stream has been read. briefs counts the ready events of each task's sequence.
	audited uint64
	briefs  map[uint64]int
	// finished holds the tasks whose results the audit has come to, and unfinished the sessions of those that are due one.
	finished   map[string]bool
	unfinished map[string]string
	tally
}

type tally struct {
	tasks, waited, lost, repeated, early, stale, degraded int
	// slowestSeconds is the longest that a task waited for its brief.
	slowestSeconds float64
	jobTally
}

func (f *fleet) store(subject, id string, body object) error {
	return retry.For(context.Background(), testbed.Patience, func() error {
		_, err := f.js.Publish(context.Background(), subject, bodyOf(body), jetstream.WithMsgID(id))
		return err
	})
}

// send starts publishing pairs over some sessions. A third have been stored when it returns; wait waits for all.
func (f *fleet) send(pairs int, sessionOf func(n int) string) (wait func()) {
	first, words := f.pairs, make([]string, pairs)
	for i := range words {
		words[i] = nonsense(f.random)
	}
	f.pairs += pairs
	underWay, done := make(chan struct{}), make(chan error, 1)
	go func() {
		var publishers errgroup.Group
		publishers.SetLimit(32)
		for i, word := range words {
			if i == pairs/3 {
				close(underWay)
			}
			n, session := first+i, sessionOf(first+i)
			suffix := "." + session
			if n%10 == 0 {
				suffix = "" // bare
			}
			publishers.Go(func() error {
				result, task := fmt.Sprint("r", n), fmt.Sprint("t", n)
				for i := 0; i < 2 && n%4 == 0; i++ {
					chain := []string{fmt.Sprint("v", n), fmt.Sprint("w", n), result}
					waiting := waitingTask(chain[i], chain[i+1:]...)
					waiting["session_id"], waiting["remember"] = session, false
					if err := f.store("task.created"+suffix, chain[i], waiting); err != nil {
						return err
					}
				}
				if n%8 == 2 && len(f.agents) > 0 {
					if err := f.sendJob(session, n/8); err != nil {
						return err
					}
				}
				if err := f.store("task.result"+suffix, result, object{"session_id": session, "task_id": result, "output": word}); err != nil {
					return err
				}
				return f.store("task.created."+session, task, object{"id": task, "subject": word, "remember": false})
			})
		}
		done <- publishers.Wait()
	}()
	<-underWay
	return func() {
		if err := <-done; err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fleet) sendBurst() (wait func()) {
	return f.send(f.settings.burst, func(n int) string { return fmt.Sprint("s", n%21) })
}

// during runs a fault in the middle of a burst.
func (f *fleet) during(fault func()) {
	wait := f.sendBurst()
	fault()
	wait()
}

// awaitAnswers waits until the workers' durables exist and have nothing left.
func (f *fleet) awaitAnswers() {
	f.eventually(func() error {
		stream := f.stream()
		tail := stream.CachedInfo().State.LastSeq
		for _, name := range []string{"taskbrief-tasks", "taskbrief-records"} {
			durable, err := stream.Consumer(context.Background(), name)
			if err != nil {
				return err
			}
			if info := durable.CachedInfo(); info.NumPending > 0 || info.NumAckPending > 0 {
				return fmt.Errorf("%s has %d events waiting and %d held", name, info.NumPending, info.NumAckPending)
			}
		}
		if f.stream().CachedInfo().State.LastSeq != tail {
			return errors.New("events are still coming")
		}
		return nil
	})
}

// audit waits for the fleet to settle, then holds what the stream has gained since the last audit to the promises.
func (f *fleet) audit() {
	f.t.Helper()
	f.awaitReady()
	f.auditJobs(f.audited)
	f.awaitAnswers()
	if f.briefs == nil {
		f.briefs, f.finished, f.unfinished = map[uint64]int{}, map[string]bool{}, map[string]string{}
	}
	created, waiting := map[uint64]time.Time{}, map[uint64]bool{}
	check(f.auditStream(created, waiting))
	for seq := range created {
		if f.tasks++; f.briefs[seq] == 0 && !waiting[seq] {
			f.lost++
		}
	}
	f.waited += len(waiting)
	f.eventually(func() error {
		for id, session := range f.unfinished {
			check(f.store("task.result."+session, "result of "+id, object{"task_id": id, "output": "done"}))
			delete(f.unfinished, id)
		}
		err := f.auditStream(created, waiting)
		if maps.DeleteFunc(waiting, func(seq uint64, _ bool) bool { return f.briefs[seq] > 0 }); len(waiting) > 0 {
			return errors.Join(err, fmt.Errorf("%d waiting tasks are lost, beside %+v", len(waiting), f.tally))
		}
		return err
	})
	if f.lost+f.repeated+f.early+f.stale > 0 || len(created) == 0 {
		f.t.Fatalf("%+v", f.tally)
	}
	f.auditConsumers()
}

// auditStream reads on, and notes when each task was created, and which of them wait.
func (f *fleet) auditStream(created map[uint64]time.Time, waiting map[uint64]bool) error {
	return retry.For(context.Background(), testbed.Patience, func() error {
		log, err := journal.Find(context.Background(), f.js.Conn(), "")
		if err != nil {
			return err
		}
		span := journal.Range{Subjects: log.Namespace.Filters("created", "result", "ready"), After: f.audited}
		return log.Scan(context.Background(), span, func(record journal.Record) error {
			switch f.audited = record.Seq; strings.Split(record.Subject, ".")[1] {
			case "created":
				if record.Header.Get(subject.RunHeader) != "" { // a retry is void, and has no ready event, if a cancellation came first
					return nil
				}
				if created[record.Seq] = record.Time; must(event.DecodeTask(record.Data)).Waits() {
					waiting[record.Seq] = true
				}
			case "result":
				f.finished[must(event.DecodeResult(record.Data)).TaskID] = true
			default:
				f.auditBrief(record, created)
			}
			return nil
		})
	})
}

// auditRelease wants the results before the ready event in the stream, and in its brief.
func (f *fleet) auditRelease(ready event.Ready) {
	switch {
	case slices.ContainsFunc(ready.DependsOn, func(id string) bool { return !f.finished[id] }):
		f.early++
	case ready.Brief.Degraded:
		f.degraded++
	case len(ready.Brief.Missing) > 0:
		f.stale++
	}
	if strings.HasPrefix(ready.ID, "w") {
		f.unfinished[ready.ID] = ready.SessionID
	}
}

func (f *fleet) auditBrief(record journal.Record, created map[uint64]time.Time) {
	var ready event.Ready
	check(json.Unmarshal(record.Data, &ready))
	if f.briefs[ready.Brief.Seq]++; f.briefs[ready.Brief.Seq] > 1 {
		f.repeated++
		return
	}
	if ready.Queue != "" {
		return
	}
	if ready.Waits() {
		f.auditRelease(ready)
		return
	}
	f.slowestSeconds = max(f.slowestSeconds, record.Time.Sub(created[ready.Brief.Seq]).Round(time.Millisecond).Seconds())
	if ready.Brief.Degraded {
		f.degraded++
	} else if len(ready.Brief.Warnings) == 0 && !slices.Contains(ids(ready.Brief.Hits), "r"+ready.ID[1:]) {
		f.stale++
		if f.stale <= 3 {
			f.t.Logf("a stale brief: %s", record.Data)
		}
	}
}

// auditConsumers allows two durables and a follower a worker. A reader that was cut off expires by itself.
func (f *fleet) auditConsumers() {
	f.eventually(func() error {
		if got, want := f.stream().CachedInfo().State.Consumers, 2+len(f.workers); got > want {
			return fmt.Errorf("the stream has %d consumers, want %d", got, want)
		}
		return nil
	})
}
