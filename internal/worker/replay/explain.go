package replay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A brief sees all that was stored before its task, and may see more, up to the event that records it. How far it saw is not
// stored. So the task is briefed again at each such place in the log, and the one that gives the same brief counts.
const (
	// maxTries bounds the places that are tried.
	maxTries = 2000
	// makingTime is how long before its record the brief of a claim, or of a task that waited, may have been begun.
	makingTime = 10 * time.Second
	// Scores count as the same within roundingError, or with an embedder, whose vectors vary a little, within embeddingError.
	roundingError  = 1e-6
	embeddingError = 0.005
	// minEventBytes is what even the smallest event counts towards a bound.
	minEventBytes = 512
	// searchedScopes is as many as a brief takes.
	searchedScopes = 16
)

// ErrTooLarge says that the log before a brief is larger than the question allows.
var ErrTooLarge = errors.New("the log is too large to replay")

// Question asks how a past brief came about.
type Question struct {
	// Task is as it was stored, at TaskSeq.
	Task    event.Task
	TaskSeq uint64
	// At is the ready event or the claim that records the brief.
	At      event.Position
	IsClaim bool
	// Given lists the brief's documents. Context and Options are set if its record has them.
	Given   []event.Quoted
	Context string
	Options *event.Options
	// WhyNot names the documents to give a reason for.
	WhyNot []event.Key
	// MaxBytes bounds the log that is played.
	MaxBytes int
}

// Explanation is a past brief, made again under explain.
type Explanation struct {
	Brief event.Brief
	// IsSame says that it has the same documents, versions, scores and text as the record.
	IsSame bool
	// Erased says that there has been an erasure since, and Pruned that a version which the brief held has left the log.
	Erased, Pruned bool
}

// explainer plays the log up to a brief's record, and keeps the brief that is most like it.
type explainer struct {
	Question
	*engine
	// erasures holds those since the brief, by session. The log may still have what they name.
	erasures map[string][]document.Selection
	// unplayed holds the versions that the brief held, until they are played.
	unplayed map[uint64]bool

	tries    int
	best     event.Brief
	distance float64
}

// Explain briefs a task again from the log as its brief saw it. It ignores config.Progress.
func Explain(ctx context.Context, config Config, q Question) (Explanation, error) {
	x := &explainer{Question: q, unplayed: map[uint64]bool{}, distance: math.Inf(1)}
	x.prepareTask(config.Session)
	if q.Options != nil {
		config.Brief.Defaults = event.Options{} // what the record leaves out was not set
	}
	for _, given := range q.Given {
		if given.Seq > 0 {
			x.unplayed[given.Seq] = true
		}
	}
	sessions := sessionsOf(x.Task)
	span := journal.Range{Subjects: subjectsOf(config.Journal.Namespace, subject.Logged, sessions), Through: q.At.Seq}
	err := checkSize(ctx, config.Journal, span, sessions, q.MaxBytes)
	if err != nil {
		return Explanation{}, err
	}
	if x.erasures, err = erasuresAfter(ctx, config.Journal, sessions, q.At.Seq); err != nil {
		return Explanation{}, err
	}
	if x.engine, err = openEngine(config, sessions); err != nil {
		return Explanation{}, err
	}
	defer x.close()
	err = config.Journal.Scan(ctx, span, func(record journal.Record) error {
		return x.play(ctx, inbound.Read(config.Journal.Namespace, record))
	})
	if err != nil && !errors.Is(err, journal.ErrStop) {
		return Explanation{}, err
	}
	if !x.isSettled() {
		x.states[config.Session].Expire(q.At.Time)
		x.try(ctx)
	}
	tolerance := roundingError
	if config.Index.Semantic != nil {
		tolerance = embeddingError
	}
	return Explanation{Brief: x.best, IsSame: x.distance <= tolerance, Erased: len(x.erasures) > 0, Pruned: len(x.unplayed) > 0}, ctx.Err()
}

func (x *explainer) prepareTask(session string) {
	task := &x.Task
	task.SessionID = session
	if x.Options != nil {
		exclude := task.AutoSearch.Exclude
		task.AutoSearch = *x.Options
		task.AutoSearch.Exclude = exclude
	}
	task.AutoSearch.Explain = new(true)
	task.AutoSearch.WhyNot = x.WhyNot
	if x.IsClaim || task.AsOf.IsZero() {
		task.AsOf = x.At.Time
	}
}

