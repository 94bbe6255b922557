package excerpt

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

func choose(text, task string, size int) string {
	var words []search.Word
	for _, term := range analysis.TermsOf(task) {
		words = append(words, search.Word{Term: term, Weight: 1})
	}
	tokens, _ := new(analysis.Analyzer).Analyze(text, analysis.English)
	return Choose(Text{Text: text, Outline: NewOutline(text, tokens)}, words, size)
}

func TestAnExcerptHoldsWhatWasDecidedAndNoRoutine(t *testing.T) {
	report := "Uploads now resume after a dropped connection. " + strings.Repeat("Some wording in the help was tidied as well. ", 12) +
		"We chose 8 MB pieces instead of streaming, as the proxy buffers whole bodies. " + strings.Repeat("A few comments were moved about. ", 12) +
		"The offsets are kept in store/offsets.go.\n\nVerified with the upload tests: 212 passed.\n" +
		strings.Repeat("--- PASS: TestUploadResume (0.01s)\n", 20)
	got := choose(report, "resume uploads proxy", 400)
	for _, part := range []string{"Uploads now resume", "We chose 8 MB pieces", "store/offsets.go", Gap} {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in %q", part, got)
		}
	}
	if strings.Contains(got, "PASS") || strings.Contains(got, "212") || len(got) > 450 {
		t.Errorf("got %q", got)
	}
}

func TestAnExcerptKeepsWrappedSentencesAndHeadingsWhole(t *testing.T) {
	const wanted = "## Cause\nThe scheduler hands a lease to the first worker that asks for one, even when that\nworker is draining, so the turbine job is lost."
	filler := strings.Repeat("Nothing happened here.\n", 60)
	if got := choose(filler+wanted+"\n"+filler, "turbine", 320); !strings.Contains(got, wanted) {
		t.Errorf("got %q", got)
	}
}

func TestAnyTextGivesABoundedExcerpt(t *testing.T) {
	chance := rand.New(rand.NewPCG(4, 4))
	pieces := []string{"turbine", " ", "\n", "\n\n", ". A", "。", "é", "字", "# ", ":", "a/b.go", "12:00:01", "import x", strings.Repeat("y", 300)}
	for range 300 {
		var text strings.Builder
		for range chance.IntN(400) {
			text.WriteString(pieces[chance.IntN(len(pieces))])
		}
		size := MinBytes + chance.IntN(1000)
		if got := choose(clip.Head(text.String(), MaxBytes), "turbine", size); len(got) > 2*size || !utf8.ValidString(got) {
			t.Fatalf("%q gives %q in %d bytes", text.String(), got, size)
		}
	}
}

func TestLinesSkipImports(t *testing.T) {
	for chunk, skipped := range map[string]int{
		"// Licence\npackage a\n\nimport (\n\t\"os\"\n)\n\n// Run runs.\nfunc Run() {}\n": 7,
		"import os\nfrom a import b\n\ndef run():\n    import c\n":                        3,
		"import {\n  a,\n} from \"b\";\nrun();\n":                                         3,
		"\n#include <a.h>\n":             1,
		"// Run runs.\nfunc Run() {}\n":  0,
		"import os\r\n\r\nrun()\r\n\r\n": 2,
		"\n":                             0,
	} {
		text, got := Lines(chunk)
		if want := strings.TrimRight(strings.Join(strings.Split(chunk, "\n")[skipped:], "\n"), "\r\n"); got != skipped || text != want {
			t.Errorf("%q gives %q after %d lines", chunk, text, got)
		}
	}
}
