// Package inbound turns a stored record into a valid input of a session, or into the reason that it is none.
package inbound

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Codes of the rejections that the subject causes. The body's are in the event package.
const (
	codeInvalidSession  = "invalid_session"
	codeSessionMismatch = "session_mismatch"
)

// Event is a stored input. Its body is decoded when it is first needed, and only once. It is safe for concurrent use.
type Event struct {
	journal.Record
	// Kind is the second token of its subject. Session is empty if it names no usable one.
	Kind, Session string
	// Bare says that its subject has no session.
	Bare bool
	// Input returns the input, with a task's SessionID and AsOf set, or why it must be rejected. It must not be changed.
	Input func() (event.Input, *event.Error)
}

// Read decodes a record only if its session is in its body.
func Read(ns subject.Namespace, record journal.Record) *Event {
	kind, named := ns.Split(record.Subject)
	decoder := event.Decoder{IgnoreEnvelopes: record.PredatesEnvelopes}
	body := sync.OnceValue(func() decoded { return decode(decoder, kind, record.Data) })
	e := &Event{Record: record, Kind: kind, Session: named, Bare: named == ""}
	if e.Bare {
		e.Session = body().session
	}
	if subject.CheckSession(e.Session) != nil {
		e.Session = ""
	}
	e.Input = sync.OnceValues(func() (event.Input, *event.Error) {
		input, refusal := body().in(kind, named)
		if task, isTask := input.(event.Task); isTask {
			task.AsOf = record.Time
			return task, nil
		}
		return input, refusal
	})
	return e
}

// As returns an event's input, if it is a valid one of that type. It decodes no event of another kind.
func As[T event.Input](e *Event) (input T, ok bool) {
	if KindOf(input) != e.Kind {
		return input, false
	}
	decoded, _ := e.Input()
	input, ok = decoded.(T)
	return input, ok
}

// KindOf returns the second token of the subject for an input.
func KindOf(input event.Input) string {
	switch input.(type) {
	case event.Task:
		return subject.Created
	case event.Result:
		return subject.Result
	case event.Knowledge:
		return subject.Knowledge
	case event.Forget:
		return subject.Forget
	}
	return ""
}

// ApplyTo gives the event to its session's state, whether it is valid or not.
func (e *Event) ApplyTo(state *session.State) session.Change {
	if e.Kind == subject.Claim {
		var claim event.ClaimEvent
		_ = json.Unmarshal(e.Data, &claim) // one that no worker wrote changes nothing
		return state.ApplyClaim(e.Position, claim)
	}
	input, refusal := e.Input()
	if refusal != nil {
		return state.Reject(e.Position, documentKinds[e.Kind], e.idsOfRejected(refusal)...)
	}
	return state.ApplyFrom(e.Origin(), e.Position, input)
}

// idsOfRejected lists the ids by which an erasure finds an invalid input. One that was rejected for being in an envelope is
// known by the envelope's id, but holds the text of another.
func (e *Event) idsOfRejected(refusal *event.Error) []string {
	ids := []string{refusal.ID}
	if e.PredatesEnvelopes {
		ids = append(ids, decode(event.Decoder{}, e.Kind, e.Data).id)
	}
	return slices.Compact(ids)
}

// Origin says on whose behalf a worker published a task or a result.
func (e *Event) Origin() (origin session.Origin) {
	if e.Kind == subject.Result || e.Kind == subject.Created {
		origin.Run = e.sequenceIn(subject.RunHeader)
	}
	if e.Kind == subject.Result {
		origin.Claim = e.sequenceIn(subject.ClaimHeader)
	}
	return origin
}

func (e *Event) sequenceIn(header string) (seq uint64) {
	if text := e.Header.Get(header); text != "" {
		seq, _ = strconv.ParseUint(text, 10, 64) // no worker wrote one that is no number
	}
	return seq
}

var documentKinds = map[string]string{subject.Created: event.KindTask, subject.Result: event.KindResult, subject.Knowledge: event.KindKnowledge}

// ParseBody checks an input that is not stored, as a worker would. The session is that of its subject.
func ParseBody(kind, session string, data []byte) (event.Input, *event.Error) {
	return decode(event.Decoder{}, kind, data).in(kind, session)
}

// in returns the input, if it is valid under a subject.
func (body decoded) in(kind, session string) (event.Input, *event.Error) {
	if body.fault != nil {
		return nil, body.fault
	}
	refuse := func(code, message string) (event.Input, *event.Error) {
		return nil, &event.Error{Code: code, Message: message, ID: body.id}
	}
	if session == "" {
		if session = body.session; session == "" {
			return refuse(codeInvalidSession, fmt.Sprintf("session_id is missing: add it to the body, or publish to task.%s.<session>", kind))
		}
	}
	if err := subject.CheckSession(session); err != nil {
		return refuse(codeInvalidSession, "session_id: "+err.Error())
	}
	if body.session != "" && body.session != session {
		return nil, mismatch(body.id, body.session, session)
	}
	if task, isTask := body.input.(event.Task); isTask {
		task.SessionID = session
		return task, nil
	}
	return body.input, nil
}

// CheckQuery refuses a query whose body names another session than its subject does.
func CheckQuery(session string, data []byte) error {
	var body event.Task // reads session_id from any object; other faults are for the query's own decoder
	if body.UnmarshalJSON(data) == nil && body.SessionID != "" && body.SessionID != session {
		return mismatch("", body.SessionID, session)
	}
	return nil
}

func mismatch(id, inBody, inSubject string) *event.Error {
	return &event.Error{Code: codeSessionMismatch, ID: id, Message: fmt.Sprintf(
		"session_id %.140q contradicts the subject's session %q: leave it out, or make them the same", inBody, inSubject)}
}

type decoded struct {
	input       event.Input
	id, session string
	fault       *event.Error
}

// decode catches a panic: every worker decodes every event again after a restart, so one would be a crash loop.
func decode(decoder event.Decoder, kind string, data []byte) (body decoded) {
	err := fault.Catch(func() (err error) {
		body, err = decodeKind(decoder, kind, data)
		return err
	})
	if err == nil {
		return body
	}
	refusal, refused := errors.AsType[*event.Error](err)
	if !refused {
		slog.Error("reading an event failed", fault.Attr(err))
		refusal = &event.Error{Code: "internal_error", Message: "the worker failed while reading this event"}
	}
	return decoded{id: refusal.ID, session: refusal.SessionID, fault: refusal}
}

func decodeKind(decoder event.Decoder, kind string, data []byte) (decoded, error) {
	switch kind {
	case subject.Created:
		task, err := decoder.Task(data)
		return decoded{input: task, id: task.ID, session: task.SessionID}, err
	case subject.Result:
		result, err := decoder.Result(data)
		return decoded{input: result, id: result.TaskID, session: result.SessionID}, err
	case subject.Knowledge:
		knowledge, err := decoder.Knowledge(data)
		return decoded{input: knowledge, id: knowledge.ID, session: knowledge.SessionID}, err
	case subject.Forget:
		forget, err := decoder.Forget(data)
		return decoded{input: forget, id: forget.ID, session: forget.SessionID}, err
	}
	return decoded{}, nil // a worker's own record is no input
}

// LacksSession reports whether a body is valid, but names no session.
func LacksSession(kind string, data []byte) bool {
	body := decode(event.Decoder{}, kind, data)
	return body.fault == nil && body.session == ""
}
