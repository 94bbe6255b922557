package broker

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// batchTimeout is how long the server waits for a batch's next event. Ours are sent without a pause.
	batchTimeout = 3 * time.Second
	// stagedPatience outlasts any batch that the server is going to remove by itself.
	stagedPatience = 2 * batchTimeout
)

// clearStaged returns once the batches that are staged now have left the disk, since they hold copies of events and briefs.
// One whose publisher died stays until batchTimeout. One that reached the server's limit of storage would stay until a restart.
func (m *mender) clearStaged() error {
	left := m.staged()
	for giveUp := time.Now().Add(stagedPatience); len(left) > 0 && time.Now().Before(giveUp); {
		time.Sleep(5 * time.Millisecond)
		current := m.staged()
		left = slices.DeleteFunc(left, func(name string) bool { return !slices.Contains(current, name) })
	}
	for _, name := range left {
		for _, folder := range []string{name, removingPrefix + name} {
			if err := os.RemoveAll(m.path("batches", folder)); err != nil {
				return err
			}
		}
	}
	return nil
}

// removingPrefix is what the server puts before the name of a batch's folder while it removes it.
const removingPrefix = "."

func (m *mender) staged() (names []string) {
	folders, _ := os.ReadDir(m.path("batches")) // a stream that has had no batch has no such folder
	for _, folder := range folders {
		names = append(names, strings.TrimPrefix(folder.Name(), removingPrefix))
	}
	return names
}

// disallowBatches undoes what a worker that synced every event did to its stream. Clients send batches wherever they are
// allowed, and the server syncs each while it stages it.
func disallowBatches(ctx context.Context, js jetstream.JetStream) error {
	streams := js.ListStreams(ctx)
	var allowing []jetstream.StreamConfig
	for stream := range streams.Info() {
		if holdsEvents(stream.Config.Name) && stream.Config.AllowAtomicPublish {
			allowing = append(allowing, stream.Config)
		}
	}
	for _, config := range allowing {
		config.AllowAtomicPublish = false
		if _, err := js.UpdateStream(ctx, config); err != nil {
			return err
		}
	}
	return streams.Err()
}
