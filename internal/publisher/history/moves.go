package history

import (
	"cmp"
	"maps"
	"path"
)

// change is what a commit did to one file.
type change struct {
	path string
	// blob names the file's contents: those that it got, or for a deleted file those that it had.
	blob           string
	added, deleted bool
}

// nameFiles gives each commit its files under the paths that they have today, as those are what an agent can open.
func nameFiles(newestFirst []*commit) {
	today := map[string]string{}
	for _, c := range newestFirst {
		for _, change := range c.changes {
			if change.deleted {
				c.deleted = append(c.deleted, change.path)
			} else {
				c.files = append(c.files, cmp.Or(today[change.path], change.path))
			}
		}
		if !c.isMerge { // a merge shows the moves of its branch again
			later := map[string]string{}
			for from, to := range moves(c.changes) {
				later[from] = cmp.Or(today[to], to)
			}
			maps.Copy(today, later)
		}
		c.changes = nil
	}
}

// moves pairs each deleted file with the added one that has the same contents, or else the same name, if there is just
// one of each. Git's own search would read every file, and in a partial clone download them.
func moves(changes []change) map[string]string {
	found := map[string]string{}
	for _, likeness := range []func(change) string{
		func(c change) string { return path.Base(c.path) },
		func(c change) string { return c.blob },
	} {
		added, deleted := map[string][]string{}, map[string][]string{}
		for _, c := range changes {
			if key := likeness(c); c.added {
				added[key] = append(added[key], c.path)
			} else if c.deleted {
				deleted[key] = append(deleted[key], c.path)
			}
		}
		for key, from := range deleted {
			if len(from) == 1 && len(added[key]) == 1 {
				found[from[0]] = added[key][0]
			}
		}
	}
	return found
}
