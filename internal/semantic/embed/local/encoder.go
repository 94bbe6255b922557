package local

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/tphakala/simd/f32"
)

// chunkRows is how many tokens pass the linear layers together. So many stay in the second-level cache.
const chunkRows = 8 * tileRows

// encoder is BERT's forward pass. A matrix has one row a token.
type encoder struct {
	settings
	kernels kernels
	// words stays on disk: it is half of the model, and a text needs few of its rows.
	words     *io.SectionReader
	positions matrix
	tokenType []float32
	norm      layerNorm
	layers    []layer
	scratches sync.Pool
}

type layer struct {
	// project gives a token's query, key and value, side by side.
	project, attended, widen, narrow *linear
	attendedNorm, outputNorm         layerNorm
}

// scratch is the working memory of one text.
type scratch struct {
	hidden, projected, mixed matrix
	// These hold one head, and then one chunk, at a time.
	keys, values, attention matrix
	inner, change           matrix
	input                   roundedRows
}

func newEncoder(t *tensors, s settings, k kernels) (*encoder, error) {
	var weights []float32
	readLinear := func(out, in int, names ...string) *linear {
		var bias []float32
		weights = weights[:0]
		for _, name := range names {
			weights, bias = t.appendTo(weights, name+".weight", out, in), t.appendTo(bias, name+".bias", out)
		}
		if t.err != nil {
			return nil
		}
		return newLinear(k, weights, bias)
	}
	readNorm := func(name string) layerNorm {
		return layerNorm{gain: t.read(name+".LayerNorm.weight", s.Width), bias: t.read(name+".LayerNorm.bias", s.Width), epsilon: s.Epsilon}
	}
	e := &encoder{
		settings:  s,
		kernels:   k,
		words:     t.find("embeddings.word_embeddings.weight", s.Vocabulary, s.Width),
		positions: matrix{t.read("embeddings.position_embeddings.weight", s.Positions, s.Width), s.Positions, s.Width, s.Width},
		tokenType: t.read("embeddings.token_type_embeddings.weight", s.TokenTypes, s.Width),
		norm:      readNorm("embeddings"),
	}
	e.scratches.New = func() any { return new(scratch) }
	for i := range s.Layers {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		e.layers = append(e.layers, layer{
			project:      readLinear(s.Width, s.Width, name+"attention.self.query", name+"attention.self.key", name+"attention.self.value"),
			attended:     readLinear(s.Width, s.Width, name+"attention.output.dense"),
			attendedNorm: readNorm(name + "attention.output"),
			widen:        readLinear(s.InnerWidth, s.Width, name+"intermediate.dense"),
			narrow:       readLinear(s.Width, s.InnerWidth, name+"output.dense"),
			outputNorm:   readNorm(name + "output"),
		})
	}
	return e, t.err
}

// encode returns the unit vector of a text's tokens.
func (e *encoder) encode(ctx context.Context, ids []int) ([]float32, error) {
	s := e.scratches.Get().(*scratch)
	defer e.scratches.Put(s)
	// The rows that fill the last tile are computed too, and no token attends to them.
	rows := roundUp(len(ids), tileRows)
	s.hidden.resize(rows, e.Width)
	s.mixed.resize(rows, e.Width)
	s.projected.resize(rows, 3*e.Width)
	clear(s.hidden.values)

	tokens := s.hidden.rowsFrom(0, len(ids))
	for i, id := range ids {
		if err := readFloats(tokens.row(i), e.words, id*e.Width); err != nil {
			return nil, err
		}
		f32.Add(tokens.row(i), tokens.row(i), e.tokenType)
	}
	e.norm.addAndApply(tokens, e.positions)

	for _, l := range e.layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for first := 0; first < rows; first += chunkRows {
			count := min(chunkRows, rows-first)
			e.apply(s.projected.rowsFrom(first, count), l.project, s.hidden.rowsFrom(first, count), s)
		}
		for head := range e.Heads {
			e.attend(head, len(ids), s)
		}
		for first := 0; first < rows; first += chunkRows {
			count := min(chunkRows, rows-first)
			e.feedForward(l, s.hidden.rowsFrom(first, count), s.mixed.rowsFrom(first, count), s)
		}
	}
	return e.pool(tokens), nil
}

func (e *encoder) apply(out matrix, l *linear, in matrix, s *scratch) {
	s.input.set(e.kernels, in)
	e.kernels.apply(out, l, &s.input)
}

// attend writes one head of self-attention to its columns of s.mixed.
func (e *encoder) attend(head, tokens int, s *scratch) {
	width := e.Width / e.Heads
	part := func(i int) matrix { return s.projected.columnsFrom(i*e.Width+head*width, width) }
	queries, mixed := part(0), s.mixed.columnsFrom(head*width, width)

	s.keys.resize(width, roundUp(tokens, tileColumns))
	clear(s.keys.values)
	part(1).rowsFrom(0, tokens).transposeTo(s.keys)
	f32.Scale(s.keys.values, s.keys.values, float32(1/math.Sqrt(float64(width))))
	e.kernels.arrange(&s.values, part(2).rowsFrom(0, tokens))

	s.attention.resize(tileRows, s.keys.columns)
	for first := 0; first < queries.rows; first += tileRows {
		e.kernels.multiply(s.attention, queries.rowsFrom(first, tileRows), s.keys)
		var sums [tileRows]float32
		for i := range sums {
			row := s.attention.row(i)
			for padding := tokens; padding < len(row); padding++ {
				row[padding] = -math.MaxFloat32
			}
			sums[i] = e.kernels.exponentiate(row)
		}
		e.kernels.mix(mixed.rowsFrom(first, tileRows), s.attention.columnsFrom(0, tokens), s.values)
		for i, sum := range sums {
			f32.Scale(mixed.row(first+i), mixed.row(first+i), 1/sum)
		}
	}
}

// feedForward takes some tokens through the rest of a layer, given what they have attended to.
func (e *encoder) feedForward(l layer, hidden, mixed matrix, s *scratch) {
	s.change.resize(hidden.rows, e.Width)
	s.inner.resize(hidden.rows, e.InnerWidth)
	e.apply(s.change, l.attended, mixed, s)
	l.attendedNorm.addAndApply(hidden, s.change)

	e.apply(s.inner, l.widen, hidden, s)
	e.kernels.gelu(s.inner.values)
	e.apply(s.change, l.narrow, s.inner, s)
	l.outputNorm.addAndApply(hidden, s.change)
}

func (e *encoder) pool(tokens matrix) []float32 {
	vector := slices.Clone(tokens.row(0))
	for i := 1; e.Pooling == poolMean && i < tokens.rows; i++ {
		f32.Add(vector, vector, tokens.row(i))
	}
	f32.Normalize(vector, vector)
	return vector
}
