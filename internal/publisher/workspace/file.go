package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// file is a file that its name and place do not rule out.
type file struct {
	// path runs from the root, with slashes, and is spelled as on the disk.
	path string
	// wanted says that a .taskbriefignore asks for it, generated or not.
	wanted bool
}

// keyOf names a file's document. Ids are composed, as a worker stores them and whichever way the disk spells them.
func (s *Syncer) keyOf(file string) event.Key {
	file = norm.NFC.String(file)
	if name, ok := strings.CutPrefix(file, s.learnings); ok && filekind.IsMarkdown(file) {
		return event.Key{Kind: event.KindLearning, ID: name}
	}
	if filekind.IsProse(file) {
		return event.Key{Kind: event.KindContext, ID: file}
	}
	return event.Key{Kind: event.KindCode, ID: file}
}

func (s *Syncer) pathOf(key event.Key) string {
	if key.Kind == event.KindLearning {
		return path.Join(s.learnings, key.ID)
	}
	return key.ID
}

// read returns a file's document, or the reason to skip it. The root keeps a link that has just taken the file's
// place from leading out of the tree. With [textfile.ErrNotUTF8], the document is usable.
func read(root *os.Root, f file, key event.Key) (document event.Knowledge, reason string, err error) {
	opened, err := root.Open(f.path)
	if err != nil {
		return document, "", err
	}
	defer opened.Close()
	limit, tooLarge := int64(maxFileBytes), skipLarge
	if isNotebook(f.path) {
		limit, tooLarge = maxNotebookBytes, skipLargeNotebook
	}
	info, err := opened.Stat()
	if err != nil || info.Size() > limit {
		return document, tooLarge, err
	}
	raw := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := raw.ReadFrom(io.LimitReader(opened, limit+1)); err != nil || int64(raw.Len()) > limit {
		return document, tooLarge, err
	}
	decoded, err := textfile.Read(f.path, bytes.NewReader(raw.Bytes()))
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) {
		return document, skipBinary, nil
	}
	if isNotebook(f.path) {
		decoded.Text, reason = scriptOf(decoded.Text)
	} else {
		reason = reasonByContent(decoded.Text, key.Kind != event.KindCode)
	}
	if stands(reason, f.wanted) {
		return document, reason, nil
	}
	return event.Knowledge{Kind: key.Kind, ID: key.ID, Content: string(decoded.Text), Source: event.SourceSync}, "", err
}

// seal redacts a document, whose lines stay where they are, and gives it its hash. That is of the text as it is published:
// other line ends then change nothing, and nobody can try guesses of a password against it.
func seal(document *event.Knowledge) {
	document.Content = scrub.Secrets(document.Content)
	sum := sha256.Sum256([]byte(document.Content))
	document.Hash = hex.EncodeToString(sum[:16])
}

// stands reports whether there is a reason to skip a path that a .taskbriefignore does not overrule.
func stands(reason string, wanted bool) bool {
	if reason == skipGenerated || reason == skipMinified || reason == skipDependency || reason == skipWorktree {
		return !wanted
	}
	return reason != ""
}
