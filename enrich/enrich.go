// Package enrich turns a task into its brief: what the session already knows, chosen, fitted to a budget and laid
// out for a model. It reads sessions through [search.Searcher], and knows neither NATS nor Bleve.
package enrich

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Config configures an [Enricher]. The zero value is usable.
type Config struct {
	// Defaults holds the options of a task that does not set them. Default: 5 results from a score of 0.3, in
	// 4,000 tokens.
	Defaults event.Options
	// Locale is the language of a brief's wording, en or ko. Default: en.
	Locale string
	// Deadline bounds the time spent on one brief or query. Default: 2 s.
	Deadline time.Duration
	// Logger is told of panics. Default: [slog.Default].
	Logger *slog.Logger
}

// Sessions returns a session's searcher once that session has caught up, or else an error. It may block until ctx ends,
// and is called concurrently. The searcher must stay usable after ctx has ended.
type Sessions func(ctx context.Context, id string) (search.Searcher, error)

// Enricher builds briefs and answers queries. It is safe for concurrent use.
type Enricher struct {
	defaults options
	words    *wording.Locale
	deadline time.Duration
	logger   *slog.Logger
}

// New returns an Enricher, or says which setting cannot be used.
func New(config Config) (*Enricher, error) {
	words, known := wording.Locales[cmp.Or(config.Locale, "en")]
	if !known {
		return nil, fmt.Errorf("locale %q is not known: use en or ko", config.Locale)
	}
	if config.Deadline < 0 {
		return nil, fmt.Errorf("deadline %s is negative: use a duration such as 2s", config.Deadline)
	}
	var problems notes
	defaults := builtIn.with(config.Defaults, &problems)
	if len(problems.warnings) > 0 {
		return nil, fmt.Errorf("default options: %s", problems.warnings[0].Message)
	}
	return &Enricher{
		defaults: defaults, words: words, deadline: cmp.Or(config.Deadline, 2*time.Second), logger: cmp.Or(config.Logger, slog.Default()),
	}, nil
}

// Option says more about one brief than its task does.
type Option func(*draft)

// Brief builds the brief of a task in the session task.SessionID. It never fails, and returns by the deadline:
// what could not be read is left out, the brief is marked as degraded, and its prompt says what it lacks.
func (e *Enricher) Brief(ctx context.Context, sessions Sessions, task event.Task, options ...Option) event.Brief {
	d := e.newDraft(&task)
	for _, option := range options {
		option(d)
	}
	ctx, cancel := context.WithTimeout(ctx, e.deadline)
	defer cancel()
	var saved atomic.Pointer[draft]
	saved.Store(d.clone())
	filled, err := await(ctx, e.logger, func() (*draft, error) {
		d.fill(ctx, sessions, func() { saved.Store(d.clone()) })
		return d, nil
	})
	if err != nil {
		filled = saved.Load()
		filled.degrade(filled.step, err)
	}
	return filled.brief()
}

// fill reads the context's parts in the order in which they get the budget. It calls save before each, so that a
// step that panics or hangs does not cost the earlier ones.
func (d *draft) fill(ctx context.Context, sessions Sessions, save func()) {
	sources, err := d.enricher.open(ctx, sessions, d.task.SessionID, d.scopes)
	if err != nil {
		d.degrade(d.step, err)
		return
	}
	for _, step := range []struct {
		name string
		part parts
		add  func(*draft, context.Context, []*source) error
	}{
		{"reading the pinned documents", pinnedPart, (*draft).addPinned},
		{"reading the earlier attempts", attemptsPart, (*draft).addAttempts},
		{"reading a dependency", dependenciesPart, (*draft).addDependencies},
		{"restoring segments", segmentsPart, (*draft).addSegments},
		{"the search", hitsPart, (*draft).addHits},
	} {
		if d.unread&step.part == 0 {
			continue
		}
		d.step = step.name
		save()
		if err := step.add(d, ctx, sources); err != nil {
			d.degrade(step.name, err)
		} else {
			d.unread &^= step.part
		}
		d.reportScopes(sources)
	}
}
