package session

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Run is a task that has no final result. Its queue owes it to an agent, if that queue exists.
type Run struct {
	// Seq is the sequence of the task's newest publication, which is the one that runs.
	Seq uint64
	// Attempt is the highest that the task has had. A final result ends the run if it is for FirstAttempt or a higher one,
	// which is lower only for a task that was published from the start again.
	Attempt, FirstAttempt int
	Queue                 string
	// MaxAttempts is the task's own, or 0.
	MaxAttempts int
	// Since is when it was published, and NotBefore when a release or a retry lets it be claimed again.
	Since, NotBefore time.Time
	// Holder is the sequence of the claim that holds it, or 0.
	Holder uint64
	// Interruptions counts the leases that have ended in a row. LastInterrupted is the claim of the newest.
	Interruptions   int
	LastInterrupted uint64
	// Retries counts the attempts that workers have added. RetryDue says that one more must be published.
	Retries  int
	RetryDue bool
	// ResultsErased lasts from an erasure of results that the state has not seen, until an event says whether one was final.
	ResultsErased bool
}

// End says why a claim no longer holds its task.
type End string

// The ends of a claim.
const (
	Finished  End = "finished"
	Released  End = "released"
	Expired   End = "expired"
	Withdrawn End = "withdrawn"
	// Outrun is for a claim that came second.
	Outrun End = "outrun"
)

// Claim is one agent's hold on a task.
type Claim struct {
	Seq    uint64
	TaskID string
	// Attempt and Queue are those of the run that it took.
	Attempt int
	Queue   string
	Agent   string
	Proof   string
	Since   time.Time
	Lease   time.Duration
	// MaxAttempts is what applies to the task, and RetryDelay how long its next attempt is held back.
	MaxAttempts int
	RetryDelay  time.Duration
	// End is empty while it holds. Result is then the sequence of its result, if it finished, and Final that result's.
	End    End
	Result uint64
	Final  bool
}

// Origin says on whose behalf a worker published a task or a result. The zero value is for everybody else's.
type Origin struct {
	// Claim is set for the result of a claim.
	Claim uint64
	// Run is set for what a worker does by itself for the publication at that sequence: a retry, a skip or a failure.
	Run uint64
}

// Offer is how a task stands for its queue.
type Offer struct {
	TaskID string
	// Open is false for a task that has no run. The rest is empty then.
	Open bool
	Run
	// Waiting says that it waits for its dependencies. Otherwise Wait is that which has ended, if it had one.
	Waiting bool
	Wait    Wait
	// Claim is the holder's.
	Claim Claim
	// LastClaim is the sequence of the task's newest claim, whatever came of it.
	LastClaim uint64
}

// DueSince returns when the task was published, or its wait ended.
func (o Offer) DueSince() time.Time {
	if o.Wait.EndedBy.Time.After(o.Since) {
		return o.Wait.EndedBy.Time
	}
	return o.Since
}

// Offer returns how a task stands.
func (s *State) Offer(id string) Offer {
	t := s.Tasks[id]
	if t == nil || t.Run == nil || t.Run.ResultsErased {
		return Offer{TaskID: id}
	}
	offer := Offer{TaskID: id, Open: true, Run: *t.Run, LastClaim: t.LastClaim}
	if w := s.Waits[t.Run.Seq]; w != nil {
		offer.Wait = Wait{Cause: w.Cause, EndedBy: w.EndedBy, DependsOn: w.DependsOn}
		offer.Waiting = !w.HasEnded()
	}
	offer.Claim, _ = s.Claim(t.Run.Holder)
	return offer
}

// Offers returns those of all tasks that have a run.
func (s *State) Offers() []Offer {
	var offers []Offer
	for id := range s.Tasks {
		if offer := s.Offer(id); offer.Open {
			offers = append(offers, offer)
		}
	}
	return offers
}

// TakeChanged returns the tasks whose offers may have changed since the call before, or since the state was made or read.
func (s *State) TakeChanged() []string {
	changed := slices.Collect(maps.Keys(s.changed))
	s.changed = nil
	return changed
}

func (s *State) touch(id string) {
	if s.changed == nil {
		s.changed = map[string]struct{}{}
	}
	s.changed[id] = struct{}{}
}

