package sessions_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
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
			f := b.follow(sessions.Config{})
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
	f := b.follow(sessions.Config{})
	f.expectNotes("s", last, "back", "bare")
	if got := must(f.Counts(t.Context()))["s"]["knowledge"]; got != 4 {
		t.Errorf("counted %d notes, want 4", got)
	}
}

func TestAnotherShardsSessionIsIndexedOnlyOnceItIsRead(t *testing.T) {
	b := newBed(t)
	f := b.follow(sessions.Config{Owns: func(string) bool { return false }})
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
	f := b.follow(sessions.Config{BeforeApply: stall.beforeApply})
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

func TestAReaderWaitsForAnIndexThatMakesProgressAndNeverGetsHalfOfOne(t *testing.T) {
	b := newBed(t)
	b.note("s", "first")
	last := b.note("s", "second")
	stall := b.gateAt(2)
	f := b.follow(sessions.Config{BeforeApply: stall.beforeApply, StallAfter: 50 * time.Millisecond})
	if reader, err := f.Read(t.Context(), "s", last); reader.Index != nil || err == nil {
		t.Fatalf("a stuck index was handed out: %v", err)
	}
	if err := f.ReadState(t.Context(), "s", last, func(*session.State) {}); err != nil {
		t.Errorf("the state was held up by the index: %v", err)
	}
	stall.open()
	f.awaitIndex("s", last)
	f.expectNotes("s", last, "first", "second")
}

func TestInterleavedSessionsAreReadInOnePass(t *testing.T) {
	const count, each = 20, 20
	b := newBed(t)
	var ids []string
	for n := range count {
		ids = append(ids, fmt.Sprint("s", n))
	}
	for n := range count * each {
		b.note(ids[n%count], fmt.Sprint(n))
	}
	for _, wantRead := range []int64{count * each, 0} { // the second time, the states have been saved
		f := b.follow(sessions.Config{})
		must(0, f.Preload(t.Context(), ids))
		for _, id := range ids {
			must(0, f.ReadState(t.Context(), id, f.Position(), func(state *session.State) {
				if state.Size() != each {
					t.Errorf("%s has %d events, want %d", id, state.Size(), each)
				}
			}))
		}
		if read := f.replayed.Load(); read != wantRead || f.store.OpenCount() > 0 {
			t.Errorf("%d events were read, want %d, and %d indexes opened", read, wantRead, f.store.OpenCount())
		}
		f.stop()
	}
}

func TestALongSessionIsNotIndexedWithWhatIsErasedLater(t *testing.T) {
	b := newBed(t)
	b.note("s", "erased")
	for n := range 40 {
		b.note("s", fmt.Sprint(n))
	}
	at := b.publish("task.forget.s", `{"id":"erased","erase":true}`)
	f := b.follow(sessions.Config{BeforeApply: func(record journal.Record) {
		if record.Seq == 1 {
			t.Error("the erased note was indexed")
		}
	}})
	if notes := must(f.notes("s", at)); len(notes) != 40 {
		t.Errorf("it holds %v", notes)
	}
}

func TestARestartReadsOnlyWhatTheStoredIndexLacks(t *testing.T) {
	b := newBed(t)
	f := b.follow(sessions.Config{})
	for range 20 { // fewer are not worth saving a state for
		f.expectNotes("s", b.note("s", "stored"), "stored")
	}
	f.stop()
	missed := b.note("s", "missed")
	f = b.follow(sessions.Config{})
	f.expectNotes("s", missed, "stored", "missed")
	if got := f.replayed.Load(); got != 1 {
		t.Errorf("%d events were read again, want 1", got)
	}
}

func TestAnErasureThatAWorkerMissedIsHonouredAtItsStart(t *testing.T) {
	b := newBed(t)
	f := b.follow(sessions.Config{})
	b.note("s", "kept")
	f.expectNotes("s", b.note("s", "erased"), "kept", "erased")
	f.stop()
	if b.storedBytes() == 0 {
		t.Fatal("no index was stored")
	}
	at := b.publish("task.forget.s", `{"id":"erased","erase":true}`)
	f = b.follow(sessions.Config{BeforeApply: func(record journal.Record) {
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
	f := b.follow(sessions.Config{})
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
	f := b.follow(sessions.Config{})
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

func TestEachEventOfABacklogCountsAsProgress(t *testing.T) {
	b := newBed(t)
	var last journal.Position
	for i := range 200 {
		last = b.note("s", fmt.Sprint(i))
	}
	started := make(chan struct{})
	var f *follower
	var previous time.Time
	f = b.follow(sessions.Config{BeforeApply: func(record journal.Record) {
		<-started
		if f.ProgressedAt("s").Before(previous) {
			t.Errorf("the time of the events before %d counts against it", record.Seq)
		}
		previous = time.Now()
	}})
	close(started)
	must(f.notes("s", last))
}
