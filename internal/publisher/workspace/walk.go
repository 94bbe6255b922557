package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"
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
	if err := p.addRuleChanges(ctx, paths); err != nil {
		return err
	}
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
	v := rules.judge(p.onDisk(name), mode.IsDir())
	reason := reasonByName(name, mode.IsDir())
	if reason == "" && mode.IsDir() && v.ignoredBy == nil {
		if reason = reasonByMarker(p.onDisk(name)); p.isSecondCheckout(p.onDisk(name), rules) {
			reason = skipWorktree
		}
	}
	switch {
	case v.ignoredBy != nil:
		p.skip(name, mode.IsDir(), "ignored by "+v.ignoredBy.name)
	case stands(reason, v.wanted):
		p.skip(name, mode.IsDir(), reason)
	case mode.IsDir():
		return p.enter(ctx, name, v.inside)
	case mode.IsRegular():
		p.files = append(p.files, file{path: name, wanted: v.wanted})
	case mode&fs.ModeSymlink != 0:
		p.skip(name, false, p.reasonForLink(name))
	default:
		p.skip(name, false, skipSpecial)
	}
	return nil
}

// reasonForLink only chooses words: no link is followed, since what it leads to is synced or skipped on its own merits.
func (p *pass) reasonForLink(name string) string {
	if _, err := p.opened.Stat(name); err != nil {
		target, _ := filepath.EvalSymlinks(p.onDisk(name))
		if relative, err := filepath.Rel(p.root, target); err != nil || !filepath.IsLocal(relative) {
			return skipLinkOut
		}
	}
	return skipLinkIn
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
	if r := repositoryAt(p.onDisk(folder)); r != nil && err == nil {
		rules, err = p.enterRepository(ctx, r, rules)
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
		p.report.Warnings = append(p.report.Warnings, name+" is skipped, as it is "+reason)
	}
	p.report.Skipped = append(p.report.Skipped, Omission{Path: name, Reason: reason})
}

// fail notes a path that could not be synced, so that what the session holds of it stays. One that has gone is no failure.
func (p *pass) fail(name string, err error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	}
	p.failed[norm.NFC.String(name)] = true
	p.report.Failed = append(p.report.Failed, Omission{Path: name, Reason: err.Error()})
}
