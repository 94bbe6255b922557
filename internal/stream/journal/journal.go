// Package journal reads and keeps the JetStream stream that holds every event. The stream is the truth.
//
// There is one stream, with no subject transform, so that users' consumers see events under the subjects that they were
// published to. A second, partitioned stream sourced from it would stall for tens of seconds after a change of leader,
// and bring erased events back.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	streamName = "TASKS"
	// formatKey marks a stream as the worker's own. Its value is the version of the events' format.
	formatKey     = "taskbrief.format"
	formatVersion = "1"

	requestTimeout = 5 * time.Second
)

// ErrReplaced says that the stream was deleted, recreated or cut short, so its sequences mean something else now.
var ErrReplaced = errors.New("the stream was replaced")

// Config says which stream to open, and how to make it if there is none.
type Config struct {
	Namespace subject.Namespace
	Domain    subject.Domain
	// Replicas raises a stream of the worker's own to that many copies. 0 leaves it alone.
	Replicas int
	// MaxBytes bounds a new stream. 0 means the server's limit.
	MaxBytes int64
	// Batches lets a [Batcher] use atomic batches, in a stream of the worker's own. The server must be 2.12 or later.
	Batches bool
	Logger  *slog.Logger
}

// Journal is one incarnation of the stream.
type Journal struct {
	Namespace subject.Namespace
	Stream    jetstream.Stream
	// Name is the stream's name, and Epoch tells this incarnation from any other of that name.
	Name  string
	Epoch string
	// Adopted says that someone else made the stream, so the worker never changes it or removes from it.
	Adopted bool

	conn        *nats.Conn
	js          jetstream.JetStream
	domain      subject.Domain
	clockOffset time.Duration
	// envelopesAfter is the time, in Unix nanoseconds, of the last event that predates envelopes.
	envelopesAfter int64
	takesBatches   bool

	// erasing is held while events are overwritten, and guards restUntil.
	erasing   *semaphore.Weighted
	restUntil time.Time
}

// API returns JetStream's API in a domain.
func API(conn *nats.Conn, domain subject.Domain, options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	if domain == "" {
		return jetstream.New(conn, options...)
	}
	return jetstream.NewWithDomain(conn, string(domain), options...)
}

func newJournal(js jetstream.JetStream, domain subject.Domain, ns subject.Namespace, stream jetstream.Stream) *Journal {
	info := stream.CachedInfo()
	return &Journal{
		Namespace: ns,
		Stream:    stream,
		Name:      info.Config.Name,
		Epoch:     epochOf(info),
		Adopted:   info.Config.Metadata[formatKey] == "",
		conn:      js.Conn(),
		js:        js,
		domain:    domain,
		erasing:   semaphore.NewWeighted(1),

		envelopesAfter: envelopesAfter(info.Config),
	}
}

// Position is an event's place in the stream.
type Position = event.Position

// Record is a stored event.
type Record struct {
	Position
	Subject string
	Header  nats.Header
	Data    []byte
	// PredatesEnvelopes says that it was stored for workers that did not open a CloudEvent.
	PredatesEnvelopes bool
}

// Open finds the stream that holds the namespace's events, or makes it. An [UnusableError] will not pass by retrying.
func Open(ctx context.Context, conn *nats.Conn, config Config) (*Journal, error) {
	if err := checkServer(conn); err != nil {
		return nil, err
	}
	js, err := API(conn, config.Domain, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, err
	}
	stream, err := findOrCreate(ctx, js, config)
	if err != nil {
		return nil, explain(err, config)
	}
	info := stream.CachedInfo()
	if err := checkStream(info.Config, config.Namespace); err != nil {
		return nil, err
	}
	j := newJournal(js, config.Domain, config.Namespace, stream)
	if !info.TimeStamp.IsZero() {
		j.clockOffset = time.Until(info.TimeStamp)
	}
	if j.Adopted {
		warnOfLimits(config.Logger, info.Config)
		return j, nil
	}
	if raised := info.Config; config.Replicas > raised.Replicas {
		raised.Replicas = config.Replicas
		if j.Stream, err = js.UpdateStream(ctx, raised); err != nil {
			return nil, explain(err, config)
		}
	}
	if err := j.reserveNotes(ctx, config.Logger); err != nil {
		return nil, err
	}
	if err := j.mark(ctx, config); err != nil {
		return nil, err
	}
	j.replicateNotes(ctx, config.Logger)
	return j, nil
}

