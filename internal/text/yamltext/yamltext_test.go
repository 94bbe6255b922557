package yamltext

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatWouldTakeTooMuchIsRefused(t *testing.T) {
	nested, merged := "a0: &a0 []\n", "a0: &a0 {k: v}\n"
	for n := 1; n < 80; n++ {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", n, n-1)
		merged += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", n, n-1)
	}
	long := "a: &a " + strings.Repeat("w", 100_000) + "\n"
	for text, want := range map[string]string{
		long + "b: [" + strings.Repeat("*a,", 11) + "]":  "line 2: the aliases up to here stand for more than 1 MiB",
		strings.Repeat(long+"b: [*a, *a, *a]\n---\n", 4): "more than 1 MiB",
		nested:                  "more than 1 MiB",
		merged:                  "more than 1 MiB",
		"a: &a [*a]":            "contains itself",
		"a: 1\nb: {c: 1, c: 2}": `line 2: the key "c" is already defined on line 2`,
		"&k a: 1\n*k : 2":       `the key "a" is already defined on line 1`,
	} {
		if _, err := Fields([]byte(text), new(any)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestAliasesAndManyKeysAreRead(t *testing.T) {
	var text strings.Builder
	text.WriteString("base: &base {a: 1}\n<<: *base\n")
	for n := range 50_000 {
		fmt.Fprintf(&text, "k%d: v\n", n)
	}
	var fields map[string]any
	if _, err := Fields([]byte(text.String()), &fields); err != nil || len(fields) != 50_002 || fields["a"] != 1 {
		t.Errorf("got %d fields, %v", len(fields), err)
	}
}

func TestCuts(t *testing.T) {
	for text, want := range map[string]string{
		"s: Close #412, and no other\nt: x": "s #412, and no other",
		"- 주제: 이슈 #4\n":                     "주제 #4",
		"s: #412 is broken":                 "s #412 is broken",
		"s: Use the # sign":                 "perhaps s # sign",
		"s: Close  #4":                      "perhaps s #4",
		"s: &a Close\n  issue #4\nt: *a":    "s #4",
		"- s: Close\n    #412\n  t: x":      "s #412",
		"s:\n- a\n- see #4\n- #5\n":         "s #4; s #5",
		"{a: b, s: Close #4\n}":             "s #4",
		"a: 'x\u2028y'\ns: Close #4\n":      "s #4",
		"a: b\n---\ns: Close #4\n---\n":     "s #4",

		"s: Port to C#, see x#4":             "",
		"s: Build it  # first":               "",
		"s: 'Close #4' #x\nt: |\n  see #4\n": "",
		"s: [a, b] #x\nt: {a: } #y":          "",
		"s: 3 #x\nt: true #y":                "",
		"s: #x\n  - a":                       "",
		"s:\n  #- a\nt: b":                   "",
		"- s: a\n  #t: b\n#- s: c":           "",
		"s: a\n\n  #x":                       "",
		"s: a\n--- #x\nt: b":                 "",
	} {
		roots, err := Parse([]byte(text), fieldsAliasBytes)
		var got []string
		for _, cut := range Cuts([]byte(text), roots) {
			got = append(got, map[bool]string{false: "perhaps "}[cut.Likely]+cut.Key+" "+cut.Rest)
		}
		if strings.Join(got, "; ") != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func FuzzCuts(f *testing.F) {
	f.Add("- s: &a Close #4\n  ? [a]\n  : *a\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		roots, _ := Parse([]byte(text), fieldsAliasBytes)
		for _, cut := range Cuts([]byte(text), roots) {
			if !strings.HasPrefix(cut.Rest, "#") {
				t.Errorf("%q is no comment", cut.Rest)
			}
		}
	})
}
