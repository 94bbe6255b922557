//go:build unix

package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

// private is a word that only users' texts hold.
const private = "xylophone"

// exercise sends the session "tenant42" every kind of input and query, good and bad.
func exercise(t *testing.T, url string) {
	t.Helper()
	conn := testbed.Connect(t, url)
	rejections := must(conn.SubscribeSync("task.rejected.*"))
	for _, body := range []string{private, `{"subject": "` + private + `"}`} {
		must(conn.Request("task.created.tenant42", []byte(body), testbed.Patience))
		must(rejections.NextMsg(testbed.Patience))
		must(conn.Request("brief.enrich.tenant42", []byte(body), testbed.Patience))
	}
	for _, args := range [][]string{
		{"knowledge", "--id", "k", "--title", private, "Tune the " + private + " in a cool room"},
		{"result", "t-0", "The " + private + " arrived"},
		{"task", "--wait", "--id", "t-1", "--depends-on", "t-0", "Tune the " + private},
		{"search", private},
		{"forget", "k", "--erase"},
	} {
		mustPublish(t, append(args, "--nats", url, "--session", "tenant42")...)
	}
}

func TestProbesFollowTheConnection(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t)
	worker := start(t, "--nats", s.ClientURL())
	if status, body := worker.get(t, "/readyz"); status != http.StatusOK {
		t.Errorf("/readyz: %d %s", status, body)
	}

	broker.Stop(s)
	testbed.Eventually(t, func() error {
		if status, body := worker.get(t, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "not connected") {
			return fmt.Errorf("/readyz without a server: %d %s", status, body)
		}
		return nil
	})
	if status, _ := worker.get(t, "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz without a server: %d, want 200, as a restart would not help", status)
	}
	if _, metrics := worker.get(t, "/metrics"); !strings.Contains(metrics, "\ntaskbrief_serving 0\n") {
		t.Error("taskbrief_serving is not 0")
	}
}

func TestMetricsAreDocumentedAndNameNoSession(t *testing.T) {
	t.Parallel()
	worker := start(t)
	_, metrics := worker.get(t, "/metrics")
	_, codes, _ := strings.Cut(readDoc("wire.md"), "| `code` | |\n|---|---|\n")
	codes, _, _ = strings.Cut(codes, "\n\n")
	for _, code := range append(matches("`([a-z_]+)`(?:,| \\|)", codes), `search",status="503`) {
		if !strings.Contains(metrics, `="`+code+`"} 0`) {
			t.Errorf("the series for %s does not start at zero, so an alert on its rate would miss the first event", code)
		}
	}
	exercise(t, worker.NATS)
	must(testbed.Connect(t, worker.NATS).Request("brief.claim", []byte(`{"agent": "a", "wait": 30}`), testbed.Patience))
	testbed.Eventually(t, func() error { // an answer is counted after it is stored
		_, metrics = worker.get(t, "/metrics")
		for _, want := range []string{
			`inputs_total{kind="created"} 3`, "ready_total 1", "degraded_total 0", "forgotten_total 1", "task_latency_seconds_count 1",
			`queries_total{query="enrich",status="400"} 2`, "brief_hits_sum 1", "serving 1", "backlog 0",
			`queue_tasks{queue="default",shard="1/1",state="running"} 1`, `queue_oldest_seconds{queue="default",shard="1/1"} 0`,
			`queue_outcomes_total{outcome="claimed",queue="default"} 1`, `queue_outcomes_total{outcome="expired",queue="default"} 0`,
		} {
			if !strings.Contains(metrics, "\ntaskbrief_"+want+"\n") {
				return fmt.Errorf("no %s in:\n%s", want, metrics)
			}
		}
		return nil
	})
	if strings.Contains(metrics, "tenant42") || strings.Contains(metrics, private) {
		t.Errorf("the metrics hold a session's name or text:\n%s", metrics)
	}

	doc := readDoc("fleet.md")
	served := matches(`(?m)^# TYPE (taskbrief_\w+)`, metrics)
	if listed := matches("(?m)^\\| `(taskbrief_\\w+)", doc); !slices.Equal(listed, served) {
		t.Errorf("docs/fleet.md lists\n%v, and the worker serves\n%v", listed, served)
	}
	for _, name := range matches(`(taskbrief_\w+)`, doc) {
		if !strings.Contains(metrics, " "+name+" ") && !strings.Contains(metrics, "\n"+name) {
			t.Errorf("docs/fleet.md names %s, which is not served", name)
		}
	}
}

