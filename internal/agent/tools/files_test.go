package tools

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
)

type bench struct {
	*testing.T
	task *Task
}

type with = map[string]any

// newBench makes a workspace, with the files named relative to it.
func newBench(t *testing.T, modeName string, files map[string]string) bench {
	dir := filepath.Join(t.TempDir(), "work")
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	workspace, err := OpenWorkspace(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = workspace.Close() })
	mode, _ := FindMode(modeName)
	return bench{t, &Task{Box: &Box{Workspace: workspace}, Job: &runner.Job{}, Mode: mode, Room: 400}}
}

// expect calls a tool, and checks its output or its error.
func (b bench) expect(tool string, arguments with, want string) {
	b.Helper()
	encoded, _ := json.Marshal(arguments)
	got, _, err := b.task.Call(b.Context(), chat.Call{Name: tool, Arguments: string(encoded)})
	if err != nil {
		got = "Error: " + err.Error()
	}
	if !strings.Contains(got, want) {
		b.Errorf("%s %s\n gave %q\n want %q", tool, encoded, got, want)
	}
}

func (b bench) expectFile(name, want string) {
	b.Helper()
	if got, _ := os.ReadFile(filepath.Join(b.task.Workspace.Dir, name)); string(got) != want {
		b.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (b bench) link(target, name string) {
	if err := os.Symlink(target, filepath.Join(b.task.Workspace.Dir, name)); err != nil {
		b.Skip("this user cannot make links:", err)
	}
}

func TestReading(t *testing.T) {
	b := newBench(t, "ask", map[string]string{
		"a.txt": "one\ntwo\nthree", "saved.txt": "\xff\xfeo\x00k\x00\r\x00\n\x00", "long.txt": strings.Repeat("0123456789\n", 100),
		"image.png": "\x89PNG\x00", "src/deep/b.go": "", "node_modules/x/y.js": "",
	})
	b.expect("read_file", with{"paths": []string{"a.txt:2-9", "gone", "saved.txt"}, "extra": 1}, "a.txt, lines 2-3 of 3:\n2 | two\n3 | three\n\nError: gone does not exist\n\nsaved.txt, lines 1-1 of 1:\n1 | ok")
	b.expect("read_file", with{"paths": filepath.Join(b.task.Workspace.Dir, "a.txt")}, "1 | one\n")
	b.expect("read_file", with{"paths": "a.txt:2-"}, "lines 2-3 of 3:\n2 | two\n3 | three")
	b.expect("read_file", with{"paths": "long.txt"}, "18 | 0123456789\n(Read long.txt:19-100 for the rest.)")
	b.expect("read_file", with{"paths": "a.txt:7"}, "a.txt has 3 lines.")
	b.expect("read_file", with{"paths": "a.txt:3-1"}, "Error: the lines of a.txt are no range")
	b.expect("read_file", with{"paths": "image.png"}, "Error: image.png is not text")
	b.expect("read_file", with{"paths": "src"}, "Error: src is not a file")
	b.expect("read_file", with{"path": "a.txt"}, `Error: read_file needs the argument "paths"`)
	b.expect("list_files", with{"recursive": true}, "long.txt\nnode_modules/\nsaved.txt\nsrc/\nsrc/deep/\nsrc/deep/b.go")
}

func TestEditing(t *testing.T) {
	b := newBench(t, "code", map[string]string{"run.sh": "a\r\nb\r\nb\r\n"})
	b.expect("edit_file", with{"path": "run.sh", "old_text": "b", "new_text": "c"}, "Error: old_text is in run.sh 2 times")
	b.expect("edit_file", with{"path": "run.sh", "old_text": "z", "new_text": "c"}, "Error: old_text is not in run.sh")
	b.expect("edit_file", with{"path": "run.sh", "old_text": "a\nb", "new_text": "x\ny\nb"}, "Wrote run.sh")
	b.expect("edit_file", with{"path": "run.sh", "old_text": "b", "new_text": "", "replace_all": true}, "Wrote run.sh")
	b.expect("write_file", with{"path": "run.sh"}, `Error: write_file needs the argument "content"`)
	b.expect("write_file", with{"path": "run.sh", "content": nil}, `Error: write_file needs the argument "content"`)
	b.expectFile("run.sh", "x\r\ny\r\n\r\n\r\n")
	if info, err := os.Stat(filepath.Join(b.task.Workspace.Dir, "run.sh")); err != nil || runtime.GOOS != "windows" && info.Mode()&0o100 == 0 {
		t.Errorf("run.sh is no longer executable (%v)", err)
	}
	b.expect("write_file", with{"path": "new/dir/c.txt", "content": "c"}, "Wrote new/dir/c.txt")
	b.expect("list_files", with{"path": "new/dir"}, "new/dir/c.txt")
	b.expect("write_file", with{"path": "new", "content": "c"}, "Error: new is not a file that can be written")
	b.expect("execute_command", with{"command": "true"}, "Error: execute_command is not allowed on this agent")
}

func TestFileToolsStayInTheWorkspace(t *testing.T) {
	b := newBench(t, "code", map[string]string{"a.txt": "inside", "../secret.txt": "outside", ".git/config": "kept"})
	outside := filepath.Dir(b.task.Workspace.Dir)
	b.link("../secret.txt", "file-link")
	b.link(outside, "folder-link")
	b.link("../made.txt", "broken-link")
	b.link(".git", "git-link")
	for _, path := range []string{"../secret.txt", "x/../../secret.txt", filepath.Join(outside, "secret.txt"), "file-link", "folder-link/secret.txt", "folder-link/made.txt"} {
		b.expect("read_file", with{"paths": path}, "is outside the workspace")
		b.expect("write_file", with{"path": path, "content": "x"}, "is outside the workspace")
		b.expect("edit_file", with{"path": path, "old_text": "out", "new_text": "x"}, "is outside the workspace")
	}
	b.expect("list_files", with{"path": "folder-link"}, "is outside the workspace")
	b.expect("write_file", with{"path": "broken-link", "content": "x"}, "Error: ")
	for _, path := range []string{".git/config", ".GIT/hooks/pre-commit", "git-link/config"} {
		b.expect("write_file", with{"path": path, "content": "x"}, "belongs to Git")
	}
	b.expectFile("../secret.txt", "outside")
	b.expectFile("../made.txt", "")
	b.expectFile(".git/config", "kept")
}

func TestAnArchitectChangesOnlyMarkdown(t *testing.T) {
	b := newBench(t, "architect", map[string]string{"main.go": "code"})
	b.link("main.go", "soft.md")
	if err := os.Link(filepath.Join(b.task.Workspace.Dir, "main.go"), filepath.Join(b.task.Workspace.Dir, "hard.md")); err != nil {
		t.Fatal(err)
	}
	b.expect("write_file", with{"path": "docs/PLAN.MD", "content": "plan"}, "Wrote docs/PLAN.MD")
	b.expect("write_file", with{"path": "hard.md", "content": "x"}, "Wrote hard.md")
	for _, path := range []string{"main.go", "soft.md", "plan.md/../main.go"} {
		b.expect("edit_file", with{"path": path, "old_text": "code", "new_text": "x"}, "changing main.go is not allowed in architect mode")
	}
	b.expectFile("main.go", "code")
}

func TestDelegationIsBounded(t *testing.T) {
	b := newBench(t, "orchestrator", map[string]string{"a": ""})
	b.task.Modes, b.task.MaxDepth = []string{"ask", "orchestrator"}, 2
	b.expect("new_task", with{"mode": "code", "message": "m"}, "use one of ask, orchestrator")
	b.expect("new_task", with{"mode": "ask", "message": "m"}, "has had its 0 subtasks")
	b.task.Job.Origin.Depth = 1
	b.expect("new_task", with{"mode": "orchestrator", "message": "m"}, `the mode "orchestrator" is not allowed`)
	b.task.Job.Origin.Depth = 2
	b.expect("new_task", with{"mode": "ask", "message": "m"}, "new_task is not allowed at a depth of 2")
}
