package inspector

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestFiguresComeFromTheStream(t *testing.T) {
	b := newBed(t, Config{})
	const tasks = 8
	for n := range tasks {
		b.brief("s", event.Task{ID: fmt.Sprint(n), Subject: "Job"})
		if n == 2 {
			b.get("/").part("figures").shows("3 in 10 min")
		}
	}
	must(b.Conn.Request("acme.task.ready.other", []byte(`{"id":"x","subject":"Hurried","depends_on":["y"],"wait_for_dependencies":true,"brief":{"seq":1,"degraded":true}}`), testbed.Patience))

	// The second has seen nothing, as after a restart.
	for _, b.pages = range []http.Handler{b.pages, must(New(Config{Conn: b.Conn, Namespace: "acme", Listener: &net.TCPAddr{IP: net.IPv6loopback}}))} {
		page := b.get("/")
		page.part("health").shows(fmt.Sprintf("1 of %d briefs", tasks+1)).follow("See the degraded").part("tasks").shows("Hurried").lacks("Job")
		_, slowest, _ := strings.Cut(page.part("figures").text(), "slowest")
		slowest, _, _ = strings.Cut(slowest, "\n")
		page.follow("slowest").shows("in" + slowest)
	}
}

func TestOnlyATaskThatDidNotWaitHasALatency(t *testing.T) {
	for fields, want := range map[string]uint64{
		`"depends_on":["a"],"wait_for_dependencies":true`:   0,
		`"dependsOn":"a","waitForDependencies":"30m"`:       0,
		`"depends_on":["a"],"wait_for_dependencies":"no"`:   7,
		`"depends_on":["a"],"wait_for_dependencies":"soon"`: 7,
		`"wait_for_dependencies":true`:                      7,
		`"Brief":"the user's own field"`:                    7,
	} {
		var f figures
		got := f.countReady(journal.Record{Data: []byte(`{"id":"t",` + fields + `,"brief":{"seq":7}}`)})
		if f.Briefs != 1 || got != want {
			t.Errorf("%s: got %+v, want the task %d", fields, got, want)
		}
	}
}

func TestFiguresSayWhenTheyCoverLessTime(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", prune)
	for n := range readSeqs {
		if n%1000 == 0 { // a server drops what it cannot buffer
			must(b.Conn.Request("acme.task.forgotten.s", nil, testbed.Patience))
		} else if err := b.Conn.Publish("acme.task.forgotten.s", nil); err != nil {
			t.Fatal(err)
		}
	}
	b.brief("s", event.Task{ID: "last", Subject: "Job"})
	b.get("/").part("figures").shows("Briefs1 in ").lacks("10 min")
}

func TestAShardIsMissingUnlessSomeLayoutIsComplete(t *testing.T) {
	for running, want := range map[string]string{"1/1": "", "1/2": "2/2", "2/3 2/3": "1/3 3/3", "1/2 1/1": "", "1/2 2/2 1/3": "", "1/2 1/3": "2/2 2/3 3/3"} {
		var workers []event.WorkerStatus
		for shard := range strings.FieldsSeq(running) {
			workers = append(workers, event.WorkerStatus{Shard: shard})
		}
		if got := strings.Join(missingShards(workers), " "); got != want {
			t.Errorf("with %s, got %q, want %q", running, got, want)
		}
	}
}

func TestABacklogIsWrongOnlyIfItIsLongOrStandsStill(t *testing.T) {
	for _, c := range []struct {
		backlog  uint64
		silence  time.Duration
		warnings int
	}{{0, time.Hour, 0}, {3, time.Second, 0}, {3, longSilence, 1}, {longBacklog, 0, 1}} {
		if got := warningsOf(overviewPage{Status: event.Status{Backlog: c.backlog}, Figures: figures{silence: c.silence}}); len(got) != c.warnings {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
