package history

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
)

// changedLabel starts the line that names the declarations which a commit changed.
const changedLabel = "Changed: "

const (
	// Reading a commit's files costs ten times as much as its entry in the log. So an import reads those of the newest
	// maxDescribed commits that the session lacks, and at most maxDescribedBytes.
	maxDescribed      = 300
	maxDescribedBytes = 16 << 20
	// A commit that edits more source files than maxEditedFiles is sweeping, and about none of their declarations.
	maxEditedFiles  = 5
	maxDeclarations = 12
)

// describeChanges gives the commits that have nothing but a subject the names of the declarations that they changed.
// A file that cannot be read, or that the user keeps out of the session, gives none.
func (p *Past) describeChanges(ctx context.Context, dir string, newestFirst []*commit) {
	if cloneFilters(ctx, dir) != "" { // git would download each file
		return
	}
	var wanted []*commit
	var blobs strings.Builder
	for _, c := range newestFirst {
		if len(wanted) == maxDescribed {
			break
		}
		edits := c.edits()
		if c.body != "" || c.isMerge || len(edits) == 0 || len(edits) > maxEditedFiles || p.stored.holds(c.id, commitTag) || c.whyNoise() != "" {
			continue
		}
		wanted = append(wanted, c)
		for _, edit := range edits {
			fmt.Fprintf(&blobs, "%s\n%s\n", edit.before, edit.blob)
		}
	}
	if len(wanted) == 0 {
		return
	}
	contents, output := io.Pipe()
	defer contents.Close() // ends git
	go func() {
		output.CloseWithError(project.FeedGit(ctx, dir, strings.NewReader(blobs.String()), output, "cat-file", "--batch"))
	}()
	root := project.Find(dir).Root
	files := bufio.NewReader(io.LimitReader(contents, maxDescribedBytes))
	for _, c := range wanted {
		var names []string
		for _, edit := range c.edits() {
			before, hasBefore := readBlob(files)
			after, hasAfter := readBlob(files)
			if hasBefore && hasAfter && !workspace.IsKeptOut(root, edit.path) {
				names = append(names, chunk.Changed(edit.path, before, after)...)
			}
		}
		c.declarations = lists.Distinct(names)
	}
}

// edits returns the source files that a commit changed, and neither added nor deleted.
func (c *commit) edits() []change {
	return slices.DeleteFunc(slices.Clone(c.changes), func(file change) bool {
		return file.added || file.deleted || !chunk.KnowsLanguage(file.path) || filekind.RoleOf(file.path) != filekind.Source
	})
}

// readBlob reads one answer of git cat-file --batch.
func readBlob(answers *bufio.Reader) (text string, ok bool) {
	header, _ := answers.ReadString('\n') // an incomplete one is not scanned
	var hash string
	var size int64
	if _, err := fmt.Sscanf(header, "%s blob %d\n", &hash, &size); err != nil {
		return "", false
	}
	var content strings.Builder
	_, err := io.CopyN(&content, answers, size+1)
	return strings.TrimSuffix(content.String(), "\n"), err == nil
}

// changedLine names the declarations that a commit changed, or is empty.
func (c *commit) changedLine() string {
	switch more := len(c.declarations) - maxDeclarations; {
	case len(c.declarations) == 0:
		return ""
	case more > 0:
		return fmt.Sprintf("%s%s and %d more", changedLabel, strings.Join(c.declarations[:maxDeclarations], ", "), more)
	default:
		return changedLabel + strings.Join(c.declarations, ", ")
	}
}

// withoutChangedLine returns a commit's output as it would be without [commit.changedLine].
func withoutChangedLine(output string) string {
	lastLine := strings.LastIndexByte(output, '\n') + 1
	if strings.HasPrefix(output[lastLine:], changedLabel) {
		return strings.TrimSpace(output[:lastLine])
	}
	return output
}
