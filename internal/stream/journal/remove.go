package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Erase overwrites an event's bytes and removes it. Deleting or purging would leave them in the server's block file.
// An event that is already gone is no error.
func (j *Journal) Erase(ctx context.Context, seq uint64) error {
	return j.removed(ctx, seq, j.Stream.SecureDeleteMsg(ctx, seq))
}

// removed settles a failed removal by looking: the server words "already gone" in several ways.
func (j *Journal) removed(ctx context.Context, seq uint64, failure error) error {
	if failure == nil {
		return nil
	}
	if _, found, err := j.At(ctx, seq); found || err != nil {
		return fmt.Errorf("remove event %d: %w", seq, failure)
	}
	return nil
}

// Purge removes the events on a subject up to and including a sequence.
func (j *Journal) Purge(ctx context.Context, filter string, through uint64) error {
	if err := j.Stream.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(through+1)); err != nil {
		return fmt.Errorf("purge %s: %w", filter, err)
	}
	return nil
}

// AppendIfQuiet stores an event unless something newer than last has come on the filter's subjects.
// Servers before 2.11 cannot check that, and store it regardless.
func (j *Journal) AppendIfQuiet(ctx context.Context, msg *nats.Msg, filter string, last uint64) error {
	if atLeast(j.conn.ConnectedServerVersion(), 11) {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(last, 10))
		msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	}
	_, err := j.Append(ctx, msg)
	var refusal *jetstream.APIError
	if errors.As(err, &refusal) && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return nil
	}
	return err
}
