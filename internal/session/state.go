// Package session works out what one session holds from its log: which events make up each document, how far each task
// has come, when each wait ends, and which agent holds which task.
//
// A [State] does no I/O, holds no text and reads no clock. So everyone who applies the same events comes to the same
// answers: the workers, the library, the export and the replay.
package session

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// State is one session, as far as its events have been applied. It is not safe for concurrent use.
type State struct {
	facts
	// deadlines holds the waits that have not ended.
	deadlines deadlines
	// ids lists the tasks. The first sortedIDs of them are in order.
	ids       []string
	sortedIDs int
	// running counts the claims that hold, and changed has the ids for [State.TakeChanged].
	running int
	changed map[string]struct{}
	// change collects what the call that is running has changed.
	change Change
	// searches numbers the searches for a cycle, from 1.
	searches uint64
}

// facts is what a snapshot holds. The rest of a [State] follows from it.
type facts struct {
	// WaitLimit is how long a task waits that names no limit.
	WaitLimit time.Duration
	Last      event.Position
	// Events counts the applied events, and EventsForgotten those of them up to the last forget of the whole session.
	Events, EventsForgotten int

	// History has every document that the session has held, also those that are forgotten, until all of it is. Former then has their events.
	History document.Table[*history]
	Former  []former
	// Invalid has the inputs that were rejected, by the type of event and the id that could be read.
	Invalid document.Table[[]uint64]
	// Nameless has the events that only an erasure of the whole session names: claims, and all before the last such erasure.
	Nameless []uint64
	// Obsolete has the versions of synced files that have been replaced or forgotten, in that order.
	Obsolete []obsolete
	// ForgottenAt is the last forget of the whole session. ForgetAt is the last forget of any part, and ErasedAt the last erasure.
	ForgottenAt, ForgetAt, ErasedAt uint64

	Tasks map[string]*Task
	// Waits has every publication that asked to wait, by its sequence.
	Waits map[uint64]*Wait
	// Claims has every claim by its sequence.
	Claims map[uint64]*Claim
	// Joined has the queues that agents have used here, each with the time from which its tasks count as new.
	Joined map[string]time.Time
}

// Change is what one event did to its session.
type Change struct {
	// Removed lists the events that no longer make up a document.
	Removed []uint64
	// Ended lists the waits that ended.
	Ended []Wait
	// Reindex says that earlier results now belong to other attempts, so an index of them must be built again.
	Reindex bool
}

// New returns an empty session, in which a task that names no limit waits for waitLimit.
func New(waitLimit time.Duration) *State {
	return &State{facts: facts{
		WaitLimit: waitLimit,
		History:   document.Table[*history]{},
		Invalid:   document.Table[[]uint64]{},
		Tasks:     map[string]*Task{},
		Waits:     map[uint64]*Wait{},
		Claims:    map[uint64]*Claim{},
		Joined:    map[string]time.Time{},
	}}
}

// Position returns the place of the last applied event.
func (s *State) Position() event.Position { return s.Last }

// LastErasure returns the sequence of the newest erasure of any part of the session, or 0.
func (s *State) LastErasure() uint64 { return s.ErasedAt }

// LastForget returns the sequence of the newest forget, or 0.
func (s *State) LastForget() uint64 { return s.ForgetAt }

// Size counts the applied events, which is the cost of working the state out again.
func (s *State) Size() int { return s.Events }

// Weight measures the state's memory in events. One from before a forget of the whole session takes about a tenth.
func (s *State) Weight() int { return s.Events - s.EventsForgotten*9/10 }

// Apply takes the session's next event. A nil input only moves the position, and an event at or below it is ignored.
func (s *State) Apply(at event.Position, input event.Input) Change {
	return s.apply(Origin{}, at, input)
}

func (s *State) apply(origin Origin, at event.Position, input event.Input) Change {
	if !s.advance(at) {
		return Change{}
	}
	switch input := input.(type) {
	case event.Task:
		s.publish(input, origin)
	case event.Result:
		s.finish(input)
	case event.Knowledge:
		s.addVersion(input, Version{Synced: document.IsSynced(input)})
	case event.Forget:
		s.forgetDocuments(input)
		s.forgetTasks(input)
	}
	return s.takeChange()
}

// advance reports false for an event that has been applied.
func (s *State) advance(at event.Position) bool {
	if at.Seq <= s.Last.Seq {
		return false
	}
	s.Last = at
	s.Events++
	s.expire(at.Time)
	return true
}

// Reject takes an invalid event. Its bytes are in the log all the same, so an erasure must find it. The type of event is
// [event.KindTask], [event.KindResult], [event.KindKnowledge], or "" for a forget.
func (s *State) Reject(at event.Position, typeOfEvent string, ids ...string) Change {
	if at.Seq <= s.Last.Seq {
		return Change{}
	}
	for _, id := range ids {
		s.Invalid.Put(event.Key{Kind: typeOfEvent, ID: id}, append(s.Invalid[typeOfEvent][id], at.Seq))
	}
	return s.Apply(at, nil)
}

// Expire ends the waits whose limit has passed. Every event that was stored before now must have been applied.
func (s *State) Expire(now time.Time) Change {
	s.expire(now)
	return s.takeChange()
}

func (s *State) takeChange() Change {
	change := s.change
	s.change = Change{}
	return change
}
