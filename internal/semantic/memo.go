package semantic

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
)

// memoSize is how many of the latest vectors are remembered.
const memoSize = 4096

// Key is a hash of a model and a text.
type Key [16]byte

// Entry is a text on its way to a vector.
type Entry struct {
	Key Key
	vectors.Point
	text string
	// suspect says that the model keeps failing on this text or one beside it, while it answers its probes.
	suspect bool
}

func (e *Engine) keyOf(p *profile, purpose embed.Purpose, text string) Key {
	if e.traits.Symmetric {
		purpose = embed.Document
	}
	// The profile tells apart two models that a server has offered under one name.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %g %g %d %s", e.traits.Name, p.dimensions(), p.unrelated, p.spread, purpose, text))
	return Key(sum[:len(Key{})])
}

// memo remembers the latest vectors, and those under way. A task's text is wanted by each of its scopes, and again
// as a document.
type memo struct {
	latest *lru.Cache[Key, vectors.Vector]
	mu     sync.Mutex
	// underWay holds a channel that is closed when the attempt on a key ends.
	underWay map[Key]chan struct{}
}

func newMemo() *memo {
	latest, _ := lru.New[Key, vectors.Vector](memoSize) // fails only on a size below 1
	return &memo{latest: latest, underWay: map[Key]chan struct{}{}}
}

// fill gives an entry its vector, if that is known.
func (m *memo) fill(entry *Entry) (known bool) {
	entry.Vector, known = m.latest.Get(entry.Key)
	return known
}

// resolve fills in every entry: from memory, from another caller's attempt, or else with compute.
func (m *memo) resolve(ctx context.Context, entries []Entry, compute func([]*Entry) error) error {
	open := make([]*Entry, len(entries))
	for i := range entries {
		open[i] = &entries[i]
	}
	for len(open) > 0 {
		mine, others, attempt := m.claim(open)
		if len(mine) > 0 {
			err := compute(mine)
			m.settle(mine, err == nil)
			if err != nil {
				return err
			}
		}
		open = others
		if len(open) > 0 {
			select {
			case <-attempt:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// claim splits the unknown entries into those for the caller to compute, and those under way, with one's attempt.
func (m *memo) claim(entries []*Entry) (mine, others []*Entry, attempt <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, entry := range entries {
		if m.fill(entry) {
			continue
		}
		if running := m.underWay[entry.Key]; running != nil {
			others, attempt = append(others, entry), running
		} else {
			mine, m.underWay[entry.Key] = append(mine, entry), make(chan struct{})
		}
	}
	return mine, others, attempt
}

func (m *memo) settle(entries []*Entry, succeeded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, entry := range entries {
		if succeeded || entry.Vector.Dimensions() > 0 { // a failed call may have paid for some
			m.latest.Add(entry.Key, entry.Vector)
		}
		close(m.underWay[entry.Key])
		delete(m.underWay, entry.Key)
	}
}
