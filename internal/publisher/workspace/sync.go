// Package workspace keeps a session level with a source tree.
//
// It keeps no state of its own: the session lists what earlier syncs put there, each with its hash.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// DefaultLearnings is where a tree keeps its learnings.
	DefaultLearnings = ".prompts/learnings"

	// listPatience is how long a worker may take to index what an earlier sync stored.
	listPatience = 10 * time.Minute
)

// Config says what to sync, and where to.
type Config struct {
	Dir string
	// Learnings is the folder within Dir whose Markdown files are learnings. Default: [DefaultLearnings].
	Learnings string
	// Client may be nil in a dry run, which then takes the session to be empty.
	Client  *client.Client
	Session string
	// IsForgotten, if set, names the documents that must not come back.
	IsForgotten func(event.Key) bool
	// DryRun reports what would change, and publishes nothing.
	DryRun bool
	// Progress, if set, starts a step of some size, and returns how to report on it and how to end it.
	Progress func(label string, total int) (set func(done int), finish func())
}

// Report says what one pass did.
type Report struct {
	Published []event.Key `json:"published"`
	Forgotten []event.Key `json:"forgotten"`
	Unchanged int         `json:"unchanged"`
	Skipped   []Omission  `json:"skipped"`
	// Failed lists what could not be read or sent. The session keeps what it had of these.
	Failed []Omission `json:"failed"`
	// Warnings are about files that were published with some of their text or front matter unused, and
	// about what Git could not be asked.
	Warnings []string `json:"warnings,omitempty"`
}

// Omission is a path that was not synced. A skipped folder ends with a slash.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func (o Omission) String() string { return o.Path + ": " + o.Reason }

// Syncer syncs one tree to one session. It serves one goroutine.
type Syncer struct {
	config Config
	root   string
	// learnings ends with a slash, or is empty for the root.
	learnings string

	// held has the hash of each document that a sync has put in the session.
	held map[event.Key]string
	// successors has the notes that each superseded file names.
	successors map[string][]event.Key
	// folders has the rules of each folder that is part of the tree.
	folders map[string]rules
	// ruleFiles holds the files outside the tree that those rules came from.
	ruleFiles map[string]stamp
	// watcher is nil outside Watch.
	watcher *watcher
}

// New checks the configuration.
func New(config Config) (*Syncer, error) {
	root, err := filepath.Abs(config.Dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: name the folder to sync", config.Dir)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: name the root of the tree to sync", config.Dir)
	}
	learnings := cmp.Or(config.Learnings, DefaultLearnings)
	if !filepath.IsLocal(learnings) {
		return nil, fmt.Errorf("the learnings folder %s is not within the tree: give its path from there, such as %s", learnings, DefaultLearnings)
	}
	s := &Syncer{config: config, root: root, folders: map[string]rules{}, successors: map[string][]event.Key{}}
	if learnings = path.Clean(filepath.ToSlash(learnings)); learnings != "." {
		s.learnings = norm.NFC.String(learnings) + "/"
	}
	return s, nil
}

// Sync compares the whole tree with the session, and returns once the difference is stored.
// After an error, the report says what was stored before it.
func (s *Syncer) Sync(ctx context.Context) (Report, error) {
	if err := s.list(ctx); err != nil {
		return Report{}, err
	}
	return s.syncPaths(ctx, everything())
}

func (s *Syncer) list(ctx context.Context) error {
	s.held = map[event.Key]string{}
	if s.config.Client == nil {
		return nil
	}
	return retry.For(ctx, listPatience, func() error {
		documents, err := s.config.Client.List(ctx, s.config.Session, event.SourceSync)
		if refusal, ok := errors.AsType[*client.QueryError](err); ok && refusal.Code == http.StatusGatewayTimeout {
			return err
		}
		for _, document := range documents {
			s.held[document.Key] = document.Hash
		}
		return retry.Final(err)
	})
}

// pass is one comparison of some paths with the session.
type pass struct {
	*Syncer
	opened *os.Root
	files  []file
	// present holds the documents that the tree has, and failed the paths that it may have.
	present map[event.Key]bool
	failed  pathSet

	batch  []client.Outgoing
	bytes  int
	report Report
}

func (s *Syncer) syncPaths(ctx context.Context, paths pathSet) (Report, error) {
	opened, err := os.OpenRoot(s.root)
	if err != nil {
		return Report{}, err
	}
	defer opened.Close()
	p := &pass{Syncer: s, opened: opened, present: map[event.Key]bool{}, failed: pathSet{}}
	p.report = Report{Published: []event.Key{}, Forgotten: []event.Key{}, Skipped: []Omission{}, Failed: []Omission{}}
	if err = p.walk(ctx, paths); err == nil {
		if p.findSuccessors(paths) && !paths["."] {
			return s.syncPaths(ctx, everything())
		}
		err = p.publishChanged(ctx)
	}
	if err == nil {
		err = p.forgetMissing(ctx, paths)
	}
	slices.SortFunc(p.report.Skipped, func(a, b Omission) int { return cmp.Compare(a.Path, b.Path) })
	return p.report, err
}

