package publisher

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/taskbrief/taskbrief/internal/cli"
)

func TestSync(t *testing.T) {
	b, dir := newBed(t), t.TempDir()
	for name, text := range map[string]string{"pool.go": "package pool\n", ".env": "A=1\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	b.run("sync", "--dry-run", dir).prints("pool.go", ".env (may hold keys)", "Would publish 1 file")
	b.run("sync", "-s", "s", dir).prints("Published 1 file and forgot 0; 0 unchanged, 1 skipped.")
	b.run("sync", "-s", "s", "--json", dir).prints(`"published":[]`, `"unchanged":1`)
	b.run("sync", "-s", "s", filepath.Join(dir, "absent")).fails(cli.ExitUsage, "does not exist")
	b.run("sync", "-s", "s", filepath.Join(dir, "pool.go")).fails(cli.ExitUsage, "is not a folder")
	b.run("sync", "-s", "s", "--learnings", "../notes", dir).fails(cli.ExitUsage, "not within the tree")
}
