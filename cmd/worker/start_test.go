//go:build unix

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// deadAddress refuses connections. It is the near end of one, so no other program can take its port meanwhile.
func deadAddress(t *testing.T) string {
	conn := must(net.Dial("tcp", listen(t).Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// oldServer greets one client as NATS 2.9 does.
func oldServer(t *testing.T) string {
	listener := listen(t)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, `INFO {"server_id":"old","version":"2.10.6","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return listener.Addr().String()
}

func TestAWorkerThatCannotStartSaysWhyInOneLine(t *testing.T) {
	t.Parallel()
	taken, busyFolder := listen(t).Addr().String(), t.TempDir()
	holder := start(t, "--data", busyFolder)
	noJetStream := startServer(t, &server.Options{}, nil).ClientURL()

	for name, c := range map[string]struct {
		args          []string
		code          int
		cause, wayOut string
	}{
		"a taken port":          {[]string{"--listen", taken}, cli.ExitFailure, "already in use", "--listen"},
		"a taken HTTP port":     {[]string{"--http", taken}, cli.ExitFailure, "already in use", "--http off"},
		"a port without a host": {[]string{"--listen", "4222"}, cli.ExitFailure, "not an address", "127.0.0.1:4222"},
		"no server":             {[]string{"--nats", "nats://me:s3cret@" + deadAddress(t)}, cli.ExitUnavailable, "cannot connect", "--nats"},
		"an old server":         {[]string{"--nats", oldServer(t)}, cli.ExitFailure, "2.10.6 is too old", "2.10.7 or later"},
		"no JetStream":          {[]string{"--nats", noJetStream}, cli.ExitFailure, "JetStream is not enabled", "-js"},
		"a folder in use":       {[]string{"--data", busyFolder}, cli.ExitFailure, fmt.Sprint("process ", holder.command.Process.Pid), "own --data"},
		"a file for a folder":   {[]string{"--data", writeFile(t, nil)}, cli.ExitFailure, "not a directory", "--data"},
		"open to all":           {[]string{"--listen", "0.0.0.0:0"}, cli.ExitFailure, "open to other machines", "--token"},
		"open by omission":      {[]string{"--listen", ":0"}, cli.ExitFailure, "open to other machines", "--token"},
		"replicas on one":       {[]string{"--replicas", "3"}, cli.ExitFailure, "needs a NATS cluster", "--nats"},
		"two servers":           {[]string{"--nats", noJetStream, "--listen", taken}, cli.ExitUsage, "--listen", "give one"},
		"shard 0":               {[]string{"--shard", "0/2"}, cli.ExitUsage, "0/2", "from 1 to n"},
		"an unknown locale":     {[]string{"--locale", "fr"}, cli.ExitUsage, "fr", "en or ko"},
		"no time at all":        {[]string{"--deadline", "0s"}, cli.ExitUsage, "--deadline 0", "2s"},
		"a negative time":       {[]string{"--output-ttl", "-1h"}, cli.ExitUsage, "-1h", "30d"},
		"a bad variable":        {[]string{"TASKBRIEF_INDEX_MEMORY=lots"}, cli.ExitUsage, "TASKBRIEF_INDEX_MEMORY", "512MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker := launch(t, c.args...)
			if code := worker.exitCode(); code != c.code {
				t.Errorf("exit code %d, want %d", code, c.code)
			}
			said := worker.stdout.String() + worker.log.String()
			if strings.Count(said, "\n") != 1 || !strings.Contains(said, c.cause) || !strings.Contains(said, c.wayOut) || strings.Contains(said, "s3cret") {
				t.Errorf("want one line with %q and %q, and no password", c.cause, c.wayOut)
			}
		})
	}
}

func TestTheDemoTouchesNothingElse(t *testing.T) {
	t.Parallel()
	other, temporary := testbed.StartServer(t), t.TempDir()
	own := must(other.Varz(nil)).TotalConnections
	demo := launch(t, "--demo", "TMPDIR="+temporary,
		"TASKBRIEF_NATS="+other.ClientURL(), "TASKBRIEF_LISTEN="+other.Addr().String(), "TASKBRIEF_HTTP="+other.Addr().String(),
		"TASKBRIEF_DATA="+filepath.Join(temporary, "data"), "TASKBRIEF_SHARD=2/9", "TASKBRIEF_AUTO_SEARCH=false", "TASKBRIEF_REPLICAS=many",
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+other.Addr().String(), "--deadline", "1m")
	if code := demo.exitCode(); code != 0 || demo.log.String() != "" {
		t.Fatalf("exit code %d, want 0 and an empty log", code)
	}

	_, brief, _ := strings.Cut(demo.stdout.String(), "task.ready")
	for text, wanted := range map[string]bool{
		"the same event id": true, "mail.SendReceipt": true, "Redis is flushed": true, "Migration 0042": true,
		"WebP": false, "Tuesdays": false, "catalogue": false, "French": false,
	} {
		if strings.Contains(brief, text) != wanted {
			t.Errorf("the brief holds %q: want %t\n%s", text, wanted, brief)
		}
	}
	if left := append(must(os.ReadDir(temporary)), must(os.ReadDir(demo.command.Dir))...); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	if visits := must(other.Varz(nil)).TotalConnections - own; visits > 0 {
		t.Errorf("it connected to the server that the variables name %d times", visits)
	}
}
