package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var limits = event.Knowledge{ID: "limits", Title: "Upload limits", Content: "The proxy refuses uploads over fifty megabytes."}

func TestBriefForgetAndQueries(t *testing.T) {
	b, ctx := newBed(t).withStream(jetstream.StreamConfig{}).withWorker(), t.Context()
	must(b.Publish(ctx, "s", limits))
	task := event.Task{ID: "t", Subject: "Raise the proxy's upload limits", Extra: map[string]json.RawMessage{"n": []byte("9007199254740993")}}
	ready := must(b.Brief(ctx, "s", task, client.WithKey("once")))
	same(t, []any{ready.Brief.Seq, ready.Brief.Hits[0].ID, ready.Extra}, []any{uint64(2), "limits", task.Extra})
	// The repeat is a duplicate, so its answer is only in the stream.
	same(t, must(b.Brief(ctx, "s", task, client.WithKey("once"))).Brief, ready.Brief)

	same(t, must(b.Enrich(ctx, "s", task)).Brief.Hits[0].ID, "limits")
	same(t, must(b.Search(ctx, "s", event.SearchRequest{Query: "refuses megabytes"})).Hits[0].ID, "limits")
	_, err := b.Search(ctx, "s", event.SearchRequest{})
	if refusal, ok := errors.AsType[*client.QueryError](err); !ok || refusal.Code != 400 {
		t.Errorf("got %v, want a bad request", err)
	}
	same(t, must(b.Forget(ctx, "s", event.Forget{ID: "limits"})).Briefed, []string{"t"})
	_, err = b.Get(ctx, "s", event.Key{ID: "limits"})
	wantError(t, err, client.ErrNotFound)
}

func TestBriefReportsARejection(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{MaxMsgSize: 2000}).withWorker()
	// It fits as a task, but leaves no room for a brief.
	task := event.Task{ID: "t", Subject: "s", Extra: map[string]json.RawMessage{"x": []byte(`"` + strings.Repeat("x", 1850) + `"`)}}
	_, err := b.Brief(t.Context(), "s", task)
	if rejection, ok := errors.AsType[*client.RejectedError](err); !ok || rejection.ID != "t" || rejection.Seq != 1 {
		t.Errorf("got %v", err)
	}
}

func TestLargeDocumentIsSplitAndReplacedWhole(t *testing.T) {
	b, ctx := newBed(t).withWorker(), t.Context()
	for _, lines := range []int{5000, 2500, 1} {
		content := strings.Repeat(fmt.Sprintf("version %6d of a \"long\" log\n", lines), lines)
		must(b.Publish(ctx, "s", event.Knowledge{ID: "log", Kind: event.KindCode, Content: content}))
		if got := must(b.Get(ctx, "s", event.Key{Kind: event.KindCode, ID: "log"})); got.Content != content {
			t.Errorf("got %d bytes, want %d", len(got.Content), len(content))
		}
	}
}

func TestStatusJoinsPages(t *testing.T) {
	b := newBed(t).withWorker()
	const sessions = 1001
	for i := range sessions { // an empty event is counted, but makes no index
		must(b.js.Publish(t.Context(), fmt.Sprint("task.result.s", i), nil))
	}
	same(t, len(must(b.Status(t.Context())).Sessions), sessions)
}

func TestStatusPagesFitThePayloadLimit(t *testing.T) {
	b := newBed(t).withWorker()
	sessions := int(b.connect().MaxPayload())/100 + 1
	for i := range sessions {
		must(b.js.Publish(t.Context(), fmt.Sprintf("task.result.%0128d", i), nil))
	}
	same(t, len(must(b.Status(t.Context())).Sessions), sessions)
}

func TestBriefFindsAnAnswerThatCameWhileDisconnected(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	other := b.connect()
	created := must(other.SubscribeSync("task.created.s"))
	check(other.Flush())
	answer := make(chan event.Ready)
	go func() {
		ready, _ := b.Brief(t.Context(), "s", event.Task{ID: "t", Subject: "s"})
		answer <- ready
	}()
	must(created.NextMsgWithContext(t.Context()))
	release := b.disconnect()
	js := must(jetstream.New(other))
	must(js.Publish(t.Context(), "task.ready.s", []byte(`{"id":"t","brief":{"seq":99,"notice":"another attempt's"}}`)))
	must(js.Publish(t.Context(), "task.ready.s", []byte(`{"id":"t","brief":{"seq":1,"notice":"mine"}}`)))
	release()
	same(t, (<-answer).Brief.Notice, "mine")
}

func TestWatchFollowsThroughARestartAndANewStream(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	ctx, cancel := context.WithCancel(t.Context())
	seen, ended := make(chan string), make(chan error)
	go func() {
		ended <- b.Watch(ctx, client.WatchConfig{Session: "s", Types: []string{"result"}, From: 1}, func(e client.Event) error {
			seen <- must(event.DecodeResult(e.Data)).TaskID
			return nil
		})
	}()
	must(b.js.Publish(ctx, "task.result", []byte(`{"task_id":"foreign","session_id":"other"}`)))
	must(b.js.Publish(ctx, "task.result", []byte(`{"task_id":"bare","session_id":"s"}`)))
	same(t, <-seen, "bare")

	b.restart()
	must(b.Publish(ctx, "s", event.Result{TaskID: "restarted"}))
	same(t, <-seen, "restarted")

	check(b.js.DeleteStream(ctx, streamName))
	b.withStream(jetstream.StreamConfig{})
	must(b.Publish(ctx, "s", event.Result{TaskID: "anew"}))
	same(t, <-seen, "anew")

	cancel()
	wantError(t, <-ended, context.Canceled)
	same(t, must(b.stream.Info(t.Context())).State.Consumers, 0)
}
