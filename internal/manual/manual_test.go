// Package manual holds the docs against the code. With -update, its tests write the generated parts of the pages.
package manual

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var update = flag.Bool("update", false, "write the generated parts of the docs")

// read returns a file, by its path from the repository's root.
func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// files returns the paths of the project's own files that have one of these extensions, but those of tests.
func files(t *testing.T, extensions ...string) (paths []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		isHidden := strings.HasPrefix(name, ".") && name != "." && name != ".ci"
		if entry.IsDir() && (isHidden || slices.Contains([]string{"testdata", "tests", "node_modules", "dist", "taskbrief-data", "venv"}, name)) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && slices.Contains(extensions, filepath.Ext(name)) && !strings.HasSuffix(name, "_test.go") {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no %v files: %v", extensions, err)
	}
	return paths
}

// captures returns what a pattern's first group holds in each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// checkGenerated compares the part of a page that stands between its markers with what the code gives now.
func checkGenerated(t *testing.T, path, name, want string) {
	t.Helper()
	start, end := "<!-- generated: "+name+" -->\n", "<!-- end -->\n"
	before, rest, hasStart := strings.Cut(read(t, path), start)
	got, after, hasEnd := strings.Cut(rest, end)
	if !hasStart || !hasEnd {
		t.Fatalf("%s lacks the markers %q and %q", path, start, end)
	}
	if got == want {
		return
	}
	if !*update {
		t.Fatalf("%s is out of date: run go test ./internal/manual -update", path)
	}
	if err := os.WriteFile(filepath.Join(root, path), []byte(before+start+want+end+after), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestTheReadmesFiguresAreAmongTheMeasurements(t *testing.T) {
	const number = `(\d(?:[\d,.]*\d)?%?)`
	_, section, _ := strings.Cut(read(t, "README.md"), "\n## Figures\n")
	section, _, _ = strings.Cut(section, "\n## ")
	figures := captures(number, section)
	if len(figures) == 0 {
		t.Fatal("the README has no figures")
	}
	measured := captures(number, read(t, "docs/measurements.md"))
	for _, figure := range figures {
		if !slices.Contains(measured, figure) {
			t.Errorf("the README gives %s, and docs/measurements.md does not", figure)
		}
	}
}
