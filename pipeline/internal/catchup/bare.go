package catchup

import (
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// bareEvents are one session's inputs that were published without a session in their subject.
type bareEvents struct {
	seqs   []uint64
	counts map[string]uint64
}

func (s *Sessions) noteBare(session, kind string, seq uint64) {
	events := s.bare[session]
	if events == nil {
		events = &bareEvents{counts: map[string]uint64{}}
		s.bare[session] = events
	}
	events.seqs = append(events.seqs, seq)
	events.counts[kind]++
}

// bareBetween returns the sequences of a session's bare events above after, up to and including through.
func (s *Sessions) bareBetween(session string, after, through uint64) []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.bare[session]
	if events == nil || after >= through {
		return nil
	}
	from, _ := slices.BinarySearch(events.seqs, after+1)
	to, _ := slices.BinarySearch(events.seqs, through+1)
	return events.seqs[from:to:to] // only ever appended to, so safe to share
}

// LastBare returns the sequence of a session's newest bare event, or 0.
func (s *Sessions) LastBare(session string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if events := s.bare[session]; events != nil {
		return events.seqs[len(events.seqs)-1]
	}
	return 0
}

// bareCounts returns how many bare events of each kind each session has.
func (s *Sessions) bareCounts() map[string]map[string]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := make(map[string]map[string]uint64, len(s.bare))
	for session, events := range s.bare {
		counts[session] = maps.Clone(events.counts)
	}
	return counts
}

// Counts returns how many inputs of each kind each session has in the stream.
func (s *Sessions) Counts(ctx context.Context) (map[string]map[string]uint64, error) {
	sessions := s.bareCounts()
	for _, kind := range []string{subject.Created, subject.Result, subject.Knowledge} {
		info, err := s.journal.Info(ctx, jetstream.WithSubjectFilter(s.journal.Namespace.Event(kind, "*")))
		if err != nil {
			return nil, err
		}
		for name, count := range info.State.Subjects {
			_, session := s.journal.Namespace.Split(name)
			if subject.CheckSession(session) != nil {
				continue
			}
			if sessions[session] == nil {
				sessions[session] = map[string]uint64{}
			}
			sessions[session][kind] += count
		}
	}
	return sessions, nil
}
