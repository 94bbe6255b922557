package session

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// former is an input from before a forget of the whole session. An erasure must still find it, but its id must not
// outlast a purge of the log, so only a hash is kept.
type former struct {
	Seq, IDHash uint64
	Kind        string
	Invalid     bool
}

func hashOf(id string) uint64 {
	sum := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(sum[:])
}

// forgetEverything leaves of the documents only what an erasure needs.
func (s *State) forgetEverything(erase bool) {
	all := document.Selection{All: true}
	for key, h := range s.History.Select(all) {
		for _, version := range h.Versions {
			s.Former = append(s.Former, former{Seq: version.Seq, IDHash: hashOf(key.ID), Kind: key.Kind})
		}
	}
	for key, seqs := range s.Invalid.Select(all) {
		for _, seq := range seqs {
			s.Former = append(s.Former, former{Seq: seq, IDHash: hashOf(key.ID), Kind: key.Kind, Invalid: true})
		}
	}
	clear(s.History)
	clear(s.Invalid)
	if erase {
		for _, input := range s.Former {
			s.Nameless = append(s.Nameless, input.Seq)
		}
		s.Former = nil
	}
}

// formerNamed lists those that a forget names.
func (s *State) formerNamed(forget event.Forget) (seqs []uint64) {
	hash := hashOf(forget.ID)
	for _, input := range s.Former {
		if !forget.All && input.IDHash != hash {
			continue
		}
		named := document.Forgets(forget)
		if input.Invalid {
			named = byTypeOfEvent(named)
		}
		if named.Names(event.Key{Kind: input.Kind, ID: forget.ID}) {
			seqs = append(seqs, input.Seq)
		}
	}
	return seqs
}

// byTypeOfEvent selects among invalid inputs, whose kind of knowledge is not known.
func byTypeOfEvent(named document.Selection) document.Selection {
	if named.Kind != "" && named.Kind != event.KindTask && named.Kind != event.KindResult {
		named.Kind = event.KindKnowledge
	}
	return named
}
