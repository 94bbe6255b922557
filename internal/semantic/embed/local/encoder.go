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

// encoder is BERT's forward pass. A matrix is a flat slice with one row a token.
type encoder struct {
	settings
	// words stays on disk: it is half of the model, and a text needs few of its rows.
	words     *io.SectionReader
	positions []float32
	tokenType []float32
	norm      layerNorm
	layers    []layer
	scratches sync.Pool
}

type layer struct {
	query, key, value, attended, widen, narrow linear
	attendedNorm, outputNorm                   layerNorm
}

// scratch is the working memory of one text.
type scratch struct {
	hidden, query, key, value, mixed, inner, row []float32
}

func newEncoder(t *tensors, s settings) (*encoder, error) {
	readLinear := func(name string, out, in int) linear {
		return linear{weights: t.read(name+".weight", out, in), bias: t.read(name+".bias", out)}
	}
	readNorm := func(name string) layerNorm {
		return layerNorm{gain: t.read(name+".LayerNorm.weight", s.Width), bias: t.read(name+".LayerNorm.bias", s.Width), epsilon: s.Epsilon}
	}
	e := &encoder{
		settings:  s,
		words:     t.find("embeddings.word_embeddings.weight", s.Vocabulary, s.Width),
		positions: t.read("embeddings.position_embeddings.weight", s.Positions, s.Width),
		tokenType: t.read("embeddings.token_type_embeddings.weight", s.TokenTypes, s.Width),
		norm:      readNorm("embeddings"),
	}
	e.scratches.New = func() any { return new(scratch) }
	for i := range s.Layers {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		e.layers = append(e.layers, layer{
			query:        readLinear(name+"attention.self.query", s.Width, s.Width),
			key:          readLinear(name+"attention.self.key", s.Width, s.Width),
			value:        readLinear(name+"attention.self.value", s.Width, s.Width),
			attended:     readLinear(name+"attention.output.dense", s.Width, s.Width),
			attendedNorm: readNorm(name + "attention.output"),
			widen:        readLinear(name+"intermediate.dense", s.InnerWidth, s.Width),
			narrow:       readLinear(name+"output.dense", s.Width, s.InnerWidth),
			outputNorm:   readNorm(name + "output"),
		})
	}
	return e, t.err
}

// encode returns the unit vector of a text's tokens.
func (e *encoder) encode(ctx context.Context, ids []int) ([]float32, error) {
	s := e.scratches.Get().(*scratch)
	defer e.scratches.Put(s)
	for _, matrix := range []*[]float32{&s.hidden, &s.query, &s.key, &s.value, &s.mixed} {
		resize(matrix, len(ids)*e.Width)
	}
	resize(&s.inner, len(ids)*e.InnerWidth)
	resize(&s.row, max(len(ids), e.InnerWidth))

	for i, id := range ids {
		row := s.hidden[i*e.Width:][:e.Width]
		if err := readFloats(row, e.words, id*e.Width); err != nil {
			return nil, err
		}
		f32.Add(row, row, e.tokenType)
	}
	e.norm.addAndApply(s.hidden, e.positions)

	for _, l := range e.layers {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e.attend(l, s, len(ids))
		l.attended.apply(s.query, s.mixed)
		l.attendedNorm.addAndApply(s.hidden, s.query)

		l.widen.apply(s.inner, s.hidden)
		gelu(s.inner, s.row)
		l.narrow.apply(s.query, s.inner)
		l.outputNorm.addAndApply(s.hidden, s.query)
	}
	return e.pool(s.hidden), nil
}

// attend writes self-attention's output to s.mixed.
func (e *encoder) attend(l layer, s *scratch, tokens int) {
	// Keys and values get one row a feature: a head's rows are too short for vector instructions to pay.
	l.key.apply(s.query, s.hidden)
	transpose(s.key, s.query, e.Width)
	l.value.apply(s.query, s.hidden)
	transpose(s.value, s.query, e.Width)
	l.query.apply(s.query, s.hidden)

	headWidth, weights := e.Width/e.Heads, s.row[:tokens]
	f32.Scale(s.query, s.query, float32(1/math.Sqrt(float64(headWidth))))
	for head := 0; head < e.Width; head += headWidth {
		keys, values := s.key[head*tokens:], s.value[head*tokens:]
		for at := head; at < len(s.query); at += e.Width {
			clear(weights)
			for feature, q := range s.query[at : at+headWidth] {
				f32.AddScaled(weights, q, keys[feature*tokens:][:tokens])
			}
			softmax(weights)
			f32.DotProductStrided(s.mixed[at:], values, weights, headWidth, tokens, tokens)
		}
	}
}

func (e *encoder) pool(hidden []float32) []float32 {
	vector := slices.Clone(hidden[:e.Width])
	if e.PoolMean {
		for row := range slices.Chunk(hidden[e.Width:], e.Width) {
			f32.Add(vector, vector, row)
		}
	}
	f32.Normalize(vector, vector)
	return vector
}

func resize(values *[]float32, size int) { *values = slices.Grow((*values)[:0], size)[:size] }
