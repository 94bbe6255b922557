package local

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

func realModel(t testing.TB) *Model {
	t.Helper()
	cache := os.Getenv("TASKBRIEF_TEST_MODELS")
	if cache == "" {
		t.Skip("set TASKBRIEF_TEST_MODELS to a folder for downloads, to test with the real model")
	}
	dir, err := Hub{Dir: cache, Progress: func(int64) io.Writer { return io.Discard }}.Find(t.Context(), DefaultModel)
	if err != nil {
		t.Fatal(err)
	}
	return mustLoad(t, dir)
}

func mustLoad(t testing.TB, dir string) *Model {
	t.Helper()
	m, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func vectorOf(t testing.TB, m *Model, text string) []float32 {
	t.Helper()
	vectors, err := m.Embed(t.Context(), embed.Document, []string{text})
	if err != nil {
		t.Fatal(err)
	}
	return vectors[0]
}

func TestRealModelMatchesTheReference(t *testing.T) {
	m := realModel(t)
	data, err := os.ReadFile("testdata/reference.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	eachKernels(t, func(t *testing.T, k kernels) {
		if m.encoder, err = newEncoder(m.weights, m.encoder.settings, k); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			var want struct {
				Text   string
				IDs    []int
				Vector []float32
			}
			if err := json.Unmarshal([]byte(line), &want); err != nil {
				t.Fatal(err)
			}
			if ids := m.tokenizer.encode(want.Text); !slices.Equal(ids, want.IDs) {
				t.Errorf("%.40q has the tokens\n%v, want\n%v", want.Text, ids, want.IDs)
			}
			// The reference is not rounded to bytes. A sentence reaches 0.999, and the empty text 0.996.
			if cosine := f32.DotProduct(vectorOf(t, m, want.Text), want.Vector); !(cosine > 0.994) {
				t.Errorf("the vector of %.40q has a cosine of %g with the reference", want.Text, cosine)
			}
		}
	})
}
