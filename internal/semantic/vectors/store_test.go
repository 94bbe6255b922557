package vectors_test

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors/qdrant"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const dimensions = 384

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// topics makes unit vectors in clusters, as texts come. Close neighbours are what quantising could confuse.
func topics(seed uint64, count int) [][]float32 {
	const centres = 20
	random := mathrand.New(mathrand.NewPCG(seed, 0))
	all := make([][]float32, centres+count)
	for i := range all {
		all[i] = make([]float32, dimensions)
		for j := range all[i] {
			all[i][j] = float32(random.NormFloat64() / math.Sqrt(dimensions))
		}
		if i >= centres {
			f32.Add(all[i], all[i], all[i%centres])
		}
		f32.Normalize(all[i], all[i])
	}
	return all[centres:]
}

// pointsOf gives the points to the documents a and b in turn.
func pointsOf(floats [][]float32) (points []vectors.Point) {
	for i, values := range floats {
		document := event.Key{Kind: event.KindKnowledge, ID: string(rune('a' + i%2))}
		points = append(points, vectors.Point{ID: uint32(i), Vector: must(vectors.New(values)), Document: document, Seq: uint64(i + 1)})
	}
	return points
}

func fill(t testing.TB, store vectors.Store, session string, points []vectors.Point) vectors.Set {
	set := must(store.NewSet(t.Context(), session, dimensions))
	check(set.Add(t.Context(), points))
	return set
}

func nearest(t testing.TB, set vectors.Set, query vectors.Vector, limit int, among []uint32) (ids []uint32) {
	for _, n := range must(set.Nearest(t.Context(), query, limit, among)) {
		ids = append(ids, n.ID)
	}
	return ids
}

func wantHeld(t *testing.T, set vectors.Set, want ...uint32) {
	t.Helper()
	held := nearest(t, set, pointsOf(topics(9, 1))[0].Vector, 100, nil)
	if slices.Sort(held); !slices.Equal(held, want) {
		t.Errorf("the set holds %v, want %v", held, want)
	}
}

// recall compares a set's ten nearest with those of an exact scan of the unquantised vectors.
func recall(t testing.TB, set vectors.Set, floats, queries [][]float32) float64 {
	found := 0
	for _, query := range queries {
		cosines := make([]float32, len(floats))
		f32.DotProductBatch(cosines, floats, query)
		tenth := slices.Sorted(slices.Values(cosines))[len(cosines)-10]
		for _, id := range nearest(t, set, must(vectors.New(query)), 10, nil) {
			if cosines[id] >= tenth {
				found++
			}
		}
	}
	return float64(found) / float64(10*len(queries))
}

// qdrantWorkers returns a way to start workers on the Qdrant that TASKBRIEF_TEST_QDRANT names, or else on a stand-in.
func qdrantWorkers(t *testing.T) func(namespace, worker string) vectors.Store {
	url, run := os.Getenv("TASKBRIEF_TEST_QDRANT"), rand.Text()
	if url == "" {
		url = startStandIn(t, "1.12.2")
	}
	return func(namespace, worker string) vectors.Store {
		store := must(qdrant.New(qdrant.Config{URL: url, Key: os.Getenv("QDRANT_API_KEY"), Namespace: run + namespace, Worker: worker}))
		t.Cleanup(func() { check(store.Close()) })
		return store
	}
}

func checkQdrant(t *testing.T, url string) string {
	store := must(qdrant.New(qdrant.Config{URL: url}))
	defer store.Close()
	return fmt.Sprint(store.Check(t.Context()))
}

func TestAnOldQdrantIsNamed(t *testing.T) {
	for version, want := range map[string]string{"1.12.1": "1.12.2 or later", "1.9.7": "1.12.2 or later", "1.12.2": "<nil>", "2.0.0-dev": "<nil>"} {
		if got := checkQdrant(t, startStandIn(t, version)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", version, got)
		}
	}
}

func TestQdrantMayBeBehindTLS12(t *testing.T) {
	proxy := httptest.NewUnstartedServer(nil)
	proxy.EnableHTTP2, proxy.TLS = true, &tls.Config{MaxVersion: tls.VersionTLS12}
	proxy.StartTLS()
	defer proxy.Close()
	// Nothing trusts this certificate, but it is seen only once a version is agreed.
	if got := checkQdrant(t, proxy.URL); !strings.Contains(got, "certificate") {
		t.Error(got)
	}
}

