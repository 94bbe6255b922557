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

	"gonum.org/v1/gonum/floats"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Of three candidates and none, each is right as often as a softmax of 2a - 0.5b + 1 says.
func TestTheRegressionFindsKnownWeights(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 1))
	var e examples
	for range 10_000 {
		c := choice{weight: 1}
		all := 1.0
		for range 3 {
			a, b := chance.NormFloat64(), 10*chance.Float64()
			odds := math.Exp(2*a - 0.5*b + 1)
			c.candidates = append(c.candidates, []event.Signal{{}, {Name: "a", Value: a}, {Name: "b", Value: b}})
			c.labels = append(c.labels, odds)
			all += odds
		}
		floats.Scale(1/all, c.labels)
		e = append(e, c)
	}
	fitted, err := e.fit()
	if err != nil {
		t.Fatal(err)
	}
	a, b := fitted.Coefficients["a"], fitted.Coefficients["b"]
	atZero := fitted.Typical - a.Weight*a.Typical - b.Weight*b.Typical
	if math.Abs(a.Weight-2) > 0.02 || math.Abs(b.Weight+0.5) > 0.01 || math.Abs(atZero-1) > 0.02 {
		t.Errorf("got %+v", fitted)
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

// Each ticket names one function of one file, and its fix changed that function's second line.
func TestEachRepositoryIsReportedByWeightsFromTheOther(t *testing.T) {
	s := settings{clones: t.TempDir(), fitted: []string{t.TempDir()}}
	var tickets strings.Builder
	for repo, nouns := range map[string][]string{"zoo": {"walrus", "otter", "lemur"}, "farm": {"barley", "turnip", "quince"}} {
		dir := filepath.Join(s.clones, "test+"+repo)
		git := func(arguments ...string) string {
			output, err := project.Git(t.Context(), dir, arguments...)
			if err != nil {
				t.Fatal(err)
			}
			return strings.TrimSpace(output)
		}
		err := os.Mkdir(dir, 0o700)
		for _, noun := range nouns {
			source := fmt.Sprintf("def load(scale):\n    return open(scale)\n\n\ndef weigh_%s(scale):\n    return scale.read()\n", noun)
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, noun+".py"), []byte(source), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		git("init", "--quiet")
		git("add", ".")
		git("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-m", "Put everything on the scale")
		for _, noun := range nouns {
			const ticket = `{"repo": "test/%s", "base": %q, "title": "weigh_%[3]s misreads the scale", "changed": {"%[3]s.py": [6]}}` + "\n"
			fmt.Fprintf(&tickets, ticket, repo, git("rev-parse", "HEAD"), noun)
		}
	}
	if err := os.WriteFile(filepath.Join(s.fitted[0], "tickets.jsonl"), []byte(tickets.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	if err := run(t.Context(), s, &report); err != nil {
		t.Fatal(err)
	}
	// There is a line for each repository, and one for both.
	if strings.Count(report.String(), "file 1.000, line 1.000") != 3 || strings.Contains(report.String(), "has seen this one") {
		t.Errorf("the report is %q", report.String())
	}
}
