package store

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestAnIndexOfAnotherVersionIsRefused(t *testing.T) {
	dir, shared := t.TempDir(), NewShared(slog.New(slog.DiscardHandler))
	defer shared.Close()
	s, at := New(dir, shared), Position{Seq: 1}
	change, err := s.Plan(at, event.Knowledge{ID: "a", Content: "walrus"})
	if err != nil {
		t.Fatal(err)
	}
	s.Commit(at, change)
	if err := errors.Join(s.Flush(t.Context()), s.Close()); err != nil {
		t.Fatal(err)
	}

	defer func(version string) { formatVersion = version }(formatVersion)
	formatVersion += "+"
	s = New(dir, shared)
	defer s.Close()
	if err := s.Load(); err == nil || !strings.Contains(err.Error(), "its version is") {
		t.Errorf("Load gives %v", err)
	}
}
