package pipeline

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxActive bounds the events being handled. Beyond it they wait in the stream, where no deadline runs.
	maxActive = 128
	// A session is slow once it has held an event for slowAfter. Only slowShare of its events then count as active,
	// so that it cannot fill every place.
	slowAfter = 200 * time.Millisecond
	slowShare = 8
	// maxHeld and maxHeldBytes bound the events held, slow sessions' included.
	maxHeld      = 4096
	maxHeldBytes = 64 << 20
)

// held is the set of events that one consumer's handlers have. One goroutine admits them.
type held struct {
	released chan struct{}

	mu     sync.Mutex
	events map[jetstream.Msg]holding
	bytes  int
	// parked counts the events that did not count as active at the last look.
	parked   int
	lookedAt time.Time
}

type holding struct {
	session string
	since   time.Time
}

func newHeld() *held {
	return &held{released: make(chan struct{}, 1), events: map[jetstream.Msg]holding{}}
}

// admit waits until there is room for the event, and adds it.
func (h *held) admit(ctx context.Context, msg jetstream.Msg, session string) error {
	for !h.tryAdd(msg, session) {
		select {
		case <-h.released:
		case <-time.After(slowAfter / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (h *held) tryAdd(msg jetstream.Msg, session string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if len(h.events) >= maxActive && now.Sub(h.lookedAt) >= slowAfter/4 {
		h.parked, h.lookedAt = h.countParked(now), now
	}
	if len(h.events)-h.parked >= maxActive || len(h.events) >= maxHeld || h.bytes >= maxHeldBytes {
		return false
	}
	h.events[msg] = holding{session: session, since: now}
	h.bytes += len(msg.Data())
	return true
}

func (h *held) countParked(now time.Time) (parked int) {
	counts, slow := map[string]int{}, map[string]bool{}
	for _, each := range h.events {
		counts[each.session]++
		if now.Sub(each.since) >= slowAfter {
			slow[each.session] = true
		}
	}
	for session := range slow {
		if counts[session] > slowShare {
			// It may take as many again before the next look, so that what is queued behind it is reached soon.
			parked += 2*counts[session] - slowShare
		}
	}
	return parked
}

func (h *held) release(msg jetstream.Msg) {
	h.mu.Lock()
	delete(h.events, msg)
	h.bytes -= len(msg.Data())
	h.mu.Unlock()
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
