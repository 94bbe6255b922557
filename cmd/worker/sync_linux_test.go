package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

// The inputs after the single ones are one batch, which has one acknowledgement.
const (
	singleInputs = 400
	tracedInputs = singleInputs + 50
	tracedAcks   = singleInputs + 1
)

var (
	// blockCall matches the start of a call on one of the stream's files. Each line of a trace starts with the thread.
	blockCall  = regexp.MustCompile(`^(\d+) +(pwrite64|fsync)\(\d+<([^>]*/TASKS/msgs/\d+\.blk)>`)
	syncEnd    = regexp.MustCompile(`^(\d+) +(fsync\(|<\.\.\. fsync resumed>).* = 0\n`)
	storedName = regexp.MustCompile(`traced-(\d+)-input`)
	ackedName  = regexp.MustCompile(`MSG stored\.(\d+) `)
	// bufferSeam is where writev goes on with its next buffer, perhaps in the middle of a word.
	bufferSeam = regexp.MustCompile(`", iov_len=\d+}, {iov_base="`)
)

// traceBurst returns the system calls of a worker that is sent tasks and results without a pause.
func traceBurst(t *testing.T, policy string) string {
	path := filepath.Join(t.TempDir(), "trace")
	strace := []string{"strace", "-D", "-f", "-y", "-s", "1000000", "-e", "trace=pwrite64,fsync,write,writev", "-o", path}
	if err := exec.CommandContext(t.Context(), strace[0], append(strace[1:], "true")...).Run(); err != nil {
		t.Skipf("strace does not run here: %v", err)
	}
	worker := awaitReady(t, launchUnder(t, strace, "--sync", policy))
	listener := testbed.Connect(t, worker.NATS)
	readies := must(listener.SubscribeSync("task.ready.s"))
	must(listener.RTT()) // the server has the subscription
	conn := testbed.Connect(t, worker.NATS)
	acks := must(conn.SubscribeSync("stored.*"))
	for i := range tracedInputs {
		msg := &nats.Msg{Subject: "task.created.s", Reply: fmt.Sprint("stored.", i), Data: fmt.Appendf(nil, `{"id":"t%d","subject":"x","context":{"n":"traced-%[1]d-input"}}`, i)}
		if i%2 == 1 {
			msg.Subject, msg.Data = "task.result.s", fmt.Appendf(nil, `{"task_id":"r%d","output":"traced-%[1]d-input"}`, i)
		}
		if i >= singleInputs {
			msg.Header = nats.Header{jetstreamext.BatchIDHeader: {"b"}, jetstreamext.BatchSeqHeader: {fmt.Sprint(i - singleInputs + 1)}}
			if i == tracedInputs-1 {
				msg.Header.Set(jetstreamext.BatchCommitHeader, "1")
			} else {
				msg.Reply = ""
			}
		}
		if err := conn.PublishMsg(msg); err != nil {
			t.Fatal(err)
		}
	}
	for range tracedAcks {
		must(acks.NextMsg(testbed.Patience))
	}
	for range singleInputs / 2 {
		must(readies.NextMsg(testbed.Patience))
	}
	worker.stop(t)
	return string(must(os.ReadFile(path)))
}

// countAcks counts as safe an acknowledgement that was sent after a sync that began after the event was written.
func countAcks(trace string) (safe, early int) {
	written, syncing, synced := map[string][]string{}, map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(bufferSeam.ReplaceAllString(trace, "")) {
		if call := blockCall.FindStringSubmatch(line); call != nil {
			thread, file := call[1], call[3]
			for _, name := range storedName.FindAllStringSubmatch(line, -1) {
				written[file] = append(written[file], name[1])
			}
			if call[2] == "fsync" {
				syncing[thread], written[file] = written[file], nil
			}
		}
		if end := syncEnd.FindStringSubmatch(line); end != nil {
			for _, name := range syncing[end[1]] {
				synced[name] = true
			}
		}
		for _, name := range ackedName.FindAllStringSubmatch(line, -1) {
			if synced[name[1]] {
				safe++
			} else {
				early++
			}
		}
	}
	return safe, early
}

func TestAnInputIsOnDiskBeforeItIsAcknowledged(t *testing.T) {
	t.Parallel()
	if safe, early := countAcks(traceBurst(t, "always")); safe < tracedAcks || early > 0 {
		t.Errorf("of %d acknowledgements, %d came after their sync, and %d before", tracedAcks, safe, early)
	}
	if _, early := countAcks(traceBurst(t, "interval")); early == 0 {
		t.Error("the trace shows no early acknowledgement with --sync interval, so it proves nothing")
	}
}
