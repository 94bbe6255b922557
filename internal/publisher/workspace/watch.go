package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/fsnotify/fsnotify"
	"github.com/nats-io/nats.go"
)

// A pass waits until the tree has been still for stillness, which lets an editor finish its save, but no longer than
// maxDelay.
const (
	stillness = 40 * time.Millisecond
	maxDelay  = 300 * time.Millisecond
)

// Watch syncs the tree, and then each change, until ctx ends. It tells observe of every pass.
//
// The first pass must succeed. A later one that fails is tried again, as a comparison of the whole tree with the
// session. So is a reconnection of conn, which is the client's, since the server may have lost the stream meanwhile.
func (s *Syncer) Watch(ctx context.Context, conn *nats.Conn, observe func(Report, error)) (err error) {
	if s.watcher, err = newWatcher(s.root); err != nil {
		return err
	}
	defer func() { s.watcher.close(); s.watcher = nil }()
	reconnected := conn.StatusChanged(nats.CONNECTED)
	defer conn.RemoveStatusListener(reconnected)

	report, err := s.Sync(ctx)
	if err != nil {
		return err
	}
	observe(report, nil)
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		compareAll := err != nil
		changed, again := s.watcher.changed, (<-chan time.Time)(nil)
		if compareAll {
			changed, again = nil, time.After(pauses.NextBackOff())
		} else {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-reconnected:
			compareAll = true
		case <-again:
		case <-changed:
			s.watcher.awaitStillness()
		}

		paths := s.watcher.take()
		if compareAll {
			report, err = s.Sync(ctx)
		} else {
			report, err = s.syncPaths(ctx, paths)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errCannotWatch), conn.IsClosed():
			return err
		}
		observe(report, err)
	}
}

// maxChangedPaths bounds the paths remembered. Past it, the whole tree is compared.
const maxChangedPaths = 50_000

var errCannotWatch = errors.New("cannot watch the tree")

// watcher collects the paths that may have changed. It draws no conclusion from the kind of an event: a pass looks
// at what is there. Add, wakeOn and remove do nothing on a nil watcher.
type watcher struct {
	root    string
	system  *fsnotify.Watcher
	changed chan struct{}
	ended   chan struct{}

	mu      sync.Mutex
	paths   pathSet
	watched pathSet
}

func newWatcher(root string) (*watcher, error) {
	system, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errCannotWatch, err)
	}
	w := &watcher{root: root, system: system, changed: make(chan struct{}, 1), ended: make(chan struct{}), paths: pathSet{}, watched: pathSet{}}
	go w.collect()
	return w, nil
}

func (w *watcher) close() {
	_ = w.system.Close() // nothing is lost with it
	<-w.ended
}

func (w *watcher) add(folder string) error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	w.watched[folder] = true
	w.mu.Unlock()
	err := w.system.Add(filepath.Join(w.root, folder))
	if err == nil || isGone(err) || errors.Is(err, fs.ErrPermission) {
		return nil // reading the folder meets the same
	}
	return fmt.Errorf("%w at %s (%w): ignore more folders, or raise the system's limit (fs.inotify.max_user_watches on Linux)", errCannotWatch, folder, err)
}

// wakeOn starts a pass whenever a folder that is no part of the tree changes.
func (w *watcher) wakeOn(onDisk string) {
	if w != nil {
		_ = w.system.Add(onDisk) // without it, the tree's next change does as much
	}
}

// remove is needed before a moved folder is added again, or it would go on reporting under its old name.
func (w *watcher) remove(folder string) {
	if w == nil {
		return
	}
	w.mu.Lock()
	delete(w.watched, folder)
	w.mu.Unlock()
	_ = w.system.Remove(filepath.Join(w.root, folder)) // a deleted folder has lost its watch already
}

func (w *watcher) collect() {
	defer close(w.ended)
	for {
		select {
		case event, open := <-w.system.Events:
			if !open {
				return
			}
			w.note(event)
		case _, open := <-w.system.Errors: // events were lost
			if !open {
				return
			}
			w.note(fsnotify.Event{Name: w.root})
		}
	}
}

func (w *watcher) note(event fsnotify.Event) {
	name, err := filepath.Rel(w.root, event.Name)
	name = filepath.ToSlash(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch base := path.Base(name); {
	case w.watched[name] && event.Op == fsnotify.Write: // some systems say so when an entry changes
		return
	case name == ".." || strings.HasPrefix(name, "../"):
		name = ""
	case err != nil, len(w.paths) >= maxChangedPaths, w.watched[name] && event.Has(fsnotify.Rename):
		// A moved folder may be found under its new name while it is still watched under its old one.
		name = "."
	case base == gitIgnore, base == ownIgnore, folderMarkers[base] != "", base == ".git" && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename):
		name = path.Dir(name)
	}
	if name != "" {
		w.paths[name] = true
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watcher) awaitStillness() {
	for deadline := time.After(maxDelay); ; {
		select {
		case <-w.changed:
		case <-time.After(stillness):
			return
		case <-deadline:
			return
		}
	}
}

// take returns the paths noted since the last call.
func (w *watcher) take() pathSet {
	w.mu.Lock()
	defer w.mu.Unlock()
	paths := w.paths
	w.paths = pathSet{}
	return paths
}
