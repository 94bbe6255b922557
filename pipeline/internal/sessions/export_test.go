package sessions

import "time"

// ProgressedAt is the time from which a stall of the session's index is counted.
func (s *Sessions) ProgressedAt(id string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Unix(0, s.actors[id].indexingSince.Load())
}
