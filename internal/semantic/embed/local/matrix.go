package local

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
)

// linear holds one row of weights an output.
type linear struct{ weights, bias []float32 }

// apply writes the layer's output for each row of in.
func (l linear) apply(out, in []float32) {
	// A block of weights stays in the first-level cache while every token passes it, which triples the speed.
	// The library multiplies four rows at a time.
	const blockFloats = 6 << 10
	outputs := len(l.bias)
	inputs := len(l.weights) / outputs
	block := max(4, blockFloats/inputs&^3)
	for first := 0; first < outputs; first += block {
		weights, rows := l.weights[first*inputs:], min(block, outputs-first)
		for from, to := 0, first; from < len(in); from, to = from+inputs, to+outputs {
			f32.DotProductStrided(out[to:], weights, in[from:from+inputs], rows, inputs, inputs)
		}
	}
	for row := range slices.Chunk(out, outputs) {
		f32.Add(row, row, l.bias)
	}
}

type layerNorm struct {
	gain, bias []float32
	epsilon    float32
}

// addAndApply adds to a matrix, and then normalises each of its rows.
func (n layerNorm) addAndApply(matrix, addend []float32) {
	f32.Add(matrix, matrix, addend)
	for row := range slices.Chunk(matrix, len(n.gain)) {
		f32.AddScalar(row, row, -f32.Mean(row))
		variance := f32.SumOfSquares(row) / float32(len(row))
		f32.Scale(row, row, float32(1/math.Sqrt(float64(variance+n.epsilon))))
		f32.FMA(row, row, n.gain, n.bias)
	}
}

// gelu uses the usual cubic approximation, written with a sigmoid. It is within 0.0005 of the exact function.
func gelu(values, scratch []float32) {
	const slope = 2 * math.Sqrt2 / math.SqrtPi
	for x := range slices.Chunk(values, len(scratch)) {
		gate := scratch[:len(x)]
		f32.Mul(gate, x, x)
		f32.Affine(gate, gate, 0.044715*slope, slope)
		f32.Mul(gate, gate, x)
		f32.Clamp(gate, gate, -negligibleExponent, negligibleExponent)
		f32.SigmoidInPlace(gate)
		f32.Mul(x, x, gate)
	}
}

// negligibleExponent keeps exponentials away from subnormal numbers, on which processors are a hundred times slower.
const negligibleExponent = 30

func softmax(values []float32) {
	f32.AddScalar(values, values, -f32.Max(values))
	f32.Clamp(values, values, -negligibleExponent, 0)
	f32.ExpInPlace(values)
	f32.Scale(values, values, 1/f32.Sum(values))
}

func transpose(out, in []float32, columns int) {
	rows := len(in) / columns
	for row := range rows {
		for column, value := range in[row*columns:][:columns] {
			out[column*rows+row] = value
		}
	}
}
