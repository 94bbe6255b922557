// Package history reads a project's past as results: its commits, its finished tasks, or its chats with a coding tool.
package history

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// These bounds keep a result well below a server's usual payload limit.
const (
	maxSubjectBytes = 300
	maxTextBytes    = 32 << 10
	maxFiles        = 200
	maxTags         = 50
)

// Source is a kind of history.
type Source struct {
	Name, About string
	// Tag marks its results. Tags are searched too, so it is no word that a task would use.
	Tag  string
	read func(ctx context.Context, past *Past, path string) error
}

// Sources lists every kind.
var Sources = []Source{
	{"git", "the commits of a repository", "gitcommit", readGit},
	{"beads", "the closed issues of a Beads board", "beadsissue", readBeads},
	{"backlog", "the finished tasks of a Backlog.md board", "backlogtask", readBacklog},
	{"claude", "the turns of Claude Code's chats", transcript.Tag, chatReader(transcript.Claude)},
	{"codex", "the turns of Codex's chats", transcript.Tag, chatReader(transcript.Codex)},
}

// Past is what a source holds.
type Past struct {
	// Results are in the order in which they ended.
	Results []event.Result
	// LeftOut lists what would only be noise, and Faults what could not be read.
	LeftOut []LeftOut
	Faults  []error

	tag      string
	progress func(items int)
	places   map[string]int
}

// LeftOut is an item that is not worth storing.
type LeftOut struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

// Read reads the history at a path, and tells progress how many items it has seen so far.
func (s Source) Read(ctx context.Context, path string, progress func(items int)) (*Past, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	past := &Past{tag: s.Tag, progress: progress, places: map[string]int{}}
	if err := s.read(ctx, past, path); err != nil {
		return nil, err
	}
	// The worker takes the order of storing for the order of the work.
	slices.SortStableFunc(past.Results, func(a, b event.Result) int { return a.Time.Compare(b.Time) })
	return past, nil
}

// add keeps a result as a worker will read it. A chat that was forked has its turns in two files, and the later version stays.
func (p *Past) add(place string, result event.Result, files, tags []string) {
	result.Subject = clip.Head(strings.Join(strings.Fields(result.Subject), " "), maxSubjectBytes)
	result.Description, result.Output = clip.Middle(result.Description, maxTextBytes), clip.Middle(result.Output, maxTextBytes)
	result.Files = files[:min(len(files), maxFiles)]
	result.Tags = append([]string{p.tag}, tags[:min(len(tags), maxTags)]...)
	body, err := plainjson.Marshal(result)
	if err == nil {
		result, err = event.DecodeResult(body)
	}
	switch at, known := p.places[result.TaskID]; {
	case err != nil:
		p.Faults = append(p.Faults, fmt.Errorf("%s: %w", place, err))
	case !known:
		p.places[result.TaskID], p.Results = len(p.Results), append(p.Results, result)
	case result.Time.After(p.Results[at].Time):
		p.Results[at] = result
	}
	p.progress(len(p.Results) + len(p.LeftOut))
}

func (p *Past) leaveOut(id, subject, reason string) {
	p.LeftOut = append(p.LeftOut, LeftOut{ID: id, Subject: clip.Head(subject, maxSubjectBytes), Reason: reason})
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
