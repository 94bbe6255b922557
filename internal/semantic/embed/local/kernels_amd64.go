package local

import (
	"math"

	"github.com/tphakala/simd/cpu"
)

func fastestKernels(s settings) kernels {
	if cpu.HasAVX2() && cpu.HasFMA() && s.Width%blockColumns == 0 && s.InnerWidth%blockColumns == 0 && s.Width/s.Heads%tileColumns == 0 {
		return avx2{}
	}
	return portable{}
}

// avx2 needs whole blocks and whole tiles. Its methods check the bounds that the assembly does not.
type avx2 struct{}

func (avx2) spread(out, row []float32) int {
	spreadAVX2(out[:len(row)], row)
	return 8
}

func (avx2) step(row []float32) float32 { return stepFor(measureAVX2(row)) }

// round adds 128 to each byte, as the instruction that multiplies bytes takes one side unsigned.
func (avx2) round(out []int8, row []float32, step float32) { roundAVX2(out[:len(row)], row, 1/step) }

// packedBlockBytes is the size of one block of the weights of a tile's columns.
const packedBlockBytes = tileColumns * (4 + blockColumns)

// pack writes each block as lines that have four bytes for each of a tile's columns. The first line holds what the two
// groups' 16-bit sums start from, which cancels the 128 in each input. Each further line holds the next four weights.
func (avx2) pack(weights []int8, inputs int) []int8 {
	const lineBytes = 4 * tileColumns
	blocks := inputs / blockColumns
	packed := make([]int8, len(weights)/blockColumns/tileColumns*packedBlockBytes)
	for output := range len(weights) / inputs {
		for block := range blocks {
			from := weights[output*inputs+block*blockColumns:][:blockColumns]
			to := packed[(output/tileColumns*blocks+block)*packedBlockBytes+output%tileColumns*4:]
			var even, odd int16
			for line := range blockColumns / 4 {
				four := [4]int8(from[4*line:])
				*(*[4]int8)(to[(1+line)*lineBytes:]) = four
				even, odd = even+int16(four[0])+int16(four[1]), odd+int16(four[2])+int16(four[3])
			}
			even, odd = even*math.MinInt8, odd*math.MinInt8
			*(*[4]int8)(to) = [4]int8{int8(even), int8(even >> 8), int8(odd), int8(odd >> 8)}
		}
	}
	return packed
}

func (avx2) apply(out matrix, l *linear, in *roundedRows) {
	size := in.columns / blockColumns * packedBlockBytes
	// The weights of a tile's columns stay in the first-level cache while every token passes them.
	for column := 0; column < out.columns; column += tileColumns {
		weights, steps, bias := l.weights[column/tileColumns*size:][:size], (*[tileColumns]float32)(l.steps[column:]), (*[tileColumns]float32)(l.bias[column:])
		for row := 0; row < out.rows; row += tileRows {
			inputs := in.values[row*in.columns:][:tileRows*in.columns]
			applyAVX2(out.tile(row, column), out.stride, &inputs[0], in.columns, &weights[0], (*[tileRows]float32)(in.steps[row:]), steps, bias)
		}
	}
}

func (avx2) multiply(out, tile, by matrix) {
	_, _ = tile.row(tileRows-1), by.row(tile.columns - 1)[out.columns-1]
	for column := 0; column < out.columns; column += tileColumns {
		multiplyAVX2(out.tile(0, column), out.stride, &tile.values[0], tile.stride, &by.values[column], by.stride, tile.columns)
	}
}

// arrange puts the rows side by side, where they do not push each other out of the cache.
func (avx2) arrange(out *matrix, m matrix) {
	out.resize(m.rows, m.columns)
	for i := range m.rows {
		copy(out.row(i), m.row(i))
	}
}

func (k avx2) mix(out, tile, arranged matrix) { k.multiply(out, tile, arranged) }

func (avx2) exponentiate(row []float32) float32 { return exponentiateAVX2(row) }

func (avx2) gelu(row []float32) { geluAVX2(row) }

// tile returns a tile's first number, and panics unless the matrix has its last.
func (m matrix) tile(row, column int) *float32 {
	_ = m.row(row + tileRows - 1)[column+tileColumns-1]
	return &m.values[row*m.stride+column]
}

// floatConstants is read by the assembly, in this order. It works with powers of 2, and the polynomial is within 0.0001
// of 2ˣ between -½ and ½.
//
//nolint:unused // the linter does not read assembly
var floatConstants = [...]float32{
	0.99992807, 0.69326099, 0.24261112, 0.05517167,
	math.Log2E, -negligibleExponent * math.Log2E, negligibleExponent * math.Log2E,
	3 << 22, // adding this rounds a number, and leaves it in the lowest bits
	-geluSlope * math.Log2E, -geluCubic * math.Log2E, 1,
}

//go:noescape
func spreadAVX2(out, row []float32)

//go:noescape
func measureAVX2(row []float32) (magnitude, squares float32)

//go:noescape
func roundAVX2(out []int8, row []float32, factor float32)

//go:noescape
func applyAVX2(out *float32, stride int, in *int8, inputs int, weights *int8, inSteps *[tileRows]float32, steps, bias *[tileColumns]float32)

//go:noescape
func multiplyAVX2(out *float32, outStride int, tile *float32, tileStride int, by *float32, byStride, depth int)

//go:noescape
func exponentiateAVX2(row []float32) (sum float32)

//go:noescape
func geluAVX2(row []float32)
