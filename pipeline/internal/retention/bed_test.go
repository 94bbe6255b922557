package retention

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	later = time.Now().Add(time.Hour)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bed is a manager on a real stream, whose chores and consumers the test runs by hand.
type bed struct {
	*testing.T
	*Manager
	storeDir string
	waiting  *scriptedWaiting
}

type scriptedWaiting struct {
	counts  map[string]uint64
	failure error
}

func (w *scriptedWaiting) Checkpoint(context.Context) error { return w.failure }
func (w *scriptedWaiting) Has(uint64) bool                  { return false }

func (w *scriptedWaiting) Counts(context.Context) (map[string]uint64, error) {
	return w.counts, w.failure
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: quiet}))
	t.Cleanup(func() { broker.Stop(server) })
	conn := must(nats.Connect(server.ClientURL()))
	t.Cleanup(conn.Close)
	stream := must(journal.Open(t.Context(), conn, journal.Config{Logger: quiet}))
	shard, dir := answer.Shard{Index: 1, Of: 1}, t.TempDir()
	store := must(index.Open(index.Config{Dir: dir, Logger: quiet}))
	followed := must(sessions.Start(t.Context(), sessions.Config{
		Journal: stream, Inputs: &inbound.Cache{}, Store: store, Dir: dir, Owns: shard.Owns, Observer: withoutQueues{waiting.NewPending(shard, 1<<20)},
		StallAfter: time.Minute, Replayed: func() {}, Logger: quiet,
	}))
	var following sync.WaitGroup
	following.Go(func() { _ = followed.Follow(t.Context()) })
	t.Cleanup(func() {
		following.Wait()
		followed.Close()
		_ = store.Close()
	})
	b := &bed{T: t, storeDir: server.StoreDir(), waiting: &scriptedWaiting{}}
	b.Manager = New(Config{Journal: stream, Sessions: followed, Outbox: answer.NewOutbox(stream), Queues: withoutQueues{}, Waiting: b.waiting, Shard: shard, Logger: quiet})
	for _, queue := range []answer.Queue{answer.Tasks, answer.Records} {
		must((&answer.Consumer{Journal: stream, Queue: queue, Shard: shard, AckWait: time.Minute}).Durable(t.Context()))
	}
	return b
}

func (b *bed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// publish stores events in the session s, and waits for the follower to pass the inputs.
func (b *bed) publish(kind string, bodies ...string) {
	for _, body := range bodies {
		must(b.Journal.Append(b.Context(), &nats.Msg{Subject: "task." + kind + ".s", Data: []byte(body)}))
		if e := inbound.Read("", must(b.Journal.Last(b.Context(), ">"))); slices.Contains(subject.Inputs, kind) {
			b.must(b.Sessions.Reach(b.Context(), e.Position))
			b.Note(e)
		}
	}
}

func (b *bed) acknowledge(durable string, events int) {
	consumer := must(b.Journal.Stream.Consumer(b.Context(), durable))
	for range events {
		b.must(must(consumer.Next()).DoubleAck(b.Context()))
	}
}

func (b *bed) addConsumer(name, filter string) {
	must(b.Journal.Stream.CreateConsumer(b.Context(), jetstream.ConsumerConfig{Durable: name, FilterSubject: filter}))
}

// leaves runs a chore, and checks which sequences the stream then holds.
func (b *bed) leaves(chore func(context.Context, time.Time) error, before time.Time, want ...uint64) {
	b.Helper()
	b.consumers.latest = progress{}
	b.must(chore(b.Context(), before))
	b.holds(want...)
}

func (b *bed) holds(want ...uint64) {
	b.Helper()
	var left []uint64
	b.must(b.Journal.Scan(b.Context(), journal.Range{Subjects: []string{"task.>"}}, func(record journal.Record) error {
		left = append(left, record.Seq)
		return nil
	}))
	if !slices.Equal(left, want) {
		b.Fatalf("the stream holds %v, want %v", left, want)
	}
}

type withoutQueues struct{ *waiting.Pending }

func (withoutQueues) Changed(string, *session.State)             {}
func (withoutQueues) HasQueues() bool                            { return false }
func (withoutQueues) Owes(context.Context, string) (bool, error) { return false, nil }
