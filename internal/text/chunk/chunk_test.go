package chunk

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func textsOf(path, text string) (texts []string) {
	start := 0
	for _, c := range Cut(path, text) {
		texts, start = append(texts, text[start:c.End]), c.End
	}
	return texts
}

func TestNames(t *testing.T) {
	for path, test := range map[string]struct{ text, names string }{
		"a.go": {"package a\nconst (\n\tlow = iota\n\thigh\n)\nvar doc = `\nfunc quoted() {}\n`\ntype Pool[T any] struct{}\n" +
			"func (p *Pool[T]) Take() {\n\tvar local int\n\tfunc(n int) error { return nil }(1)\n}\n/*\nfunc old() {}\n*/\nfunc New() {}\n",
			"low high doc Pool Take New"},
		"a.py": {"LIMIT = 3\nclass Pool(Base):\n    '''\n    def quoted(): pass\n    '''\n    @cached(\n        size=1,\n    )\n" +
			"    async def take(self):  # it's def\n        local = a // b\ndef make(): pass\n", "LIMIT Pool take make"},
		"a.ts": {"const fs = require('fs');\nexport const limit = /[`'\"]/;\nconst page = `\nfunction quoted() {}\n`;\nexport default class Pool {\n" +
			"  async take<T>(id: string): Promise<T> {\n    const local = 1;\n    if (id) {\n    }\n    each(items, (x) => {\n    });\n  }\n" +
			"  close = () => {\n  };\n}\ninterface Lease {}\ntype Id = string;\nfunction* walk() {}\nPool.prototype.drain = function () {};\n",
			"limit page Pool take close Lease Id walk drain"},
		"a.rs": {"mod other;\npub(crate) struct Pool<'a> { s: &'a str }\nconst PAGE: &str = r#\"\nfn quoted() {}\"\n\"#;\nimpl<'a> Pool<'a> {\n" +
			"    #[inline]\n    pub const fn take(&self) -> char { '\"' }\n}\nmacro_rules! lease {}\ntrait Lend {}\n", "Pool PAGE take lease Lend"},
		"a.java": {"public final class Pool<T> {\n  static final int LIMIT = 3;\n  Pool(int size) {\n    check(size,\n      1);\n  }\n  @Override\n" +
			"  public <R> List<R> take(int n)\n      throws IOException {\n    String s = \"\"\"\n    void quoted() {\n    \"\"\";\n    return make(n,\n      2);\n  }\n}\n",
			"Pool LIMIT Pool take"},
		"a.cpp": {"#define LIMIT 3\nstruct pool {\n  struct lease *first;\n};\nint declared(void);\nstatic struct lease *\ntake(struct pool *p)\n{\n" +
			"  auto s = R\"x(\nint quoted() {\n)x\";\n  while (p) {\n  }\n  std::sort(a,\n    b);\n}\nvoid Pool::drain() {\n}\nenum class Mode {};\n",
			"LIMIT pool take drain Mode"},
		"a.md": {"Pools\n=====\n\n```sh\n# quoted\n```\n#tag\n\n## Leases ##\n", "Pools Leases"},
	} {
		var names []string
		for _, c := range Cut(path, test.text) {
			names = append(names, c.Names...)
		}
		if got := strings.Join(names, " "); got != test.names {
			t.Errorf("%s defines %q, want %q", path, got, test.names)
		}
	}
}

// Each unit is too long to share a chunk, and has gaps that would be good places to cut plain text.
func TestChunksStartAtDeclarationsWithTheirComments(t *testing.T) {
	for path, test := range map[string]struct{ before, unit, step, after string }{
		"a.go":   {"", "// Run%d runs.\n// It is long.\nfunc Run() {\n%s}\n\n", "\tstep(1)\n\nretry:\n\tstep(2)\n", ""},
		"a.py":   {"class A:\n", "    # run %d\n    @route(\n        1,\n    )\n    def run(self):\n%s\n", "        s = '''\n\ntext\n'''\n", ""},
		"a.ts":   {"", "/**\n * Run %d.\n\n */\nexport function run() {\n%s}\n", "  step(`\n\n`);\n  step(2);\n", ""},
		"a.jsx":  {"", "// View %d.\nconst View = () => {\n%s};\n\n", "  <p>it's here</p>;\n\n", ""},
		"a.rs":   {"impl A {\n", "    /// Run %d.\n    #[inline]\n    fn run<'a>() {\n%s    }\n\n", "        step('{', 2);\n\n", "}\n"},
		"a.java": {"class A {\n", "  /** Run %d. */\n  @Override\n  void run()\n  {\n%s  }\n\n", "    step(1, 2, 3, 4);\n\n", "}\n"},
		"a.c":    {"", "/* Run %d. */\nstatic int\nrun(void)\n{\n%s}\n\n", "#if A\n\tstep(1);\n#endif\n\n", ""},
		"a.md":   {"", "## Part %d\n\n%s", "Text.\n\n```\n# no\n```\n\n", ""},
	} {
		var want []string
		for i := range 5 {
			want = append(want, fmt.Sprintf(test.unit, i, strings.Repeat(test.step, 800/len(test.step))))
		}
		want[0], want[4] = test.before+want[0], want[4]+test.after
		if got := textsOf(path, strings.Join(want, "")); !slices.Equal(got, want) {
			t.Errorf("%s is cut into %q", path, got)
		}
	}
}

func TestSmallDeclarationsShareAChunk(t *testing.T) {
	texts := textsOf("a.go", strings.Repeat("// One is 1.\nfunc One() int { return 1 }\n\n", 100))
	for _, text := range texts[:len(texts)-1] {
		if len(text) < 900 || len(text) > targetBytes || !strings.HasPrefix(text, "// One") {
			t.Fatalf("a chunk of %d bytes: %q", len(text), text)
		}
	}
}

func checkCovers(t *testing.T, path, text string) {
	t.Helper()
	texts := textsOf(path, text)
	if len(texts) == 0 || strings.Join(texts, "") != text {
		t.Fatalf("%s: the chunks do not add up to %q", path, text)
	}
	for _, each := range texts {
		if len(each) > wholeBytes+crumbBytes || each == "" && text != "" || utf8.ValidString(text) && !utf8.ValidString(each) {
			t.Fatalf("%s: a chunk of %d bytes: %q", path, len(each), each)
		}
	}
}

var samplePaths = []string{"a.go", "a.py", "a.ts", "a.rs", "a.java", "a.cpp", "a.kt", "a.rb", "a.md", "a.txt"}

func TestAnyTextIsCoveredByBoundedChunks(t *testing.T) {
	pieces := append(strings.Fields("func def class fn struct const static self x R r ( ) { } [ ] < > = : . ; , @ # ' \" ''' ` ``` /* */ // / \\ 한"),
		"\n", "\n", "\n\n", "\n\t", "\n  ", " ", " ", "\r", "\x00", "\uFEFF", strings.Repeat("é", 900))
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text strings.Builder
		for range random.IntN(1 << random.IntN(11)) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		for _, path := range samplePaths {
			checkCovers(t, path, text.String())
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add("func (a) b() {\n\t'x' `y` /* z */\n}\n@a(\nR\"(x)\" r#\"y\"#")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range samplePaths {
			checkCovers(t, path, text)
		}
	})
}

func BenchmarkCut(b *testing.B) {
	source, err := os.ReadFile("declaration.go")
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		Cut("a.go", string(source))
	}
}