// Claim returns the claim at a sequence. One from before the session was forgotten counts as withdrawn.
func (s *State) Claim(seq uint64) (claim Claim, known bool) {
	if c := s.Claims[seq]; c != nil {
		return *c, true
	}
	if seq > 0 && seq < s.ForgottenAt {
		return Claim{End: Withdrawn}, false
	}
	return Claim{}, false
}

// ApplyFrom is [State.Apply] for a task or a result that a worker may have published. The log's order decides a race:
// one that comes after its claim or its run has ended is void, and makes no document.
func (s *State) ApplyFrom(origin Origin, at event.Position, input event.Input) Change {
	if at.Seq <= s.Last.Seq {
		return Change{}
	}
	key, _ := document.KeyOf(at.Seq, input)
	if s.isOutdated(origin, key.ID) {
		if task, _ := input.(event.Task); task.Waits() { // workers count it as waiting until they hear otherwise
			s.Waits[at.Seq] = &Wait{Seq: at.Seq, Cause: Cancelled, EndedBy: at}
			s.change.Ended = append(s.change.Ended, *s.Waits[at.Seq])
		}
		return s.Reject(at, key.Kind, key.ID)
	}
	if result, isResult := input.(event.Result); isResult {
		s.finishClaim(s.Claims[origin.Claim], at, result)
	}
	return s.apply(origin, at, input)
}

// isOutdated needs evidence, since an erasure may have taken the claim or the publication from the log.
func (s *State) isOutdated(origin Origin, id string) bool {
	if origin.Claim > 0 {
		claim, known := s.Claim(origin.Claim)
		return claim.End != "" || known && claim.TaskID != id
	}
	t := s.Tasks[id]
	switch {
	case origin.Run == 0:
		return false
	case origin.Run < s.ForgottenAt:
		return true
	case t == nil:
		return false
	case t.Run != nil:
		return t.Run.Seq != origin.Run
	}
	return t.Seq >= origin.Run || t.ForgottenAt > origin.Run
}

// IsVoid reports whether the task or result at a sequence came too late to count.
func (s *State) IsVoid(seq uint64, key event.Key) bool {
	return slices.Contains(s.Invalid[key.Kind][key.ID], seq)
}

func (s *State) finishClaim(c *Claim, at event.Position, result event.Result) {
	if c == nil {
		return
	}
	c.Result = at.Seq
	c.Final = result.IsFinal()
	run := s.endClaim(c, Finished)
	run.Interruptions = 0
	if !c.Final {
		run.RetryDue = true
		run.NotBefore = at.Time.Add(c.RetryDelay)
	}
}

// endClaim returns the run that the claim held.
func (s *State) endClaim(c *Claim, end End) *Run {
	run := s.Tasks[c.TaskID].Run
	c.End = end
	run.Holder = 0
	s.running--
	s.touch(c.TaskID)
	return run
}

// beginRun follows a publication. One that comes before the final result, and for no higher attempt, adds no run.
func (s *State) beginRun(t *Task, task event.Task) {
	attempt := max(t.Attempt, t.ResultAttempt)
	before := t.Run
	if before == nil || attempt > before.Attempt {
		s.endRun(t)
		t.Run = &Run{Attempt: attempt, FirstAttempt: max(task.Attempt, 1)}
		if before != nil && before.RetryDue {
			t.Run.NotBefore = before.NotBefore
			t.Run.Retries = before.Retries + 1
		}
	}
	if t.Run.Holder == 0 {
		t.Run.Since = s.Last.Time
	}
	t.Run.Seq = s.Last.Seq
	t.Run.Queue = cmp.Or(task.Queue, event.DefaultQueue)
	t.Run.MaxAttempts = task.MaxAttempts
	t.Run.ResultsErased = false
	s.touch(t.ID)
}

// endRun also takes the task from its holder.
func (s *State) endRun(t *Task) {
	if t.Run == nil {
		return
	}
	if t.Run.Holder > 0 {
		s.endClaim(s.Claims[t.Run.Holder], Withdrawn)
	}
	t.Run = nil
	s.touch(t.ID)
}