func (p *pass) publishChanged(ctx context.Context) error {
	advance, finish := func(int) {}, func() {}
	if p.config.Progress != nil {
		advance, finish = p.config.Progress("Syncing", len(p.files))
	}
	defer finish()
	for i, f := range p.files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if document, changed := p.compare(f); changed {
			if err := p.queue(ctx, document, len(document.Content)); err != nil {
				return err
			}
		}
		advance(i + 1)
	}
	return p.flush(ctx)
}

func (p *pass) compare(f file) (_ event.Knowledge, changed bool) {
	key := p.keyOf(f.path)
	document, reason, err := read(p.opened, f, key)
	garbled := errors.Is(err, textfile.ErrNotUTF8)
	switch {
	case err != nil && !garbled:
		p.fail(f.path, err)
	case reason != "":
		p.skip(f.path, false, reason)
	case p.present[key]:
		p.skip(f.path, false, skipSameID)
	case p.held[key] == "" && p.config.IsForgotten != nil && p.config.IsForgotten(key):
		p.skip(f.path, false, "forgotten by the session")
	default:
		p.present[key] = true
		seal(&document)
		unusable := p.addFrontMatter(f.path, &document)
		changed = p.held[key] != document.Hash
		if !changed {
			p.report.Unchanged++
		} else if garbled {
			p.warn(err.Error() + "; its stray bytes were replaced")
		}
		if changed && unusable != nil {
			p.warn(unusable.Error())
		}
	}
	return document, changed
}

func (p *pass) forgetMissing(ctx context.Context, paths pathSet) error {
	compared := pathSet{}
	for each := range paths {
		compared[norm.NFC.String(each)] = true
	}
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(p.held)), func(key event.Key) bool {
		return p.present[key] || !compared.covers(p.pathOf(key)) || p.failed.covers(p.pathOf(key))
	})
	slices.SortFunc(missing, func(a, b event.Key) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Kind, b.Kind)) })
	for _, key := range missing {
		if err := p.queue(ctx, event.Forget{Kind: key.Kind, ID: key.ID}, 0); err != nil {
			return err
		}
	}
	return p.flush(ctx)
}

// A batch bounds the text that is held in memory.
const (
	batchEvents = 256
	batchBytes  = 4 << 20
)

func (p *pass) queue(ctx context.Context, input event.Input, bytes int) error {
	out := client.Outgoing{Session: p.config.Session, Input: input}
	if _, isForget := input.(event.Forget); isForget {
		out.Header = nats.Header{subject.WithdrawalHeader: {"true"}}
	}
	p.batch = append(p.batch, out)
	p.bytes += bytes
	if len(p.batch) < batchEvents && p.bytes < batchBytes {
		return nil
	}
	return p.flush(ctx)
}

// flush stores the batch. A file that the client refuses holds up no other.
func (p *pass) flush(ctx context.Context) error {
	batch := p.batch
	p.batch, p.bytes = nil, 0
	if p.config.DryRun {
		for _, out := range batch {
			p.noteStored(out.Input)
		}
		return nil
	}
	for len(batch) > 0 {
		receipts, err := p.config.Client.PublishAll(ctx, batch, nil)
		for i, receipt := range receipts {
			if receipt.Seq != 0 {
				p.noteStored(batch[i].Input)
			}
		}
		stop, stopped := errors.AsType[*client.BulkError](err)
		if !stopped {
			return err
		}
		_, invalid := errors.AsType[*event.Error](err)
		document, isFile := batch[stop.Index].Input.(event.Knowledge)
		if !isFile || !invalid && !errors.Is(err, client.ErrTooLarge) {
			return stop.Err
		}
		p.fail(p.pathOf(event.Key{Kind: document.Kind, ID: document.ID}), stop.Err)
		var unsent []client.Outgoing
		for i, out := range batch {
			if receipts[i].Seq == 0 && i != stop.Index {
				unsent = append(unsent, out)
			}
		}
		batch = unsent
	}
	return nil
}

func (p *pass) noteStored(input event.Input) {
	switch input := input.(type) {
	case event.Knowledge:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		p.held[key] = input.Hash
		p.report.Published = append(p.report.Published, key)
	case event.Forget:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		delete(p.held, key)
		p.report.Forgotten = append(p.report.Forgotten, key)
	}
}
