package catchup_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
)

func TestAReaderSeesWhatWasStoredBeforeTheFollowerStarted(t *testing.T) {
	for _, events := range []int{3, 60} { // few are read singly, and many through a consumer
		t.Run(fmt.Sprint(events), func(t *testing.T) {
			b := newBed(t)
			var want []string
			for i := range events {
				want = append(want, fmt.Sprint("old-", i))
				b.note("s", want[i])
				b.note("other", "foreign")
			}
			f := b.follow(catchup.Config{})
			f.expectNotes("s", b.note("s", "new"), append(want, "new")...)
		})
	}
}

func TestBareAndNamedEventsAreAppliedInTheirOrder(t *testing.T) {
	b := newBed(t)
	b.publish("task.knowledge", `{"session_id":"s","id":"gone","content":"x"}`)
	b.publish("task.forget.s", `{"id":"gone"}`)
	b.note("s", "back")
	b.publish("task.forget", `{"session_id":"s","id":"back"}`)
	b.note("s", "back")
	last := b.publish("task.knowledge", `{"session_id":"s","id":"bare","content":"x"}`)
	f := b.follow(catchup.Config{})
	f.expectNotes("s", last, "back", "bare")
	if got := must(f.Counts(t.Context()))["s"]["knowledge"]; got != 4 {
		t.Errorf("counted %d notes, want 4", got)
	}
}

func TestAnotherShardsSessionIsIndexedOnlyOnceItIsRead(t *testing.T) {
	b := newBed(t)
	f := b.follow(catchup.Config{Owns: func(string) bool { return false }})
	at := b.note("s", "first")
	if err := f.Reach(t.Context(), at); err != nil || f.store.OpenCount() != 0 {
		t.Fatalf("%d indexes are open (%v), want none", f.store.OpenCount(), err)
	}
	f.expectNotes("s", at, "first")
	f.expectNotes("s", b.note("s", "second"), "first", "second")
	if got := f.replayed.Load(); got != 1 {
		t.Errorf("%d events were read again, want only the first", got)
	}
}

func TestAStalledSessionHoldsUpNoOtherAndLosesNothingWhenItsQueueOverflows(t *testing.T) {
	b := newBed(t)
	stall := b.gateAt(1)
	f := b.follow(catchup.Config{BeforeApply: stall.beforeApply})
	b.note("slow", "first")
	<-stall.reached
	want := []string{"first"}
	for i := range 18 {
		want = append(want, fmt.Sprint(i))
		b.publish("task.knowledge.slow", `{"id":"%d","content":"x","padding":%q}`, i, strings.Repeat("x", 1_000_000))
	}
	last := b.note("quick", "only")
	f.expectNotes("quick", last, "only")
	stall.open()
	f.expectNotes("slow", last, want...)
	if f.replayed.Load() == 0 {
		t.Error("the queue did not overflow")
	}
}

func TestPastItsDeadlineAReaderGetsTheIndexAsItIsUnlessItLacksAForget(t *testing.T) {
	b := newBed(t)
	stall := b.gateAt(2)
	f := b.follow(catchup.Config{BeforeApply: stall.beforeApply})
	f.expectNotes("s", b.note("s", "held"), "held")
	readLate := func(at journal.Position) catchup.Reader {
		if err := f.Reach(t.Context(), at); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		reader, err := f.Read(ctx, "s", at)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the deadline", err)
		}
		return reader
	}
	behind := readLate(b.note("s", "stalled"))
	if behind.Index == nil || !slices.Equal(must(behind.List(t.Context(), event.KindKnowledge, time.Time{})), []string{"held"}) {
		t.Fatal("the reader did not get what the index holds")
	}
	behind.Release()
	if readLate(b.publish("task.forget.s", `{"id":"held"}`)).Index != nil {
		t.Error("the reader got an index that still holds a forgotten note")
	}
}

func TestARestartReadsOnlyWhatTheStoredIndexLacks(t *testing.T) {
	b := newBed(t)
	f := b.follow(catchup.Config{})
	f.expectNotes("s", b.note("s", "stored"), "stored")
	f.stop()
	missed := b.note("s", "missed")
	f = b.follow(catchup.Config{})
	f.expectNotes("s", missed, "stored", "missed")
	if got := f.replayed.Load(); got != 1 {
		t.Errorf("%d events were read again, want 1", got)
	}
}

func TestAnErasureThatAWorkerMissedIsHonouredAtItsStart(t *testing.T) {
	b := newBed(t)
	f := b.follow(catchup.Config{})
	b.note("s", "kept")
	f.expectNotes("s", b.note("s", "erased"), "kept", "erased")
	f.stop()
	if b.storedBytes() == 0 {
		t.Fatal("no index was stored")
	}
	at := b.publish("task.forget.s", `{"id":"erased","erase":true}`)
	f = b.follow(catchup.Config{BeforeApply: func(record journal.Record) {
		if strings.Contains(string(record.Data), "the text of erased") {
			t.Error("the erased note was indexed again")
		}
	}})
	if size := b.storedBytes(); size > 0 {
		t.Errorf("%d bytes of the index are left", size)
	}
	f.expectNotes("s", at, "kept")
}

func TestTheFollowerStopsWhenItsStreamIsReplaced(t *testing.T) {
	b := newBed(t)
	f := b.follow(catchup.Config{})
	f.expectNotes("s", b.note("s", "old"), "old")
	if err := b.js.DeleteStream(t.Context(), b.journal.Name); err != nil {
		t.Fatal(err)
	}
	must(b.js.CreateStream(t.Context(), b.journal.Stream.CachedInfo().Config))
	if err := <-f.ended; !errors.Is(err, journal.ErrReplaced) {
		t.Errorf("got %v, want %v", err, journal.ErrReplaced)
	}
}

func TestEveryReaderSeesItsOwnWriteWhileIndexesAreDropped(t *testing.T) {
	const writers, notesEach = 6, 25
	b := newBed(t)
	f := b.follow(catchup.Config{})
	var all sync.WaitGroup
	for seed := range uint64(writers) {
		all.Go(func() {
			random, session := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("s", seed%2)
			var written []string
			for i := range notesEach {
				written = append(written, fmt.Sprint(seed, "-", i))
				at := b.note(session, written[i])
				if random.IntN(10) == 0 {
					_ = f.store.Drop(session)
				}
				held, err := f.notes(session, at)
				if errors.Is(err, index.ErrReset) {
					continue // another writer dropped it, and the reader was told
				}
				if err != nil || slices.ContainsFunc(written, func(id string) bool { return !slices.Contains(held, id) }) {
					t.Errorf("seed %d: the index holds %v (%v), want all of %v", seed, held, err, written)
					return
				}
			}
		})
	}
	all.Wait()
}
