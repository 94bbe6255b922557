// Package history reads a project's past as results: its commits, its finished tasks, or its chats with a coding tool.
package history

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// These bounds keep a result well below a server's usual payload limit.
const (
	maxSubjectBytes = 300
	maxTextBytes    = 32 << 10
	maxFiles        = 200
	maxTags         = 50
)

const commitTag = "gitcommit"

// Source is a kind of history.
type Source struct {
	Name, About string
	// Tag marks its results. Tags are searched too, so it is no word that a task would use.
	Tag  string
	read func(ctx context.Context, past *Past, path string) error
}

// The sources that a repository may hold.
var (
	Git     = Source{"git", "the commits of a repository", commitTag, readGit}
	beads   = Source{"beads", "the closed issues of a Beads board", "beadsissue", readBeads}
	backlog = Source{"backlog", "the finished tasks of a Backlog.md board", "backlogtask", readBacklog}
)

// Sources lists every kind.
var Sources = []Source{
	Git, beads, backlog,
	{"claude", "the turns of Claude Code's chats", transcript.Tag, chatReader(transcript.Claude)},
	{"codex", "the turns of Codex's chats", transcript.Tag, chatReader(transcript.Codex)},
}

// SourcesIn returns the log of a repository, and the boards that it has.
func SourcesIn(root string) []Source {
	sources := []Source{Git}
	if hasAny(root, ".beads") {
		sources = append(sources, beads)
	}
	if hasAny(root, "backlog.config.yml", "backlog/tasks", "backlog/completed", ".backlog") {
		sources = append(sources, backlog)
	}
	return sources
}

// Past is what a source holds.
type Past struct {
	// Results are in the order in which they ended.
	Results []event.Result
	// LeftOut lists what would only be noise, and Faults what could not be read.
	LeftOut []LeftOut
	Faults  []error
	// Withdrawn lists the session's results from this source whose work turns out not to have been done.
	Withdrawn []string
	// Notes say what the user should know of the source.
	Notes []string

	// isPartial says that the clone lacks older commits, or their files.
	isPartial bool

	tag      string
	stored   *Stored
	progress func(items int)
}

// LeftOut is an item that is not worth storing.
type LeftOut struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

// Read reads the history at a path for a session, and tells progress how many items it has seen so far.
func (s Source) Read(ctx context.Context, path string, stored *Stored, progress func(items int)) (*Past, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	past := &Past{tag: s.Tag, stored: stored, progress: progress}
	if err := s.read(ctx, past, path); err != nil {
		return nil, err
	}
	// The worker takes the order of storing for the order of the work.
	slices.SortStableFunc(past.Results, func(a, b event.Result) int { return a.Time.Compare(b.Time) })
	return past, nil
}

// New returns the results that the session lacks, or holds in an older form.
func (p *Past) New() []event.Result {
	return slices.DeleteFunc(slices.Clone(p.Results), func(result event.Result) bool {
		return !p.stored.lacks(result, p.tag) || p.isPartial && p.stored.knowsMore(result)
	})
}

// Leaked returns the ids of those results that are redacted now, but were stored with their secrets.
func (p *Past) Leaked(results []event.Result) (ids []string) {
	for _, result := range results {
		if held, isHeld := p.stored.results[result.TaskID]; isHeld && !held.isRedacted && isRedacted(result) {
			ids = append(ids, result.TaskID)
		}
	}
	return ids
}

// add keeps a result as a worker will read it. Its secrets go before any cut, which could leave half of one.
func (p *Past) add(place string, result event.Result, files, tags []string) {
	result.Subject = clip.Head(strings.Join(strings.Fields(scrub.Secrets(result.Subject)), " "), maxSubjectBytes)
	result.Description = clip.Middle(scrub.Secrets(result.Description), maxTextBytes)
	result.Output = clip.Middle(scrub.Secrets(result.Output), maxTextBytes)
	result.Files = files[:min(len(files), maxFiles)]
	result.Tags = []string{p.tag}
	for _, tag := range tags[:min(len(tags), maxTags)] {
		result.Tags = append(result.Tags, scrub.Secrets(tag))
	}
	body, err := plainjson.Marshal(result)
	if err == nil {
		result, err = event.DecodeResult(body)
	}
	if err != nil {
		p.Faults = append(p.Faults, fmt.Errorf("%s: %w", place, err))
		return
	}
	p.Results = append(p.Results, result)
	p.progress(len(p.Results) + len(p.LeftOut))
}

// withdraw takes back the session's result of an item, unless that is of a later time than the item's last change.
func (p *Past) withdraw(id string, changed time.Time) {
	if p.stored.holds(id, p.tag) && (changed.IsZero() || !changed.Before(p.stored.results[id].time)) {
		p.Withdrawn = append(p.Withdrawn, id)
	}
}

func (p *Past) leaveOut(id, subject, reason string) {
	p.LeftOut = append(p.LeftOut, LeftOut{ID: id, Subject: clip.Head(scrub.Secrets(subject), maxSubjectBytes), Reason: reason})
}

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}

// labelled puts a label before a text that is not blank.
func labelled(label, text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return label + ":\n" + text
}
