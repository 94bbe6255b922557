//go:build unix

package pipeline_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"
	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestMain(m *testing.M) {
	if settings := os.Getenv(childVariable); settings != "" {
		os.Exit(runChild(settings))
	}
	_ = flag.Set("test.parallel", "4") // these tests mostly wait; a flag on the command line still wins
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

type object = map[string]any

// wire speaks to a worker as any NATS client would, with plain JSON.
type wire struct {
	t      *testing.T
	conn   *nats.Conn
	js     jetstream.JetStream
	prefix string
	// outputs has every answer since the wire was made, and early those that came before they were asked for.
	outputs *nats.Subscription
	early   []*nats.Msg
	probes  int
}

func start(t *testing.T, config pipeline.Config) (*wire, *testbed.Bed) {
	t.Helper()
	bed := testbed.Start(t, config)
	return dial(t, bed.URL, config.Namespace), bed
}

func dial(t *testing.T, url, namespace string) *wire {
	t.Helper()
	w := &wire{t: t, conn: testbed.Connect(t, url)}
	if namespace != "" {
		w.prefix = namespace + "."
	}
	w.js = must(jetstream.New(w.conn, jetstream.WithDefaultTimeout(testbed.Patience)))
	w.outputs = must(w.conn.SubscribeSync(w.prefix + "task.*.*"))
	check(w.conn.Flush())
	return w
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func bodyOf(value any) []byte {
	if text, isText := value.(string); isText {
		return []byte(text)
	}
	return must(json.Marshal(value))
}

func (w *wire) publish(subject string, body any) (seq uint64) {
	return must(w.js.Publish(w.t.Context(), w.prefix+subject, bodyOf(body))).Sequence
}

func (w *wire) know(session string, documents ...object) {
	for _, document := range documents {
		w.publish("task.knowledge."+session, document)
	}
}

// answer returns the answer to the input with that sequence, which must be of the given kind.
func (w *wire) answer(kind string, seq uint64, into any) *nats.Msg {
	w.t.Helper()
	id := fmt.Sprintf("taskbrief-%d-", seq)
	for i := 0; ; i++ {
		if i == len(w.early) {
			msg, err := w.outputs.NextMsg(testbed.Patience)
			if err != nil {
				w.t.Fatalf("no task.%s for event %d: %v", kind, seq, err)
			}
			w.early = append(w.early, msg)
		}
		if msg := w.early[i]; strings.HasPrefix(msg.Header.Get(jetstream.MsgIDHeader), id) {
			if !strings.HasPrefix(msg.Subject, w.prefix+"task."+kind+".") {
				w.t.Fatalf("event %d got %s %.300s, want task.%s", seq, msg.Subject, msg.Data, kind)
			}
			check(json.Unmarshal(msg.Data, into))
			return msg
		}
	}
}

func (w *wire) ready(seq uint64) event.Brief {
	w.t.Helper()
	var ready event.Ready
	w.answer("ready", seq, &ready)
	return ready.Brief
}

// brief sends a task that is not remembered, and returns its brief.
func (w *wire) brief(session, subject string, fields ...object) event.Brief {
	w.t.Helper()
	w.probes++
	task := object{"id": fmt.Sprint("probe-", w.probes), "subject": subject, "remember": false}
	for _, more := range fields {
		for key, value := range more {
			task[key] = value
		}
	}
	return w.ready(w.publish("task.created."+session, task))
}

func (w *wire) forget(session string, request object) (report event.Forgotten) {
	w.t.Helper()
	w.answer("forgotten", w.publish("task.forget."+session, request), &report)
	return report
}

// ask returns the query's error code, or "" with its reply in into.
func (w *wire) ask(subject string, body, into any) string {
	reply := must(w.conn.Request(w.prefix+subject, bodyOf(body), testbed.Patience))
	if code := reply.Header.Get(micro.ErrorCodeHeader); code != "" {
		return code
	}
	check(json.Unmarshal(reply.Data, into))
	return ""
}

func (w *wire) stream() jetstream.Stream { return must(w.js.Stream(context.Background(), "TASKS")) }

// count returns how many events the stream holds on a subject.
func (w *wire) count(filter string) (events uint64) {
	for _, count := range must(w.stream().Info(w.t.Context(), jetstream.WithSubjectFilter(filter))).State.Subjects {
		events += count
	}
	return events
}

func (w *wire) awaitNoBacklog() {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		consumers := w.stream().ListConsumers(w.t.Context())
		var busy error
		for info := range consumers.Info() {
			if strings.HasPrefix(info.Config.Durable, "taskbrief-") && info.NumPending+uint64(info.NumAckPending) > 0 {
				busy = fmt.Errorf("%s has a backlog", info.Name)
			}
		}
		return busy
	})
}

func ids(hits []event.Hit) []string {
	listed := []string{}
	for _, hit := range hits {
		listed = append(listed, hit.ID)
	}
	return listed
}

func codes(warnings []event.Warning) []string {
	listed := []string{}
	for _, warning := range warnings {
		listed = append(listed, warning.Code)
	}
	return listed
}

var (
	webhooks = object{"id": "webhooks", "title": "Webhook signatures", "content": "Each webhook delivery is signed with HMAC. Receivers verify the signature and reject stale deliveries."}
	backups  = object{"id": "backups", "title": "Nightly backups", "content": "Snapshots go to cold storage at midnight. A restore drill runs every quarter."}
	anyScore = object{"auto_search": object{"min_score": 0}}
	none     = []string{}
)
