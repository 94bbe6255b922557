package workspace

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/unicode/norm"
)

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
