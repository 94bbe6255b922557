package journal_test

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns a journal of that many events. It fails the test if the client reports dropping a message.
func open(t *testing.T, events int) (*journal.Journal, jetstream.JetStream) {
	logger := slog.New(slog.DiscardHandler)
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: logger}))
	t.Cleanup(func() { broker.Stop(server) })
	conn := must(nats.Connect(server.ClientURL(), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.Error(err) })))
	t.Cleanup(conn.Close)
	log, js := must(journal.Open(t.Context(), conn, journal.Config{Logger: logger})), must(jetstream.New(conn))
	for range events {
		must(js.PublishAsync("task.result.s", []byte("{}"), jetstream.WithStallWait(time.Minute)))
	}
	<-js.PublishAsyncComplete()
	return log, js
}

func TestAScanOutlastsItsPrefetchAndTheLossOfItsLastEvent(t *testing.T) {
	const events = 2000
	log, _ := open(t, events)
	var seen []uint64
	err := log.Scan(t.Context(), journal.Range{Subjects: []string{"task.result.*"}, After: 10}, func(record journal.Record) error {
		if seen = append(seen, record.Seq); len(seen) == 1 {
			return log.Erase(t.Context(), "s", "test", events) // meanwhile the prefetch fills
		}
		return nil
	})
	if err != nil || len(seen) != events-11 || seen[0] != 11 || !slices.IsSorted(seen) {
		t.Errorf("got %d events and %v, want 11 to %d in order", len(seen), err, events-1)
	}
}

func TestAScanWithoutAConsumerMissesNoSubjectOfAWildcard(t *testing.T) {
	log, js := open(t, 0)
	config := log.Stream.CachedInfo().Config
	if err := js.DeleteStream(t.Context(), log.Name); err != nil {
		t.Fatal(err)
	}
	config.MaxConsumers = 1
	log.Stream = must(js.CreateStream(t.Context(), config))
	durable(t, log)
	for _, name := range []string{"ready.a", "ready.b", "rejected.c", "result.a", "ready.a", "ready.c", "rejected.a"} {
		must(js.Publish(t.Context(), "task."+name, nil))
	}
	var seen []uint64
	err := log.Scan(t.Context(), journal.Range{Subjects: []string{"task.ready.*", "task.rejected.>"}}, func(record journal.Record) error {
		seen = append(seen, record.Seq)
		return nil
	})
	if want := []uint64{1, 2, 3, 5, 6, 7}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("got %v and %v, want %v", seen, err, want)
	}
}

func TestVerifyFindsAReplacedStream(t *testing.T) {
	log, js := open(t, 3)
	tail := must(log.Tail(t.Context()))
	for name, c := range map[string]struct {
		seen journal.Position
		want error
	}{
		"the same":          {tail, nil},
		"cut short":         {journal.Position{Seq: 4, Time: tail.Time}, journal.ErrReplaced},
		"a reused sequence": {journal.Position{Seq: 3, Time: tail.Time.Add(-time.Second)}, journal.ErrReplaced},
	} {
		if err := log.Verify(t.Context(), c.seen); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if err := js.DeleteStream(t.Context(), log.Name); err != nil {
		t.Fatal(err)
	}
	must(js.CreateStream(t.Context(), log.Stream.CachedInfo().Config))
	if err := log.Verify(t.Context(), journal.Position{}); !errors.Is(err, journal.ErrReplaced) {
		t.Errorf("recreated: got %v", err)
	}
}

// pull takes that many events, and returns their sequences.
func pull(t *testing.T, log *journal.Journal, consumer jetstream.Consumer, puller journal.Puller, count int) (seen []uint64) {
	t.Helper()
	puller.Handle = func(msg *nats.Msg) error {
		if seen = append(seen, must(msg.Metadata()).Sequence.Stream); len(seen) == count {
			return errors.Join(msg.AckSync(), journal.ErrStop)
		}
		return msg.Ack()
	}
	if err := log.Pull(t.Context(), consumer, puller); !errors.Is(err, journal.ErrStop) {
		t.Fatalf("after %d of %d events: %v", len(seen), count, err)
	}
	return seen
}

func durable(t *testing.T, log *journal.Journal) jetstream.Consumer {
	return must(log.Stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "test", AckWait: time.Hour}))
}

func TestAPullAsksAgainHoweverSoonItsBatchIsHandled(t *testing.T) {
	const events = 10_000
	log, _ := open(t, events)
	if seen := pull(t, log, durable(t, log), journal.Puller{Prefetch: 1}, events); !slices.IsSorted(seen) {
		t.Error("the events came out of order")
	}
}

func TestAPullGoesOnPastItsByteLimitAndEventsThatLookLikeStatuses(t *testing.T) {
	const events = 40
	log, js := open(t, 0)
	for range events / 2 {
		must(js.Publish(t.Context(), "task.result.s", make([]byte, 1_000_000)))
		must(js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.result.s", Header: nats.Header{"Status": {"503"}}}))
	}
	if seen := pull(t, log, durable(t, log), journal.Puller{Prefetch: 512}, events); seen[events-1] != events {
		t.Errorf("got %v, want 1 to %d", seen, events)
	}
}

func TestAPullHandsBackWhatItPrefetched(t *testing.T) {
	log, _ := open(t, 50)
	consumer := durable(t, log)
	seen := pull(t, log, consumer, journal.Puller{Prefetch: 64, HandBack: true}, 10)
	seen = append(seen, pull(t, log, consumer, journal.Puller{Prefetch: 64}, 40)...)
	if slices.Sort(seen); len(slices.Compact(seen)) != 50 {
		t.Errorf("got %v, want 1 to 50", seen)
	}
}

func TestRemovingAnEventThatIsGoneIsNoError(t *testing.T) {
	log, _ := open(t, 3)
	for _, seq := range []uint64{2, 2, 1, 1, 3, 3, 4} {
		if err := errors.Join(log.Erase(t.Context(), "s", "test", seq), log.Delete(t.Context(), seq)); err != nil {
			t.Errorf("event %d: %v", seq, err)
		}
	}
}
