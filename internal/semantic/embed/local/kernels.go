package local

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

// A product is computed in tiles, so its rows and columns are padded to multiples of these.
const (
	tileRows    = 6
	tileColumns = 16
)

// kernels are the loops in which the encoder spends its time.
type kernels interface {
	// spread writes a row's Hadamard transform, over up to eight equal parts. That shares out the few large numbers that
	// would make the row's step coarse. Dot products stay the same, times the number of parts.
	spread(out, row []float32) (parts int)
	// step returns the finest step to which a row may be rounded, and round writes the row as a linear layer's input.
	step(row []float32) float32
	round(out []int8, row []float32, step float32)
	// pack puts rows of weights in the order in which apply reads them.
	pack(weights []int8, inputs int) []int8
	// apply writes a linear layer's output for each row of its input.
	apply(out matrix, l *linear, in *roundedRows)
	// multiply writes the product of a tile's rows and a matrix.
	multiply(out, tile, by matrix)
	// mix is multiply for a matrix of few columns, which arrange has laid out.
	mix(out, tile, arranged matrix)
	arrange(out *matrix, m matrix)
	// exponentiate is softmax without the division, and returns what to divide by.
	exponentiate(row []float32) (sum float32)
	// gelu uses the usual cubic approximation, written with a sigmoid. It is within 0.0005 of the exact function.
	gelu(row []float32)
}

// negligibleExponent keeps exponentials away from subnormal numbers, on which processors are a hundred times slower.
const negligibleExponent = 30

// The argument of gelu's sigmoid is geluSlope·x + geluCubic·x³.
const (
	geluSlope = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic = 0.044715 * geluSlope
)

// portable runs anywhere, and for any sizes. Its library has vector instructions for x86-64 and ARM64.
type portable struct{}

func (portable) spread(out, row []float32) (parts int) {
	copy(out, row)
	for parts = 1; parts < 8 && len(row)%(2*parts) == 0; parts *= 2 {
		for part := range slices.Chunk(out, len(row)/parts) {
			for i, right := 0, part[len(part)/2:]; i < len(right); i++ {
				part[i], right[i] = part[i]+right[i], part[i]-right[i]
			}
		}
	}
	return parts
}

func (portable) step(row []float32) float32 {
	var longest float32
	for block := range slices.Chunk(row, blockColumns) {
		var even, odd float32
		for ; len(block) >= 4; block = block[4:] {
			even, odd = even+(block[0]*block[0]+block[1]*block[1]), odd+(block[2]*block[2]+block[3]*block[3])
		}
		longest = max(longest, even, odd)
	}
	return stepFor(f32.MaxAbs(row), longest)
}

// stepFor takes a row's largest magnitude, and its groups' largest sum of squares.
func stepFor(magnitude, squares float32) float32 {
	return max(magnitude/math.MaxInt8, float32(math.Sqrt(float64(squares)))/maxGroupLength, leastStep)
}

func (portable) round(out []int8, row []float32, step float32) { i8.Quantize(out, row, step, 0) }

func (portable) pack(weights []int8, _ int) []int8 { return weights }

func (portable) apply(out matrix, l *linear, in *roundedRows) {
	// A block of weights stays in the first-level cache while every token passes it.
	// The library multiplies four rows at a time.
	const blockBytes = 24 << 10
	block := max(4, blockBytes/in.columns&^3)
	for first := 0; first < out.columns; first += block {
		count := min(block, out.columns-first)
		in.rows = slices.AppendSeq(in.rows[:0], slices.Chunk(l.weights[first*in.columns:][:count*in.columns], in.columns))
		in.sums = resized(in.sums, count)
		for i, step := range in.steps {
			i8.DotProductBatch(in.sums, in.rows, in.row(i))
			f32.Int32ToFloat32Scale(out.row(i)[first:], in.sums, step)
		}
	}
	for i := range out.rows {
		f32.FMA(out.row(i), out.row(i), l.steps, l.bias)
	}
}

func (portable) multiply(out, tile, by matrix) {
	for i := range out.rows {
		sums := out.row(i)
		clear(sums)
		for j, factor := range tile.row(i) {
			f32.AddScaled(sums, factor, by.row(j))
		}
	}
}

// arrange transposes, as the rows are too short for a call of the library to pay.
func (portable) arrange(out *matrix, m matrix) {
	out.resize(m.columns, m.rows)
	m.transposeTo(*out)
}

func (portable) mix(out, tile, arranged matrix) {
	for i := range out.rows {
		f32.DotProductStrided(out.row(i), arranged.values, tile.row(i), arranged.rows, arranged.columns, arranged.stride)
	}
}

func (portable) exponentiate(row []float32) float32 {
	f32.AddScalar(row, row, -f32.Max(row))
	f32.Clamp(row, row, -negligibleExponent, 0)
	f32.ExpInPlace(row)
	return f32.Sum(row)
}

func (portable) gelu(row []float32) {
	var scratch [512]float32
	for x := range slices.Chunk(row, len(scratch)) {
		gate := scratch[:len(x)]
		f32.Mul(gate, x, x)
		f32.Affine(gate, gate, geluCubic, geluSlope)
		f32.Mul(gate, gate, x)
		f32.Clamp(gate, gate, -negligibleExponent, negligibleExponent)
		f32.SigmoidInPlace(gate)
		f32.Mul(x, x, gate)
	}
}