func findOrCreate(ctx context.Context, js jetstream.JetStream, config Config) (jetstream.Stream, error) {
	events := config.Namespace.Event(">", "")
	name, err := js.StreamNameBySubject(ctx, events)
	if err == nil {
		return js.Stream(ctx, name)
	}
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	// The duplicate window is left to the server: two minutes, or its limit if that is less.
	return js.CreateStream(ctx, jetstream.StreamConfig{
		Name:        config.Namespace.Stream(streamName),
		Description: "taskbrief events; indexes are rebuilt from them",
		Subjects:    []string{events},
		Storage:     jetstream.FileStorage,
		Retention:   jetstream.LimitsPolicy,
		Discard:     jetstream.DiscardNew, // a full stream refuses events; it never drops old ones
		MaxBytes:    config.MaxBytes,
		Replicas:    max(config.Replicas, 1),
		Metadata:    map[string]string{formatKey: formatVersion, envelopesKey: "0"},
	})
}

// Info asks the stream's leader for its state. It returns [ErrReplaced] if this incarnation is gone.
func (j *Journal) Info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	info, err := j.Stream.Info(ctx, options...)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, ErrReplaced
	case err != nil:
		return nil, fmt.Errorf("read the state of stream %s: %w", j.Name, err)
	case info.Cluster != nil && info.Cluster.Leader == "" && len(info.Cluster.Replicas) > 0:
		// Without a leader any replica answers, however far behind it is.
		return nil, fmt.Errorf("stream %s has no leader", j.Name)
	case epochOf(info) != j.Epoch:
		return nil, ErrReplaced
	}
	return info, nil
}

// Tail returns the position of the newest event.
func (j *Journal) Tail(ctx context.Context) (Position, error) {
	info, err := j.Info(ctx)
	if err != nil {
		return Position{}, err
	}
	return Position{Seq: info.State.LastSeq, Time: info.State.LastTime}, nil
}

// Verify returns [ErrReplaced] unless the stream still passes through a position seen earlier.
// A restored backup or a lost tail keeps the epoch, but hands out the same sequences again.
func (j *Journal) Verify(ctx context.Context, seen Position) error {
	tail, err := j.Tail(ctx)
	if err != nil || seen.Seq == 0 {
		return err
	}
	if tail.Seq < seen.Seq {
		return ErrReplaced
	}
	record, found, err := j.At(ctx, seen.Seq)
	if found && !record.Time.Equal(seen.Time) {
		return ErrReplaced
	}
	return err
}

// Holds is stricter than [Journal.Verify]: it reports false for an event that has been removed, which may have been one of
// another history. What was worked out up to such a position cannot be trusted.
func (j *Journal) Holds(ctx context.Context, seen Position) (bool, error) {
	record, found, err := j.At(ctx, seen.Seq)
	return found && record.Time.Equal(seen.Time), err
}

// Now is the time on the server's clock. It is wall time, so that it also runs while this machine is suspended.
func (j *Journal) Now() time.Time { return time.Now().Round(0).Add(j.clockOffset) }

// DuplicateWindow is how long the stream remembers a message id.
func (j *Journal) DuplicateWindow() time.Duration { return j.Stream.CachedInfo().Config.Duplicates }

// MaxEventBytes is the most that an event's headers and body may take together.
func (j *Journal) MaxEventBytes() int {
	limit := int(j.conn.MaxPayload())
	if own := int(j.Stream.CachedInfo().Config.MaxMsgSize); own > 0 {
		return min(limit, own)
	}
	return limit
}

// Append stores an event and waits for the acknowledgement. It reports whether the stream already had its message id.
func (j *Journal) Append(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (repeated bool, err error) {
	ack, err := j.Store(ctx, msg, options...)
	return err == nil && ack.Duplicate, err
}

// Store is [Journal.Append] for a caller that needs the event's sequence.
func (j *Journal) Store(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if !j.conn.IsConnected() {
		// The client would buffer it, and might send it long after the duplicate window.
		return nil, nats.ErrConnectionReconnecting
	}
	ack, err := j.js.PublishMsg(ctx, msg, options...)
	if err != nil {
		return nil, fmt.Errorf("publish to stream %s: %w", j.Name, err)
	}
	return ack, nil
}

// Overhear hands over what is published on a subject until ctx ends, whether or not the stream takes it. Of those who
// share a queue, one gets each message.
func (j *Journal) Overhear(ctx context.Context, filter, queue string, hear nats.MsgHandler) error {
	subscription, err := j.conn.QueueSubscribe(filter, queue, hear)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	}
	return err
}
