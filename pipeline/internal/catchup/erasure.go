package catchup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Erasure is a forget that also removes bytes.
//
// Bleve keeps a deleted document's bytes until some later merge. So the session's index is dropped, and rebuilt
// without the events that the erasure covers, whether or not they have left the stream yet.
type Erasure struct {
	event.Forget
	Seq uint64
}

// Covers reports whether the erasure removes an input of its session. A nil input is an invalid one.
// Forgets stay: they hold only ids, and an absent worker must still find them.
func (e Erasure) Covers(seq uint64, input event.Input) bool {
	if _, isForget := input.(event.Forget); isForget || seq >= e.Seq {
		return false
	}
	if e.All || input == nil {
		return e.All
	}
	key, _ := document.KeyOf(seq, input)
	return document.Forgets(e.Forget).Names(key)
}

func (s *Sessions) noteErasure(session string, record journal.Record) bool {
	input, _ := inbound.Parse(s.journal.Namespace, record)
	forget, valid := input.(event.Forget)
	if !valid || !forget.Erase {
		return false
	}
	if forget.All {
		s.erasures[session] = nil // it covers all that they did
	}
	s.erasures[session] = append(s.erasures[session], Erasure{Forget: forget, Seq: record.Seq})
	return true
}

func erased(erasures []Erasure, seq uint64, input event.Input) bool {
	return slices.ContainsFunc(erasures, func(e Erasure) bool { return e.Covers(seq, input) })
}

// honourMissedErasures drops the indexes of the sessions erased since this worker last started.
// It does not wait for their next task, which may never come.
func (s *Sessions) honourMissedErasures() {
	path := filepath.Join(s.config.Dir, "erased-through")
	text, _ := os.ReadFile(path) // without it, every erasure is honoured again
	honoured, _ := strconv.ParseUint(string(text), 10, 64)
	if honoured > s.position.Seq {
		honoured = 0
	}
	for session, erasures := range s.erasures {
		if erasures[len(erasures)-1].Seq <= honoured {
			continue
		}
		if err := s.config.Store.Drop(session); err != nil {
			s.config.Logger.Error("could not remove an erased session's index", "session", session, "error", err)
			return
		}
	}
	if len(s.erasures) > 0 {
		_ = os.WriteFile(path, strconv.AppendUint(nil, s.position.Seq, 10), 0o600)
	}
}
