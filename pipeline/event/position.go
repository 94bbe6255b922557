package event

import "time"

// Position is an event's place in a log. The time tells it from another event that once had the same sequence.
type Position struct {
	Seq  uint64
	Time time.Time
}
