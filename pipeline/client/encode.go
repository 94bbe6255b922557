package client

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	traceHeader = "traceparent"
	// headerRoom is kept free in a message, as the payload limit counts headers.
	headerRoom = 256
)

var tracePattern = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// Outgoing is an event to publish.
type Outgoing struct {
	// Session may be empty if the input has a SessionID.
	Session string
	// Input is an [event.Task], [event.Result], [event.Knowledge] or [event.Forget].
	Input event.Input
	// Key makes a repeat by the caller safe: within the stream's duplicate window, a session stores
	// one event of a type with that key. Default: a random one, which covers the client's own retries.
	Key string
	// strict has an event refused if its key has stored another.
	strict bool
	// Traceparent is a W3C trace context to pass on. A malformed one is left out.
	Traceparent string
	// Header holds further headers for its message.
	Header nats.Header
}

// Option sets a field of the [Outgoing] event.
type Option func(*Outgoing)

// WithKey sets [Outgoing.Key].
func WithKey(key string) Option { return func(o *Outgoing) { o.Key = key } }

// WithStrictKey is [WithKey], but the call fails with [ErrKeyReused] if the key has stored another event. On a repeat it
// needs the permission to read the stream.
func WithStrictKey(key string) Option {
	return func(o *Outgoing) {
		o.Key = key
		o.strict = true
	}
}

// WithTraceparent sets [Outgoing.Traceparent].
func WithTraceparent(traceparent string) Option {
	return func(o *Outgoing) { o.Traceparent = traceparent }
}

// WithHeader sets [Outgoing.Header].
func WithHeader(header nats.Header) Option { return func(o *Outgoing) { o.Header = header } }

func outgoing(session string, input event.Input, options []Option) Outgoing {
	out := Outgoing{Session: session, Input: input}
	for _, option := range options {
		option(&out)
	}
	return out
}

// encode checks an event as a worker will, and returns its message, or several for a large document, and its warnings.
func (c *Client) encode(out Outgoing) ([]*nats.Msg, []event.Warning, error) {
	kind, ownSession := describe(out.Input)
	if kind == "" {
		return nil, nil, fmt.Errorf("cannot publish a %T: pass an event.Task, Result, Knowledge or Forget", out.Input)
	}
	body, err := plainjson.Marshal(out.Input)
	if err != nil {
		return nil, nil, err
	}
	session := cmp.Or(out.Session, ownSession)
	input, refusal := inbound.ParseBody(kind, session, body)
	if refusal != nil {
		return nil, nil, refusal
	}
	to := c.ns.Event(kind, session)
	key := digestOf([]byte(to + " " + cmp.Or(out.Key, rand.Text())))

	bodies := [][]byte{body}
	if limit := int(c.conn.MaxPayload()) - headerRoom; len(body) > limit {
		if kind != subject.Knowledge {
			return nil, nil, fmt.Errorf("%w: %d bytes, of at most %d: publish long text as knowledge, which is split", ErrTooLarge, len(body), limit)
		}
		if bodies, err = split(input.(event.Knowledge), key, limit); err != nil {
			return nil, nil, err
		}
	}
	messages := make([]*nats.Msg, len(bodies))
	for i, body := range bodies {
		header := nats.Header{}
		maps.Copy(header, out.Header)
		header.Set(jetstream.MsgIDHeader, fmt.Sprintf("%s-%d", key, i+1))
		if tracePattern.MatchString(out.Traceparent) {
			header.Set(traceHeader, out.Traceparent)
		}
		messages[i] = &nats.Msg{Subject: to, Header: header, Data: body}
	}
	if out.strict {
		messages[0].Header.Set(subject.DigestHeader, digestOf(body))
	}
	return messages, event.WarningsOf(input), nil
}

func digestOf(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

// describe returns the subject token for an input's type, and the session that the input names.
func describe(input event.Input) (kind, session string) {
	switch input := input.(type) {
	case event.Task:
		return subject.Created, input.SessionID
	case event.Result:
		return subject.Result, input.SessionID
	case event.Knowledge:
		return subject.Knowledge, input.SessionID
	case event.Forget:
		return subject.Forget, input.SessionID
	}
	return "", ""
}
