package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

func TestWorktreesShareASessionAndNamesakesDoNot(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Chdir(t.TempDir())
	for _, arguments := range [][]string{
		{"init", "my shop.v2"}, {"init", "other/my shop.v2"},
		{"-C", "my shop.v2", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Start"},
		{"-C", "my shop.v2", "worktree", "add", "../branch"},
	} {
		if output, err := exec.Command("git", arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	session := Find("my shop.v2").Session()
	if err := subject.CheckSession(session); err != nil {
		t.Error(err)
	}
	for path, shares := range map[string]bool{"my shop.v2/src/gone": true, "branch": true, "branch/src": true, "other/my shop.v2": false} {
		if got := Find(path).Session(); (got == session) != shares {
			t.Errorf("%s has the session %s, and the repository %s", path, got, session)
		}
	}
	if root := Find("branch/src").Root; filepath.Base(root) != "branch" {
		t.Errorf("the worktree's root is %s", root)
	}
}
