package local

import (
	"math"
	"slices"

	"github.com/tphakala/simd/i8"
)

// A linear layer multiplies bytes: each row of its weights, and each row of its input, is spread and then rounded to multiples
// of a step of its own.
//
// AVX2 multiplies twice as fast if it may add up in 16 bits, so the steps are chosen to make that safe. A block of
// blockColumns numbers is dealt, two at a time, into two groups, and the step keeps each group's Euclidean length within
// maxGroupLength. Rounding adds at most √32/2 to that. By the Cauchy-Schwarz inequality, the dot product of two groups
// is then under 181², which is under 2¹⁵.
const (
	blockColumns   = 64
	maxGroupLength = 178
	// leastStep keeps a row of zeros from being divided by zero.
	leastStep = 1e-20
)

type linear struct {
	// weights is in the order that the kernels want. steps and bias have one number an output.
	weights     []int8
	steps, bias []float32
}

// newLinear takes one row of weights an output.
func newLinear(k kernels, weights, bias []float32) *linear {
	inputs := len(weights) / len(bias)
	l, rounded := &linear{bias: bias}, make([]int8, len(weights))
	row := make([]float32, inputs)
	for original := range slices.Chunk(weights, inputs) {
		parts := k.spread(row, original)
		// AVX2 adds two neighbouring products in 16 bits too, with inputs that are shifted up to as much as 255.
		step := max(k.step(row), largestPairSum(row)/math.MaxInt8)
		i8.Quantize(rounded[len(l.steps)*inputs:], row, step, 0)
		l.steps = append(l.steps, step/float32(parts))
	}
	l.weights = k.pack(rounded, inputs)
	return l
}

func largestPairSum(row []float32) (largest float32) {
	for i := 1; i < len(row); i += 2 {
		if sum := float32(math.Abs(float64(row[i-1] + row[i]))); sum > largest {
			largest = sum
		}
	}
	return largest
}

// roundedRows is the input of a linear layer.
type roundedRows struct {
	values  []int8
	steps   []float32
	columns int
	// The rest is working memory.
	spread []float32
	rows   [][]int8
	sums   []int32
}

func (r *roundedRows) set(k kernels, m matrix) {
	r.values, r.steps, r.columns = resized(r.values, m.rows*m.columns), resized(r.steps, m.rows), m.columns
	r.spread = resized(r.spread, m.columns)
	for i := range m.rows {
		k.spread(r.spread, m.row(i))
		r.steps[i] = k.step(r.spread)
		k.round(r.row(i), r.spread, r.steps[i])
	}
}

func (r *roundedRows) row(i int) []int8 { return r.values[i*r.columns:][:r.columns] }
