package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// repository is one checkout. Git is asked for its settings and its tracked files, but not for what it ignores: sync must
// know that without Git too, name the file that says so, and tell an empty folder, which needs a watch, from an ignored one.
type repository struct {
	project.Project
	// synced is the checkout's top, or the tree's root if that lies below it.
	synced string
	// tracked holds the files in the index and their folders, by their paths on the disk.
	tracked map[string]bool
	index   stamp
}

func (r *repository) tracks(onDisk string) bool {
	return r != nil && r.tracked[norm.NFC.String(onDisk)]
}

// readIndex keeps the earlier list after an error.
func (r *repository) readIndex(ctx context.Context) error {
	r.index = stampOf(filepath.Join(r.GitDir, "index"))
	files, err := project.Git(ctx, r.synced, "ls-files", "-z")
	if err != nil {
		return err
	}
	r.tracked = map[string]bool{}
	for file := range strings.SplitSeq(files, "\x00") {
		for ; file != "" && file != "."; file = filepath.Dir(file) {
			r.tracked[norm.NFC.String(filepath.Join(r.synced, file))] = true
		}
	}
	return nil
}

// setting returns the fallback after an error too.
func (r *repository) setting(ctx context.Context, name, kind, fallback string) (string, error) {
	value, err := project.Git(ctx, r.synced, "config", "--null", "--type="+kind, "--default="+fallback, "--get", name)
	if err != nil {
		return fallback, err
	}
	return strings.TrimSuffix(value, "\x00"), nil
}

// defaultExcludesFile is where Git looks for the user's own rules, or "" if there is no home folder.
func defaultExcludesFile() string {
	home, err := os.UserHomeDir()
	if err != nil && os.Getenv("XDG_CONFIG_HOME") == "" {
		return ""
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
}

// enterRepository starts Git's rules afresh, as those of an outer repository end at a submodule or a nested clone.
func (p *pass) enterRepository(ctx context.Context, entered *repository, outer rules) (rules, error) {
	p.dependOn(filepath.Join(entered.CommonDir, "config"))
	p.watcher.wakeOn(entered.GitDir)
	ignoresCase, caseErr := entered.setting(ctx, "core.ignoreCase", "bool", "false")
	global, globalErr := entered.setting(ctx, "core.excludesFile", "path", defaultExcludesFile())
	p.warnOfGit(cmp.Or(entered.readIndex(ctx), caseErr, globalErr))
	if !filepath.IsAbs(global) {
		global = filepath.Join(entered.Root, global)
	}
	r := rules{own: outer.own, git: ignoreList{ignoresCase: ignoresCase == "true"}, repository: entered}
	for _, file := range []string{global, filepath.Join(entered.CommonDir, "info", "exclude")} {
		if file == entered.Root { // the setting is empty
			continue
		}
		p.dependOn(file)
		if err := p.addIgnoreFile(&r.git, file, entered.Root, os.Stat); err != nil {
			return r, err
		}
	}
	return r, ctx.Err()
}

// warnOfGit lets a sync go on where Git is missing or refuses.
func (p *pass) warnOfGit(err error) {
	if err != nil {
		p.warn(fmt.Sprintf("could not ask Git (%v): its settings may be missed, and tracked files that match an ignore rule skipped", err))
	}
}

// rulesAbove reads what a repository says of a tree below its top: its own rules, and the ignore files on the way down.
// A tree that they ignore as a whole was asked for by name, and is free of them.
func (p *pass) rulesAbove(ctx context.Context) (rules, error) {
	above := project.Find(p.root)
	if above.Root == p.root {
		return rules{}, nil
	}
	r, err := p.enterRepository(ctx, &repository{Project: above, synced: p.root}, rules{})
	if err != nil {
		return r, err
	}
	folder := above.Root
	for step := range strings.SplitSeq(within(above.Root, p.root), "/") {
		p.dependOn(filepath.Join(folder, gitIgnore), filepath.Join(folder, ownIgnore))
		if r, err = p.withFilesOf(folder, r); err != nil {
			return r, err
		}
		folder = filepath.Join(folder, step)
		r = r.inside(folder)
	}
	if r.own.match(p.root, true).Ignored || r.git.match(p.root, true).Ignored {
		return rules{}, nil
	}
	return r, nil
}

// within returns the path, with slashes, from a folder to something under it.
func within(folder, onDisk string) string {
	return strings.TrimPrefix(filepath.ToSlash(onDisk[len(folder):]), "/")
}

// isSecondCheckout reports whether a folder is a linked worktree, such as a coding agent's, that repeats other source.
// A plain folder that gathers worktrees of repositories elsewhere has no other copy of them.
func (p *pass) isSecondCheckout(folder string, outer rules) bool {
	checkout := project.At(folder)
	mainIsInTree := filepath.Base(checkout.CommonDir) == ".git" && strings.HasPrefix(checkout.CommonDir, p.root+string(filepath.Separator))
	return checkout.IsLinkedWorktree() && (outer.repository != nil || mainIsInTree)
}

// stamp tells whether a file has changed, come or gone.
type stamp struct {
	file string
	// info is nil if there was no such file.
	info fs.FileInfo
}

func stampOf(file string) stamp {
	info, _ := os.Stat(file) // reading the file reports any other fault
	return stamp{file, info}
}

func (s stamp) isStale() bool {
	now := stampOf(s.file).info
	if now == nil || s.info == nil {
		return now != nil || s.info != nil
	}
	return !os.SameFile(now, s.info) || now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())
}

// dependOn notes files that hold rules and are no part of the tree.
func (p *pass) dependOn(files ...string) {
	for _, file := range files {
		if _, known := p.ruleFiles[file]; !known {
			p.watcher.wakeOn(filepath.Dir(file))
			p.ruleFiles[file] = stampOf(file)
		}
	}
}

// addRuleChanges adds the paths that have not changed themselves, but may now be ignored or no longer so.
func (p *pass) addRuleChanges(ctx context.Context, paths pathSet) {
	if paths["."] || slices.ContainsFunc(slices.Collect(maps.Values(p.ruleFiles)), stamp.isStale) {
		paths["."] = true
		p.ruleFiles = map[string]stamp{}
		return
	}
	checked := map[*repository]bool{nil: true}
	for _, rules := range p.folders {
		if r := rules.repository; !checked[r] && r.index.isStale() {
			p.addIndexChanges(ctx, r, paths)
		}
		checked[rules.repository] = true
	}
}

// addIndexChanges adds the paths that Git has begun or ceased to track.
func (p *pass) addIndexChanges(ctx context.Context, r *repository, paths pathSet) {
	before := r.tracked
	p.warnOfGit(r.readIndex(ctx))
	for _, tracked := range []map[string]bool{before, r.tracked} {
		for file := range tracked {
			switch {
			case before[file] == r.tracked[file]:
			case norm.NFD.IsNormalString(file):
				paths[within(p.root, file)] = true
			default: // the disk may spell it in another way
				paths["."] = true
			}
		}
	}
}
