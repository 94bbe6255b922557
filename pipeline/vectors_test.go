//go:build unix

package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
)

var authError = object{"id": "auth", "content": "Authentication error"}

func (w *wire) withEmbedder(config pipeline.Config, model *embedtest.Model, cacheBytes int64) pipeline.Config {
	engine := semantic.Config{Model: model, Logger: testbed.Logger(w.t)}
	if cacheBytes > 0 {
		engine.Cache = must(vectorcache.New(w.conn, vectorcache.Config{Namespace: subject.Namespace(config.Namespace), MaxBytes: cacheBytes, Logger: engine.Logger}))
	}
	config.Index.Semantic = semantic.New(engine)
	w.t.Cleanup(config.Index.Semantic.Close)
	return config
}

func startWithEmbedder(t *testing.T, config pipeline.Config, model *embedtest.Model, cacheBytes int64) (*wire, *testbed.Worker) {
	w := dial(t, testbed.StartServer(t).ClientURL(), config.Namespace)
	return w, testbed.StartWorker(t, w.conn, w.withEmbedder(config, model, cacheBytes))
}

func TestARebuildPaysForNoVectorAgain(t *testing.T) {
	t.Parallel()
	config := pipeline.Config{Namespace: "acme"}
	w, first := startWithEmbedder(t, config, new(embedtest.Model), 1<<20)
	w.know("s", authError, webhooks, backups)
	before := w.brief("s", "login fails")
	same(t, "hits", ids(before.Hits), []string{"auth"})
	same(t, "via", before.Hits[0].Via, "semantic")
	check(first.Stop())

	again, other := new(embedtest.Model), new(embedtest.Model)
	second := testbed.StartWorker(t, w.conn, w.withEmbedder(config, again, 1<<20))
	same(t, "hits after a rebuild", w.brief("s", "login fails").Hits, before.Hits)
	same(t, "embedded again", again.Embedded("HMAC"), 0)
	check(second.Stop())

	other.SetDimensions(200)
	testbed.StartWorker(t, w.conn, w.withEmbedder(config, other, 1<<20))
	same(t, "hits of another model", ids(w.brief("s", "login fails").Hits), []string{"auth"})
	same(t, "embedded by another model", other.Embedded("HMAC"), 1)
}

func TestErasureReachesCachedVectors(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	w, plain := serveFolder(t, folder)
	first := testbed.StartWorker(t, w.conn, w.withEmbedder(plain, new(embedtest.Model), 1<<20))
	held := func(text string) bool {
		return len(filesHolding(string(must(vectors.New(embedtest.Vector(text, 0))).Bytes()), folder)) > 0
	}
	const draft, final, kept, elsewhere = "Allergy to penicillin", "Allergy to peanuts", "Printer toner", "Office plants"
	w.know("s", object{"id": "kept", "content": kept})
	w.know("other", object{"id": "patient", "content": elsewhere})
	w.brief("other", "wait for the vectors")
	for _, text := range []string{draft, final} {
		w.know("s", object{"id": "patient", "content": text})
		w.brief("s", "wait for the vectors")
	}
	state := func() []bool { return []bool{held(draft), held(final), held(kept), held(elsewhere)} }
	same(t, "before", state(), []bool{true, true, true, true})

	w.forget("s", object{"id": "patient", "erase": true})
	same(t, "after erasing one", state(), []bool{false, false, true, true})
	check(first.Stop())
	testbed.StartWorker(t, w.conn, plain)
	w.forget("s", object{"all": true, "erase": true})
	same(t, "after a worker without an embedder erased all", state(), []bool{false, false, false, true})
}

func TestTheVectorCacheIsBoundedAndOptional(t *testing.T) {
	t.Parallel()
	const limit = 1000
	w, _ := startWithEmbedder(t, pipeline.Config{}, new(embedtest.Model), limit)
	w.know("s", webhooks, backups, object{"content": "Printer toner"}, object{"content": "Office plants"})
	w.brief("s", "wait for the vectors")
	state := must(must(w.js.Stream(t.Context(), "VECTORS_TASKBRIEF")).Info(t.Context())).State
	same(t, "all were stored, and the limit held", state.LastSeq == 4 && state.Bytes <= limit, true)

	check(w.js.DeleteStream(t.Context(), "VECTORS_TASKBRIEF"))
	w.know("s", authError)
	same(t, "hits without the cache", ids(w.brief("s", "login fails").Hits), []string{"auth"})
}

func TestADeadEmbedderLeavesKeywordBriefs(t *testing.T) {
	t.Parallel()
	model := new(embedtest.Model)
	model.Before(func(context.Context, []string) error { return errors.New("connection refused") })
	config := pipeline.Config{}
	config.Brief.Deadline = time.Hour // a brief that waited for it would never come
	w, _ := startWithEmbedder(t, config, model, 0)
	w.know("s", webhooks, backups)
	brief := w.brief("s", "Webhook signatures")
	same(t, "hits", ids(brief.Hits), []string{"webhooks"})
	same(t, "degraded", brief.Degraded, true)
	same(t, "warnings", codes(brief.Warnings), []string{"semantic_failed"})
	_, err := w.js.Stream(t.Context(), "VECTORS_TASKBRIEF")
	same(t, "has no cache", errors.Is(err, jetstream.ErrStreamNotFound), true)
}
