//go:build unix

package pipeline_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// bench is a worker with the embedded server, whose session s holds 1,000 notes.
type bench struct {
	*testing.B
	*client.Client
	js     jetstream.JetStream
	random *rand.Rand
	words  []string
	tasks  int
}

func startBench(b *testing.B, syncAlways bool) *bench {
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: b.TempDir(), SyncAlways: syncAlways, Logger: testbed.Logger(b)}))
	b.Cleanup(func() { broker.Stop(server) })
	testbed.StartWorker(b, testbed.Connect(b, server.ClientURL()), pipeline.Config{})
	conn := testbed.Connect(b, server.ClientURL())
	s := &bench{B: b, Client: must(client.New(conn, client.Config{})), js: must(jetstream.New(conn)), random: rand.New(rand.NewPCG(1, 1))}
	for range 2000 {
		s.words = append(s.words, nonsense(s.random))
	}
	for n := range 1000 {
		must(s.js.Publish(b.Context(), "task.knowledge.s", bodyOf(object{"id": n, "content": s.text(60)})))
	}
	return s
}

func (s *bench) text(words int) (text string) {
	for range words {
		text += s.words[int(float64(len(s.words))*s.random.Float64()*s.random.Float64())] + " "
	}
	return text
}

func (s *bench) nextTask(queue string) []byte {
	s.tasks++
	return bodyOf(object{"id": s.tasks, "subject": s.text(12), "queue": queue, "remember": false})
}

func (s *bench) fill(queue string, tasks int) {
	for n := range tasks {
		must(s.js.PublishAsync("task.created.s", s.nextTask(queue)))
		if n%500 == 499 {
			<-s.js.PublishAsyncComplete()
		}
	}
	<-s.js.PublishAsyncComplete()
	for must(s.Status(s.Context())).Backlog > 0 {
		continue
	}
}

func (s *bench) take(ctx context.Context, agent, queue string) (*client.Claim, error) {
	return s.Claim(ctx, event.ClaimRequest{Agent: agent, Queues: []string{queue}, Wait: event.Duration(event.MaxClaimWait)})
}

func medianMilliseconds(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

// BenchmarkIdleAgent times, in turns, a task from its publication to its ready event, and one to the agent that waits for it.
func BenchmarkIdleAgent(b *testing.B) {
	for _, syncAlways := range []bool{true, false} {
		b.Run(fmt.Sprint("sync=", syncAlways), func(b *testing.B) {
			s := startBench(b, syncAlways)
			stream := must(s.js.Stream(b.Context(), "TASKS"))
			readies := must(must(stream.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{FilterSubjects: []string{"task.ready.s"}})).Messages())
			defer readies.Stop()
			var briefs, claims []time.Duration
			for b.Loop() {
				claimed := make(chan *client.Claim)
				go func() { claimed <- must(s.take(b.Context(), "idle", "taken")) }()
				began := time.Now()
				must(s.js.Publish(b.Context(), "task.created.s", s.nextTask("unread")))
				must(readies.Next())
				briefs = append(briefs, time.Since(began))

				time.Sleep(2 * time.Millisecond) // for the agent to be idle
				began = time.Now()
				must(s.js.Publish(b.Context(), "task.created.s", s.nextTask("taken")))
				claim := <-claimed
				claims = append(claims, time.Since(began))
				must(readies.Next())
				must(claim.Finish(b.Context(), event.Result{}))
				time.Sleep(2 * time.Millisecond) // and for the worker
			}
			b.ReportMetric(medianMilliseconds(briefs), "ms/brief")
			b.ReportMetric(medianMilliseconds(claims), "ms/claim")
			b.ReportMetric(medianMilliseconds(claims)/medianMilliseconds(briefs), "claim/brief")
		})
	}
}

// BenchmarkLongQueue times claims, in turns, from a worker with a few tasks and from one with 100,000 more.
func BenchmarkLongQueue(b *testing.B) {
	short, long := startBench(b, false), startBench(b, false)
	long.fill("default", 100_000)
	times := map[*bench][]time.Duration{}
	for b.Loop() {
		for _, s := range []*bench{short, long} {
			if len(times[s])%100 == 0 {
				s.fill("default", 100)
			}
			began := time.Now()
			claim := must(s.take(b.Context(), "a", "default"))
			times[s] = append(times[s], time.Since(began))
			must(claim.Finish(b.Context(), event.Result{}))
		}
	}
	b.ReportMetric(medianMilliseconds(times[short]), "ms/short")
	b.ReportMetric(medianMilliseconds(times[long]), "ms/long")
	b.ReportMetric(medianMilliseconds(times[long])/medianMilliseconds(times[short]), "long/short")
}

// BenchmarkManyAgents has agents that do no work empty one queue, and fails if a task runs twice or an agent gets none.
func BenchmarkManyAgents(b *testing.B) {
	const tasks = 5000
	for _, agents := range []int{8, 200} {
		b.Run(fmt.Sprint(agents, " agents"), func(b *testing.B) {
			s := startBench(b, false)
			for b.Loop() {
				s.fill("default", tasks)
				ctx, stop := context.WithCancel(b.Context())
				var running sync.WaitGroup
				var seen sync.Map
				var finished atomic.Int64
				shares, began := make([]int, agents), time.Now()
				for n := range agents {
					running.Go(func() {
						for claim, _ := s.take(ctx, fmt.Sprint(n), "default"); claim != nil; claim, _ = s.take(ctx, fmt.Sprint(n), "default") {
							if _, twice := seen.LoadOrStore(claim.Task.ID, nil); twice {
								b.Error("a task ran twice")
							}
							must(claim.Finish(b.Context(), event.Result{}))
							shares[n]++
							if finished.Add(1) == tasks {
								stop()
							}
						}
					})
				}
				running.Wait()
				stop()
				if finished.Load() < tasks || slices.Min(shares) == 0 {
					b.Errorf("%d finished, and an agent got only %d", finished.Load(), slices.Min(shares))
				}
				b.ReportMetric(tasks/time.Since(began).Seconds(), "tasks/s")
				b.ReportMetric(float64(slices.Min(shares)*agents)/tasks, "least/fair")
			}
		})
	}
}
