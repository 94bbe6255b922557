package journal_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// moveCreation does to a stopped server's files what one before 2.14.6 does by itself.
func moveCreation(dir string) {
	folder := filepath.Join(dir, "jetstream", "$G", "streams", "TASKS")
	now := fmt.Appendf(nil, `"Created":%q`, time.Now().UTC().Format(time.RFC3339Nano))
	settings := regexp.MustCompile(`"Created":"[^"]*"`).ReplaceAll(must(os.ReadFile(filepath.Join(folder, "meta.inf"))), now)
	key := sha256.Sum256([]byte("TASKS"))
	digest := must(highwayhash.New64(key[:]))
	digest.Write(settings)
	must(0, os.WriteFile(filepath.Join(folder, "meta.inf"), settings, 0o600))
	must(0, os.WriteFile(filepath.Join(folder, "meta.sum"), hex.AppendEncode(nil, digest.Sum(nil)), 0o600))
}

func TestNotesOutliveAChangeOfTheCreationTimeButNotTheirStream(t *testing.T) {
	dir, ctx, logger := t.TempDir(), t.Context(), slog.New(slog.DiscardHandler)
	serve := func(want uint64, use func(*journal.Journal, jetstream.JetStream)) (epoch string) {
		t.Helper()
		server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: dir, Logger: logger}))
		defer broker.Stop(server)
		conn := must(nats.Connect(server.ClientURL()))
		defer conn.Close()
		log := must(journal.Open(ctx, conn, journal.Config{Logger: logger}))
		var noted uint64
		if err := log.Note(ctx, "mark", &noted); err != nil || noted != want {
			t.Errorf("the note is %d (%v), want %d", noted, err, want)
		}
		must(log.Append(ctx, &nats.Msg{Subject: "task.result.s"}))
		must(0, log.RaiseNote(ctx, "mark", noted+1))
		use(log, must(jetstream.New(conn)))
		return log.Epoch
	}
	unmark := func(log *journal.Journal, js jetstream.JetStream) { // as the release leaves a stream
		config := must(log.Info(ctx)).Config
		delete(config.Metadata, "taskbrief.epoch")
		must(js.UpdateStream(ctx, config))
	}

	released := serve(0, unmark)
	upgraded := serve(1, func(*journal.Journal, jetstream.JetStream) {})
	moveCreation(dir)
	moved := serve(2, unmark)
	movedUnmarked := serve(3, unmark)
	if upgraded != released || moved != released || movedUnmarked == released {
		t.Errorf("the epochs are %s, %s, %s and %s; want only the last to differ", released, upgraded, moved, movedUnmarked)
	}
	moveCreation(dir)
	serve(4, func(log *journal.Journal, js jetstream.JetStream) {
		config := must(log.Info(ctx)).Config
		must(0, js.DeleteStream(ctx, log.Name))
		must(js.CreateStream(ctx, config))
		must(js.Publish(ctx, "task.result.s", nil))
	})
	serve(0, func(log *journal.Journal, _ jetstream.JetStream) { must(0, log.Stream.Purge(ctx)) })
	moveCreation(dir) // with no event left that is older
	serve(1, func(*journal.Journal, jetstream.JetStream) {})
}
