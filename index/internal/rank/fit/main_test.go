package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestTheRegressionFindsKnownWeights(t *testing.T) {
	chance, e := rand.New(rand.NewPCG(1, 1)), &examples{}
	for range 20_000 {
		a, b, grade := chance.NormFloat64(), 10*chance.Float64(), 0
		if chance.Float64() < sigmoid(2*a-0.5*b+1) {
			grade = 2
		}
		e.add(question{grades: map[string]int{"": grade}}, candidate{signals: []event.Signal{{}, {Name: "a", Value: a}, {Name: "b", Value: b}}}, 1)
	}
	w, err := e.fit()
	if err != nil {
		t.Fatal(err)
	}
	atZero := w.score([]event.Signal{{}, {}, {}})
	if math.Abs(w.weight[0]-2) > 0.1 || math.Abs(w.weight[1]+0.5) > 0.05 || math.Abs(atZero-sigmoid(1)) > 0.03 {
		t.Errorf("got %+v", w)
	}
}

// Each task of these boards shares two words with the one before it, and none with any other.
func TestEachBoardIsReportedByWeightsFromTheOther(t *testing.T) {
	s := settings{file: filepath.Join(t.TempDir(), "weights.go")}
	for _, name := range []string{"ka", "zu"} {
		dir := filepath.Join(t.TempDir(), name)
		tasks, judged := "", "task\tearlier\tgrade\n"
		word := func(i int) string { return fmt.Sprintf("%s%cx %s%cv", name, 'a'+i, name, 'a'+i) }
		for i := range 12 {
			tasks += fmt.Sprintf(`{"_id": "t%d", "title": "%s %s", "text": "upkeep"}`+"\n", i, word(i), word(i+1))
			if i > 0 {
				judged += fmt.Sprintf("t%d\tt%d\t2\n", i, i-1)
			}
		}
		err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(dir+"/tasks.jsonl", []byte(tasks), 0o600), os.WriteFile(dir+"/judged.tsv", []byte(judged), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		s.fitted = append(s.fitted, dir)
	}
	var report strings.Builder
	if err := run(t.Context(), s, &report); err != nil {
		t.Fatal(err)
	}
	if strings.Count(report.String(), "kept 1.000") != 2 || strings.Count(report.String(), "useful 1.000") != 2 {
		t.Errorf("the report is %q", report.String())
	}
	if source, _ := os.ReadFile(s.file); !strings.Contains(string(source), `"likeness":`) {
		t.Errorf("the weights are %q", source)
	}
}
