package history

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	// idLength is fixed, unlike git's own short hashes, which grow with the repository.
	idLength = 12
	// maxFieldBytes bounds one message or path of git's output.
	maxFieldBytes = 64 << 20
)

// commit is one entry of the log.
type commit struct {
	id, author    string
	time          time.Time
	isMerge       bool
	subject, body string
	// files holds the paths that it added or changed, and deleted the others. A moved file is in both.
	files, deleted []string
	// changes is what git said, of which [nameFiles] makes those two.
	changes []change
	// declarations names those that it changed, if [Past.describeChanges] has read them.
	declarations []string
	// undoneBy is the commit that reverted this one, and isRevert says that this one reverted another.
	undoneBy *commit
	isRevert bool
	// isRewritten says that an amend, a rebase or a reset has left it on no branch or tag.
	isRewritten bool
	// isForgotten says that its words must not be stored again.
	isForgotten bool
	// tasks counts the tasks of a board that it belongs to.
	tasks int
}

// logArguments spell out what a user's git configuration could otherwise change.
var logArguments = []string{
	"-c", "log.follow=false", "log", "-z", "--format=%H%x00%P%x00%ad%x00%an%x00%B", "--date=raw", "--encoding=UTF-8", "--no-show-signature", "--no-color",
	"--ignore-missing",
}

var fileArguments = []string{"--raw", "--no-abbrev", "--no-renames", "--root", "--no-relative", "--diff-merges=first-parent"}

// readLog returns the commits of the checked-out branch that touch a folder, newest first.
func (p *Past) readLog(ctx context.Context, dir string) ([]*commit, error) {
	prefix, err := project.Git(ctx, dir, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	arguments := slices.Concat(logArguments, fileArguments, []string{"HEAD", "--"})
	isWhole := strings.TrimSpace(prefix) == ""
	if !isWhole {
		arguments = append(arguments, ".")
	}
	// Git would download the trees of such a clone, one commit at a time.
	if strings.Contains(cloneFilters(ctx, dir), "tree:") {
		const advice = "the clone has no trees, so the files of its commits are not known: clone it with --filter=blob:none"
		if !isWhole {
			return nil, errors.New(advice)
		}
		p.Notes = append(p.Notes, advice)
		p.isPartial = true
		arguments = slices.Concat(logArguments, []string{"HEAD", "--"})
	}
	log, output := io.Pipe()
	defer log.Close() // ends git if the log cannot be parsed
	go func() { output.CloseWithError(project.StreamGit(ctx, dir, output, arguments...)) }()
	commits, err := parseLog(bufio.NewScanner(log), p.progress)
	if err != nil && strings.Contains(err.Error(), "--diff-merges") {
		return nil, fmt.Errorf("reading the log needs git 2.31 or later: %w", err)
	} else if err != nil {
		return nil, err
	}
	// Git shows each commit at which a shallow clone ends as if it had added every file.
	ends := shallowEnds(dir)
	p.isPartial = p.isPartial || len(ends) > 0
	commits = slices.DeleteFunc(commits, func(c *commit) bool {
		if ends[c.id] {
			p.Faults = append(p.Faults, fmt.Errorf("commit %s and those before it: the clone is shallow; run git fetch --unshallow", c.id))
		}
		return ends[c.id]
	})
	nameFiles(commits)
	return commits, nil
}

// cloneFilters says what a partial clone lacks. It is empty for a whole one.
func cloneFilters(ctx context.Context, dir string) string {
	filters, _ := project.Git(ctx, dir, "config", "--get-regexp", `^remote\..*\.partialclonefilter$`) // git fails if there is none
	return filters
}

// shallowEnds returns the commits whose parents a clone lacks: one for each line of history that was cut.
func shallowEnds(dir string) map[string]bool {
	repository := project.Find(dir)
	file, _ := textfile.Open(filepath.Join(cmp.Or(repository.CommonDir, dir), "shallow")) // a whole clone has none
	ends := map[string]bool{}
	for hash := range strings.FieldsSeq(string(file.Text)) {
		ends[clip.Head(hash, idLength)] = true
	}
	return ends
}

// parseLog reads fields that end in a zero byte, which no message or path can hold. A commit is five fields, and then two
// for each file: its modes and blobs before and after with a status letter, and its path.
func parseLog(fields *bufio.Scanner, progress func(commits int)) (commits []*commit, err error) {
	fields.Buffer(nil, maxFieldBytes)
	fields.Split(func(data []byte, _ bool) (int, []byte, error) {
		if field, _, found := bytes.Cut(data, []byte{0}); found {
			return len(field) + 1, field, nil
		}
		return 0, nil, nil
	})
	next := func() string {
		fields.Scan()
		return strings.ToValidUTF8(fields.Text(), "\uFFFD")
	}
	for fields.Scan() {
		switch words := strings.Fields(fields.Text()); {
		case len(words) == 1 && len(words[0]) > idLength:
			c := &commit{id: words[0][:idLength], isMerge: strings.Contains(next(), " ")}
			c.time = authorTime(next())
			c.author = next()
			c.subject, c.body = splitMessage(next())
			commits = append(commits, c)
			progress(len(commits))
		case len(words) == 5 && len(commits) > 0:
			c, before, after, status := commits[len(commits)-1], words[2], words[3], words[4]
			if status == "D" {
				after = before
			}
			c.changes = append(c.changes, change{path: next(), blob: after, before: before, added: status == "A", deleted: status == "D"})
		}
	}
	return commits, fields.Err()
}

// authorTime reads seconds and a zone. Old histories hold zones that cannot be, and the time then stays in UTC.
func authorTime(raw string) time.Time {
	digits, zone, _ := strings.Cut(raw, " ")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return time.Time{}
	}
	if zoned, err := time.ParseInLocation("-0700", zone, time.UTC); err == nil && zone[1:3] < "24" {
		return time.Unix(seconds, 0).In(zoned.Location())
	}
	return time.Unix(seconds, 0).UTC()
}

// changed returns the files that are worth naming. Deleted ones count only if there are no others.
func (c *commit) changed() []string {
	if files := slices.DeleteFunc(slices.Clone(c.files), isBookkeeping); len(files) > 0 {
		return files
	}
	return slices.DeleteFunc(slices.Clone(c.deleted), isBookkeeping)
}

// change is what a commit did to one file.
type change struct {
	path string
	// blob names the file's contents: those that it got, or for a deleted file those that it had. before names the earlier ones.
	blob, before   string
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
