package session

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Outcome is how a task has ended.
type Outcome uint8

// The outcomes. Failed and Skipped are final failures.
const (
	Open Outcome = iota
	Retrying
	Succeeded
	Failed
	Skipped
)

// OutcomeOf returns what a result says of its attempt.
func OutcomeOf(result event.Result) Outcome {
	switch {
	case !result.Failed():
		return Succeeded
	case !result.IsFinal():
		return Retrying
	case strings.EqualFold(result.Status, event.StatusSkipped):
		return Skipped
	}
	return Failed
}

// String returns the state of a task that has the outcome and does not wait.
func (o Outcome) String() string {
	return [...]string{event.StateReady, event.StateRetrying, event.StateSucceeded, event.StateFailed, event.StateSkipped}[o]
}

func (o Outcome) blocks() bool { return o == Failed || o == Skipped }

// Task is a task id that has been published, given a result, or named as a dependency.
type Task struct {
	ID string
	// Seq and DependsOn are those of its newest publication. Seq is 0 if there is none, or it has been forgotten.
	Seq       uint64
	DependsOn []string
	// Attempt is the highest of its publications, and ResultAttempt that of the result that counts. Each is 0 without one.
	Attempt, ResultAttempt int
	// ResultSeq and ResultOutcome are those of the result that counts. Outcome is the task's, which may have been reopened since.
	ResultSeq              uint64
	ResultOutcome, Outcome Outcome
	// Run is nil once it has a final result. LastClaim and ForgottenAt are the sequences of its newest claim and forget.
	Run                    *Run
	LastClaim, ForgottenAt uint64

	// namedBy counts the tasks whose DependsOn has it.
	namedBy int
	// waits holds its own waits, and waiters those of others for it. Some may have ended.
	waits, waiters []*Wait
}

// Task returns what is known of an id.
func (s *State) Task(id string) (Task, bool) {
	t := s.Tasks[id]
	if t == nil || t.Seq == 0 && t.ResultSeq == 0 && t.namedBy == 0 {
		return Task{}, false
	}
	return *t, true
}

// TasksAfter yields the tasks whose ids come after one, in order.
func (s *State) TasksAfter(after string) iter.Seq[Task] {
	if s.sortedIDs < len(s.ids) {
		slices.Sort(s.ids)
		s.sortedIDs = len(s.ids)
	}
	start, _ := slices.BinarySearch(s.ids, after+"\x00")
	return func(yield func(Task) bool) {
		for _, id := range s.ids[start:] {
			if task, known := s.Task(id); known && !yield(task) {
				return
			}
		}
	}
}

// Describe returns what the graph query says of a task, but for its subject and its answer.
func (s *State) Describe(t Task) event.GraphTask {
	described := event.GraphTask{ID: t.ID, State: t.Outcome.String(), Attempt: max(t.Attempt, t.ResultAttempt), DependsOn: t.DependsOn, Seq: t.Seq}
	described.ResultSeq = t.ResultSeq
	described.Forgotten = t.Seq == 0 && t.ResultSeq > 0 && t.ForgottenAt > t.ResultSeq
	offer := s.Offer(t.ID)
	described.Queue = offer.Queue
	wait, waits := s.Wait(t.Seq)
	switch {
	case offer.Holder > 0:
		described.State = event.StateRunning
		described.Agent = offer.Claim.Agent
		described.Since = offer.Claim.Since.UTC()
	case waits && !wait.HasEnded():
		described.State = event.StateWaiting
		described.WaitsFor = wait.DependsOn
		described.Until = wait.Deadline.UTC()
	case wait.Cause == Blocked:
		described.Blocked = wait.DependsOn
	case t.Seq == 0 && t.Outcome == Open:
		described.State = event.StateUnknown
	}
	return described
}

// upstream lists the finished tasks that some dependencies depend on, directly or not, nearest first.
func (s *State) upstream(dependsOn []string) []string {
	const maxEdges = 128
	var above, finished []string
	edges := 0
	queue := slices.Clone(dependsOn)
	for i := 0; i < len(queue); i++ {
		task, _ := s.Task(queue[i])
		for _, id := range task.DependsOn[:min(len(task.DependsOn), maxEdges-edges)] {
			edges++
			if slices.Contains(above, id) {
				continue
			}
			above = append(above, id)
			queue = append(queue, id)
			if s.Tasks[id].ResultSeq > 0 {
				finished = append(finished, id)
			}
		}
	}
	return finished
}

func (s *State) task(id string) *Task {
	t := s.Tasks[id]
	if t == nil {
		t = &Task{ID: id}
		s.Tasks[id] = t
		s.ids = append(s.ids, id)
	}
	return t
}

func (s *State) setDependencies(t *Task, ids []string) {
	for _, id := range t.DependsOn {
		s.Tasks[id].namedBy--
	}
	t.DependsOn = ids
	for _, id := range ids {
		s.task(id).namedBy++
	}
}

