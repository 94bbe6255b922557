// Package vectors holds embeddings at one byte a dimension, and finds the nearest.
package vectors

import (
	"errors"
	"fmt"
	"math"

	"github.com/tphakala/simd/f32"
	"github.com/tphakala/simd/i8"
)

// MaxDimensions is twice the largest model in common use.
const MaxDimensions = 8192

// Vector is a direction. Its dot products are whole numbers, so every processor gives the same cosine.
// It never changes, and the zero value stands for none.
type Vector struct {
	values []int8
	// scale gives the values a length of 1.
	scale float32
	// rest holds what rounding took from the values, in restSteps to a unit. It is not stored: it sharpens a query.
	rest []int8
}

const restSteps = 2 * math.MaxInt8

// New quantises a model's output.
func New(floats []float32) (Vector, error) {
	if len(floats) == 0 || len(floats) > MaxDimensions {
		return Vector{}, fmt.Errorf("a vector has %d dimensions: it needs 1 to %d", len(floats), MaxDimensions)
	}
	if squares := float64(f32.SumOfSquares(floats)); !(squares > 0) || math.IsInf(squares, 0) {
		return Vector{}, errors.New("a vector is all zeros, or holds something that is not a finite number")
	}
	values, rest, lost := make([]int8, len(floats)), make([]int8, len(floats)), make([]float32, len(floats))
	step := f32.MaxAbs(floats) / math.MaxInt8
	i8.Quantize(values, floats, step, 0)
	i8.Dequantize(lost, values, step, 0)
	f32.Sub(lost, floats, lost)
	i8.Quantize(rest, lost, step/restSteps, 0)
	v := fromValues(values)
	v.rest = rest
	return v, nil
}

// Parse reads what [Vector.Bytes] wrote.
func Parse(data []byte) Vector {
	values := make([]int8, len(data))
	for i, b := range data {
		values[i] = int8(b)
	}
	return fromValues(values)
}

func fromValues(values []int8) Vector {
	squares := i8.DotProduct(values, values)
	if squares <= 0 {
		return Vector{}
	}
	return Vector{values: values, scale: float32(1 / math.Sqrt(float64(squares)))}
}

// Dimensions is 0 for the zero value.
func (v Vector) Dimensions() int { return len(v.values) }

// Bytes returns one byte a dimension.
func (v Vector) Bytes() []byte {
	data := make([]byte, len(v.values))
	for i, value := range v.values {
		data[i] = byte(value)
	}
	return data
}

// Floats returns the unit vector.
func (v Vector) Floats() []float32 {
	floats := make([]float32, len(v.values))
	i8.Dequantize(floats, v.values, v.scale, 0)
	return floats
}

// Cosine compares a query with a stored vector of the same model.
func (v Vector) Cosine(stored Vector) float32 {
	dot := int64(i8.DotProduct(v.values, stored.values))*restSteps + int64(i8.DotProduct(v.rest, stored.values))
	return float32(dot) / restSteps * stored.scale * v.scale
}
