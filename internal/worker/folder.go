package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// lockFolder claims the data folder. Without that, a second worker would block for ever on the first one's indexes.
// The system releases the lock when a process dies.
func lockFolder(dir string) (unlock func(), err error) {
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
	host, _ := os.Hostname()
	_ = os.WriteFile(holderFile, fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0o600) // only for that message
	return func() { _ = lock.Close() }, nil
}
