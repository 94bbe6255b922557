package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// A full stream refuses every event, also the erasure that would make room. Raising its limit for a moment is no way out,
// since the server drops the oldest events when the limit comes down again. So a publisher repeats the request with a
// header, and a worker that overhears it erases just enough of what it names for the request to be stored.

// maxOverheard bounds the requests that wait for room. Their publishers repeat any more.
const maxOverheard = 64

var errTooSmall = errors.New("what it names, and every consumer has read, is smaller than the request itself")

func (m *Manager) makeRoomForErasures(ctx context.Context) {
	ns, refused := m.Journal.Namespace, make(chan *nats.Msg, maxOverheard)
	queue := fmt.Sprintf("shard-%d-of-%d", m.Shard.Index, m.Shard.Of)
	_ = retry.Forever(ctx, m.Logger, "listen for refused erasures", func() error {
		return m.Journal.Overhear(ctx, ns.Event(subject.Forget, "*"), queue, func(msg *nats.Msg) {
			if msg.Header.Get(subject.MakeRoomHeader) != "" {
				select {
				case refused <- msg:
				default:
				}
			}
		})
	})
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-refused:
			m.makeRoomFor(ctx, msg)
		}
	}
}

func (m *Manager) makeRoomFor(ctx context.Context, msg *nats.Msg) {
	ns, id := m.Journal.Namespace, msg.Header.Get(jetstream.MsgIDHeader)
	_, session := ns.Split(msg.Subject)
	input, _ := inbound.ParseBody(subject.Forget, session, msg.Data)
	forget, _ := input.(event.Forget)
	if !forget.Erase || id == "" || !m.Shard.Owns(session) { // without an id, it could be stored twice
		return
	}
	request := &nats.Msg{Subject: msg.Subject, Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: msg.Data}
	if err := m.storeInFullStream(ctx, session, forget, request); err != nil && ctx.Err() == nil {
		m.Logger.Warn("could not make room for an erasure in the full stream", "session", session, "error", err)
	}
}

// storeInFullStream stores a forget, and erases the oldest of the inputs that it names until there is room for it.
func (m *Manager) storeInFullStream(ctx context.Context, session string, forget event.Forget, request *nats.Msg) error {
	store := func() error {
		_, err := m.Journal.Append(ctx, request)
		return err
	}
	if err := store(); !journal.IsOutOfRoom(err) {
		return err
	}
	newest, err := m.Sessions.Newest(ctx, session)
	if err != nil {
		return err
	}
	free, p, err := m.freeInputs(ctx, session, forget, newest)
	if err != nil {
		return err
	}
	// Nothing is erased unless that will do: the indexes would keep what the stream has lost.
	const framingBytes = 4
	needed := request.Size() + framingBytes
	for _, t := range free {
		needed -= t.bytes
	}
	if needed > 0 {
		return errTooSmall
	}
	for _, t := range free {
		if err := m.overwrite(ctx, session, "room."+session, p, []target{t}); err != nil {
			return err
		}
		if err := store(); !journal.IsOutOfRoom(err) {
			return err
		}
	}
	// Other publishers have taken the room. The request must still be stored, now that its events are gone.
	return retry.For(ctx, m.EraseWait, store)
}

// MakeRoomForAnswers is for an erasure that is held up by the answers of the tasks whose waits have ended. If the stream is
// too full for those, it erases the inputs that need not wait for them.
func (m *Manager) MakeRoomForAnswers(ctx context.Context, d answer.Delivery, forget event.Forget) error {
	if !forget.Erase || m.Journal.Adopted || !journal.IsOutOfRoom(m.Outbox.Health()) {
		return nil
	}
	free, p, err := m.freeInputs(ctx, d.Session, forget, d.Position)
	if err != nil {
		return err
	}
	return m.overwrite(ctx, d.Session, "room."+d.Session, p, free)
}

// freeInputs lists the inputs up to newest that a forget names, and that nobody still needs.
func (m *Manager) freeInputs(ctx context.Context, session string, forget event.Forget, newest journal.Position) (free []target, p progress, err error) {
	seqs, err := m.inputsNamed(ctx, session, forget, newest)
	if err == nil {
		free, err = m.targetsAmong(ctx, session, slices.DeleteFunc(seqs, m.Waiting.Has))
	}
	if err == nil {
		p, err = m.consumers.progress(ctx, newest.Seq)
	}
	free, _, _ = p.sort(m.Journal.Namespace, newest.Seq+1, free)
	return free, p, err
}