func TestEveryStore(t *testing.T) {
	for name, store := range map[string]vectors.Store{"memory": vectors.Memory{}, "qdrant": qdrantWorkers(t)("", "w")} {
		check(store.Check(t.Context()))
		points := pointsOf(topics(1, 6))

		t.Run(name+"/finds what an exact scan does", func(t *testing.T) {
			floats := topics(2, 1050)
			floats, queries := floats[:1000], floats[1000:]
			if got := recall(t, fill(t, store, "large", pointsOf(floats)), floats, queries); got < 0.98 {
				t.Errorf("recall@10 is %.3f", got)
			}
		})
		t.Run(name+"/scores by cosine", func(t *testing.T) {
			floats := topics(1, 6)
			long := slices.Clone(floats[3])
			f32.Scale(long, long, 40)
			found := must(fill(t, store, "s", points).Nearest(t.Context(), must(vectors.New(long)), 10, nil))
			if len(found) != 6 || !slices.IsSortedFunc(found, vectors.NearestFirst) {
				t.Fatalf("found %v", found)
			}
			for _, n := range found {
				if want := f32.DotProduct(floats[n.ID], floats[3]); math.Abs(float64(n.Cosine-want)) > 0.003 {
					t.Errorf("point %d has the cosine %g, want %g", n.ID, n.Cosine, want)
				}
				if !slices.Equal(n.Vector.Bytes(), points[n.ID].Vector.Bytes()) {
					t.Errorf("point %d comes with another vector", n.ID)
				}
			}
		})
		t.Run(name+"/looks only where it is told", func(t *testing.T) {
			got := nearest(t, fill(t, store, "s", points), points[0].Vector, 10, []uint32{4, 2, 99})
			if slices.Sort(got); !slices.Equal(got, []uint32{2, 4}) {
				t.Errorf("found %v", got)
			}
		})
		t.Run(name+"/isolates sessions", func(t *testing.T) {
			lower, upper := fill(t, store, "s", points[:2]), fill(t, store, "S", points[1:4])
			check(upper.Remove(t.Context(), []uint32{1}))
			wantHeld(t, lower, 0, 1)
			wantHeld(t, upper, 2, 3)
		})
		t.Run(name+"/removes and replaces", func(t *testing.T) {
			set := fill(t, store, "s", points)
			check(set.Remove(t.Context(), []uint32{0, 5, 5, 77}))
			check(set.Add(t.Context(), []vectors.Point{{ID: 2, Vector: points[0].Vector}}))
			wantHeld(t, set, 1, 2, 3, 4)
			for id, query := range map[uint32]vectors.Vector{2: points[0].Vector, 4: points[4].Vector} {
				if got := nearest(t, set, query, 1, nil); got[0] != id {
					t.Errorf("found %v, want %d", got, id)
				}
			}
			wantHeld(t, fill(t, store, "s", nil))
		})
	}
}

func TestQdrantBetweenWorkers(t *testing.T) {
	start, points := qdrantWorkers(t), pointsOf(topics(1, 6))
	first, second := start("", "first"), start("", "second")
	replaced := fill(t, first, "s", points)
	other, tenant := fill(t, second, "s", points), fill(t, start("acme", "first"), "s", points)
	own := fill(t, first, "s", points)
	wantHeld(t, replaced)
	wantHeld(t, other, 0, 1, 2, 3, 4, 5)

	check(first.Erase(t.Context(), "s", event.Key{Kind: event.KindTask, ID: "b"}, 5))
	check(first.Erase(t.Context(), "s", event.Key{ID: "a"}, 5))
	wantHeld(t, own, 1, 3, 4, 5)
	wantHeld(t, other, 1, 3, 4, 5)
	check(first.Erase(t.Context(), "s", event.Key{}, 6))
	wantHeld(t, other, 5)
	wantHeld(t, tenant, 0, 1, 2, 3, 4, 5)
}

func TestQdrantAddresses(t *testing.T) {
	for url, usable := range map[string]bool{
		"localhost": true, " https://localhost/ ": true, "http://[::1]:7000": true, "http://localhost:6333": false, "nats://localhost": false, "http://": false,
	} {
		store, err := qdrant.New(qdrant.Config{URL: url})
		if (err == nil) != usable {
			t.Errorf("%q: %v", url, err)
		}
		if err == nil {
			check(store.Close())
		}
	}
}

func TestUnusableVectorsAreRefused(t *testing.T) {
	for _, floats := range [][]float32{nil, {0, 0}, {1, float32(math.NaN())}, {float32(math.Inf(1))}, slices.Repeat([]float32{1}, vectors.MaxDimensions+1)} {
		if _, err := vectors.New(floats); err == nil {
			t.Errorf("took %v", floats[:min(len(floats), 2)])
		}
	}
}

func TestTiesDoNotDependOnHistory(t *testing.T) {
	same := pointsOf(slices.Repeat(topics(1, 1), 50))
	forward := nearest(t, fill(t, vectors.Memory{}, "s", same), same[0].Vector, 3, nil)
	slices.SortFunc(same, func(a, b vectors.Point) int { return cmp.Compare(b.ID, a.ID) })
	backward := nearest(t, fill(t, vectors.Memory{}, "s", same), same[0].Vector, 3, nil)
	if want := []uint32{49, 48, 47}; !slices.Equal(forward, want) || !slices.Equal(backward, want) {
		t.Errorf("found %v and %v, want %v", forward, backward, want)
	}
}

func BenchmarkNearestOf100000(b *testing.B) {
	floats := topics(1, 100_100)
	floats, queries := floats[:100_000], floats[100_000:]
	set, query := fill(b, vectors.Memory{}, "s", pointsOf(floats)), must(vectors.New(queries[0]))
	for b.Loop() {
		must(set.Nearest(b.Context(), query, 160, nil))
	}
	b.ReportMetric(recall(b, set, floats, queries), "recall@10")
}
