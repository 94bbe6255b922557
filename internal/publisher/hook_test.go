package publisher

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAHookExitsWithZeroEvenIfItIsMisused(t *testing.T) {
	b := newBed(t)
	b.pipe("{}", "hook", "--no-such-flag").fails(0, "unknown flag")
	b.pipe("{}", "hook", "-s", "a.b").fails(0, "--session")
	b.pipe("not JSON", "hook", "--verbose", "--deadline", "1m").fails(0, "no hook event")
	if quiet := b.pipe("not JSON", "hook"); quiet.code != 0 || quiet.stdout+quiet.stderr != "" {
		t.Errorf("got %+v", quiet)
	}
	b.run("hook", "install", "emacs").fails(2, "emacs")
}

func TestInstallPassesOnFlagsButNoSecrets(t *testing.T) {
	b := newBed(t)
	t.Chdir(b.folder)
	t.Setenv("TASKBRIEF_SESSION", "it's")
	t.Setenv("TASKBRIEF_TOKEN", "hunter2")
	b.run("hook", "install", "codex", "--scopes", "shared-a,shared-b", "--min-score", "0.5").prints("session it's", "/hooks")
	settings, _ := os.ReadFile(filepath.Join(b.folder, ".codex", "hooks.json"))
	want := ` hook --min-score 0.5 --scopes shared-a,shared-b --session 'it'\\''s' --nats ` + b.url + `"`
	if strings.Count(string(settings), want) != 5 || strings.Contains(string(settings), "hunter2") {
		t.Errorf("got %s", settings)
	}
	b.run("hook", "uninstall", "codex").prints("Took the hook out")
	b.run("hook", "uninstall").prints("settings.local.json has no hook")
}