func sessionsOf(task event.Task) []string {
	sessions := []string{task.SessionID}
	for _, scope := range lists.Distinct(task.Scopes) {
		isScope := strings.HasPrefix(scope, subject.ScopePrefix) && subject.CheckSession(scope) == nil
		if isScope && scope != task.SessionID && len(sessions) <= searchedScopes {
			sessions = append(sessions, scope)
		}
	}
	return sessions
}

// checkSize refuses a log before any of it is indexed, which is by far the slower part.
func checkSize(ctx context.Context, stream *journal.Journal, span journal.Range, sessions []string, left int) error {
	const cheaperToSkip = 16
	return stream.Scan(ctx, span, func(record journal.Record) error {
		size := max(len(record.Data), minEventBytes)
		if !slices.Contains(sessions, inbound.Read(stream.Namespace, record).Session) {
			size /= cheaperToSkip
		}
		left -= size
		if left < 0 {
			return ErrTooLarge
		}
		return nil
	})
}

func erasuresAfter(ctx context.Context, stream *journal.Journal, sessions []string, seq uint64) (map[string][]document.Selection, error) {
	erasures := map[string][]document.Selection{}
	span := journal.Range{Subjects: subjectsOf(stream.Namespace, []string{subject.Forget}, sessions), After: seq}
	err := stream.Scan(ctx, span, func(record journal.Record) error {
		e := inbound.Read(stream.Namespace, record)
		if forget, _ := inbound.As[event.Forget](e); forget.Erase && slices.Contains(sessions, e.Session) {
			erasures[e.Session] = append(erasures[e.Session], document.Forgets(forget))
		}
		return nil
	})
	return erasures, err
}

func (x *explainer) play(ctx context.Context, e *inbound.Event) error {
	if e.Seq == x.At.Seq || x.states[e.Session] == nil || x.isErased(e) {
		return nil
	}
	if x.mayHaveStoppedBefore(e) {
		x.try(ctx)
	}
	if x.isSettled() {
		return journal.ErrStop
	}
	delete(x.unplayed, e.Seq)
	return cmp.Or(ctx.Err(), x.apply(e))
}

func (x *explainer) isErased(e *inbound.Event) bool {
	input, _ := e.Input()
	key, isDocument := document.KeyOf(e.Seq, input)
	return isDocument && slices.ContainsFunc(x.erasures[e.Session], func(erased document.Selection) bool { return erased.Names(key) })
}

// isLate reports a brief that was made some time after its task, from the newest events that its worker had.
func (x *explainer) isLate() bool { return x.IsClaim || x.Task.Waits() }

func (x *explainer) mayHaveStoppedBefore(next *inbound.Event) bool {
	if next.Seq <= x.TaskSeq || x.tries >= maxTries {
		return false
	}
	wait, waits := x.states[x.Task.SessionID].Wait(x.TaskSeq)
	if waits && !wait.HasEnded() {
		return false
	}
	return !x.isLate() || x.At.Time.Sub(next.Time) < makingTime
}

// Of the places that give the same brief, the last is the likeliest for a late one, and the first for any other.
func (x *explainer) isSettled() bool { return !x.isLate() && x.distance <= roundingError }

func (x *explainer) try(ctx context.Context) {
	task := x.Task
	if offer := x.states[task.SessionID].Offer(task.ID); x.IsClaim && offer.Open {
		task.Attempt = offer.Attempt
	}
	brief := x.brief(ctx, x.TaskSeq, task)
	distance := x.distanceOf(event.Ready{Task: task, Brief: brief})
	if x.tries == 0 || distance < x.distance || x.isLate() && distance == x.distance {
		x.best = brief
		x.distance = distance
	}
	x.tries++
}

// distanceOf returns the largest difference between a brief's scores and the record's, or infinity if more than they differ.
func (x *explainer) distanceOf(again event.Ready) (distance float64) {
	isSame := slices.EqualFunc(x.Given, document.Given(again), func(then, now event.Quoted) bool {
		distance = max(distance, math.Abs(then.Score-now.Score))
		now.Score = then.Score
		return then == now
	})
	if !isSame || x.Context != "" && x.Context != again.Brief.Context {
		return math.Inf(1)
	}
	return distance
}
