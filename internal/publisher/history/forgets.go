package history

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Withdrawal takes back a result whose work turns out not to have been done.
func Withdrawal(session, id string) client.Outgoing {
	return client.Outgoing{Session: session, Input: event.Forget{Kind: event.KindResult, ID: id}, Header: nats.Header{subject.WithdrawalHeader: {"true"}}}
}

// Forgets is what people have made a session forget. The source of such a text still has it, and must not send it again.
type Forgets struct {
	// Named has the latest forget of each id.
	Named map[string]NamedForget
	// ClearedAt is when the whole session was last forgotten, and ErasedAt when it was last erased.
	ClearedAt, ErasedAt time.Time

	// Epoch and Through say how far which stream has been read.
	Epoch   string
	Through uint64
}

// NamedForget is a forget of one id. Its Kind is empty for every kind.
type NamedForget struct {
	Kind     string
	At       time.Time
	IsErased bool
}

// Update reads the newer forgets of the ids with a prefix. After an error, it can go on from where it stopped.
func (f *Forgets) Update(ctx context.Context, stream *journal.Journal, session, prefix string) error {
	tail, err := stream.Tail(ctx)
	if err != nil {
		return err
	}
	if f.Epoch != stream.Epoch || f.Through > tail.Seq {
		*f = Forgets{Epoch: stream.Epoch}
	}
	defer func() {
		maps.DeleteFunc(f.Named, func(id string, _ NamedForget) bool { return !strings.HasPrefix(id, prefix) })
	}()
	span := journal.Range{Subjects: subjectsOf(stream, session, subject.Forget), After: f.Through, Through: tail.Seq}
	return stream.Skim(ctx, span, func(record journal.Record) error {
		if e := inbound.Read(stream.Namespace, record); e.Session == session {
			f.apply(e)
		}
		f.Through = record.Seq
		return nil
	})
}

func subjectsOf(stream *journal.Journal, session string, kinds ...string) []string {
	return append(stream.Namespace.Events(kinds, session), stream.Namespace.Events(kinds, "")...)
}

func (f *Forgets) apply(e *inbound.Event) {
	forget, isForget := inbound.As[event.Forget](e)
	switch {
	case !isForget, e.Header.Get(subject.WithdrawalHeader) != "":
	case forget.All:
		f.ClearedAt = e.Time
		if forget.Erase {
			f.ErasedAt = e.Time
		}
	default:
		if f.Named == nil {
			f.Named = map[string]NamedForget{}
		}
		named := NamedForget{Kind: forget.Kind, At: e.Time, IsErased: forget.Erase}
		if earlier, known := f.Named[forget.ID]; known {
			named.IsErased = named.IsErased || earlier.IsErased
			if earlier.Kind != named.Kind {
				named.Kind = ""
			}
		}
		f.Named[forget.ID] = named
	}
}

// HasTurn reports whether a turn was forgotten, by itself or with its session.
func (f *Forgets) HasTurn(turn transcript.Reference) bool {
	_, isNamed := f.Named[turn.ID]
	return isNamed || turn.Began.Before(f.ClearedAt)
}

// Has reports whether a document was forgotten by its id.
func (f *Forgets) Has(key event.Key) bool {
	named, isNamed := f.Named[key.ID]
	return isNamed && (named.Kind == "" || named.Kind == key.Kind)
}
