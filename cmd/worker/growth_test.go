//go:build linux

package main

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

func TestAFullDiskIsReportedAndOutlived(t *testing.T) {
	t.Parallel()
	worker := start(t, "--sync", "always")
	limitFiles := func(bytes uint64) {
		if err := unix.Prlimit(worker.command.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	mustPublish(t, "--nats", worker.NATS, "knowledge", "Prune the roses in March")
	limitFiles(100_000)
	if err := testbed.Connect(t, worker.NATS).Publish("task.knowledge.s", make([]byte, 200_000)); err != nil {
		t.Fatal(err)
	}
	awaitReadiness := func(want int, reason string) {
		testbed.Eventually(t, func() error {
			if status, body := worker.get(t, "/readyz"); status != want || !strings.Contains(body, reason) {
				return fmt.Errorf("/readyz: %d %s", status, body)
			}
			return nil
		})
	}
	awaitReadiness(http.StatusServiceUnavailable, "until its disk takes writes")
	limitFiles(unix.RLIM_INFINITY)
	awaitReadiness(http.StatusOK, "ready")
	if brief := mustPublish(t, "--nats", worker.NATS, "task", "--wait", "Prune the roses"); !strings.Contains(brief, "in March") {
		t.Errorf("the brief lacks what was stored before:\n%s", brief)
	}
}

var manySessions = flag.Int("sessions", 0, "how many sessions TestStartAfterManySessions compares with 2,000")

func TestStartAfterManySessions(t *testing.T) {
	if *manySessions == 0 {
		t.Skip("it takes minutes: run it with -sessions 200000")
	}
	for _, sessions := range []int{2000, *manySessions} {
		flags := []string{"--data", t.TempDir(), "--purge-after", "10s"}
		passSessions(t, flags, sessions)
		var (
			starts []time.Duration
			memory []float64
		)
		for range 5 {
			began := time.Now()
			worker := start(t, flags...)
			starts = append(starts, time.Since(began))
			time.Sleep(6 * time.Second) // it idles through one round of its chores
			_, metrics := worker.get(t, "/metrics")
			memory = append(memory, must(strconv.ParseFloat(matches(`(?m)^process_resident_memory_bytes (\S+)`, metrics)[0], 64))/(1<<20))
			worker.stop(t)
		}
		slices.Sort(starts)
		slices.Sort(memory)
		t.Logf("after %d sessions: ready in %v, and idle at %.0f MiB", sessions, starts[2].Round(time.Millisecond), memory[2])
	}
}

// passSessions has sessions come and go: each gets a note, and is then forgotten and purged.
func passSessions(t *testing.T, flags []string, sessions int) {
	const perWorker = 5000 // a test's worker does not live long enough for all
	for first := 0; first < sessions; first += perWorker {
		worker := start(t, flags...)
		conn := testbed.Connect(t, worker.NATS)
		js := must(jetstream.New(conn))
		for n := first; n < min(first+perWorker, sessions); n++ {
			must(js.Publish(t.Context(), fmt.Sprint("task.knowledge.s", n), []byte(`{"content":"Prune the roses in March"}`)))
			must(js.Publish(t.Context(), fmt.Sprint("task.forget.s", n), []byte(`{"all":true}`)))
		}
		testbed.Eventually(t, func() error {
			if left := must(js.Stream(t.Context(), "TASKS")).CachedInfo().State.Msgs; left > 0 {
				return fmt.Errorf("%d events are left", left)
			}
			return nil
		})
		conn.Close()
		worker.stop(t)
	}
}
