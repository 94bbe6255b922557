package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// ErrMissing says that no stream holds the namespace's events.
var ErrMissing = errors.New("no stream holds the events")

// Find is [FindIn] for the connected server's own JetStream. A command must use that, and pass on its --js-domain.
func Find(ctx context.Context, conn *nats.Conn, ns subject.Namespace) (*Journal, error) {
	return FindIn(ctx, conn, "", ns)
}

// FindIn opens the namespace's stream for a client to read. Unlike [Open], it makes and changes nothing.
func FindIn(ctx context.Context, conn *nats.Conn, domain subject.Domain, ns subject.Namespace) (*Journal, error) {
	js, err := API(conn, domain)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var stream jetstream.Stream
	name, err := js.StreamNameBySubject(ctx, ns.Event(">", ""))
	if err == nil {
		stream, err = js.Stream(ctx, name)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders),
		errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return nil, ErrMissing
	case err != nil:
		return nil, fmt.Errorf("look for the stream: %w", err)
	}
	return newJournal(js, domain, ns, stream), nil
}
