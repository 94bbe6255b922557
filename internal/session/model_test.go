package session

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func randomInput(random *rand.Rand) event.Input {
	id := func() string { return fmt.Sprint(random.IntN(5)) }
	one := func(of ...string) string { return of[random.IntN(len(of))] }
	switch chance := random.IntN(100); {
	case chance < 25:
		task := event.Task{ID: id(), Attempt: random.IntN(4), Remember: new(random.IntN(5) > 0), DependsOn: []string{id()}}
		task.WaitForDependencies.Limit = time.Duration(random.IntN(3)) * 10 * time.Second
		return task
	case chance < 50:
		return event.Result{TaskID: id(), Attempt: random.IntN(4), Status: one("ok", "failed", "skipped"), Final: new(random.IntN(3) > 0)}
	case chance < 80:
		return event.Knowledge{ID: id(), Kind: one("knowledge", "code"), Source: one("", event.SourceSync), Part: random.IntN(5) / 3}
	case chance < 98:
		return event.Forget{ID: id(), Kind: one("", "knowledge", "code", "task", "result"), Erase: random.IntN(2) == 0}
	}
	return event.Forget{All: true, Erase: random.IntN(2) == 0}
}

// eachRandomLog calls check with logs that count from 1, and the state of each.
func eachRandomLog(t *testing.T, check func(t *testing.T, log map[int]event.Input, s *State)) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		log := map[int]event.Input{}
		for seq := range 1 + random.IntN(80) {
			log[seq+1] = randomInput(random)
		}
		check(t, log, stateOf(log))
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func stateOf(log map[int]event.Input) *State {
	s := New(time.Hour)
	for _, seq := range slices.Sorted(maps.Keys(log)) {
		s.Apply(at(seq), log[seq])
	}
	return s
}

// view is all that can be read of a state.
func view(s *State) []any {
	var tasks []any
	for task := range s.TasksAfter("") {
		tasks = append(tasks, s.Describe(task), s.Standing(task.Seq, waits(task.ID, task.DependsOn...)).Upstream)
	}
	return []any{maps.Collect(s.Documents()), tasks, s.NextDeadline().Unix(), s.Prunable(s.Last.Seq), s.Carrying(event.Forget{All: true}, s.Last.Seq+1)}
}

func TestASessionHoldsWhatNoLaterEventRemoved(t *testing.T) {
	eachRandomLog(t, func(t *testing.T, log map[int]event.Input, s *State) {
		var held, prunable []uint64
		for seq := 1; seq <= len(log); seq++ {
			key, isDocument := document.KeyOf(uint64(seq), log[seq])
			task, _ := log[seq].(event.Task)
			file, _ := log[seq].(event.Knowledge)
			removed := false
			for later := seq + 1; later <= len(log); later++ {
				removed = removed || document.Removes(uint64(later), log[later]).Names(key)
			}
			if isDocument && !removed && document.IsRemembered(task) {
				held = append(held, uint64(seq))
			}
			if removed && document.IsSynced(file) {
				prunable = append(prunable, uint64(seq))
			}
		}
		var got []uint64
		for _, versions := range s.Documents() {
			for _, version := range versions {
				got = append(got, version.Seq)
			}
		}
		if slices.Sort(got); !slices.Equal(got, held) {
			t.Errorf("holds %v, want %v", got, held)
		}
		if got := slices.Sorted(slices.Values(s.Prunable(s.Last.Seq))); !slices.Equal(got, prunable) {
			t.Errorf("may prune %v, want %v", got, prunable)
		}
	})
}

