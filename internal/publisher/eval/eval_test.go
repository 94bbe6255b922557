package eval

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

func TestScore(t *testing.T) {
	for _, c := range []struct {
		found        string
		grades       map[string]float64
		ndcg, recall float64
	}{
		{"a b", map[string]float64{"a": 1}, 1, 1},
		{"x y a", map[string]float64{"a": 1}, 0.5, 1},
		{"b a", map[string]float64{"a": 2, "b": 1}, 0.8597, 1},
		{"a", map[string]float64{"a": 1, "b": 1}, 0.6131, 0.5},
		{"1 2 3 4 5 6 7 8 9 10 a", map[string]float64{"a": 1}, 0, 0},
		{"", map[string]float64{"a": 1}, 0, 0},
	} {
		if ndcg, recall := score(strings.Fields(c.found), c.grades); !(math.Abs(ndcg-c.ndcg) < 1e-4) || recall != c.recall {
			t.Errorf("%q: got %v and %v, want %v and %v", c.found, ndcg, recall, c.ndcg, c.recall)
		}
	}
}

func TestLabelLayouts(t *testing.T) {
	const want = "map[q1:map[d1:2] q2:map[d2:1]]"
	for text, want := range map[string]string{
		"query-id\tcorpus-id\tscore\nq1\td1\t2\nq1\td3\t0\nq2\td2\t1\n": want,
		"q1\td1\t2\n\n\t\t\nq2 \t\"d2\"\t1.0\t":                         want,
		"q1 0 d1 2\nq2  0 d2 1":                                         want,
		"Labels\n\nScore;Query ID;Corpus ID;note\n2,0;q1;d1;x\n1;q2;d2": want,
		"q1,d1\n":         "map[q1:map[d1:1]]",
		"q1\td1\t1\nq2\n": "line 2: this is not a label",
		"query-id\tcorpus-id\tweight\nq1\td1\t0\n": "line 1: the grade",
	} {
		grades, err := readLabels(textfile.File{Name: "qrels.tsv", Text: []byte(text)})
		if got := fmt.Sprint(grades, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
