package worker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// replayFolder holds the indexes of the inspector's replays while they run.
const replayFolder = "replay"

// dataEntries is all that a worker puts in its data folder.
var dataEntries = []string{"jetstream", "index", replayFolder, "damaged", "models", "qdrant-id", "lock", "holder", "probe"}

// lockFolder claims the data folder. Without that, a second worker would block for ever on the first one's indexes.
// The system releases the lock when a process dies.
func lockFolder(dir string, logger *slog.Logger) (unlock func(), err error) {
	unusable := func(err error) error {
		return fmt.Errorf("cannot use the data folder (%w): name a writable one with --data", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, unusable(err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(err)
	}
	// A file of its own, because Windows lets nobody read a locked one.
	holderFile := filepath.Join(dir, "holder")
	if !locked {
		holder, _ := os.ReadFile(holderFile)
		return nil, fmt.Errorf("the data folder %s is in use by another worker (%s): stop it, or give this one its own --data", dir, strings.TrimSpace(string(holder)))
	}
	if err := private.Folder(dir, dataEntries...); err != nil {
		logger.Warn("could not keep the data folder from git and from other users", "error", err)
	}
	host, _ := os.Hostname()
	_ = os.WriteFile(holderFile, fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0o600) // only for that message
	return func() { _ = lock.Close() }, nil
}

// damagedCopies warns of the damaged pieces in the data folder. Nobody can tell whose text they hold, so an erasure leaves them.
func (s *settings) damagedCopies() []event.Warning {
	folder := broker.KeptBytes(s.data)
	if folder == "" {
		return nil
	}
	return []event.Warning{{Code: "damaged", Message: "what was cut out of the damaged stream may hold it: remove the worker's folder " + folder}}
}