// matches returns what a pattern's group captures, sorted and once each.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestLogsAreJSONWithoutUsersTextOrSecrets(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"debug": {"--log-level", "debug"}, "degraded": {"--deadline", "1ns"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker := start(t, append(args, "--token", "s3cret")...)
			url, want := strings.Replace(worker.NATS, "//", "//s3cret@", 1), "rejected an event"
			if name == "degraded" {
				mustPublish(t, "--nats", url, "task", "--wait", "Tune the "+private)
				want = "a brief is degraded"
			} else {
				exercise(t, url)
			}
			worker.stop(t)

			if !strings.Contains(worker.log.String(), want) {
				t.Errorf("the log does not say %q", want)
			}
			for line := range strings.Lines(worker.log.String()) {
				if !json.Valid([]byte(line)) || strings.Contains(line, private) || strings.Contains(line, "s3cret") {
					t.Errorf("logged: %s", line)
				}
			}
		})
	}
}

// receiver is an OTLP collector, over HTTP and gRPC.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	exports chan *collector.ExportTraceServiceRequest
}

func (r receiver) Export(_ context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.exports <- export
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	export := &collector.ExportTraceServiceRequest{}
	if err := proto.Unmarshal(must(io.ReadAll(request.Body)), export); err != nil || request.URL.Path != "/v1/traces" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.exports <- export
}

const (
	traceID      = "7d1c9a52e3b04f6a8c2d5e9f01a3b4c6"
	callerSpanID = "5b8e2f1a9c3d7e40"
	traceparent  = "00-" + traceID + "-" + callerSpanID + "-01"
)

// readyHeader publishes a traced task, and returns its ready event's headers.
func readyHeader(t *testing.T, url string) nats.Header {
	conn := testbed.Connect(t, url)
	readies := must(conn.SubscribeSync("task.ready.s"))
	task := &nats.Msg{Subject: "task.created.s", Header: nats.Header{"Traceparent": {traceparent}}, Data: []byte(`{"id": "t", "subject": "` + private + `"}`)}
	must(conn.RequestMsg(task, testbed.Patience))
	return must(readies.NextMsg(testbed.Patience)).Header
}

func TestATracePassesThroughWithoutAnExporter(t *testing.T) {
	t.Parallel()
	if got := readyHeader(t, start(t).NATS).Get("traceparent"); got != traceparent {
		t.Errorf("traceparent %q, want %q", got, traceparent)
	}
}

func TestSpansReachAnOTLPReceiver(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			spans := receiver{exports: make(chan *collector.ExportTraceServiceRequest, 8)}
			var endpoint string
			if protocol == "grpc" {
				listener, s := listen(t), grpc.NewServer()
				collector.RegisterTraceServiceServer(s, spans)
				go func() { _ = s.Serve(listener) }() // returns when it is stopped
				t.Cleanup(s.Stop)
				endpoint = "http://" + listener.Addr().String()
			} else {
				s := httptest.NewServer(spans)
				t.Cleanup(s.Close)
				endpoint = s.URL
			}
			worker := start(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_SERVICE_NAME=briefs-eu")
			carried := readyHeader(t, worker.NATS).Get("traceparent")
			worker.stop(t)

			if len(spans.exports) == 0 {
				t.Fatal("the worker stopped without exporting its spans")
			}
			export := <-spans.exports
			span := export.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
			if hex.EncodeToString(span.GetTraceId()) != traceID || hex.EncodeToString(span.GetParentSpanId()) != callerSpanID {
				t.Errorf("the span does not continue the task's trace: %v", span)
			}
			if want := fmt.Sprintf("00-%s-%x-01", traceID, span.GetSpanId()); carried != want {
				t.Errorf("the ready event has traceparent %q, want %q", carried, want)
			}
			if text := export.String(); !strings.Contains(text, "briefs-eu") || !strings.Contains(text, "taskbrief.hits") || strings.Contains(text, private) {
				t.Errorf("want the service's name and the hits, and no task text, in %s", text)
			}
		})
	}
}