// ApplyClaim is [State.Apply] for an event on task.claim.
func (s *State) ApplyClaim(at event.Position, e event.ClaimEvent) Change {
	if !s.advance(at) {
		return Change{}
	}
	s.Nameless = append(s.Nameless, at.Seq)
	held := s.Claims[e.Claim]
	switch {
	case e.Type == event.Claimed:
		s.claim(e)
	case e.Type == event.Joined:
		s.join(e.Queue, at.Time.Add(-time.Duration(e.Back)))
	case e.Type == event.Kept:
		for _, kept := range e.Runs {
			s.restore(kept)
		}
	case held == nil || held.End != "":
	case e.Type == event.Released:
		run := s.endClaim(held, Released)
		if e.Delay > 0 { // a worker's clock may be a moment behind the stream's
			run.NotBefore = at.Time.Add(time.Duration(e.Delay))
		}
		if !e.Undelivered {
			run.Interruptions = 0
		}
	case e.Type == event.Expired:
		run := s.endClaim(held, Expired)
		run.Interruptions++
		run.LastInterrupted = held.Seq
	}
	return s.takeChange()
}

func (s *State) join(queue string, newSince time.Time) {
	if _, joined := s.Joined[queue]; !joined {
		s.Joined[queue] = newSince
	}
}

// NewSince returns, for each queue that agents have used in the session, the time from which its tasks count as new.
func (s *State) NewSince() map[string]time.Time { return maps.Clone(s.Joined) }

// claim trusts that its worker found the task free, as of the claim before. So it holds even where an erasure has taken
// the result that freed the task, or that ended its wait.
func (s *State) claim(e event.ClaimEvent) {
	t := s.task(e.TaskID)
	if e.TaskSeq > max(t.Seq, t.ForgottenAt, s.ForgottenAt) {
		return // its task has left the log, so nothing speaks against its result
	}
	c := &Claim{
		Seq: s.Last.Seq, TaskID: e.TaskID, Agent: e.Agent, Proof: e.Proof, Since: s.Last.Time, Lease: time.Duration(e.Lease),
		MaxAttempts: e.MaxAttempts, RetryDelay: time.Duration(e.Delay),
	}
	s.Claims[c.Seq] = c
	isFirst := t.LastClaim <= max(e.After, e.TaskSeq) // the claims of earlier publications may have left the log
	t.LastClaim = c.Seq
	s.touch(t.ID)
	if !isFirst || t.Run == nil || t.Run.Seq != e.TaskSeq {
		c.End = Outrun
		return
	}
	if t.Run.Holder > 0 {
		s.endClaim(s.Claims[t.Run.Holder], Expired)
	}
	c.Attempt = t.Run.Attempt
	c.Queue = t.Run.Queue
	s.join(c.Queue, time.Time{})
	t.Run.Holder = c.Seq
	s.running++
	s.restore(event.KeptRun{TaskID: t.ID, TaskSeq: e.TaskSeq, Wait: string(Satisfied)})
}

// ToKeep returns what must be noted before an erasure removes results: how their own task stands, and how the waits for it
// have ended. Whoever reads the log later could not tell, and would run a finished task or hold back a free one.
func (s *State) ToKeep(forget event.Forget) []event.KeptRun {
	erased := s.Tasks[forget.ID]
	if erased == nil || !document.Forgets(forget).Names(event.Key{Kind: event.KindResult, ID: forget.ID}) {
		return nil
	}
	var kept []event.KeptRun
	if erased.Seq > 0 {
		kept = append(kept, event.KeptRun{TaskID: erased.ID, TaskSeq: erased.Seq, Ended: erased.Run == nil})
	}
	if erased.namedBy == 0 {
		return kept
	}
	for _, t := range s.Tasks {
		if w := s.Waits[t.Seq]; t.Run != nil && w != nil && w.HasEnded() && slices.Contains(t.DependsOn, erased.ID) {
			kept = append(kept, event.KeptRun{TaskID: t.ID, TaskSeq: t.Seq, Wait: string(w.Cause)})
		}
	}
	return kept
}

func (s *State) restore(kept event.KeptRun) {
	t := s.Tasks[kept.TaskID]
	if t == nil || t.Run == nil || t.Run.Seq != kept.TaskSeq {
		return
	}
	s.touch(t.ID)
	t.Run.ResultsErased = false
	if w := s.Waits[kept.TaskSeq]; w != nil && kept.Wait != "" {
		if !w.HasEnded() {
			s.endWait(w, Cause(kept.Wait))
		}
		w.Cause = Cause(kept.Wait)
	}
	if kept.Ended {
		s.endRun(t)
	}
}
