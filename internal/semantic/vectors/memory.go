package vectors

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tphakala/simd/i8"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Memory is the embedded store. It scans: that is exact, needs no graph to build, and is as fast as memory.
type Memory struct{}

// NewSet implements [Store].
func (Memory) NewSet(_ context.Context, _ string, dimensions int) (Set, error) {
	return &memorySet{dimensions: dimensions, slots: map[uint32]int{}}, nil
}

// Erase has nothing to do: an erasure makes every worker drop the session's index, and the set with it.
func (Memory) Erase(context.Context, string, event.Key, uint64) error { return nil }

// Check implements [Store].
func (Memory) Check(context.Context) error { return nil }

type memorySet struct {
	dimensions int

	mu sync.RWMutex
	// slots leads from an id to its place in the three slices.
	slots  map[uint32]int
	ids    []uint32
	scales []float32
	// values holds the vectors end to end, so that a scan reads memory in order.
	values []int8
}

func (s *memorySet) row(slot int) []int8 { return s.values[slot*s.dimensions:][:s.dimensions] }

func (s *memorySet) Add(_ context.Context, points []Point) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range points {
		s.remove(p.ID)
		s.slots[p.ID] = len(s.ids)
		s.ids, s.values, s.scales = append(s.ids, p.ID), append(s.values, p.Vector.values...), append(s.scales, p.Vector.scale)
	}
	return nil
}

func (s *memorySet) Remove(_ context.Context, ids []uint32) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		s.remove(id)
	}
	return nil
}

// remove fills the gap with the last point.
func (s *memorySet) remove(id uint32) {
	slot, found := s.slots[id]
	if !found {
		return
	}
	last := len(s.ids) - 1
	s.slots[s.ids[last]] = slot
	delete(s.slots, id)
	s.ids[slot], s.scales[slot] = s.ids[last], s.scales[last]
	copy(s.row(slot), s.row(last))
	s.ids, s.values, s.scales = s.ids[:last], s.values[:last*s.dimensions], s.scales[:last]
}

func (s *memorySet) Nearest(_ context.Context, query Vector, limit int, among []uint32) ([]Neighbour, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if among == nil {
		among = s.scan(query, limit+spareNeighbours)
	}
	best := newShortlist(limit)
	for _, id := range among {
		if slot, found := s.slots[id]; found {
			best.offer(id, query.Cosine(Vector{values: s.row(slot), scale: s.scales[slot]}))
		}
	}
	nearest := make([]Neighbour, len(best.trim()))
	for i, n := range best.points {
		slot := s.slots[n.id]
		nearest[i] = Neighbour{ID: n.id, Cosine: n.cosine, Vector: Vector{values: slices.Clone(s.row(slot)), scale: s.scales[slot]}}
	}
	return nearest, nil
}

// spareNeighbours is more than the rounding of a query can move a point by.
const spareNeighbours = 16

// scan goes by the query's rounded values, which takes half the work of its cosine.
func (s *memorySet) scan(query Vector, limit int) (ids []uint32) {
	best := newShortlist(limit)
	const batch = 64
	var (
		rows [batch][]int8
		dots [batch]int32
	)
	for first := 0; first < len(s.ids); first += batch {
		count := min(batch, len(s.ids)-first)
		for i := range count {
			rows[i] = s.row(first + i)
		}
		i8.DotProductBatch(dots[:], rows[:count], query.values)
		for i, dot := range dots[:count] {
			if score := float32(dot) * s.scales[first+i]; score >= best.bar {
				best.offer(s.ids[first+i], score)
			}
		}
	}
	for _, n := range best.trim() {
		ids = append(ids, n.id)
	}
	return ids
}

func (s *memorySet) MemoryBytes() int {
	const bookkeepingBytes = 32
	s.mu.RLock()
	defer s.mu.RUnlock()
	return cap(s.values) + len(s.ids)*bookkeepingBytes
}

// shortlist keeps the nearest of what it is offered. It sorts only when it has twice its limit.
type shortlist struct {
	points []scored
	limit  int
	bar    float32
}

// scored is a [Neighbour] without its vector, and so quicker to sort.
type scored struct {
	id     uint32
	cosine float32
}

func (a scored) compare(b scored) int {
	return cmp.Or(cmp.Compare(b.cosine, a.cosine), cmp.Compare(b.id, a.id))
}

func newShortlist(limit int) shortlist { return shortlist{limit: limit, bar: -math.MaxFloat32} }

func (l *shortlist) offer(id uint32, cosine float32) {
	if cosine < l.bar {
		return
	}
	l.points = append(l.points, scored{id, cosine})
	if len(l.points) >= 2*l.limit {
		l.trim()
	}
}

func (l *shortlist) trim() []scored {
	slices.SortFunc(l.points, scored.compare)
	if len(l.points) > l.limit {
		l.points, l.bar = l.points[:l.limit], l.points[l.limit].cosine
	}
	return l.points
}
