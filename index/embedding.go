package index

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/scrub"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// withVectors has the embedder, if there is one, follow a new state. The caller holds the write lock.
func (sl *slot) withVectors(own *state) *state {
	engine := sl.store.config.Semantic
	if engine == nil {
		return own
	}
	hold := &Index{slot: sl, incarnation: sl.incarnations}
	own.vectors = engine.Open(sl.session, func(from uint32, limit int) (passages []semantic.Passage, next uint32, err error) {
		sl.keepOpen()
		err = hold.read(func(s *state) (err error) {
			if s != own {
				return ErrReset
			}
			passages, next, err = s.passagesToEmbed(from, limit)
			return err
		})
		return passages, next, err
	})
	return own
}

// keepOpen counts embedding as use, so that a long backlog outlasts the idle time.
func (sl *slot) keepOpen() {
	sl.measure()
	sl.store.mu.Lock()
	defer sl.store.mu.Unlock()
	sl.lastUsed = time.Now()
	sl.store.recent.MoveToFront(sl.recency)
}

// updateVectors tells the embedder of the passages that have come, and of the records that have gone.
func (s *state) updateVectors(removed []*record) {
	if s.vectors == nil {
		return
	}
	var gone []uint32
	for _, r := range removed {
		for ordinal := r.first; ordinal < r.end(); ordinal++ {
			gone = append(gone, ordinal)
		}
	}
	s.vectors.Update(uint32(len(s.passages)), gone)
}

func (s *state) passagesToEmbed(from uint32, limit int) (passages []semantic.Passage, next uint32, err error) {
	var (
		current       *record
		heading, text string
	)
	for next = from; int(next) < len(s.passages) && len(passages) < limit; next++ {
		p := s.passages[next]
		if p.length == 0 || !hasVectors(p.record.document.Kind) {
			continue
		}
		if p.record != current {
			b, err := s.bodyOf(p.record)
			if err != nil {
				return nil, 0, err
			}
			current, text = p.record, b.text()
			heading = scrub.Secrets(b.heading()) // it may hold an id, which is stored as it came
			heading = heading[:runeStart(heading, maxHeadingBytes)]
		}
		var start uint32
		if next > current.first {
			start = s.passages[next-1].endByte
		}
		passages = append(passages, semantic.Passage{
			ID: next, Document: current.document.Key, Seq: current.seq, Text: joinParagraphs(heading, text[start:p.endByte]),
		})
	}
	return passages, next, nil
}

// hasVectors leaves out segments, which are restored by a rule on keywords, and code, which has many passages and
// is found by its names.
func hasVectors(kind string) bool { return kind != event.KindSegment && kind != event.KindCode }
