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
		want[4] += test.after
		if test.before != "" {
			want = slices.Insert(want, 0, test.before)
		}
		if got := textsOf(path, strings.Join(want, "")); !slices.Equal(got, want) {
			t.Errorf("%s is cut into %q", path, got)
		}
	}
}

func TestAListOfOneLineDeclarationsSharesChunks(t *testing.T) {
	texts := textsOf("a.h", strings.Repeat("#define ONE_OF_MANY 1\n", 200))
	for _, text := range texts[:len(texts)-1] {
		if len(text) < 900 || len(text) > targetBytes {
			t.Fatalf("a chunk of %d bytes: %q", len(text), text)
		}
	}
}

func TestDeclarationsHaveTheirOwnLines(t *testing.T) {
	long := strings.Repeat("  step();\n", 100)
	for path, test := range map[string]struct{ text, want string }{
		"a.go": {"package a\n\n// Take lends.\nfunc (p *Pool[T]) Take() {\n\tfunc() {}()\n}\n\n\nfunc New() {}\n", "1-1 package a|3-6 Pool.Take|9-9 New"},
		"a.py": {"class Pool:\r\n    size = 1\r\n\r\n    @cached\r\n    def take(self,\r\n    ):\r\n        def local():\r\n            s = '''\r\nx\r\n'''\r\n\r\n    limit = 2\r\nrun()",
			"1-2 Pool|4-10 Pool.take|12-12 Pool|13-13 run()"},
		"a.rs":  {"impl<T> Lend for Pool<T> where T: Send {\n    fn take() {\n    }\n}\n", "1-1 Pool|2-3 Pool.take"},
		"a.cpp": {"void Pool::drain()\n{\n#if A\n  step();\n#endif\n}\n", "1-6 Pool.drain"},
		"a.rb":  {"class Pool\n  def take\n    step\n  end\nend\n", "1-1 Pool|2-4 Pool.take"},
		"a.tsx": {"function View() {\n const save = useCallback(async () => {\n" + long + " });\n const load = () => {\n" + long + " };\n}\n",
			"1-1 View|2-103 View.save|104-205 View.load"},
		"a.css": {"\n.card {\n  color: red;\n}\n\n", "2-4 .card { color: red; }"},
	} {
		var got []string
		for _, c := range Cut(path, test.text) {
			if d := c.Declaration; d != nil {
				got = append(got, fmt.Sprintf("%d-%d %s", d.StartLine, d.EndLine, d.FullName()))
			}
		}
		if strings.Join(got, "|") != test.want {
			t.Errorf("%s declares %q, want %q", path, got, test.want)
		}
	}
}

func checkCovers(t *testing.T, path, text string) {
	t.Helper()
	texts := textsOf(path, text)
	if len(texts) == 0 || strings.Join(texts, "") != text {
		t.Fatalf("%s: the chunks do not add up to %q", path, text)
	}
	lines, previous := strings.Count(text, "\n")+1, 1
	for i, c := range Cut(path, text) {
		d := c.Declaration
		if d == nil && i == 0 || d != nil && (d.StartLine < previous || d.EndLine < d.StartLine || d.EndLine > lines) {
			t.Fatalf("%s: chunk %d of %q declares %+v", path, i, text, d)
		} else if d != nil {
			previous = d.EndLine
		}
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