func TestASavedStateGoesOnAsItWouldHave(t *testing.T) {
	eachRandomLog(t, func(t *testing.T, log map[int]event.Input, want *State) {
		s := New(time.Hour)
		for seq := 1; seq <= len(log); seq++ {
			s.Apply(at(seq), log[seq])
			s.Apply(at(seq), log[seq]) // as every event may come twice
			if seq%13 > 0 {
				continue
			}
			var saved bytes.Buffer
			err := s.Write(&saved)
			if err == nil {
				s, err = Read(&saved, time.Hour)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(view(s), view(want)) {
			t.Errorf("got  %v\nwant %v", view(s), view(want))
		}
	})
}

func TestADamagedSnapshotIsRefused(t *testing.T) {
	var saved bytes.Buffer
	want := stateOf(map[int]event.Input{1: waits("b", "a"), 2: event.Knowledge{ID: "k"}})
	if err := want.Write(&saved); err != nil {
		t.Fatal(err)
	}
	for place := range saved.Len() {
		damaged := slices.Clone(saved.Bytes())
		damaged[place] ^= 0x10
		if got, err := Read(bytes.NewReader(damaged), time.Hour); err == nil && !reflect.DeepEqual(view(got), view(want)) {
			t.Errorf("byte %d changed the state, and was not noticed", place)
		}
	}
	if _, err := Read(&saved, time.Minute); err == nil {
		t.Error("it was taken under another wait limit")
	}
}

// A worker that read the log before an erasure, and one that reads it afterwards, must give an index the same inputs.
func TestRemovingWhatWasErasedOrPrunedChangesNoDocument(t *testing.T) {
	eachRandomLog(t, func(t *testing.T, log map[int]event.Input, before *State) {
		left := maps.Clone(log)
		gone := before.Prunable(before.Last.Seq)
		for seq, input := range log {
			if forget, _ := input.(event.Forget); forget.Erase {
				gone = append(gone, before.Carrying(forget, uint64(seq))...)
			}
		}
		for _, seq := range gone {
			delete(left, int(seq))
		}
		after := stateOf(left)
		if got, want := maps.Collect(after.Documents()), maps.Collect(before.Documents()); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}

func TestAResultWithoutAnAttemptBelongsToTheHighest(t *testing.T) {
	a := event.Task{ID: "a"}
	s := stateOf(map[int]event.Input{1: attempt(2, a), 2: attempt(1, a), 3: success("a"), 4: failure("a", 1)})
	task, _ := s.Task("a")
	if indexed := s.Resolve(3, success("a")).(event.Result); indexed.Attempt != 2 || task.Outcome != Succeeded || task.ResultSeq != 3 {
		t.Errorf("the index gets attempt %d, and the graph has %+v", indexed.Attempt, task)
	}
}

func TestAnErasureFindsInvalidInputsOfItsKind(t *testing.T) {
	s := New(time.Hour)
	s.Reject(at(1), event.KindKnowledge, "x")
	s.Reject(at(2), event.KindResult, "x")
	s.Reject(at(3), event.KindTask, "")
	for want, forget := range map[string]event.Forget{"[1]": {ID: "x", Kind: "code"}, "[2]": {ID: "x", Kind: "result"}, "[1 2]": {ID: "x"}, "[1 2 3]": {All: true}} {
		if got := fmt.Sprint(s.Carrying(forget, 4)); got != want {
			t.Errorf("%+v: got %s, want %s", forget, got, want)
		}
	}
}

func TestASavedStateKeepsNoIDThatHasLeftTheLog(t *testing.T) {
	for _, forget := range []event.Forget{{All: true, Erase: true}, {All: true}, {ID: "t", Erase: true}} {
		var saved bytes.Buffer
		if err := stateOf(map[int]event.Input{1: waits("t", "private"), 2: forget}).Write(&saved); err != nil {
			t.Fatal(err)
		}
		zipped, _ := gzip.NewReader(&saved)
		if plain, err := io.ReadAll(zipped); err != nil || bytes.Contains(plain, []byte("private")) {
			t.Errorf("after %+v it keeps the id (%v)", forget, err)
		}
	}
}

func TestAnErasureFindsWhatWasForgottenWithItsSession(t *testing.T) {
	s := stateOf(map[int]event.Input{1: event.Knowledge{ID: "x", Kind: "code"}, 2: success("x"), 3: success("y")})
	s.Reject(at(4), event.KindKnowledge, "x")
	s.Apply(at(5), event.Forget{All: true})
	for want, forget := range map[string]event.Forget{"[1 4]": {ID: "x", Kind: "code"}, "[1 2 4]": {ID: "x"}, "[1 2 3 4]": {All: true}} {
		if got := fmt.Sprint(s.Carrying(forget, 6)); got != want {
			t.Errorf("%+v: got %s, want %s", forget, got, want)
		}
	}
}

func TestASessionThatIsOftenForgottenKeepsFewWaits(t *testing.T) {
	s := stateOf(map[int]event.Input{1: waits("a", "x"), 2: event.Forget{All: true}, 3: waits("b", "b"), 4: event.Forget{All: true}})
	old, _ := s.Wait(1)
	recent, _ := s.Wait(3)
	if len(s.Waits) != 1 || old.Cause != Cancelled || recent.Cause != Cycle {
		t.Errorf("it keeps %d, and they ended as %s and %s", len(s.Waits), old.Cause, recent.Cause)
	}
}
