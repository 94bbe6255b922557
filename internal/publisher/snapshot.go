package publisher

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// snapshot is what a session holds, worked out from the stream: the inputs that
// have been neither replaced nor forgotten.
type snapshot struct {
	epoch string
	held  document.Table[[]storedInput]
	// attempts has the highest attempt of each task, and of its results.
	attempts document.Table[int]
}

type storedInput struct {
	journal.Position
	input event.Input
	// imported marks a task that was stored as a definition, and never asked for a brief.
	imported bool
}

// readSnapshot returns the events that would make a session again, oldest first. They name no session.
func readSnapshot(ctx context.Context, stream *journal.Journal, session string) ([]envelope, error) {
	var subjects []string
	for _, kind := range subject.Inputs {
		subjects = append(subjects, stream.Namespace.Event(kind, session), stream.Namespace.Event(kind, ""))
	}
	s := snapshot{epoch: stream.Epoch, held: document.Table[[]storedInput]{}, attempts: document.Table[int]{}}
	err := stream.Scan(ctx, journal.Range{Subjects: subjects}, func(record journal.Record) error {
		if inbound.Session(stream.Namespace, record) == session {
			if input, refusal := inbound.Parse(stream.Namespace, record); refusal == nil {
				s.apply(record.Position, input)
			}
		}
		return nil
	})
	return s.events(session), err
}

func (s *snapshot) apply(at journal.Position, input event.Input) {
	_, imported := input.(event.Knowledge)
	input, at.Time = document.Defined(input, at.Time)
	key, _ := document.KeyOf(at.Seq, input)
	removes := document.Removes(at.Seq, input)
	replaced := s.held.Remove(removes)
	switch typed := input.(type) {
	case event.Forget:
		s.attempts.Remove(removes)
		return
	case event.Task:
		if s.attempts.Put(key, max(s.attempts[key.Kind][key.ID], typed.Attempt)); !document.IsRemembered(typed) {
			return
		}
	case event.Result:
		earlier := s.attempts[key.Kind][key.ID]
		typed.Attempt = document.AttemptOf(typed, s.attempts[event.KindTask][key.ID], earlier)
		s.attempts.Put(key, max(earlier, typed.Attempt))
		input = typed
	case event.Knowledge:
		fromSequence := document.IsFromSequence(typed)
		if typed.ID = key.ID; fromSequence {
			typed.ID += "-" + s.epoch // another stream will give this sequence to another document
		}
		if input = typed; len(replaced) > 0 && key.Kind == event.KindMessage {
			at.Seq = replaced[0][0].Seq // an edited turn keeps its place in the conversation
		}
	}
	s.held.Put(key, append(s.held[key.Kind][key.ID], storedInput{at, input, imported && key.Kind == event.KindTask}))
}

func (s *snapshot) events(session string) []envelope {
	var events []envelope
	add := func(typeName string, at journal.Position, input event.Input) {
		events = append(events, envelope{Type: typeName, Session: session, Seq: at.Seq, Stored: at.Time, Event: withoutSession(input)})
	}
	for key, inputs := range s.held.Select(document.Selection{All: true}) {
		switch key.Kind {
		case event.KindTask:
			add("task", inputs[0].Position, inputs[0].input)
			events[len(events)-1].imported = inputs[0].imported
		case event.KindResult:
			for _, stored := range inputs {
				add(subject.Result, stored.Position, s.standalone(stored))
			}
		default:
			add(subject.Knowledge, inputs[0].Position, joinParts(inputs))
		}
	}
	slices.SortFunc(events, func(a, b envelope) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}

// standalone gives a result its time and its task's text, so that it can be imported without the task.
func (s *snapshot) standalone(stored storedInput) event.Result {
	result := stored.input.(event.Result)
	for _, defined := range s.held[event.KindTask][result.TaskID] {
		task := defined.input.(event.Task)
		result.Subject, result.Description = cmp.Or(result.Subject, task.Subject), cmp.Or(result.Description, task.Description)
		if len(result.Tags) == 0 {
			result.Tags = task.Tags
		}
	}
	result.Time = cmp.Or(result.Time, stored.Time)
	return result
}

// joinParts makes one document of its pieces, so that it can be split again for another server's limit.
func joinParts(pieces []storedInput) event.Knowledge {
	byNumber := map[int]event.Knowledge{}
	for _, stored := range pieces {
		piece := stored.input.(event.Knowledge)
		byNumber[piece.Part] = piece
	}
	numbers := slices.Sorted(maps.Keys(byNumber))
	whole := byNumber[numbers[0]]
	content := []byte(whole.Content)
	for _, number := range numbers[1:] {
		piece := byNumber[number]
		content, whole.Messages = append(content, piece.Content...), append(whole.Messages, piece.Messages...)
		document.AddDetails(&whole, &piece)
	}
	whole.Content, whole.Part = string(content), 0
	whole.Time = cmp.Or(whole.Time, pieces[0].Time)
	return whole
}

func withoutSession(input event.Input) event.Input {
	switch typed := input.(type) {
	case event.Task:
		typed.SessionID = ""
		return typed
	case event.Result:
		typed.SessionID = ""
		return typed
	case event.Knowledge:
		typed.SessionID = ""
		return typed
	}
	return input
}
