package local

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tphakala/simd/f32"
)

// eachKernels runs a test with the portable kernels, and with those that this processor gets for the default model.
func eachKernels(t *testing.T, test func(*testing.T, kernels)) {
	t.Run("portable", func(t *testing.T) { test(t, portable{}) })
	t.Run("fastest", func(t *testing.T) { test(t, fastestKernels(settings{Width: 384, InnerWidth: 1536, Heads: 12})) })
}

// awkwardRows returns rows that are as hard on 16-bit sums as any, once they are spread.
func awkwardRows(rows, columns int, chance *rand.Rand) (m matrix) {
	shapes := []func(i int) float64{
		func(int) float64 { return 1 },
		func(int) float64 { return -1 },
		func(i int) float64 { return float64(max(2-i, 0)) },
		func(i int) float64 { return float64(1 - min(i/2, 1)) },
		func(i int) float64 { return float64(i%2*2 - 1) },
		func(int) float64 { return 0 },
		func(int) float64 { return chance.NormFloat64() },
		func(int) float64 { return math.Pow(chance.NormFloat64(), 5) },
	}
	m.resize(rows, columns)
	wanted := make([]float32, columns)
	for i := range rows {
		for j := range wanted {
			wanted[j] = float32(shapes[i%len(shapes)](j))
		}
		portable{}.spread(m.row(i), wanted) // the transform is its own inverse
	}
	return m
}

func TestLinearLayersDoNotOverflow(t *testing.T) {
	eachKernels(t, func(t *testing.T, k kernels) {
		chance := rand.New(rand.NewPCG(1, 1))
		for _, inputs := range []int{blockColumns, 384, 1536} {
			weights, in := awkwardRows(3*tileColumns, inputs, chance), awkwardRows(4*tileRows, inputs, chance)
			bias := make([]float32, weights.rows)
			for i := range bias {
				bias[i] = chance.Float32()
			}
			var out matrix
			out.resize(in.rows, weights.rows)
			(&encoder{kernels: k}).apply(out, newLinear(k, weights.values, bias), in, new(scratch))
			for i := range out.rows {
				for j, got := range out.row(i) {
					want := f32.DotProduct(in.row(i), weights.row(j)) + bias[j]
					lengths := math.Sqrt(float64(f32.SumOfSquares(in.row(i)) * f32.SumOfSquares(weights.row(j))))
					if !(math.Abs(float64(got-want)) <= 0.03*lengths) {
						t.Fatalf("of %d inputs, row %d and output %d give %g, want %g", inputs, i, j, got, want)
					}
				}
			}
		}
	})
}

func TestCurvesFollowTheirDefinitions(t *testing.T) {
	eachKernels(t, func(t *testing.T, k kernels) {
		inputs := []float32{-math.MaxFloat32, -1e4, -200, -40, -12, -9, 0, 1e-9}
		for i := range 120 {
			inputs = append(inputs, float32(i)/10-6)
		}
		powers := slices.Clone(inputs)
		sum := k.exponentiate(powers)
		for i, x := range inputs {
			if want := math.Exp(float64(x - slices.Max(inputs))); !(math.Abs(float64(powers[i])-want) < 2e-4*want+1e-12) {
				t.Errorf("the exponential of %g is %g, want %g", x, powers[i], want)
			}
		}
		if want := f32.Sum(powers); !(math.Abs(float64(sum-want)) < 1e-4) {
			t.Errorf("the sum is %g, want %g", sum, want)
		}

		inputs[0] = 500
		gated := slices.Clone(inputs)
		k.gelu(gated)
		for i, x := range inputs {
			if want := float64(x) * (1 + math.Erf(float64(x)/math.Sqrt2)) / 2; !(math.Abs(float64(gated[i])-want) < 6e-4) {
				t.Errorf("gelu of %g is %g, want %g", x, gated[i], want)
			}
		}
	})
}

func TestKernelsAgreeOnTextsOfEveryLength(t *testing.T) {
	fastest := mustLoad(t, folderOf(t, randomModel(64, 128, 2, 2*chunkRows+tileColumns)))
	plain, err := newEncoder(fastest.weights, fastest.encoder.settings, portable{})
	if err != nil {
		t.Fatal(err)
	}
	chance := rand.New(rand.NewPCG(1, 1))
	for _, length := range chance.Perm(plain.Positions) {
		ids := make([]int, length+1)
		for i := range ids {
			ids[i] = chance.IntN(plain.Vocabulary)
		}
		got, _ := fastest.encoder.encode(t.Context(), ids)
		want, _ := plain.encode(t.Context(), ids)
		if cosine := f32.DotProduct(got, want); !(cosine > 0.9999) {
			t.Errorf("the vectors of %d tokens have a cosine of %g", len(ids), cosine)
		}
	}
}
