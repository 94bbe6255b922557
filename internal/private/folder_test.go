//go:build unix

package private

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOurFilesAreNeitherStagedNorOpenToOthers(t *testing.T) {
	for name, c := range map[string]struct {
		dir, closed, staged string
		others              []string
	}{
		"a folder of its own": {dir: "data", closed: "data"},
		"a shared folder":     {dir: "var", others: []string{"var/notes"}, closed: "var/index", staged: "var/.gitignore var/notes"},
		"the root":            {dir: ".", others: []string{".gitignore", "src/index/a.go"}, closed: "index", staged: ".gitignore src/index/a.go"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			git := func(args ...string) string {
				command := exec.Command("git", args...)
				command.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
				out, err := command.Output()
				if errors.Is(err, exec.ErrNotFound) {
					t.Skip(err)
				} else if err != nil {
					t.Fatal(err)
				}
				return strings.Join(strings.Fields(string(out)), " ")
			}
			git("init")
			for _, path := range append(c.others, c.dir+"/index/1", c.dir+"/7.db") {
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("unended"), 0o644)); err != nil {
					t.Fatal(err)
				}
			}
			var written []string
			for range 2 {
				err := Folder(c.dir, "index", "[0-9].db")
				text, _ := os.ReadFile(filepath.Join(c.dir, ignoreFile))
				if written = append(written, string(text)); err != nil || written[0] != string(text) {
					t.Fatalf("got %q, %v", written, err)
				}
			}
			git("add", "-A")
			if staged := git("ls-files"); staged != c.staged {
				t.Errorf("staged %q, want %q", staged, c.staged)
			}
			if info, err := os.Stat(c.closed); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("%s: got %v, %v", c.closed, info.Mode(), err)
			}
		})
	}
}
