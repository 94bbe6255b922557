// Package inbound turns a stored record into a valid input of a session, or into the reason that it is none.
package inbound

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Codes of the rejections that the subject causes. The body's are in the event package.
const (
	codeInvalidSession  = "invalid_session"
	codeSessionMismatch = "session_mismatch"
)

// Session returns the session that a record belongs to, or "" if it names no usable one.
// Only a record on a bare subject is decoded for this.
func Session(ns subject.Namespace, record journal.Record) string {
	kind, session := ns.Split(record.Subject)
	if session == "" {
		session = decode(kind, record.Data).session
	}
	if subject.CheckSession(session) != nil {
		return ""
	}
	return session
}

// Parse returns a record's input, with a task's SessionID set, or why it must be rejected.
func Parse(ns subject.Namespace, record journal.Record) (event.Input, *event.Error) {
	kind, session := ns.Split(record.Subject)
	input, refusal := ParseBody(kind, session, record.Data)
	if task, isTask := input.(event.Task); isTask {
		task.AsOf = record.Time
		return task, nil
	}
	return input, refusal
}

// ParseBody is [Parse] for a subject that is already split.
func ParseBody(kind, session string, data []byte) (event.Input, *event.Error) {
	body := decode(kind, data)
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
func decode(kind string, data []byte) (body decoded) {
	err := fault.Catch(func() (err error) {
		body, err = decodeKind(kind, data)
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
	return decoded{session: refusal.SessionID, fault: refusal}
}

func decodeKind(kind string, data []byte) (decoded, error) {
	switch kind {
	case subject.Created:
		task, err := event.DecodeTask(data)
		return decoded{input: task, id: task.ID, session: task.SessionID}, err
	case subject.Result:
		result, err := event.DecodeResult(data)
		return decoded{input: result, id: result.TaskID, session: result.SessionID}, err
	case subject.Knowledge:
		knowledge, err := event.DecodeKnowledge(data)
		return decoded{input: knowledge, id: knowledge.ID, session: knowledge.SessionID}, err
	default:
		forget, err := event.DecodeForget(data)
		return decoded{input: forget, id: forget.ID, session: forget.SessionID}, err
	}
}

// LacksSession reports whether a body is valid, but names no session.
func LacksSession(kind string, data []byte) bool {
	body := decode(kind, data)
	return body.fault == nil && body.session == ""
}
