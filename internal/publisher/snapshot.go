package publisher

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/internal/dockey"
	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// snapshot is what a session holds, worked out from the stream: by id and kind, the inputs that
// have been neither replaced nor forgotten.
type snapshot struct {
	epoch string
	held  map[string]map[string][]storedInput
	// attempts has the highest attempt of each task, and of its results.
	attempts map[event.Key]int
}

type storedInput struct {
	journal.Position
	input event.Input
}

// readSnapshot returns the events that would make a session again, oldest first. They name no session.
func readSnapshot(ctx context.Context, stream *journal.Journal, session string) ([]envelope, error) {
	var subjects []string
	for _, kind := range subject.Inputs {
		subjects = append(subjects, stream.Namespace.Event(kind, session), stream.Namespace.Event(kind, ""))
	}
	s := snapshot{epoch: stream.Epoch, held: map[string]map[string][]storedInput{}, attempts: map[event.Key]int{}}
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
	key, _ := dockey.Of(at.Seq, input)
	switch input := input.(type) {
	case event.Forget:
		s.forget(input)
	case event.Task:
		s.attempts[key] = max(s.attempts[key], input.Attempt)
		delete(s.held[key.ID], key.Kind)
		if input.Remember == nil || *input.Remember {
			s.add(key, at, input)
		}
	case event.Result:
		input.Attempt = cmp.Or(input.Attempt, max(s.attempts[event.Key{Kind: event.KindTask, ID: key.ID}], s.attempts[key], 1))
		s.attempts[key] = max(s.attempts[key], input.Attempt)
		s.add(key, at, input)
	case event.Knowledge:
		fromSequence := dockey.IsFromSequence(input)
		if input.ID = key.ID; fromSequence {
			input.ID += "-" + s.epoch // another stream will give this sequence to another document
		}
		if earlier := s.held[key.ID][key.Kind]; len(earlier) > 0 && input.Part == 0 {
			if key.Kind == event.KindMessage { // an edited turn keeps its place in the conversation
				at.Seq = earlier[0].Seq
			}
			delete(s.held[key.ID], key.Kind)
		}
		s.add(key, at, input)
	}
}

func (s *snapshot) add(key event.Key, at journal.Position, input event.Input) {
	if s.held[key.ID] == nil {
		s.held[key.ID] = map[string][]storedInput{}
	}
	s.held[key.ID][key.Kind] = append(s.held[key.ID][key.Kind], storedInput{at, input})
}

func (s *snapshot) forget(forget event.Forget) {
	if forget.All {
		clear(s.held)
		clear(s.attempts)
		return
	}
	kinds := []string{forget.Kind}
	if forget.Kind == "" {
		kinds = slices.AppendSeq([]string{event.KindTask}, maps.Keys(s.held[forget.ID]))
	}
	for _, kind := range kinds {
		delete(s.held[forget.ID], kind)
		delete(s.attempts, event.Key{Kind: kind, ID: forget.ID})
	}
}

func (s *snapshot) events(session string) []envelope {
	var events []envelope
	add := func(typeName string, at journal.Position, input event.Input) {
		events = append(events, envelope{Type: typeName, Session: session, Seq: at.Seq, Stored: at.Time, Event: withoutSession(input)})
	}
	for _, kinds := range s.held {
		var task event.Task
		for _, stored := range kinds[event.KindTask] {
			task = stored.input.(event.Task)
			add("task", stored.Position, task)
		}
		for _, stored := range kinds[event.KindResult] {
			// With its text, time and attempt, a result can stand without its task.
			result := stored.input.(event.Result)
			result.Subject, result.Description = cmp.Or(result.Subject, task.Subject), cmp.Or(result.Description, task.Description)
			result.Time = cmp.Or(result.Time, stored.Time)
			add(subject.Result, stored.Position, result)
		}
		for kind, pieces := range kinds {
			if kind != event.KindTask && kind != event.KindResult {
				add(subject.Knowledge, pieces[0].Position, joinParts(pieces))
			}
		}
	}
	slices.SortFunc(events, func(a, b envelope) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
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
	content, tagged := []byte(whole.Content), map[string]bool{}
	for _, tag := range whole.Tags {
		tagged[tag] = true
	}
	for _, number := range numbers[1:] {
		piece := byNumber[number]
		content, whole.Messages = append(content, piece.Content...), append(whole.Messages, piece.Messages...)
		for _, tag := range piece.Tags {
			if !tagged[tag] {
				whole.Tags, tagged[tag] = append(whole.Tags, tag), true
			}
		}
		whole.Title, whole.Summary = cmp.Or(whole.Title, piece.Title), cmp.Or(whole.Summary, piece.Summary)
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
