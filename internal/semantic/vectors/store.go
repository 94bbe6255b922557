package vectors

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Store keeps one set of vectors for each open session. Like an index, it can be rebuilt at any time.
type Store interface {
	// NewSet returns an empty set, which replaces this worker's earlier one for the session.
	NewSet(ctx context.Context, session string, dimensions int) (Set, error)
	// Erase removes what any worker stored of a document before a sequence. An empty kind or id stands for all.
	Erase(ctx context.Context, session string, document event.Key, before uint64) error
	// Check reports whether the store can be reached.
	Check(ctx context.Context) error
}

// Set is one session's vectors. It is safe for concurrent use, and a search sees every change that has returned.
type Set interface {
	// Add replaces a point that has the same id.
	Add(ctx context.Context, points []Point) error
	Remove(ctx context.Context, ids []uint32) error
	// Nearest returns up to limit points, in the order of [NearestFirst]. Unless among is nil, it looks only there.
	Nearest(ctx context.Context, query Vector, limit int, among []uint32) ([]Neighbour, error)
	// MemoryBytes is what the set holds of this process's heap.
	MemoryBytes() int
}

// Point is a passage's vector. Document and Seq are for erasure.
type Point struct {
	ID       uint32
	Vector   Vector
	Document event.Key
	Seq      uint64
}

// Neighbour is a point that a search found.
type Neighbour struct {
	ID     uint32
	Cosine float32
	Vector Vector
}

// NearestFirst orders by cosine, and then puts the higher id first.
func NearestFirst(a, b Neighbour) int {
	return scored{a.ID, a.Cosine}.compare(scored{b.ID, b.Cosine})
}
