package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// rulesAbove reads what a repository says of a tree below its top: its own rules, and the ignore files on the way down.
// A tree that they ignore as a whole was asked for by name, and is free of them.
func (p *pass) rulesAbove(ctx context.Context) (r rules, err error) {
	var above *repository
	var way []string
	for folder := p.root; ; folder = filepath.Dir(folder) {
		if above = repositoryAt(folder); above != nil || folder == filepath.Dir(folder) {
			break
		}
		way = append(way, folder)
	}
	if above == nil || len(way) == 0 {
		return rules{}, nil
	}
	above.synced = p.root
	if r, err = p.enterRepository(ctx, above, r); err != nil {
		return r, err
	}
	for _, step := range slices.Backward(way) {
		folder := filepath.Dir(step)
		p.dependOn(filepath.Join(folder, gitIgnore), filepath.Join(folder, ownIgnore))
		if r, err = p.withFilesOf(folder, r); err != nil {
			return r, err
		}
		if v := r.judge(step, true); v.ignoredBy != nil || v.inside.folderIgnoredBy != nil {
			return rules{}, nil
		}
	}
	return r, nil
}

// enterRepository starts Git's rules afresh, as those of an outer repository end at a submodule or a nested clone.
func (p *pass) enterRepository(ctx context.Context, entered *repository, outer rules) (r rules, err error) {
	p.dependOn(filepath.Join(entered.commonDir, "config"))
	p.watcher.wakeOn(entered.gitDir)
	files, err := entered.readSettings(ctx)
	if indexErr := entered.readIndex(ctx); err == nil {
		err = indexErr
	}
	if err := p.warnOfGit(ctx, entered, err); err != nil {
		return r, err
	}
	p.dependOn(files...)
	r = rules{own: outer.own, repository: entered}
	for _, file := range files {
		if r.git, err = p.readIgnoreFile(file, os.Stat, ignoreFile{outer: r.git, folder: entered.top, ignoresCase: entered.ignoresCase}); err != nil {
			return r, err
		}
	}
	return r, nil
}

// warnOfGit lets a sync go on where Git is missing or refuses, unless the sync itself was interrupted.
func (p *pass) warnOfGit(ctx context.Context, r *repository, err error) error {
	if err != nil && ctx.Err() == nil {
		p.report.Warnings = append(p.report.Warnings,
			fmt.Sprintf("could not ask Git about %s (%v): its settings may be missed, and tracked files that match an ignore rule skipped", r.top, err))
	}
	return ctx.Err()
}

// isSecondCheckout reports whether a folder is a linked worktree, such as a coding agent's, that repeats other source.
// A plain folder that gathers worktrees of repositories elsewhere has no other copy of them.
func (p *pass) isSecondCheckout(folder string, outer rules) bool {
	r := repositoryAt(folder)
	return r != nil && r.isLinkedWorktree() &&
		(outer.repository != nil || filepath.Base(r.commonDir) == ".git" && strings.HasPrefix(r.commonDir, p.root+string(filepath.Separator)))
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
func (p *pass) addRuleChanges(ctx context.Context, paths pathSet) error {
	if paths["."] || slices.ContainsFunc(slices.Collect(maps.Values(p.ruleFiles)), stamp.isStale) {
		paths["."], p.ruleFiles = true, map[string]stamp{}
		return nil
	}
	seen := map[*repository]bool{nil: true}
	for _, rules := range p.folders {
		r := rules.repository
		if seen[r] {
			continue
		}
		if seen[r] = true; !r.index.isStale() {
			continue
		}
		before := r.tracked
		if err := p.warnOfGit(ctx, r, r.readIndex(ctx)); err != nil {
			return err
		}
		for _, each := range []pathSet{before, r.tracked} {
			for file := range each {
				if before[file] == r.tracked[file] {
					continue
				}
				if file = path.Join(within(p.root, r.synced), file); !exists(p.onDisk(file)) && !norm.NFD.IsNormalString(file) {
					file = "." // the disk may spell it in another way
				}
				paths[file] = true
			}
		}
	}
	return nil
}
