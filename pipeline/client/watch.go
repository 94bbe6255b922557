package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// WatchConfig picks the events that [Client.Watch] reports.
type WatchConfig struct {
	// Session is the one session to watch. Default: all.
	Session string
	// Types holds any of created, result, knowledge, forget, claim, ready, rejected and forgotten.
	// Default: the last three, which the workers publish.
	Types []string
	// From is the first sequence to report: 1 for all that is retained, or a [Receipt.Seq] to miss
	// nothing that follows a publish. Default: what is stored after the watch has started.
	From uint64
}

// Event is a stored event. Read the Data of an output or a claim with encoding/json, and an input's with the event package.
type Event struct {
	Type    string
	Session string
	Seq     uint64
	Time    time.Time
	Data    []byte
}

// Watch calls visit with each event in order, across reconnects, until ctx ends or visit fails,
// and returns that error. If the stream is replaced, it goes on from the new stream's start.
func (c *Client) Watch(ctx context.Context, config WatchConfig, visit func(Event) error) error {
	subjects, err := c.watchedSubjects(config)
	if err != nil {
		return err
	}
	stream, err := c.open(ctx)
	if err != nil {
		return err
	}
	after := stream.Stream.CachedInfo().State.LastSeq
	if config.From > 0 {
		after = config.From - 1
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var seen journal.Position
	err = c.retry(ctx, 0, func() error {
		if err := stream.Verify(ctx, seen); errors.Is(err, journal.ErrReplaced) {
			replacement, err := c.findStream(ctx)
			if err != nil {
				return err
			}
			stream, after, seen = replacement, 0, journal.Position{}
		} else if err != nil {
			return err
		}
		return stream.Follow(ctx, subjects, after, nil, func(record journal.Record) {
			after, seen = record.Seq, record.Position
			kind, _ := c.ns.Split(record.Subject)
			session := inbound.Read(c.ns, record).Session
			if ctx.Err() != nil || config.Session != "" && session != config.Session {
				return
			}
			if err := visit(Event{Type: kind, Session: session, Seq: record.Seq, Time: record.Time, Data: record.Data}); err != nil {
				stop(err)
			}
		})
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *Client) watchedSubjects(config WatchConfig) ([]string, error) {
	session, err := sessionFilter(config.Session)
	if err != nil {
		return nil, err
	}
	kinds := config.Types
	if len(kinds) == 0 {
		kinds = subject.Outputs
	}
	var subjects []string
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		if slices.Contains(subject.Inputs, kind) {
			subjects = append(subjects, c.ns.Event(kind, ""))
		} else if kind != subject.Claim && !slices.Contains(subject.Outputs, kind) {
			return nil, fmt.Errorf("%q is not a type of event: use any of %v and %v", kind, subject.Logged, subject.Outputs)
		}
		subjects = append(subjects, c.ns.Event(kind, session))
	}
	return subjects, nil
}

// sessionFilter returns the subject token for one session, or for all if it is empty.
func sessionFilter(session string) (string, error) {
	if session == "" {
		return "*", nil
	}
	return session, subject.CheckSession(session)
}
