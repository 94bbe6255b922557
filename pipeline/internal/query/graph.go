package query

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// maxGraphPage bounds the tasks of a page, each of which is read from the stream for its subject.
	maxGraphPage = 2000
	// maxGraphs bounds the pages that are being made, each of which may take a consumer.
	maxGraphs       = 8
	maxSubjectBytes = 120
)

func (a *Answers) answerGraph(ctx context.Context, id string, body []byte) (any, error) {
	request, err := event.DecodeGraphRequest(body)
	if err != nil {
		return nil, err
	}
	newest, err := a.Sessions.Newest(ctx, id)
	if err != nil {
		return nil, err
	}
	var page event.GraphReply
	if err := a.Sessions.ReadState(ctx, id, newest, func(state *session.State) { page = graphPage(state, request) }); err != nil {
		return nil, err
	}
	page.Seq = max(page.Seq, newest.Seq)
	if err := a.graphs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.graphs.Release(1)
	if err := errors.Join(a.addSubjects(ctx, page.Tasks), a.addAnswers(ctx, id, request, page)); err != nil {
		return nil, err
	}
	fitting, err := countFitting(page.Tasks, a.MaxBytes()-len(`{"seq":18446744073709551615,"tasks":[],"forget_seq":18446744073709551615,"next":""}`))
	if err == nil && fitting < len(page.Tasks) {
		page.Tasks = page.Tasks[:fitting]
		page.Next = page.Tasks[fitting-1].ID
	}
	return page, err
}

// graphPage has all that the state knows, which is neither the subjects nor the answers.
func graphPage(state *session.State, request event.GraphRequest) event.GraphReply {
	page := event.GraphReply{Seq: state.Position().Seq, ForgetSeq: state.LastForget(), Tasks: []event.GraphTask{}}
	for task := range selectTasks(state, request) {
		if len(page.Tasks) == maxGraphPage {
			page.Next = page.Tasks[maxGraphPage-1].ID
			break
		}
		page.Tasks = append(page.Tasks, state.Describe(task))
	}
	return page
}

func selectTasks(state *session.State, request event.GraphRequest) iter.Seq[session.Task] {
	if len(request.IDs) == 0 {
		return state.TasksAfter(request.After)
	}
	return func(yield func(session.Task) bool) {
		for _, id := range slices.Sorted(slices.Values(request.IDs)) {
			if task, known := state.Task(id); known && id > request.After && !yield(task) {
				return
			}
		}
	}
}

func (a *Answers) addSubjects(ctx context.Context, tasks []event.GraphTask) error {
	published := map[uint64]*event.GraphTask{}
	for i, task := range tasks {
		if task.Seq > 0 {
			published[task.Seq] = &tasks[i]
		}
	}
	return a.Journal.Each(ctx, slices.Sorted(maps.Keys(published)), func(record journal.Record) error {
		task, _ := inbound.As[event.Task](inbound.Read(a.Journal.Namespace, record))
		published[record.Seq].Subject = subjectOf(task)
		return nil
	})
}

func subjectOf(task event.Task) string {
	const scrubbedBytes = 4096 // more than is shown, so that the cut does not hide a secret from the scrubber
	text := scrub.Secrets(clip.Head(cmp.Or(strings.TrimSpace(task.Subject), task.Description), scrubbedBytes))
	return strings.Clone(clip.Head(strings.Join(strings.Fields(text), " "), maxSubjectBytes))
}

// answered has the sequence of each retained ready event of a session, by its task's, up to a sequence. A rejection gives 0.
type answered struct {
	through uint64
	ready   map[uint64]uint64
}

// addAnswers reads the headers of a session's answers. What it has read for one page is kept for the next.
func (a *Answers) addAnswers(ctx context.Context, id string, request event.GraphRequest, page event.GraphReply) error {
	known, kept := a.answered.Get(id)
	if !a.answered.Remove(id) || !kept || request.After == "" {
		known = &answered{ready: map[uint64]uint64{}}
		if page.Next == "" {
			known.through = oldestPublication(page)
		}
	}
	ns := a.Journal.Namespace
	span := journal.Range{Subjects: ns.Events([]string{subject.Ready, subject.Rejected}, id), After: known.through, HeadersOnly: true}
	sought := map[uint64]bool{}
	for _, task := range page.Tasks {
		if _, isKnown := known.ready[task.Seq]; task.Seq > 0 && !isKnown {
			sought[task.Seq] = true
		}
	}
	err := a.Journal.Scan(ctx, span, func(record journal.Record) error {
		known.through = record.Seq
		input, ours := answer.InputOf(record)
		if ours && record.Subject == span.Subjects[0] {
			known.ready[input] = record.Seq
		} else if ours {
			known.ready[input] = 0
		}
		delete(sought, input)
		if len(sought) == 0 {
			return journal.ErrStop
		}
		return nil
	})
	if errors.Is(err, journal.ErrStop) {
		err = nil
	}
	for i := range page.Tasks {
		task := &page.Tasks[i]
		readySeq, isAnswered := known.ready[task.Seq]
		task.ReadySeq = readySeq
		if isAnswered && (task.State == event.StateWaiting || task.State == event.StateReady) {
			task.State, task.WaitsFor, task.Until = event.StateReady, nil, time.Time{}
			if readySeq == 0 {
				task.State = event.StateRejected
			}
		}
	}
	if page.Next != "" && err == nil {
		a.answered.Add(id, known)
	}
	return err
}

// oldestPublication returns a sequence before every answer of a page's tasks.
func oldestPublication(page event.GraphReply) uint64 {
	oldest := page.Seq
	for _, task := range page.Tasks {
		oldest = min(oldest, cmp.Or(task.Seq, oldest))
	}
	return oldest
}

// countFitting returns how many of the first items fit a page, and at least one if there is any.
func countFitting[T any](items []T, bytes int) (int, error) {
	for i, item := range items {
		encoded, err := plainjson.Marshal(item)
		if err != nil {
			return 0, err
		}
		bytes -= len(encoded) + len(",")
		if i > 0 && len(encoded) > bytes { // the last item is named once more, as the cursor
			return i, nil
		}
	}
	return len(items), nil
}
