//go:build unix

package pipeline_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (w *wire) taskWithHeader(header nats.Header, task object) uint64 {
	return must(w.js.PublishMsg(w.t.Context(), &nats.Msg{Subject: "task.created.s", Header: header, Data: bodyOf(task)})).Sequence
}

// carried returns a ready event's headers without the worker's own.
func carried(ready *nats.Msg) nats.Header {
	header := maps.Clone(ready.Header)
	for _, name := range []string{jetstream.MsgIDHeader, jetstream.ExpectedLastSubjSeqHeader, jetstream.ExpectedLastSubjSeqSubjHeader} {
		header.Del(name)
	}
	return header
}

func TestATasksOwnHeadersReachItsReadyEventItsClaimAndItsRetry(t *testing.T) {
	t.Parallel()
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	w, _ := start(t, pipeline.Config{RetryDelay: time.Millisecond})
	own := nats.Header{"X-Tenant": {"acme"}, "x-tenant": {"other"}, "Route": {"eu", "us"}, "traceparent": {parent}}
	sent := nats.Header{
		jetstream.MsgIDHeader: {"mine"}, jetstream.ExpectedLastSeqHeader: {"0"}, "nats-own": {"1"}, "Taskbrief-Make-Room": {"true"},
		"content-type": {"application/cloudevents+json; charset=utf-8"},
	}
	maps.Copy(sent, own)
	seq := w.taskWithHeader(sent, envelope("e-1", object{"id": "t", "subject": "Run", "max_attempts": 2, "depends_on": "a", "wait_for_dependencies": true}))
	w.succeed("s", "a", "Done")
	for attempt := range 2 {
		claim := w.awaitClaim("t")
		same(t, fmt.Sprint("claim ", attempt), []any{nats.Header(claim.Headers), claim.Traceparent}, []any{own, parent})
		same(t, "the first brief is of the task as it was sent", claim.Task.Brief.Seq == seq, attempt == 0)
		same(t, fmt.Sprint("ready event ", attempt), carried(w.answer("ready", claim.Task.Brief.Seq, new(event.Ready))), own)
		w.call("result", claim, object{"error": "aborted"})
	}

	seq = w.taskWithHeader(nats.Header{"Traceparent": {parent}, "Content-Type": {"application/json"}}, object{"id": "u", "subject": "Run"})
	same(t, "one trace", carried(w.answer("ready", seq, new(event.Ready))), nats.Header{"traceparent": {parent}, "Content-Type": {"application/json"}})
}

func TestHeadersNeverCostATask(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{RetryDelay: time.Millisecond})
	limit := int(w.conn.MaxPayload())
	for id, c := range map[string]struct {
		headerBytes, textBytes int
		omitted                []string
	}{
		"the prompt gives way":    {20_000, limit/2 - 5000, []string{"prompt"}},
		"no room for both":        {20_000, limit - 20_000 - 130, []string{"headers", "prompt"}},
		"all that a server takes": {65_500, 10, []string{"headers"}},
	} {
		header := nats.Header{"Long": {strings.Repeat("h", c.headerBytes)}}
		seq := w.taskWithHeader(header, object{"id": id, "description": strings.Repeat("x", c.textBytes), "max_attempts": 2, "remember": false})
		if slices.Contains(c.omitted, "headers") {
			header = nats.Header{}
		}
		var ready event.Ready
		same(t, id+": the headers", len(carried(w.answer("ready", seq, &ready))), len(header))
		claim := w.awaitClaim(id)
		same(t, id, []any{ready.Brief.Omitted, claim.Task.Brief.Omitted, len(claim.Headers)}, []any{c.omitted, c.omitted, len(header)})
		w.call("result", claim, object{"error": "aborted"})
		same(t, id+": the retry", w.call("result", w.awaitClaim(id)), "")
	}
}

func TestAHeaderThatCannotBeSentAgainIsLeftOut(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	conn := must(net.Dial("tcp", w.conn.ConnectedAddr()))
	defer conn.Close()
	const header, body = "NATS/1.0\r\nOdd name: 1\r\nRoute: eu\r\n\r\n", `{"id":"t","subject":"Run"}`
	must(fmt.Fprintf(conn, "CONNECT {\"headers\":true}\r\nHPUB task.created.s %d %d\r\n%s%s\r\n", len(header), len(header+body), header, body))
	same(t, "the headers", carried(w.answer("ready", 1, new(event.Ready))), nats.Header{"Route": {"eu"}})
}
