package answer

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// A link that goes silent may hold an answer for longer than the stream remembers message ids, and then deliver it. By
// then the input has been answered again, and no worker can take the first answer back. So the server is made to refuse
// it: every answer is stored only on condition that its input has no fence, which is an empty event on a subject of its
// own. Whoever answers an input that may have an earlier answer under way puts up that fence afterwards.

// Fences matches the subjects of all fences.
func Fences(ns subject.Namespace) string { return fenceOf(ns, ">") }

// fenceOf has four tokens, so that it is not taken for an event of a session.
func fenceOf(ns subject.Namespace, input string) string { return ns.Event("answered", "input."+input) }

// usesFences is false for an adopted stream, where they would never expire.
func (o *Outbox) usesFences() bool { return !o.journal.Adopted && o.journal.ChecksOtherSubjects() }

// appendUnlessFenced reports a fenced answer as a repeat. One that may be a repeat goes alone, so as not to spoil a batch.
func (o *Outbox) appendUnlessFenced(ctx context.Context, msg *nats.Msg, fence string, hasRival bool) (repeated bool, err error) {
	if hasRival {
		repeated, err = o.batcher.AppendAlone(ctx, msg)
	} else {
		repeated, err = o.batcher.Append(ctx, msg)
	}
	if !journal.IsUnexpected(err) {
		return repeated, err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptPatience)
	defer cancel()
	if found, lookup := o.journal.Last(ctx, fence); found.Seq > 0 || lookup != nil {
		return lookup == nil, lookup
	}
	// The leader is an older server, in a cluster that is being upgraded. It checks the answer's own subject instead.
	msg.Header.Del(jetstream.ExpectedLastSubjSeqHeader)
	msg.Header.Del(jetstream.ExpectedLastSubjSeqSubjHeader)
	return o.journal.Append(ctx, msg)
}

// putUpFence does not fail the answer, which is stored: a user may lack the permission, or the stream the room.
func (o *Outbox) putUpFence(ctx context.Context, fence string) {
	ctx, cancel := context.WithTimeout(ctx, attemptPatience)
	defer cancel()
	_, _ = o.journal.Append(ctx, &nats.Msg{Subject: fence, Data: []byte("{}")}, jetstream.WithExpectLastSequencePerSubject(0))
}

// mayBeUnderWay reports whether a failed publish could still reach the stream.
func mayBeUnderWay(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return !refused && !errors.Is(err, jetstream.ErrNoStreamResponse)
}
