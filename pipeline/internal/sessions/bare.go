package sessions

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// bareEvents are the sequences of one session's inputs that were published without a session in their subject, by kind.
type bareEvents map[string][]uint64

func (b bareEvents) last(kinds ...string) (seq uint64) {
	for _, kind := range kinds {
		if seqs := b[kind]; len(seqs) > 0 {
			seq = max(seq, seqs[len(seqs)-1])
		}
	}
	return seq
}

func (s *Sessions) noteBare(session, kind string, seq uint64) {
	if s.bare[session] == nil {
		s.bare[session] = bareEvents{}
	}
	s.bare[session][kind] = append(s.bare[session][kind], seq)
	s.bareCount++
}

// BareBetween returns the sequences of a session's bare events of some kinds above after, up to and including through.
// Some may have been removed since.
func (s *Sessions) BareBetween(session string, kinds []string, after, through uint64) (between []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range kinds {
		seqs := s.bare[session][kind]
		from, _ := slices.BinarySearch(seqs, after+1)
		to, _ := slices.BinarySearch(seqs, through+1)
		between = append(between, seqs[from:max(from, to)]...)
	}
	slices.Sort(between)
	return between
}

// LastBare returns the sequence of a session's newest bare event, or 0.
func (s *Sessions) LastBare(session string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bare[session].last(subject.Inputs...)
}

// dropRemovedBare lets go of the bare events that have left the stream, once they are most of those remembered.
func (s *Sessions) dropRemovedBare(ctx context.Context) error {
	s.mu.Lock()
	remembered, through := s.bareCount, s.position.Seq
	s.mu.Unlock()
	if remembered == 0 {
		return nil
	}
	ns := s.journal.Namespace
	info, err := s.journal.Info(ctx, jetstream.WithSubjectFilter(ns.Event("*", "")))
	if err != nil {
		return err
	}
	span, stored := journal.Range{Subjects: ns.Events(subject.Inputs, ""), Through: through, HeadersOnly: true}, uint64(0)
	for _, name := range span.Subjects {
		stored += info.State.Subjects[name]
	}
	if remembered <= 2*stored {
		return nil
	}
	left := roaring64.New()
	if err := s.journal.Scan(ctx, span, func(record journal.Record) error { left.Add(record.Seq); return nil }); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.bare
	s.bare, s.bareCount = map[string]bareEvents{}, 0
	for session, events := range old {
		for kind, seqs := range events {
			for _, seq := range seqs {
				if seq > through || left.Contains(seq) {
					s.noteBare(session, kind, seq)
				}
			}
		}
	}
	return nil
}

// bareCounts returns how many bare events of each kind each session has.
func (s *Sessions) bareCounts() map[string]map[string]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := make(map[string]map[string]uint64, len(s.bare))
	for session, events := range s.bare {
		counts[session] = map[string]uint64{}
		for kind, seqs := range events {
			counts[session][kind] = uint64(len(seqs))
		}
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
