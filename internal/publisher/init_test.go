package publisher

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

// TestMain lets a hook start this program again, as it does the publisher.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "--"+refreshFlag) {
		code := Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
		_ = os.WriteFile(os.Getenv("REFRESHED"), nil, 0o600)
		os.Exit(code)
	}
	m.Run()
}

// inRepository makes the bed's folder a repository with one commit, and the working folder.
func (b *bed) inRepository() {
	if _, err := exec.LookPath("git"); err != nil {
		b.t.Skip("git is not installed")
	}
	home := b.t.TempDir()
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "AppData", "LocalAppData"} {
		b.t.Setenv(variable, home)
	}
	b.t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	b.t.Setenv("CLAUDE_PROJECT_DIR", "")
	b.t.Chdir(b.folder)
	b.git("init", "-q")
	b.commit("tax/round.py", "def round_vat(line):\n    return round(line.vat, 2)\n", "Round VAT per invoice line\n\nRefunds differed by a cent.")
}

func (b *bed) git(args ...string) string {
	b.t.Helper()
	output, err := project.Git(b.t.Context(), b.folder, append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	must(b.t, err)
	return output
}

func (b *bed) commit(name, text, message string) {
	b.file(name, text)
	b.git("add", name)
	b.git("commit", "-qm", message)
}

// hookRefreshes sends a hook an event from a folder, and waits for the refresh that it starts.
func (b *bed) hookRefreshes(dir string) {
	b.t.Helper()
	ended := filepath.Join(b.t.TempDir(), "ended")
	b.t.Setenv("REFRESHED", ended)
	input, _ := json.Marshal(map[string]string{"hook_event_name": "SessionStart", "cwd": dir})
	b.pipe(string(input), "hook", "--deadline", "1m").prints()
	testbed.Eventually(b.t, func() error {
		_, err := os.Stat(ended)
		return err
	})
}

func (b *bed) wantListed(texts ...string) {
	b.t.Helper()
	listed := b.run("list").prints()
	for _, text := range texts {
		if text, lacks := strings.CutPrefix(text, "-"); strings.Contains(listed, text) == lacks {
			b.t.Errorf("holding %q should be %t:\n%s", text, !lacks, listed)
		}
	}
}

func TestInitLeadsToABriefWithCodeAndHistory(t *testing.T) {
	b := newBed(t)
	t.Chdir(b.folder)
	b.run("init").fails(2, "not in a git repository")
	b.inRepository()
	b.commit(".beads/issues.jsonl", `{"id":"s-1","title":"Export invoices","status":"closed","closed_at":"2025-03-04"}`, "Close an issue")
	b.run("init", "--hooks=emacs").fails(2, "emacs")
	t.Chdir("tax")
	b.run("init").prints("Commits  1 stored", "Board    1 stored", "Files    ", `task --dry-run "Round VAT per invoice line"`)
	b.run("task", "--dry-run", "round_vat is off by a cent in refunds").prints("differed by a cent", "def round_vat")

	b.run("init", "--hooks", "codex").prints("Commits  unchanged", "Files    0 stored", "hooks.json", "/hooks")
	if status := b.git("status", "--porcelain"); status != "" {
		t.Errorf("git would commit %s", status)
	}
	b.run("sync").prints("Published 0 files and forgot 0")
	b.run("sync", ".").fails(2, "not the top of a git repository")
	b.pipe(`{"title":"A note without a session"}`, "send").prints()
	b.wantListed("A note without a session")
	b.run("knowledge", "-s", "other", "A note").prints()
	b.run("status").prints("other")
}

func TestHooksKeepCurrentWhatInitStored(t *testing.T) {
	b := newBed(t)
	b.inRepository()
	b.pipe(fmt.Sprintf(`{"hook_event_name":"SessionStart","cwd":%q}`, b.folder), "hook", "--deadline", "1m").prints()
	b.file("payroll.py", "salary = 1\n")
	b.run("init").prints("Commits  1 stored", "Files    2 stored")
	b.run("forget", "--erase", "payroll.py").prints()
	b.run("forget", "tax/round.py").prints()

	b.commit("mail.py", "def send(): pass\n", "Send receipts by mail")
	b.file("draft.py", "walrus = 1\n")
	b.hookRefreshes(b.folder)
	b.wantListed("Send receipts by mail", "mail.py", "draft.py", "-payroll.py", "-round.py")

	// A file that a sync has seen go is not one that a person has forgotten.
	must(t, os.Remove("draft.py"))
	b.hookRefreshes(b.folder)
	b.wantListed("-draft.py")

	b.file("draft.py", "puffin = 1\n")
	b.git("commit", "-q", "--amend", "-m", "Send receipts by post")
	b.hookRefreshes(b.folder)
	b.wantListed("Send receipts by post", "-by mail")
	b.run("get", "--kind", "code", "draft.py").prints("puffin")

	// Another worktree adds its commits, but does not take the place of the tree.
	branch := filepath.Join(t.TempDir(), "branch")
	b.git("worktree", "add", "-q", branch)
	b.git("-C", branch, "rm", "-q", "mail.py")
	b.git("-C", branch, "commit", "-qm", "Stop sending paper receipts")
	b.hookRefreshes(branch)
	b.wantListed("Stop sending paper receipts", "draft.py")

	b.run("forget", "--all").prints()
	b.commit("late.py", "late = 1\n", "Charge for late invoices")
	b.hookRefreshes(b.folder)
	b.wantListed("-late")
	b.run("init").prints()
	b.wantListed("Round VAT", "round.py", "late.py", "-payroll.py")
}

func TestANestedWorktreeIsNoReasonToSyncAgain(t *testing.T) {
	b := newBed(t)
	b.inRepository()
	b.git("worktree", "add", "-q", ".claude/worktrees/otter")
	first, err := treeState(t.Context(), b.folder)
	must(t, err)
	if second, _ := treeState(t.Context(), b.folder); second != first {
		t.Error("the tree counts as changed")
	}
}

func TestOnlyOneRefreshWaits(t *testing.T) {
	file := filepath.Join(t.TempDir(), "upkeep")
	waiting := flock.New(file + ".waiting")
	must(t, waiting.Lock())
	defer waiting.Close()
	if _, isNeeded, err := takeTurn(t.Context(), file); isNeeded || err != nil {
		t.Errorf("a second one waits too: %v", err)
	}
}

// chatWithFollowUps stores a turn, two follow-ups and a turn on another subject.
func (b *bed) chatWithFollowUps(prompt string) {
	b.inRepository()
	for i, said := range []string{prompt, "yes, do that", "go on", "Sort the pallets report by aisle"} {
		answer := strings.Repeat(fmt.Sprintf("Step %d of the paperwork is in the outbox. ", i), 6)
		for _, name := range []string{"UserPromptSubmit", "Stop"} {
			input, _ := json.Marshal(map[string]string{
				"hook_event_name": name, "session_id": "a", "cwd": b.folder, "prompt_id": fmt.Sprint(i), "prompt": said, "last_assistant_message": answer,
			})
			b.pipe(string(input), "hook", "--deadline", "1m").prints()
		}
	}
}

func TestForgettingATurnTakesItsPromptOutOfItsFollowUps(t *testing.T) {
	for _, prompt := range []string{
		"Draft the severance letter for the warehouse lead",
		"Draft the letter\n\nThe severance is for the warehouse lead.\n\nThen: print it",
		strings.Repeat("Draft the severance letter for the warehouse lead. ", 400),
	} {
		b := newBed(t)
		b.chatWithFollowUps(prompt)
		b.run("forget", "--erase", transcript.TurnID("0")).prints("Erased 3 events")
		kept := b.run("export").prints(`"subject":"yes, do that"`, "Step 1", `"subject":"go on"`, "Step 2", "pallets")
		if strings.Contains(kept, "severance") {
			t.Errorf("the session holds %s", kept)
		}
	}
}

func TestAnErasureReachesTheFollowUpsOfATurnThatIsForgotten(t *testing.T) {
	b := newBed(t)
	b.chatWithFollowUps("Draft the severance letter for the warehouse lead")
	b.run("forget", transcript.TurnID("2")).prints()
	b.run("forget", "--wait=false", transcript.TurnID("0")).prints()
	b.wantListed("-severance", "yes, do that", "-go on")
	b.run("forget", "--erase", transcript.TurnID("0")).prints("Erased 4 events")
	b.wantListed("yes, do that", "-go on", "pallets")
	if left := b.run("watch", "--json", "--types", "result", "--from", "1", "--count", "2").prints("Step 1", "pallets"); strings.Contains(left, "severance") {
		t.Errorf("the stream holds %s", left)
	}
}
