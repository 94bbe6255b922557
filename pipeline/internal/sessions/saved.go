package sessions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// A state is saved beside its index, so that a session that comes back into use is not read from its start. Like the
// index, the file may be lost at any time.

// saveTimeout bounds the saving when a worker stops.
const saveTimeout = 2 * time.Second

func (s *Sessions) savedPath(id string) string {
	sum := sha256.Sum256([]byte(id))
	return filepath.Join(s.config.Dir, "states", hex.EncodeToString(sum[:16]))
}

// readSaved returns an empty state in place of one that is missing, damaged, or from events that the stream no longer has.
func (s *Sessions) readSaved(ctx context.Context, id string) (*session.State, error) {
	saved, _ := os.ReadFile(s.savedPath(id))
	state, unusable := session.Read(bytes.NewReader(saved), s.config.WaitLimit)
	if unusable != nil {
		return session.New(s.config.WaitLimit), nil //nolint:nilerr // the stream has it all
	}
	holds, err := s.journal.Holds(ctx, state.Position())
	if err == nil && !holds {
		return session.New(s.config.WaitLimit), s.removeSaved(id)
	}
	return state, err
}

func (s *Sessions) removeSaved(id string) error {
	err := os.Remove(s.savedPath(id))
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// load gives the actor a state, unless it has one.
func (a *actor) load(ctx context.Context) error {
	if a.state != nil {
		return nil
	}
	state, err := a.readSaved(ctx, a.id)
	if err == nil {
		a.savedSize.Store(int64(state.Size()))
		a.adopt(state, state.Position().Seq)
	}
	return err
}

// adopt takes a state that has every event up to a sequence, unless the actor has one.
func (a *actor) adopt(state *session.State, through uint64) {
	a.stateMu.Lock()
	defer a.stateMu.Unlock()
	if a.state != nil {
		return
	}
	a.state = state
	a.catchingUp = true
	a.report(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loaded = true
	a.applied = through
	a.lastApplied = state.Position()
}

// unload lets go of the state. The caller holds the state's lock.
func (a *actor) unload() {
	a.state = nil
	a.size.Store(0)
	a.weight.Store(0)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loaded = false
	a.applied = 0
	a.lastApplied = journal.Position{}
}

// save passes over a state that is as quickly read from the stream, and one that may still name what has been erased.
func (a *actor) save() {
	a.stateMu.Lock()
	defer a.stateMu.Unlock()
	a.mu.Lock()
	isOutdated := a.emptied || a.applied < max(a.erasedAt, a.inboxAfter) || a.skipped != nil
	a.mu.Unlock()
	size := a.size.Load()
	if isOutdated || size < journal.SkimmedSingly || size == a.savedSize.Swap(size) {
		return
	}
	var saved bytes.Buffer
	path := a.savedPath(a.id)
	err := errors.Join(a.state.Write(&saved), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, saved.Bytes(), 0o600))
	if err != nil {
		a.config.Logger.Debug("could not save a session's state, so it will be read again", "session", a.id, "error", err)
	}
}

func (s *Sessions) saveLargestFirst() {
	s.mu.Lock()
	actors := slices.Collect(maps.Values(s.actors))
	s.mu.Unlock()
	slices.SortFunc(actors, func(a, b *actor) int { return cmp.Compare(b.size.Load(), a.size.Load()) })
	started := time.Now()
	for _, a := range actors {
		if time.Since(started) < saveTimeout {
			a.save()
		}
	}
}
