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

// Sessions returns a session's searcher once that session has caught up. It may block until ctx ends, and is called
// concurrently. It may return a searcher that is behind together with an error: a brief then reads only
// pinned documents, dependencies and attempts from it. The searcher must stay usable after ctx has ended.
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

// Brief builds the brief of a task in the session task.SessionID. It never fails, and returns by the deadline:
// what could not be read is left out, and the brief is marked as degraded.
func (e *Enricher) Brief(ctx context.Context, sessions Sessions, task event.Task) event.Brief {
	return e.BriefAfter(ctx, sessions, task, Waited{})
}

// BriefAfter is [Enricher.Brief] for a task that waited for its dependencies.
func (e *Enricher) BriefAfter(ctx context.Context, sessions Sessions, task event.Task, waited Waited) event.Brief {
	d := e.newDraft(task)
	if d.waited = waited; waited.Warning != nil {
		d.adopt([]event.Warning{*waited.Warning})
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
		filled.degrade("the search", err)
	}
	return filled.brief()
}

// fill reads the context's parts in the order in which they get the budget. It calls save after each, so that a
// later step that panics or hangs does not cost the earlier ones.
func (d *draft) fill(ctx context.Context, sessions Sessions, save func()) {
	own, err := open(ctx, sessions, d.task.SessionID)
	if err != nil {
		d.degrade("opening the session", err)
	}
	if own == nil {
		return
	}
	sources := append([]*source{{searcher: own}}, scopeSources(d.scopes, d.enricher.logger)...)
	defer d.reportScopes(sources)
	d.addPinned(ctx, sources, sessions)
	save()
	d.addAttempts(ctx, own)
	save()
	d.addDependencies(ctx, own)
	if err != nil || !d.options.enabled {
		return
	}
	save()
	d.addSegments(ctx, own)
	save()
	d.addHits(ctx, sources, sessions)
}
