package answer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxActive bounds the events being handled. Beyond it they wait in the stream, where no deadline runs.
	maxActive = 128
	// A session is stalled once none of its events has finished for stalledAfter. Only stalledShare of them then count
	// as active, so that it cannot fill every place. One that is merely busy gets no more: that would only add load.
	stalledAfter = 200 * time.Millisecond
	stalledShare = 8
	// maxHeld and maxHeldBytes bound the events held, stalled sessions' included.
	maxHeld      = 4096
	maxHeldBytes = 64 << 20
	// Events that have stepped aside to wait are not active, and may take half of that.
	maxAside      = maxHeld / 2
	maxAsideBytes = maxHeldBytes / 2
)

// held is the set of events that one consumer's handlers have. One goroutine admits them.
type held struct {
	released chan struct{}

	mu       sync.Mutex
	events   map[*nats.Msg]*share
	sessions map[string]*share
	bytes    int
	// aside is the share of the events that have stepped aside, whatever their session.
	aside      share
	asideBytes int
}

// share is what one session holds.
type share struct {
	session string
	events  int
	movedAt time.Time
}

func newHeld() *held {
	return &held{released: make(chan struct{}, 1), events: map[*nats.Msg]*share{}, sessions: map[string]*share{}}
}

// admit waits until there is room for the event, and adds it.
func (h *held) admit(ctx context.Context, msg *nats.Msg, session string) error {
	for !h.tryAdd(msg, session) {
		select {
		case <-h.released:
		case <-time.After(stalledAfter / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (h *held) tryAdd(msg *nats.Msg, session string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.events) >= maxHeld || h.bytes >= maxHeldBytes || len(h.events) >= maxActive && h.active() >= maxActive {
		return false
	}
	own := h.sessions[session]
	if own == nil {
		own = &share{session: session, movedAt: time.Now()}
		h.sessions[session] = own
	}
	own.events++
	h.events[msg] = own
	h.bytes += len(msg.Data)
	return true
}

func (h *held) active() (events int) {
	stalledSince := time.Now().Add(-stalledAfter)
	for _, each := range h.sessions {
		if each.movedAt.Before(stalledSince) {
			events += min(each.events, stalledShare)
		} else {
			events += each.events
		}
	}
	return events
}

func (h *held) stepAside(msg *nats.Msg) bool {
	defer h.signal()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events[msg] == &h.aside {
		return true
	}
	if h.aside.events >= maxAside || h.asideBytes >= maxAsideBytes {
		return false
	}
	h.leaveShare(msg)
	h.events[msg] = &h.aside
	h.aside.events++
	h.asideBytes += len(msg.Data)
	return true
}

func (h *held) release(msg *nats.Msg) {
	defer h.signal()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaveShare(msg)
	delete(h.events, msg)
	h.bytes -= len(msg.Data)
}

func (h *held) leaveShare(msg *nats.Msg) {
	own := h.events[msg]
	own.events, own.movedAt = own.events-1, time.Now()
	if own == &h.aside {
		h.asideBytes -= len(msg.Data)
	} else if own.events == 0 {
		delete(h.sessions, own.session)
	}
}

// signal tells admit that there may be room.
func (h *held) signal() {
	select {
	case h.released <- struct{}{}:
	default:
	}
}

// keepAlive tells the server that the held events are still being worked on, until ctx ends.
func (h *held) keepAlive(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		h.mu.Lock()
		messages := slices.Collect(maps.Keys(h.events))
		h.mu.Unlock()
		for _, msg := range messages {
			_ = msg.InProgress() // at worst it is delivered again, and recognised
		}
	}
}
