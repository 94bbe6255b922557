package semantic

import (
	"context"
	"io"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/local"
)

// idealModel gives each probe's matter an axis of its own. All its vectors also lean one way, by bias.
type idealModel struct {
	embed.Model
	bias       float32
	translates bool
}

func (m idealModel) Embed(_ context.Context, _ embed.Purpose, texts []string) (vectors [][]float32, err error) {
	const biasAxis, noteAxis, foreignAxis = 20, 21, 22
	for _, text := range texts {
		vector := make([]float32, 23)
		vector[biasAxis] = m.bias
		for i, probe := range probes {
			switch translated := slices.Index(translations, text) == i; {
			case text == probe.task, translated && m.translates:
				vector[i] = 1
			case text == probe.note:
				vector[i], vector[noteAxis] = 0.6, 0.8
			case translated:
				vector[foreignAxis] = 1
			}
		}
		f32.Normalize(vector, vector)
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

func TestSimilarityMeansTheSameForEveryModel(t *testing.T) {
	for _, model := range []idealModel{{}, {bias: 2}, {bias: 2, translates: true}} {
		p, err := measure(t.Context(), model)
		if err != nil {
			t.Fatal(err)
		}
		found, _ := embedTexts(t.Context(), model, embed.Query, []string{probes[0].task, probes[1].note, probes[0].note})
		for want, note := range found[1:] {
			if got := p.similarity(found[0].Cosine(note)); math.Abs(float64(got)-float64(want)) > 0.05 {
				t.Errorf("%+v: a similarity of %g, want %d", model, got, want)
			}
		}
		if p.multilingual != model.translates {
			t.Errorf("%+v: multilingual is %t", model, p.multilingual)
		}
	}
}

func TestModelsOfOneNameAndSizeShareNoKey(t *testing.T) {
	keyOf := func(model idealModel) Key {
		p, err := measure(t.Context(), model)
		if err != nil {
			t.Fatal(err)
		}
		return new(Engine).keyOf(p, embed.Document, "text")
	}
	if first, again := keyOf(idealModel{}), keyOf(idealModel{}); first != again || first == keyOf(idealModel{bias: 0.2}) {
		t.Error("a key must follow the model, and nothing else")
	}
}

func TestWhatAnEnglishModelReads(t *testing.T) {
	for text, want := range map[string]bool{
		"Fix the login page": true, "kubectl rollout": true, "The café's menu shows 寿司 twice on every page": true,
		"Die Anmeldung schlägt bei allen fehl": false, "JWT 토큰이 만료됩니다": false, "数据库 timeout": false, "12:30 !!": false, "": false,
	} {
		if got := new(profile).reads(text); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestRealModelProfile(t *testing.T) {
	cache := os.Getenv("TASKBRIEF_TEST_MODELS")
	if cache == "" {
		t.Skip("set TASKBRIEF_TEST_MODELS to a folder for downloads, to test with the real model")
	}
	dir, err := local.Hub{Dir: cache, Progress: func(int64) io.Writer { return io.Discard }}.Find(t.Context(), local.DefaultModel)
	if err != nil {
		t.Fatal(err)
	}
	model, err := local.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	p, err := measure(t.Context(), model)
	if err != nil {
		t.Fatal(err)
	}
	// The constants of fusion were chosen on this scale.
	if math.Abs(float64(p.unrelated)-0.03) > 0.01 || math.Abs(float64(p.spread)-0.48) > 0.01 || p.multilingual {
		t.Errorf("unrelated %g, spread %g, multilingual %t", p.unrelated, p.spread, p.multilingual)
	}
}
