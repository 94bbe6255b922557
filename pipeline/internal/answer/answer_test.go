package answer

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openStream(t *testing.T, duplicates time.Duration) *journal.Journal {
	t.Parallel()
	quiet := slog.New(slog.DiscardHandler)
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: quiet}))
	t.Cleanup(func() { broker.Stop(server) })
	conn := must(nats.Connect(server.ClientURL()))
	t.Cleanup(conn.Close)
	config := must(journal.Open(t.Context(), conn, journal.Config{Logger: quiet})).Stream.CachedInfo().Config
	config.Duplicates = duplicates
	must(must(jetstream.New(conn)).UpdateStream(t.Context(), config))
	return must(journal.Open(t.Context(), conn, journal.Config{Logger: quiet}))
}

func storeTask(t *testing.T, stream *journal.Journal) Delivery {
	must(stream.Append(t.Context(), &nats.Msg{Subject: "task.created.s", Data: []byte(`{"id":"t","subject":"x"}`)}))
	return Delivery{Event: inbound.Read("", must(stream.Last(t.Context(), "task.created.s")))}
}

// awaitWindow returns once the stream has forgotten the message ids so far.
func awaitWindow(t *testing.T, stream *journal.Journal) {
	probe := &nats.Msg{Subject: "task.knowledge.probe", Header: nats.Header{jetstream.MsgIDHeader: {"probe"}}}
	must(stream.Append(t.Context(), probe))
	for must(stream.Append(t.Context(), probe)) {
	}
}

func TestAnInputGetsOneAnswer(t *testing.T) {
	stream := openStream(t, 200*time.Millisecond)
	send := func(d Delivery) bool {
		return must(NewOutbox(stream).Send(t.Context(), d, subject.Ready, func(int) ([]byte, error) { return []byte("{}"), nil }))
	}
	plain, rivalled := storeTask(t, stream), storeTask(t, stream)
	rivalled.HasRival = true
	if !send(plain) || send(plain) || !send(rivalled) {
		t.Fatal("within the duplicate window, only the first answer must be stored")
	}
	awaitWindow(t, stream)
	if send(plain) {
		t.Error("after the window, the stored answer was not looked up")
	}
	rivalled.UnansweredAt = time.Now().Add(time.Hour) // as for an answer that was on its way all this time
	if send(rivalled) {
		t.Error("a late answer passed the fence")
	}
}

func TestANewDurableStartsAfterWhatWasFinished(t *testing.T) {
	stream := openStream(t, time.Minute)
	storeTask(t, stream)
	storeTask(t, stream)
	storeTask(t, stream)
	durable := func(shard Shard) jetstream.Consumer {
		return must((&Consumer{Journal: stream, Queue: Tasks, Shard: shard, AckWait: time.Minute}).Durable(t.Context()))
	}
	if err := must(durable(Shard{1, 1}).Next()).DoubleAck(t.Context()); err != nil {
		t.Fatal(err)
	}
	if start := durable(Shard{1, 2}).CachedInfo().Config.OptStartSeq; start != 2 {
		t.Errorf("beside another layout it starts at %d, want 2", start)
	}
	if err := stream.RaiseNote(t.Context(), Tasks.Name, 2); err != nil {
		t.Fatal(err)
	}
	if start := durable(Shard{2, 2}).CachedInfo().Config.OptStartSeq; start != 3 {
		t.Errorf("after answers were removed it starts at %d, want 3", start)
	}
}

// fill admits inputs of a session, each of which runs settle, until the pool makes one wait for a second.
func fill(t *testing.T, pool *Pool, session string, limit int, outcomes chan<- error) (admitted int) {
	for ; admitted < limit; admitted++ {
		patient, cancel := context.WithTimeout(t.Context(), time.Second)
		settle, err := pool.Admit(patient, Delivery{Event: &inbound.Event{Session: session}})
		if cancel(); err != nil {
			break
		}
		go func() { outcomes <- settle(t.Context()) }()
	}
	return admitted
}

func TestAStalledSessionLeavesPlacesToOthersUpToTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(func(ctx, _ context.Context, _ Delivery) error { <-ctx.Done(); return nil })
		outcomes := make(chan error, 2*maxHeld)
		if stuck, other := fill(t, pool, "stuck", 1000, outcomes), fill(t, pool, "other", maxHeld, outcomes); stuck != 1000 || other != maxHeld-1000 {
			t.Errorf("admitted %d and %d", stuck, other)
		}
	})
}

func TestThoseWhoWaitedTogetherTakeTurnsAndTheRestAreHandedBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		built := make(chan struct{})
		var mu sync.Mutex
		var working, most int
		pool := NewPool(func(ctx, _ context.Context, d Delivery) error {
			err := d.Wait(ctx, func(ctx context.Context) {
				select {
				case <-built:
				case <-ctx.Done():
				}
			})
			if err == nil {
				mu.Lock()
				working++
				most = max(most, working)
				mu.Unlock()
				time.Sleep(time.Millisecond) // the bubble's clock
				mu.Lock()
				working--
				mu.Unlock()
			}
			return err
		})
		outcomes := make(chan error, maxHeld)
		fill(t, pool, "building", maxAside+10, outcomes)
		for range 10 {
			if err := <-outcomes; !errors.Is(err, ErrBusy) {
				t.Fatalf("got %v, want %v", err, ErrBusy)
			}
		}
		close(built)
		for range maxAside {
			if err := <-outcomes; err != nil {
				t.Fatal(err)
			}
		}
		if most != maxActive {
			t.Errorf("%d worked at once, want %d", most, maxActive)
		}
	})
}

func TestAReadyEventGivesUpItsPromptFirst(t *testing.T) {
	long := strings.Repeat("x", 1000)
	ready := event.Ready{Task: event.Task{ID: "t"}, Brief: event.Brief{Prompt: long, Context: long}}
	if body := string(must(FitReady(ready, 1500))); !strings.Contains(body, `"omitted":["prompt"]`) || !strings.Contains(body, long) {
		t.Errorf("got %s", body)
	}
	ready.Description = long
	if _, err := FitReady(ready, 1000); !strings.Contains(err.Error(), "an event may take 1000") {
		t.Errorf("got %v", err)
	}
}
