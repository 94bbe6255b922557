package publisher

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// snapshot is what a session holds, worked out from the stream.
type snapshot struct {
	epoch string
	state *session.State
	// inputs has the events that make up a document, by sequence.
	inputs map[uint64]storedInput
	// fromSequence holds the documents whose ids were derived from their sequences, with those that are gone.
	fromSequence map[event.Key]bool
}

type storedInput struct {
	journal.Position
	input event.Input
}

// readSnapshot returns the events that would make a session again, oldest first. They name no session.
func readSnapshot(ctx context.Context, stream *journal.Journal, id string) ([]envelope, error) {
	ns := stream.Namespace
	s := snapshot{epoch: stream.Epoch, state: session.New(0), inputs: map[uint64]storedInput{}, fromSequence: map[event.Key]bool{}}
	// Claims say which results came too late to count.
	span := journal.Range{Subjects: append(ns.Events(subject.Logged, id), ns.Events(subject.Inputs, "")...)}
	err := stream.Scan(ctx, span, func(record journal.Record) error {
		if e := inbound.Read(ns, record); e.Session == id {
			s.apply(e)
		}
		return nil
	})
	return s.events(id), err
}

func (s *snapshot) apply(e *inbound.Event) {
	input, _ := e.Input()
	stored := storedInput{e.Position, input}
	removed := e.ApplyTo(s.state).Removed
	if turn, _ := input.(event.Knowledge); turn.Kind == event.KindMessage && len(removed) > 0 {
		stored.Seq = s.inputs[removed[0]].Seq // an edited turn keeps its place in the conversation
	}
	if note, isKnowledge := input.(event.Knowledge); isKnowledge && document.IsFromSequence(note) {
		key, _ := document.KeyOf(e.Seq, note)
		s.fromSequence[key] = true
	}
	for _, seq := range removed {
		delete(s.inputs, seq)
	}
	s.inputs[e.Seq] = stored
}

func (s *snapshot) events(id string) []envelope {
	var events []envelope
	add := func(typeName string, at journal.Position, input event.Input) {
		events = append(events, envelope{Type: typeName, Session: id, Seq: at.Seq, Stored: at.Time, Event: withoutSession(input)})
	}
	for key, versions := range s.state.Documents() {
		first := s.inputs[versions[0].Seq]
		switch key.Kind {
		case event.KindTask:
			_, imported := first.input.(event.Knowledge)
			first.input, first.Time = document.Defined(first.input, first.Time)
			add("task", first.Position, first.input)
			events[len(events)-1].imported = imported
		case event.KindResult:
			for _, version := range versions {
				result := s.standalone(version)
				result.Supersedes = s.portable(result.Supersedes)
				add(subject.Result, s.inputs[version.Seq].Position, result)
			}
		default:
			whole := s.joinParts(versions)
			whole.ID = s.portableID(key)
			whole.Supersedes = s.portable(whole.Supersedes)
			add(subject.Knowledge, first.Position, whole)
		}
	}
	slices.SortFunc(events, func(a, b envelope) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}

// portableID adds the stream's epoch to an id that was derived from a sequence, which another stream will give to another document.
func (s *snapshot) portableID(key event.Key) string {
	kind, _, _ := strings.Cut(key.ID, "-")
	if s.fromSequence[event.Key{Kind: cmp.Or(key.Kind, kind), ID: key.ID}] {
		return key.ID + "-" + s.epoch
	}
	return key.ID
}

func (s *snapshot) portable(keys []event.Key) []event.Key {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i].ID = s.portableID(key)
	}
	return keys
}

// standalone gives a result its attempt, its time and its task's text, so that it can be imported without the task.
func (s *snapshot) standalone(version session.Version) event.Result {
	stored := s.inputs[version.Seq]
	result := stored.input.(event.Result)
	result.Attempt = int(version.Attempt)
	result.Time = cmp.Or(result.Time, stored.Time)
	for _, definition := range s.state.Document(event.Key{Kind: event.KindTask, ID: result.TaskID}) {
		defined, _ := document.Defined(s.inputs[definition.Seq].input, stored.Time)
		task := defined.(event.Task)
		result.Subject = cmp.Or(result.Subject, task.Subject)
		result.Description = cmp.Or(result.Description, task.Description)
		if len(result.Tags) == 0 {
			result.Tags = task.Tags
		}
	}
	return result
}

// joinParts makes one document of its pieces, so that it can be split again for another server's limit.
func (s *snapshot) joinParts(versions []session.Version) event.Knowledge {
	byNumber := map[int]event.Knowledge{}
	for _, version := range versions {
		piece := s.inputs[version.Seq].input.(event.Knowledge)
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
	whole.Time = cmp.Or(whole.Time, s.inputs[versions[0].Seq].Time)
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
