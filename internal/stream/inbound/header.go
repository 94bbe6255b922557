package inbound

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// MaxOwnHeaderBytes bounds the headers that are passed on. A server stores 64 KiB of headers, and ours need some of that.
const MaxOwnHeaderBytes = 60 << 10

// OwnHeader returns the headers that the event's publisher set for its own use, or nil. The server's and ours would act again
// on another message, and the type of an envelope is untrue of what is published without it.
func (e *Event) OwnHeader() (own nats.Header) {
	for name, values := range e.Header {
		isEnvelopeType := strings.EqualFold(name, "Content-Type") && startsWith(e.Header.Get(name), "application/cloudevents")
		if startsWith(name, "Nats-") || startsWith(name, "Taskbrief-") || isEnvelopeType {
			continue
		}
		if HeaderBytes(nats.Header{name: values}) == 0 { // nats.go reads any name, but will not send one with a space, say
			continue
		}
		if own == nil {
			own = nats.Header{}
		}
		own[name] = values
	}
	return own
}

// HeaderBytes returns what headers take of a message.
func HeaderBytes(header nats.Header) int { return (&nats.Msg{Header: header}).Size() }

func startsWith(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
