package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
)

// bed is a folder for repositories, and a real server.
type bed struct {
	t *testing.T
	*testbed.Bed
}

func newBed(t *testing.T) bed {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Chdir(t.TempDir())
	b := bed{t, testbed.Start(t, pipeline.Config{})}
	b.changeUser()
	return b
}

func (b bed) changeUser() {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		b.t.Setenv(variable, b.t.TempDir())
	}
}

func (b bed) git(dir, arguments string) {
	b.t.Helper()
	if _, err := Git(b.t.Context(), dir, strings.Fields("-c user.name=Test -c user.email=test@example.com "+arguments)...); err != nil {
		b.t.Fatal(err)
	}
}

func (b bed) start(name string) {
	b.git(".", "init "+name)
	b.git(name, "commit --allow-empty -m "+name)
}

func (b bed) session(path string) string {
	return Find(path).Session(b.t.Context(), "server", func(ctx context.Context) (*journal.Journal, error) {
		return journal.FindIn(ctx, b.Conn, "", "")
	})
}

func (b bed) want(session string, shares map[string]bool) {
	b.t.Helper()
	if err := subject.CheckSession(session); err != nil {
		b.t.Error(err)
	}
	for path, want := range shares {
		if got := b.session(path); (got == session) != want {
			b.t.Errorf("%s has the session %s, and the repository %s", path, got, session)
		}
	}
}

func (b bed) move(from, to string) {
	if err := os.Rename(from, to); err != nil {
		b.t.Fatal(err)
	}
}

func TestASessionSurvivesAMoveAndAClone(t *testing.T) {
	b := newBed(t)
	b.start("shop.v2")
	b.start("other/shop.v2")
	b.git("shop.v2", "worktree add ../branch")
	b.git(".", "clone shop.v2 copy")
	session := b.session("shop.v2")
	b.want(session, map[string]bool{"shop.v2/src/gone": true, "branch/src": true, "other/shop.v2": false})
	if root := Find("branch/src").Root; filepath.Base(root) != "branch" {
		t.Errorf("the worktree's root is %s", root)
	}
	b.move("shop.v2", "store")
	b.changeUser()
	b.want(session, map[string]bool{"store": true, "copy": true})

	// It gets a remote later, and is cloned from there.
	b.git("store", "remote add origin https://example.com/acme/shop")
	Find("store").ShareSession(t.Context())
	b.git(".", "init fresh")
	b.git("fresh", "remote add origin git@example.com:acme/shop.git")
	b.want(session, map[string]bool{"store": true, "fresh": true})
}

func TestClonesOfOneRemoteShareASessionAndCopiesOfATemplateDoNot(t *testing.T) {
	b := newBed(t)
	b.start("template")
	for name, url := range map[string]string{
		"a": "https://me:word@Example.com/acme/shop.git", "b": "git@example.com:acme/shop", "c": "ssh://git@example.com:22/acme/shop.git/",
		"other": "https://example.com/else/shop.git",
	} {
		b.git(".", "clone template "+name)
		b.git(name, "remote set-url origin "+url)
	}
	b.git(".", "clone a local")
	session := b.session("a")
	b.changeUser()
	if b.want(session, map[string]bool{"b": true, "c": true, "local": true, "other": false}); !strings.HasPrefix(session, "repo-shop-") {
		t.Errorf("the session is %s", session)
	}
}

func TestASessionThatIsNamedAfterAPathKeepsItsMemory(t *testing.T) {
	b := newBed(t)
	sessions := map[string]string{}
	for _, name := range []string{"first", "second", "later"} {
		b.git(".", "init "+name)
		b.git(name, "remote add origin https://example.com/acme/shop")
		sessions[name] = fmt.Sprintf("repo-%s-%.4x", name, sha256.Sum256([]byte(Find(name).Home)))
	}
	for _, name := range []string{"first", "second"} {
		if _, err := b.Conn.RequestWithContext(t.Context(), "task.knowledge."+sessions[name], []byte(`{"content":"A note"}`)); err != nil {
			t.Fatal(err)
		}
		b.want(sessions[name], map[string]bool{name: true})
	}
	b.move("second", "moved")
	b.want(sessions["second"], map[string]bool{"moved": true})
	b.want(sessions["first"], map[string]bool{"later": true})
}
