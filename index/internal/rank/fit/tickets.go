package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// checkout follows a repository from one ticket to the next.
type checkout struct {
	*session
	dir string
	// unsent holds the commits that the session lacks, and files the files that it holds.
	unsent []event.Result
	files  map[event.Key]bool
	base   string
}

// askTickets asks each ticket of its repository as that stood before the fix: its tree, and its commits until then.
func (r *replayer) askTickets(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "taskbrief-fit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return r.inSession(func(s *session) {
		c := &checkout{session: s, dir: dir}
		c.git(ctx, "clone", "--quiet", "--shared", "--no-checkout", r.set.clone, ".")
		tickets, times := slices.Clone(r.set.tickets), map[string]string{}
		for _, ticket := range tickets {
			times[ticket.Base] = fmt.Sprintf("%20s", c.git(ctx, "log", "-1", "--format=%ct", ticket.Base))
		}
		slices.SortStableFunc(tickets, func(a, b row) int { return cmp.Compare(times[a.Base], times[b.Base]) })
		c.git(ctx, "update-ref", "--no-deref", "HEAD", tickets[len(tickets)-1].Base)
		past, err := history.Git.Read(ctx, dir, &history.Stored{}, func(int) {})
		if s.err = cmp.Or(s.err, err); s.err != nil {
			return
		}
		c.unsent, r.commits = slices.Clone(past.Results), past.Results
		for _, ticket := range tickets {
			s.err = cmp.Or(s.err, c.moveTo(ctx, ticket.Base))
			c.askTicket(ctx, ticket)
		}
		s.askStrangers(ctx, foreignReports/4, 1)
	})
}

func (c *checkout) git(ctx context.Context, arguments ...string) string {
	output, err := project.Git(ctx, c.dir, arguments...)
	c.err = cmp.Or(c.err, err)
	return output
}

// moveTo makes the session hold what publisher history and publisher sync would send at a commit.
func (c *checkout) moveTo(ctx context.Context, base string) error {
	_, _ = project.Git(ctx, c.dir, "checkout", "--quiet", "--force", base) // it fails for a clone that lacks its largest files
	isPast := map[string]bool{}
	for hash := range strings.FieldsSeq(c.git(ctx, "rev-list", base)) {
		isPast[hash[:len(c.commits[0].TaskID)]] = true
	}
	c.unsent = slices.DeleteFunc(c.unsent, func(commit event.Result) bool {
		if isPast[commit.TaskID] {
			c.apply(commit)
		}
		return isPast[commit.TaskID]
	})

	syncer, err := workspace.New(workspace.Config{Dir: c.dir, DryRun: true})
	if err != nil {
		return err
	}
	report, err := syncer.Sync(ctx)
	edited := strings.Split(c.git(ctx, "diff", "--name-only", "--no-renames", "-z", cmp.Or(c.base, base), base), "\x00")
	gone := c.files
	c.files, c.base = map[event.Key]bool{}, base
	for _, key := range report.Published {
		if key.Kind != event.KindCode { // the labels say nothing of docs
			continue
		}
		if !gone[key] || slices.Contains(edited, key.ID) {
			file, _ := textfile.Open(filepath.Join(c.dir, key.ID)) // sync has read it
			c.apply(event.Knowledge{Kind: key.Kind, ID: key.ID, Content: string(file.Text), Source: event.SourceSync})
		}
		c.files[key] = true
		delete(gone, key)
	}
	for key := range gone {
		c.apply(event.Forget{Kind: key.Kind, ID: key.ID})
	}
	return err
}

// askTicket asks which files a ticket needs, also by its title alone, and then which declarations of each.
func (s *session) askTicket(ctx context.Context, ticket row) {
	grades := map[string]int{}
	for path := range ticket.Changed {
		grades[path] = 2
	}
	s.ask(ctx, ticket, question{scenario: forFiles, grades: grades, changed: ticket.Changed})
	s.ask(ctx, row{Title: ticket.Title}, question{scenario: filesByTitle, grades: grades})
	for path, lines := range ticket.Changed {
		query := queryOf(ticket)
		query.PathPrefix, query.Limit, query.CodeLimit = path, declarationLimit, 0
		found, err := s.ix.Search(ctx, query)
		s.err = cmp.Or(s.err, err)
		q := question{set: s.set.name, scenario: forLines, emphasis: 1 / float64(len(grades)), grades: map[string]int{}}
		for i, match := range found.Ranked {
			id := fmt.Sprint(i)
			if match.ID != path {
				continue
			}
			if s.holdsLine(ctx, match, lines) {
				q.grades[id] = 2
			}
			first := slices.IndexFunc(match.Signals, func(signal event.Signal) bool { return signal.Name == "in_declaration" })
			q.candidates = append(q.candidates, candidate{id: id, signals: fittedSignals(slices.Concat([]event.Signal{{Name: "declaration"}}, match.Signals[first:]))})
		}
		if len(q.grades) > 0 {
			s.questions = append(s.questions, q)
		}
	}
}

// holdsLine reports whether a match is a declaration with one of some lines, and short enough to point to them.
func (s *session) holdsLine(ctx context.Context, match search.Match, lines []int) bool {
	const maxLines = 200
	excerpt, err := s.ix.Excerpt(ctx, match)
	s.err = cmp.Or(s.err, err)
	d := excerpt.Declaration
	isShort := d.EndLine-d.StartLine < maxLines
	return isShort && slices.ContainsFunc(lines, func(line int) bool { return d.StartLine <= line && line <= d.EndLine })
}
