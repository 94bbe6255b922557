package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withHome returns an empty home folder, so that the user's own Git settings do not apply.
func withHome(t *testing.T) *tree {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("Git is not installed")
	}
	home := newTree(t, nil)
	for name, value := range map[string]string{
		"HOME": home.dir, "XDG_CONFIG_HOME": "", "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": home.path(".gitconfig"),
	} {
		t.Setenv(name, value)
	}
	return home
}

func (tr *tree) git(args ...string) string {
	tr.Helper()
	command := exec.CommandContext(tr.Context(), "git", append([]string{
		"-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "protocol.file.allow=always", "--literal-pathspecs",
	}, args...)...)
	command.Dir = tr.dir
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		tr.Fatalf("git %q: %v: %s", args, err, complaint.String())
	}
	return string(out)
}

func (tr *tree) under(folder string) *tree { return &tree{T: tr.T, dir: tr.path(folder)} }

func (tr *tree) commit(files map[string]string) {
	tr.Helper()
	tr.write(files)
	tr.git("init", "-q", "--template=")
	tr.git("add", "-f", ".")
	tr.git("commit", "-qm", "start")
}

// keptByGit lists the files that Git tracks or would add, also in nested repositories, but not in nested worktrees.
func (tr *tree) keptByGit() (files []string) {
	for name := range strings.SplitSeq(tr.git("ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		info, err := os.Stat(tr.path(name))
		switch name = path.Clean(name); {
		case name == "." || name == "agent" || path.Base(name) == gitIgnore:
		case err == nil && info.IsDir():
			for _, file := range tr.under(name).keptByGit() {
				files = append(files, name+"/"+file)
			}
		default:
			files = append(files, name)
		}
	}
	slices.Sort(files)
	return files
}

// dice makes random trees and rules from few names, so that they often meet.
type dice struct{ *rand.Rand }

func (d dice) one(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) folder() (folder string) {
	for range d.IntN(4) {
		folder += d.one("a/", "b/", "out/", "Out/", "x.d/")
	}
	return folder
}

func (d dice) rules() (text string) {
	for range 1 + d.IntN(4) {
		text += d.one("", "", "!") + d.one("", "", "", "/", "**/")
		for range d.IntN(5) / 2 {
			text += d.one("a", "b", "out", "*", "**", "***", "?", "[ab]", "*.d") + "/"
		}
		text += d.one("a", "b", "out", "OUT", "*", "**", "*.c", "*.log", "f?.c", "f[0-4].*", "f[!1].c", "f[^1].c", "[[:upper:]]*", "f**c", "**.log", "a[!x]f1.c",
			"{x,y}.c", `\#h`, "#h", `\!n`, "two words", `two\ words`, "[]]*", `\[k].c`, "*[[:punct:]]h", "f[1-].c", "[", `f1.c\`, "é.c", "x.*")
		text += d.one("", "", "", "", "/", "/**", "  ", "/*") + d.one("\n", "\n", "\r\n")
	}
	return text
}

// fill writes files and ignore files, and adds some of the files to the index whatever the rules say.
func (d dice) fill(tr *tree) {
	added := []string{"add", "-f", "--"}
	for i := range 60 {
		name := d.folder() + d.one("f1.c", "f2.c", "f7.c", "F1.c", "f1.log", "x.c", "{x,y}.c", "#h", "!n", "two words", "]z", "[k].c", "é.c")
		if tr.write(map[string]string{name: "x"}); i < 6 {
			added = append(added, name)
		}
	}
	for _, folder := range []string{"", d.folder(), d.folder(), d.folder()} {
		tr.write(map[string]string{folder + gitIgnore: d.rules()})
	}
	tr.git(added...)
	exclude := strings.TrimSpace(tr.git("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"))
	tr.must(os.MkdirAll(filepath.Dir(exclude), 0o755))
	tr.must(os.WriteFile(exclude, []byte(d.rules()), 0o644))
}

func (d dice) settings(home, tr *tree) {
	home.write(map[string]string{".config/git/ignore": d.rules(), "dotfiles/ignore": d.rules(), "more": "[core]\nexcludesFile = ~/linked\n"})
	home.must(os.Symlink(home.path("dotfiles/ignore"), home.path("linked")))
	home.write(map[string]string{".gitconfig": d.one("", "[core]\nexcludesfile = \"~/dotfiles/ignore\"\n", "[include]\npath = more\n",
		"[includeIf \"gitdir:**/main/\"]\npath = more\n", "[includeIf \"gitdir:/elsewhere/\"]\npath = more\n", "[core]\nexcludesFile =\n")})
	if d.IntN(4) == 0 {
		tr.git("config", "core.excludesFile", home.path("dotfiles/ignore"))
	}
}

func TestWhatGitWouldIgnoreIsIgnored(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, home, base := dice{rand.New(rand.NewPCG(seed, 0))}, withHome(t), newTree(t, nil)
			tr := base.under("main")
			tr.commit(map[string]string{"start.c": "x"})
			d.settings(home, tr)
			if seed%2 == 1 {
				tr.git("worktree", "add", "-q", "../linked")
				tr = base.under("linked")
			}
			switch seed / 2 % 4 {
			case 1:
				tr.git("worktree", "add", "-q", "agent")
			case 2:
				tr.git("submodule", "add", "-q", "-f", base.path("main"), "a/module")
				d.fill(tr.under("a/module"))
			case 3:
				tr.under("b/clone").commit(map[string]string{"start.c": "x"})
				d.fill(tr.under("b/clone"))
			}
			d.fill(tr)
			kept := tr.keptByGit()
			tr.syncs(strings.Join(kept, " "), "")

			// A folder that is ignored as a whole is synced when asked for by name, so only others compare.
			tr.write(map[string]string{"a/probe": "x"})
			if strings.Contains(tr.git("ls-files", "--others", "--exclude-standard", "a/probe"), "probe") {
				tr.under("a").syncs(strings.Join(tr.under("a").keptByGit(), " "), "")
			}
		})
	}
}

func TestCaseIsIgnoredWhereGitIgnoresIt(t *testing.T) {
	withHome(t)
	tr := newTree(t, nil)
	tr.commit(map[string]string{"a.c": "x", gitIgnore: "Build/\n*.LOG\n"})
	tr.write(map[string]string{"build/b.c": "x", "c.log": "x"})
	for _, setting := range []string{"true", "false"} {
		tr.git("config", "core.ignoreCase", setting)
		tr.syncs(strings.Join(tr.keptByGit(), " "), "")
	}
}

func TestWorktreesAreSyncedWhereTheyRepeatNothing(t *testing.T) {
	withHome(t)
	tr := newTree(t, nil)
	shop := tr.under("shop")
	shop.commit(map[string]string{"a.c": "x"})
	shop.git("worktree", "add", "-q", "../trees/one")
	shop.write(map[string]string{"moved/.git": "gitdir: /gone/.git/worktrees/moved\n", "moved/a.c": "x"})
	tr.syncs("shop/a.c", "")
	tr.under("trees").syncs("one/a.c", "")
	tr.write(map[string]string{ownIgnore: "!trees/one/\n"})
	tr.syncs("shop/a.c trees/one/a.c", "")
}

func TestWithoutGitTheUsualFilesHoldAndSyncWarns(t *testing.T) {
	withHome(t).write(map[string]string{".config/git/ignore": "diary.md\n"})
	tr := newTree(t, nil)
	tr.commit(map[string]string{"a.c": "x"})
	tr.write(map[string]string{"diary.md": "x", "mine.c": "x", ".git/info/exclude": "mine.c\n"})
	t.Setenv("PATH", t.TempDir())
	if report := tr.syncs("a.c", ""); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "could not ask Git") {
		t.Errorf("warnings: %q", report.Warnings)
	}
}

func TestWatchFollowsRulesOutsideTheTree(t *testing.T) {
	home, tr := withHome(t), newTree(t, nil)
	home.write(map[string]string{".config/git/ignore": "\n"})
	tr.commit(map[string]string{"a.go": "func Walrus() {}\n", gitIgnore: "out/\n"})
	tr.write(map[string]string{"out/deep/b.go": "func Heron() {}\n", "c.go": "func Otter() {}\n", "d.go": "func Lynx() {}\n", ".git/info/exclude": "\n"})
	tr.watch(tr.withWorker().Conn)

	tr.git("add", "-f", "out/deep/b.go")
	tr.settles(map[string]string{"heron": "out/deep/b.go", "otter": "c.go"})
	tr.git("rm", "-q", "--cached", "out/deep/b.go")
	tr.settles(map[string]string{"heron": ""})
	tr.write(map[string]string{".git/info/exclude": "c.go\n"})
	tr.settles(map[string]string{"otter": ""})
	home.write(map[string]string{".config/git/ignore": "d.go\n"})
	tr.settles(map[string]string{"lynx": ""})

	tr.git("worktree", "add", "-q", "agents/one")
	tr.write(map[string]string{"e.go": "func Egret() {}\n"})
	tr.settles(map[string]string{"walrus": "a.go", "egret": "e.go"})
}
