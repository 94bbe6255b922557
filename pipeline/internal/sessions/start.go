package sessions

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	markFile = "position.json"
	// RemovedNote holds the sequence up to which forgets may have left the stream. A worker that has missed one cannot
	// tell which of its indexes it concerned, and drops them all.
	RemovedNote = "forgets-removed"
)

// mark is what a worker remembers from one start to the next.
type mark struct {
	// Seen is the last event that it passed.
	Seen journal.Position `json:"seen"`
	// Clean is the sequence up to which no stored index holds what was erased, or forgotten with its whole session.
	Clean uint64 `json:"clean"`
}

// survey makes up for the time that the worker was away, and puts the follower at the stream's tail.
func (s *Sessions) survey(ctx context.Context) error {
	last := s.readMark()
	if err := s.journal.Verify(ctx, last.Seen); errors.Is(err, journal.ErrReplaced) {
		if err := s.config.Rewound(ctx, last.Seen); err != nil {
			return err
		}
		last.Clean = 0
	} else if err != nil {
		return err
	}
	tail, err := s.journal.Tail(ctx)
	if err == nil && tail.Seq > 0 {
		err = s.surveyBare(ctx, tail.Seq)
	}
	if err == nil {
		err = s.dropForgottenIndexes(ctx, last.Clean, tail)
	}
	if err != nil {
		return err
	}
	s.position = tail
	s.surveyed = true
	s.writeMark()
	return nil
}

// surveyBare learns what cannot be looked up by session: which bare events are whose.
func (s *Sessions) surveyBare(ctx context.Context, through uint64) error {
	ns := s.journal.Namespace
	return s.journal.Scan(ctx, journal.Range{Subjects: ns.Events(subject.Inputs, ""), Through: through}, func(record journal.Record) error {
		if e := inbound.Read(ns, record); e.Session != "" {
			s.noteBare(e.Session, e.Kind, e.Seq)
		}
		return nil
	})
}

// dropForgottenIndexes does not wait for those sessions' next task, which may never come.
func (s *Sessions) dropForgottenIndexes(ctx context.Context, after uint64, tail journal.Position) error {
	ns := s.journal.Namespace
	stored, _ := os.ReadDir(s.config.Dir) // what cannot be read holds no index that could be used
	if slices.ContainsFunc(stored, os.DirEntry.IsDir) && after < tail.Seq {
		missed := journal.Range{Subjects: []string{ns.Event(subject.Forget, ""), ns.Event(subject.Forget, "*")}, After: after, Through: tail.Seq}
		err := s.journal.Scan(ctx, missed, func(record journal.Record) error {
			if e := inbound.Read(ns, record); erases(e) {
				s.dropAtStart(e.Session, e.Position)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// Read last, as forgets may have been removed during the scan.
	if err := s.journal.Note(ctx, RemovedNote, &s.removedAtStart); err != nil || after >= s.removedAtStart {
		return err
	}
	for _, entry := range stored {
		if entry.IsDir() {
			if err := os.RemoveAll(filepath.Join(s.config.Dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sessions) dropAtStart(session string, at journal.Position) {
	if err := s.drop(session); err != nil {
		s.config.Logger.Error("could not remove a forgotten session's index", "session", session, "error", err)
		if s.unclean[session] == nil {
			s.unclean[session] = &cleanup{since: at.Seq, erases: true, failure: err}
		}
		s.unclean[session].through = at
	}
}

// checkRemoved returns [journal.ErrReplaced] if a forget that the follower has not passed may have left the stream.
func (s *Sessions) checkRemoved(ctx context.Context, passed uint64) error {
	var removed uint64
	if err := s.journal.Note(ctx, RemovedNote, &removed); err != nil {
		return err
	}
	if removed > max(passed, s.removedAtStart) {
		return journal.ErrReplaced
	}
	return nil
}

// readMark returns the zero mark if there is none, which has everything checked again.
func (s *Sessions) readMark() (last mark) {
	text, _ := os.ReadFile(filepath.Join(s.config.Dir, markFile))
	if json.Unmarshal(text, &last) != nil {
		return mark{}
	}
	return last
}

// writeMark is called by one goroutine at a time.
func (s *Sessions) writeMark() {
	s.mu.Lock()
	now := mark{Seen: s.position, Clean: s.position.Seq}
	for _, c := range s.unclean {
		now.Clean = min(now.Clean, c.since-1)
	}
	s.mu.Unlock()
	if !s.surveyed || now == s.marked {
		return
	}
	// If it cannot be written, the next start checks more than it needs to.
	if text, err := json.Marshal(now); err == nil && os.WriteFile(filepath.Join(s.config.Dir, markFile), text, 0o600) == nil {
		s.marked = now
	}
}
