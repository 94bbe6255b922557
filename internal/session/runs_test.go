package session

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// logged is an event of a log that has claims.
type logged struct {
	input  event.Input
	origin Origin
	claim  *event.ClaimEvent
}

func (e logged) applyTo(s *State, seq int) {
	if e.claim != nil {
		s.ApplyClaim(at(seq), *e.claim)
	} else {
		s.ApplyFrom(e.origin, at(seq), e.input)
	}
}

func stateAfter(log ...logged) *State {
	s := New(time.Hour)
	for i, e := range log {
		e.applyTo(s, i+1)
	}
	return s
}

func input(input event.Input) logged { return logged{input: input} }

func claimOf(taskSeq, after uint64) logged {
	return logged{claim: &event.ClaimEvent{Type: event.Claimed, TaskID: "a", TaskSeq: taskSeq, After: after}}
}

func endOf(claim uint64, how string) logged {
	return logged{claim: &event.ClaimEvent{Type: how, Claim: claim}}
}

func TestTheLogDecidesWhoHoldsATask(t *testing.T) {
	a := input(event.Task{ID: "a"})
	done := logged{input: success("a"), origin: Origin{Claim: 2}}
	flaky := logged{input: event.Result{TaskID: "a", Error: "no", Final: new(false)}, origin: Origin{Claim: 2}}
	retry := logged{input: event.Task{ID: "a", Attempt: 2}, origin: Origin{Run: 1}}
	cancel := input(event.Result{TaskID: "a", Status: "cancelled"})
	erase := input(event.Forget{ID: "a", Kind: "result", Erase: true})
	for name, test := range map[string]struct {
		log []logged
		// want has the task's state, whether it is still owed, and how the claim at 2 ended.
		want string
	}{
		"held":                                 {[]logged{a, claimOf(1, 0)}, "running true "},
		"the second of two claims":             {[]logged{a, claimOf(1, 0), claimOf(1, 0), done}, "succeeded false finished"},
		"a claim of an earlier version":        {[]logged{a, a, claimOf(1, 0)}, "ready true "},
		"a result whose task has left the log": {[]logged{{}, claimOf(1, 0), done}, "succeeded false "},
		"earlier claims have left the log":     {[]logged{a, claimOf(1, 1), done}, "succeeded false finished"},
		"from the start after its retries":     {[]logged{a, claimOf(1, 0), flaky, retry, cancel, a}, "ready true finished"},
		"and finished by another's agent":      {[]logged{a, claimOf(1, 0), flaky, retry, cancel, a, input(failure("a", 1))}, "failed false finished"},
		"released":                             {[]logged{a, claimOf(1, 0), endOf(2, event.Released)}, "ready true released"},
		"a result after the lease":             {[]logged{a, claimOf(1, 0), endOf(2, event.Expired), done}, "ready true expired"},
		"an expiry after the result":           {[]logged{a, claimOf(1, 0), done, endOf(2, event.Expired)}, "succeeded false finished"},
		"a result after a cancellation":        {[]logged{a, claimOf(1, 0), cancel, done}, "failed false withdrawn"},
		"a retry":                              {[]logged{a, claimOf(1, 0), flaky, retry}, "ready true finished"},
		"a retry after a cancellation":         {[]logged{a, claimOf(1, 0), flaky, cancel, retry}, "failed false finished"},
		"a retry after a forget":               {[]logged{a, claimOf(1, 0), flaky, input(event.Forget{ID: "a"}), retry}, " false finished"},
		"a forgotten session":                  {[]logged{a, claimOf(1, 0), input(event.Forget{All: true}), done}, " false withdrawn"},
		"the same attempt again":               {[]logged{a, claimOf(1, 0), a, done}, "succeeded false finished"},
		"a higher attempt":                     {[]logged{a, claimOf(1, 0), input(event.Task{ID: "a", Attempt: 2}), done}, "ready true withdrawn"},
		"again after its result":               {[]logged{a, claimOf(1, 0), done, a}, "succeeded true finished"},
		"reopened":                             {[]logged{a, claimOf(1, 0), done, input(event.Task{ID: "a", Attempt: 2})}, "ready true finished"},
		"a lower attempt's result":             {[]logged{input(event.Task{ID: "a", Attempt: 2}), claimOf(1, 0), input(failure("a", 1))}, "running true "},
		"erasing its result runs it not":       {[]logged{a, claimOf(1, 0), done, erase}, "ready false finished"},
		"erasing a failure leaves its retry":   {[]logged{a, claimOf(1, 0), flaky, retry, claimOf(4, 2), erase}, "running true finished"},
		"a result that has left the log":       {[]logged{a, claimOf(1, 0), {}, erase}, "ready false "},
		"another's failure that is not final":  {[]logged{a, claimOf(1, 0), input(flaky.input)}, "running true "},
	} {
		s := stateAfter(test.log...)
		var state string
		if task, known := s.Task("a"); known {
			state = s.Describe(task).State
		}
		claim, _ := s.Claim(2)
		if got := fmt.Sprint(state, " ", s.Offer("a").Open, " ", claim.End); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// workersEvent is what a worker might store, going by a state that may be out of date.
func workersEvent(random *rand.Rand, seen *State) logged {
	id := fmt.Sprint(random.IntN(5))
	switch offer := seen.Offer(id); {
	case !offer.Open || offer.Waiting:
		return input(randomInput(random))
	case offer.RetryDue:
		return logged{input: event.Task{ID: id, Attempt: offer.Attempt + 1}, origin: Origin{Run: offer.Seq}}
	case offer.Holder == 0:
		return logged{claim: &event.ClaimEvent{Type: event.Claimed, TaskID: id, TaskSeq: offer.Seq, After: offer.LastClaim}}
	case random.IntN(2) == 0:
		return endOf(offer.Holder, []string{event.Released, event.Expired}[random.IntN(2)])
	default:
		return logged{input: event.Result{TaskID: id, Attempt: offer.Attempt, Error: "no", Final: new(random.IntN(2) == 0)}, origin: Origin{Claim: offer.Holder}}
	}
}

var races = flag.Int("races", 40, "how many random logs with claims are tried")

// eachRace calls check after each event of logs whose workers lag by up to two events.
func eachRace(t *testing.T, check func(log []logged, before, after *State)) {
	for seed := range uint64(*races) {
		random := rand.New(rand.NewPCG(seed, 2))
		var log []logged
		states := []*State{stateAfter()}
		for range 60 {
			next := workersEvent(random, states[max(0, len(log)-random.IntN(3))])
			if random.IntN(4) == 0 {
				next = input(randomInput(random))
			}
			log = append(log, next)
			states = append(states, stateAfter(log...))
			check(log, states[len(log)-1], states[len(log)])
			if t.Failed() {
				t.Fatalf("seed %d, event %d", seed, len(log))
			}
		}
	}
}

func TestNoRaceGivesATaskTwoHoldersOrLosesIt(t *testing.T) {
	eachRace(t, func(log []logged, before, after *State) {
		last := log[len(log)-1]
		holders := map[string]uint64{}
		for seq, claim := range after.Claims {
			if was := before.Claims[seq]; was != nil && was.End != "" && was.End != claim.End {
				t.Errorf("claim %d had ended as %s, and is now %q", seq, was.End, claim.End)
			}
			if claim.End != "" {
				continue
			}
			if holders[claim.TaskID] > 0 || after.Tasks[claim.TaskID].Run.Holder != seq {
				t.Errorf("claim %d holds %s, which has the holder %d", seq, claim.TaskID, after.Tasks[claim.TaskID].Run.Holder)
			}
			holders[claim.TaskID] = seq
		}
		if len(holders) != after.running {
			t.Errorf("%d run, and %d are counted", len(holders), after.running)
		}
		for _, offer := range after.Offers() {
			_, isTask := last.input.(event.Task)
			if was := before.Tasks[offer.TaskID]; (was == nil || was.Run == nil) && (!isTask || last.origin.Run > 0) {
				t.Errorf("%+v brought %s back", last, offer.TaskID)
			}
		}
		for _, offer := range before.Offers() {
			switch last.input.(type) {
			case event.Result, event.Forget:
			default:
				if !after.Offer(offer.TaskID).Open {
					t.Errorf("%+v lost %s", last, offer.TaskID)
				}
			}
		}
	})
}

// A worker that read the log before an erasure, and one that reads it afterwards, must agree on results and on what is owed.
func TestAnErasureLeavesEveryOtherResultAndRun(t *testing.T) {
	for seed := range uint64(10 * *races) {
		random := rand.New(rand.NewPCG(seed, 3))
		var log, left []logged
		live := stateAfter()
		add := func(e logged) {
			log = append(log, e)
			left = append(left, e)
			e.applyTo(live, len(log))
		}
		for range 40 {
			next := workersEvent(random, live)
			if random.IntN(3) == 0 {
				next = input(randomInput(random))
			}
			if result, isResult := next.input.(event.Result); isResult && next.origin.Claim == 0 {
				next.input = event.Result{TaskID: result.TaskID, Status: result.Status} // a cancellation
			}
			add(next)
			if forget, _ := next.input.(event.Forget); forget.Erase {
				gone := live.Carrying(forget, live.Last.Seq)
				add(logged{claim: &event.ClaimEvent{Type: event.Kept, Runs: live.ToKeep(forget)}})
				for _, seq := range gone {
					left[seq-1] = logged{}
				}
			}
		}
		rebuilt := stateAfter(left...)
		for n := range 5 {
			id := fmt.Sprint(n)
			view := func(s *State) string {
				task, _ := s.Task(id)
				return fmt.Sprint("result ", task.ResultSeq, ", run ", s.Offer(id).Seq)
			}
			if got, want := view(rebuilt), view(live); got != want {
				t.Errorf("seed %d, task %s: got %s, want %s", seed, id, got, want)
			}
		}
	}
}

func TestWhoeverFollowsTheChangesKnowsEveryOffer(t *testing.T) {
	eachRace(t, func(log []logged, before, after *State) {
		var saved bytes.Buffer
		if err := before.Write(&saved); err != nil {
			t.Fatal(err)
		}
		s, err := Read(&saved, time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		s.TakeChanged()
		log[len(log)-1].applyTo(s, len(log))
		changed := s.TakeChanged()
		for n := range 5 {
			id := fmt.Sprint(n)
			if got, want := fmt.Sprint(s.Offer(id)), fmt.Sprint(after.Offer(id)); got != want {
				t.Errorf("a saved state offers %s, want %s", got, want)
			}
			was, is := before.Offer(id), after.Offer(id)
			was.Wait.DependsOn, is.Wait.DependsOn = nil, nil
			if !reflect.DeepEqual(was, is) && !slices.Contains(changed, id) {
				t.Errorf("%s changed untold, from %+v to %+v", id, was, is)
			}
		}
	})
}
