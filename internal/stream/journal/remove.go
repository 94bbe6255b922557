package journal

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Delete removes an event, and leaves its bytes until the server compacts their block.
func (j *Journal) Delete(ctx context.Context, seq uint64) error {
	return Removal(seq, j.Stream.DeleteMsg(ctx, seq))
}

// alreadyGone lists the server's ways to say so. The client passes on only the words, and a failed write has the same code.
var alreadyGone = []string{"err_code=10043", "no message found", "stream store EOF"}

// Removal takes an event that was already gone for a success.
func Removal(seq uint64, outcome error) error {
	if outcome == nil || slices.ContainsFunc(alreadyGone, func(words string) bool { return strings.Contains(outcome.Error(), words) }) {
		return nil
	}
	return fmt.Errorf("remove event %d: %w", seq, outcome)
}

// Purge removes the events on a subject up to and including a sequence.
func (j *Journal) Purge(ctx context.Context, filter string, through uint64) error {
	if err := j.Stream.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(through+1)); err != nil {
		return fmt.Errorf("purge %s: %w", filter, err)
	}
	return nil
}

// IsUnexpected reports whether an event was refused because of [Journal.ExpectLast].
func IsUnexpected(err error) bool { return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) }

// ExpectLast has the server refuse an event unless last is the newest on the filter's subjects. 0 stands for none.
// Servers before 2.11 cannot check that, and store it regardless.
func (j *Journal) ExpectLast(msg *nats.Msg, filter string, last uint64) {
	if j.ChecksOtherSubjects() {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(last, 10))
		msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	}
}

// ChecksOtherSubjects reports whether [Journal.ExpectLast] has any effect. It asks the stream, which servers mark with
// their level since 2.11, because the connected server may be a leaf node of another version.
func (j *Journal) ChecksOtherSubjects() bool {
	return j.Stream.CachedInfo().Config.Metadata["_nats.level"] != "" && atLeast(j.conn.ConnectedServerVersion(), 2, 11)
}
