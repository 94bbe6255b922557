package local

import (
	"math"
	"slices"

	"github.com/tphakala/simd/f32"
)

// matrix is a view of rows of numbers, whose starts are stride apart.
type matrix struct {
	values                []float32
	rows, columns, stride int
}

func (m matrix) row(i int) []float32 { return m.values[i*m.stride:][:m.columns] }

func (m matrix) rowsFrom(first, count int) matrix {
	return matrix{m.values[first*m.stride:], count, m.columns, m.stride}
}

func (m matrix) columnsFrom(first, count int) matrix {
	return matrix{m.values[first:], m.rows, count, m.stride}
}

// resize reuses the matrix's memory, and leaves any numbers in it.
func (m *matrix) resize(rows, columns int) {
	*m = matrix{resized(m.values, rows*columns), rows, columns, columns}
}

func resized[T any](values []T, size int) []T { return slices.Grow(values[:0], size)[:size] }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// transposeTo writes each row as a column of out.
func (m matrix) transposeTo(out matrix) {
	i := 0
	// Four rows at a time visit each of out's cache lines a quarter as often.
	for ; i+4 <= m.rows; i += 4 {
		a, b, c, d := m.row(i), m.row(i+1), m.row(i+2), m.row(i+3)
		for j := range a {
			to := out.values[j*out.stride+i:][:4]
			to[0], to[1], to[2], to[3] = a[j], b[j], c[j], d[j]
		}
	}
	for ; i < m.rows; i++ {
		at := i
		for _, value := range m.row(i) {
			out.values[at] = value
			at += out.stride
		}
	}
}

type layerNorm struct {
	gain, bias []float32
	epsilon    float32
}

// addAndApply adds to a matrix, and then normalises each of its rows.
func (n layerNorm) addAndApply(m, addend matrix) {
	for i := range m.rows {
		row := m.row(i)
		f32.Add(row, row, addend.row(i))
		f32.AddScalar(row, row, -f32.Mean(row))
		variance := f32.SumOfSquares(row) / float32(len(row))
		f32.Scale(row, row, float32(1/math.Sqrt(float64(variance+n.epsilon))))
		f32.FMA(row, row, n.gain, n.bias)
	}
}
