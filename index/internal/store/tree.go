package store

import (
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxPathBytes is the longest path that Linux allows. The work of finding one grows with the square of its length.
const maxPathBytes = 4096

// FindFile finds a file of some kind by a path that may be absolute, or from further up than the synced folder.
func (v View) FindFile(kind, file string) *Document {
	if len(file) > maxPathBytes {
		return nil
	}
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
	unsynced := map[string]bool{}
	for _, file := range files {
		if extension := path.Ext(file); extension != "" && v.FindFile(event.KindCode, file) == nil {
			gone = append(gone, file)
			unsynced[extension] = true
		}
	}
	for d := range v.OfKind(event.KindCode) {
		if len(unsynced) == 0 {
			break
		}
		if extension := path.Ext(d.ID); unsynced[extension] && d.Source() == event.SourceSync {
			delete(unsynced, extension)
		}
	}
	return slices.DeleteFunc(gone, func(file string) bool { return unsynced[path.Ext(file)] })
}

// ChunksAt returns the chunks that hold some lines of a file, which count from 1. It passes over lines past the end.
func (v View) ChunksAt(d *Document, lines []int) (ordinals []uint32, err error) {
	wanted := map[int]bool{}
	for _, line := range lines {
		wanted[line] = true
	}
	line := 1
	for _, r := range d.Records() {
		b, err := v.s.bodyOf(r)
		if err != nil {
			return nil, err
		}
		offset := 0
		for text := range strings.Lines(b.Content) {
			if wanted[line] {
				at := sort.Search(int(r.count), func(i int) bool { return int(v.s.passages[r.first+uint32(i)].endByte) > offset })
				ordinals = append(ordinals, r.first+uint32(at))
			}
			offset += len(text)
			if strings.HasSuffix(text, "\n") { // a part may end within a line
				line++
			}
		}
	}
	return ordinals, nil
}
