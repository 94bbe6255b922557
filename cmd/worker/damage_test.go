//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnErasureTellsOfDamagedPieces(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	worker := start(t, "--data", data)
	for _, id := range []string{"walrus", "puffin"} {
		mustPublish(t, "--nats", worker.NATS, "knowledge", "--id", id, "The "+id+" earns nine million")
	}
	worker.stop(t)
	block := filepath.Join(data, "jetstream", "$G", "streams", "TASKS", "msgs", "1.blk")
	must(0, os.WriteFile(block, bytes.Replace(must(os.ReadFile(block)), []byte("walrus earns"), []byte("walrus EARNS"), 1), 0o600))

	worker = start(t, "--data", data)
	damaged := filepath.Join(data, "damaged")
	if printed, code := publish(t, "--nats", worker.NATS, "forget", "--erase", "walrus"); code == 0 || !strings.Contains(printed, damaged) {
		t.Errorf("exit code %d: %s", code, printed)
	}
	must(0, os.RemoveAll(damaged))
	mustPublish(t, "--nats", worker.NATS, "forget", "--erase", "walrus")
	worker.stop(t)
}