func (s *State) publish(task event.Task, origin Origin) {
	t := s.task(task.ID)
	attempt := max(task.Attempt, 1)
	// A higher attempt reopens any task. A failed one that is published again is being tried again, whatever its result said.
	isRetry := attempt <= t.ResultAttempt && t.Seq > 0 && t.Outcome != Succeeded
	if attempt > t.ResultAttempt || isRetry {
		s.setOutcome(t, Open)
	}
	t.Seq = s.Last.Seq
	t.Attempt = max(t.Attempt, attempt)
	s.addVersion(task, Version{Attempt: int32(t.Attempt)})
	s.setDependencies(t, task.DependsOn)
	s.beginRun(t, task)
	if task.Waits() {
		s.beginWait(t, attempt, task.WaitForDependencies.Limit, origin)
	}
}

func (s *State) finish(result event.Result) {
	t := s.task(result.TaskID)
	version := Version{Seq: s.Last.Seq, Stated: int32(result.Attempt), Outcome: OutcomeOf(result)}
	version.Attempt = t.attemptOf(version)
	s.addVersion(result, version)
	for _, own := range unended(&t.waits) {
		if int(version.Attempt) >= own.Attempt { // a late report of an earlier attempt is no result for this one
			s.endWait(own, Cancelled)
		}
	}
	outcome := t.count(version)
	if t.Run != nil && result.IsFinal() && int(version.Attempt) >= t.Run.FirstAttempt {
		s.endRun(t)
		if int(version.Attempt) < t.ResultAttempt { // it ran from the start again, but the higher attempt still counts
			outcome = t.ResultOutcome
		}
	}
	s.setOutcome(t, outcome)
}

// attemptOf returns the attempt that a result names, or else the highest that its task or an earlier result has had.
func (t *Task) attemptOf(result Version) int32 {
	if result.Stated > 0 {
		return result.Stated
	}
	return int32(max(t.Attempt, t.ResultAttempt, 1))
}

// count makes a result the one that counts, unless it is a late report, and returns what the task's outcome now is.
func (t *Task) count(result Version) Outcome {
	if !document.Counts(int(result.Attempt), t.ResultAttempt) {
		return t.Outcome
	}
	t.ResultAttempt = int(result.Attempt)
	t.ResultSeq = result.Seq
	t.ResultOutcome = result.Outcome
	if t.ResultAttempt < t.Attempt {
		return Open // a later attempt is under way
	}
	return result.Outcome
}

func (s *State) forgetTasks(forget event.Forget) {
	if forget.All {
		s.forgetAllTasks()
		return
	}
	t := s.Tasks[forget.ID]
	if t == nil {
		return
	}
	named := document.Forgets(forget)
	if named.Names(event.Key{Kind: event.KindTask, ID: t.ID}) {
		for _, own := range unended(&t.waits) {
			s.endWait(own, Cancelled)
		}
		s.endRun(t)
		t.Seq, t.Attempt = 0, 0
		t.ForgottenAt = s.Last.Seq
		s.setDependencies(t, nil)
		if h := s.History[event.KindTask][t.ID]; h != nil && forget.Erase {
			for _, version := range h.Versions {
				s.Waits[version.Seq].dropIDs()
			}
		}
	}
	switch {
	case named.Names(event.Key{Kind: event.KindResult, ID: t.ID}):
		if forget.Erase && t.Run != nil && t.ResultSeq == 0 {
			t.Run.ResultsErased = true
			s.touch(t.ID)
		}
		t.ResultSeq, t.ResultAttempt = 0, 0
		s.setOutcome(t, Open)
	case forget.Kind == event.KindTask && forget.Erase:
		s.recountResults(t)
	}
}

// forgetAllTasks keeps how the waits ended, as some may have no answer yet, but only until it is called again.
func (s *State) forgetAllTasks() {
	for len(s.deadlines) > 0 {
		s.endWait(s.deadlines[0], Cancelled)
	}
	for _, t := range s.Tasks {
		s.endRun(t)
	}
	maps.DeleteFunc(s.Waits, func(seq uint64, _ *Wait) bool { return seq < s.ForgottenAt })
	for _, w := range s.Waits {
		w.dropIDs()
	}
	s.Tasks = map[string]*Task{}
	s.Claims = map[uint64]*Claim{}
	s.ids, s.sortedIDs = nil, 0
	s.ForgottenAt = s.Last.Seq
	s.EventsForgotten = s.Events
}

// recountResults takes back the attempts that results had from an erased task. Whoever reads the log later cannot know those.
func (s *State) recountResults(t *Task) {
	h := s.History[event.KindResult][t.ID]
	if h == nil {
		return
	}
	recounted := Task{}
	results := h.current()
	for i, result := range results {
		results[i].Attempt = recounted.attemptOf(result)
		recounted.Outcome = recounted.count(results[i])
		if results[i].Attempt != result.Attempt {
			s.change.Reindex = true
		}
	}
	t.ResultSeq, t.ResultAttempt = recounted.ResultSeq, recounted.ResultAttempt
	t.ResultOutcome = recounted.ResultOutcome
	s.setOutcome(t, recounted.Outcome)
}

// setOutcome also ends the waits that the outcome decides.
func (s *State) setOutcome(t *Task, outcome Outcome) {
	before := t.Outcome
	t.Outcome = outcome
	if (before == Succeeded) == (outcome == Succeeded) && !outcome.blocks() {
		return
	}
	for _, w := range unended(&t.waiters) {
		switch {
		case outcome.blocks():
			s.endWait(w, Blocked)
		case outcome != Succeeded:
			w.unmet++
		case w.unmet > 1:
			w.unmet--
		default:
			s.endWait(w, Satisfied)
		}
	}
}
