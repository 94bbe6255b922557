package semantic

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
)

// Neighbourhood holds the passages nearest to a query.
type Neighbourhood struct {
	profile *profile
	query   vectors.Vector
	found   []vectors.Neighbour
}

// Neighbour is a passage near a query.
type Neighbour struct {
	ID uint32
	// Similarity is about 0 for a text on another matter and 1 for the same matter in other words, whatever the model.
	Similarity float32
	// Contrast is the cosine with the query, once the neighbours' mean is taken from both. All tickets of one project
	// are similar, and this shows which share more with the query than the project.
	Contrast float32
}

// imaginedNeighbours is how many texts on other matters steady the mean of a few neighbours.
const imaginedNeighbours = 5

// Len counts the passages.
func (n Neighbourhood) Len() int { return len(n.found) }

// LeastSimilarity is that of the farthest passage. There must be one.
func (n Neighbourhood) LeastSimilarity() float32 {
	return n.profile.similarity(n.found[len(n.found)-1].Cosine)
}

// Admitted returns some of the passages, the nearest first. The others play no part in their contrasts.
func (n Neighbourhood) Admitted(admits func(id uint32) bool) (neighbours []Neighbour) {
	var directions [][]float32
	mean := slices.Clone(n.profile.centre)
	f32.Scale(mean, mean, imaginedNeighbours)
	for _, found := range n.found {
		if admits(found.ID) {
			direction := found.Vector.Floats()
			f32.Add(mean, mean, direction)
			directions = append(directions, direction)
			neighbours = append(neighbours, Neighbour{ID: found.ID, Similarity: n.profile.similarity(found.Cosine)})
		}
	}
	f32.Scale(mean, mean, 1/float32(len(neighbours)+imaginedNeighbours))

	query := n.query.Floats()
	f32.Sub(query, query, mean)
	for i, direction := range directions {
		f32.Sub(direction, direction, mean)
		if squares := f32.SumOfSquares(query) * f32.SumOfSquares(direction); squares > 0 {
			neighbours[i].Contrast = f32.DotProduct(query, direction) / float32(math.Sqrt(float64(squares)))
		}
	}
	return neighbours
}
