package store

import (
	"path"
	"sort"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// FindFile finds a file of some kind by a path that may be absolute, or from further up than the synced folder.
func (v View) FindFile(kind, file string) *Document {
	file = strings.ReplaceAll(file, `\`, "/")
	for more := true; more; _, file, more = strings.Cut(file, "/") {
		if d := v.Find(kind, file); d != nil {
			return d
		}
	}
	return nil
}

// Gone returns those of some source files that the session's synced tree lacks. It says nothing of a sort of file of which
// the tree has none, such as images, and so nothing at all without a tree.
func (v View) Gone(files []string) (gone []string) {
	if !v.HasKind(event.KindCode) {
		return nil
	}
	isSynced := map[string]bool{}
	for _, file := range files {
		if v.FindFile(event.KindCode, file) != nil {
			continue
		}
		extension := path.Ext(file)
		if _, known := isSynced[extension]; !known {
			isSynced[extension] = v.hasSynced(extension)
		}
		if isSynced[extension] {
			gone = append(gone, file)
		}
	}
	return gone
}

func (v View) hasSynced(extension string) bool {
	for d := range v.OfKind(event.KindCode) {
		if extension != "" && strings.HasSuffix(d.ID, extension) && d.Source() == event.SourceSync {
			return true
		}
	}
	return false
}

// ChunksAt returns the chunks that hold some lines of a file, which count from 1. It passes over lines past the end.
func (v View) ChunksAt(d *Document, lines []int) (ordinals []uint32, err error) {
	wanted := map[int]bool{}
	for _, line := range lines {
		wanted[line] = true
	}
	line := 0
	for _, r := range d.Records() {
		b, err := v.s.bodyOf(r)
		if err != nil {
			return nil, err
		}
		offset := 0
		for text := range strings.Lines(b.Content) {
			line++
			if wanted[line] {
				at := sort.Search(int(r.count), func(i int) bool { return int(v.s.passages[r.first+uint32(i)].endByte) > offset })
				ordinals = append(ordinals, r.first+uint32(at))
			}
			offset += len(text)
		}
	}
	return ordinals, nil
}
