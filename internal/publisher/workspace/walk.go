package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// pathSet holds paths from the root, in which "." is the root itself.
type pathSet map[string]bool

func everything() pathSet { return pathSet{".": true} }

// covers reports whether the set holds a path or a folder above it.
func (set pathSet) covers(file string) bool {
	for ; !set[file]; file = path.Dir(file) {
		if file == "." || file == "/" {
			return false
		}
	}
	return true
}

// walk finds the files at or under some paths. Each path's folder must have been entered by an earlier walk.
func (p *pass) walk(ctx context.Context, paths pathSet) error {
	p.addRuleChanges(ctx, paths)
	for folder := range p.folders {
		if paths.covers(folder) {
			delete(p.folders, folder)
			p.watcher.remove(folder)
		}
	}
	if paths["."] {
		above, err := p.rulesAbove(ctx)
		if err != nil {
			return err
		}
		return p.enter(ctx, ".", above)
	}
	for each := range paths {
		rules, entered := p.folders[path.Dir(each)]
		if !entered || paths.covers(path.Dir(each)) {
			continue
		}
		info, err := os.Lstat(p.onDisk(each))
		if err != nil {
			p.fail(each, err)
		} else if err := p.visit(ctx, each, info.Mode(), rules); err != nil {
			return err
		}
	}
	return nil
}

func (s *Syncer) onDisk(file string) string { return filepath.Join(s.root, filepath.FromSlash(file)) }

func (p *pass) visit(ctx context.Context, name string, mode fs.FileMode, rules rules) error {
	onDisk := p.onDisk(name)
	ignoredBy, wanted := rules.judge(onDisk, mode.IsDir())
	reason := reasonByName(name, mode.IsDir())
	if reason == "" && mode.IsDir() && ignoredBy == "" {
		reason = reasonByMarker(onDisk)
		if p.isSecondCheckout(onDisk, rules) {
			reason = skipWorktree
		}
	}
	switch {
	case ignoredBy != "":
		p.skip(name, mode.IsDir(), "ignored by "+ignoredBy)
	case stands(reason, wanted):
		p.skip(name, mode.IsDir(), reason)
	case mode.IsDir():
		return p.enter(ctx, name, rules.inside(onDisk))
	case mode.IsRegular():
		p.files = append(p.files, file{path: name, wanted: wanted})
	case mode&fs.ModeSymlink != 0:
		p.skip(name, false, skipLink) // what it leads to is synced or skipped on its own merits
	default:
		p.skip(name, false, skipSpecial)
	}
	return nil
}

// enter watches a folder before it reads it, so that no new file falls between the two.
func (p *pass) enter(ctx context.Context, folder string, rules rules) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := p.watcher.add(folder); err != nil {
		return err
	}
	entries, err := os.ReadDir(p.onDisk(folder))
	if checkout := project.At(p.onDisk(folder)); checkout.IsRepository() && err == nil {
		rules, err = p.enterRepository(ctx, &repository{Project: checkout, synced: checkout.Root}, rules)
	}
	if err == nil {
		rules, err = p.withFilesOf(p.onDisk(folder), rules)
	}
	if err != nil {
		if folder == "." || ctx.Err() != nil {
			return err
		}
		p.fail(folder, err)
		return nil
	}
	p.folders[folder] = rules
	for _, entry := range entries {
		if err := p.visit(ctx, path.Join(folder, entry.Name()), entry.Type(), rules); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) skip(name string, isFolder bool, reason string) {
	if isFolder {
		name += "/"
	}
	if strings.HasPrefix(reason, skipBadNotebook) { // nobody means a file to be skipped for this
		p.warn(name + " is skipped, as it is " + reason)
	}
	p.report.Skipped = append(p.report.Skipped, Omission{Path: name, Reason: reason})
}

func (p *pass) warn(text string) { p.report.Warnings = append(p.report.Warnings, text) }

// fail notes a path that could not be synced, so that what the session holds of it stays. One that has gone is no failure.
func (p *pass) fail(name string, err error) {
	if isGone(err) {
		return
	}
	p.failed[norm.NFC.String(name)] = true
	p.report.Failed = append(p.report.Failed, Omission{Path: name, Reason: err.Error()})
}
