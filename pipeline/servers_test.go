//go:build unix

package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ownServer is a server as a user runs it, without the care that the embedded one gets.
type ownServer struct {
	*server.Server
	t       *testing.T
	options *server.Options
}

func startOwnServer(t *testing.T, config string) *ownServer {
	path := filepath.Join(t.TempDir(), "nats.conf")
	check(os.WriteFile(path, []byte(config), 0o600))
	options := must(server.ProcessConfigFile(path))
	options.Host, options.Port, options.NoSigs, options.NoLog, options.StoreDir = "127.0.0.1", freePort(), true, true, t.TempDir()
	s := &ownServer{t: t, options: options}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *ownServer) start() {
	s.Server = must(server.NewServer(s.options.Clone()))
	s.Start()
	same(s.t, "the server started", s.ReadyForConnections(testbed.Patience), true)
}

func (s *ownServer) stop() { broker.Stop(s.Server) }

func (s *ownServer) streamPath(name string) string {
	return filepath.Join(s.options.StoreDir, "jetstream", "$G", "streams", "TASKS", name)
}

// keep returns a function that puts a part of the stream's folder back as it is now.
func (s *ownServer) keep(name string) (putBack func()) {
	kept := s.t.TempDir()
	s.stop()
	check(os.CopyFS(kept, os.DirFS(s.streamPath(name))))
	s.start()
	return func() {
		s.stop()
		check(errors.Join(os.RemoveAll(s.streamPath(name)), os.CopyFS(s.streamPath(name), os.DirFS(kept))))
		s.start()
	}
}

func (s *ownServer) dial() *wire { return dial(s.t, s.ClientURL(), "") }

func (s *ownServer) startWorker(config pipeline.Config) *testbed.Worker {
	return testbed.StartWorker(s.t, testbed.Connect(s.t, s.ClientURL()), config)
}

func accountWith(limits string) string {
	return fmt.Sprintf("jetstream {}\naccounts { A { jetstream { %s }, users: [{user: a, password: a}] } }\nno_auth_user: a", limits)
}

// doMainJob rebuilds a session from the stream, briefs a task, rejects an input, and erases a document.
func doMainJob(w *wire, startWorker func() *testbed.Worker) {
	worker := startWorker()
	w.know("s", patient)
	for n := range 40 {
		w.know("s", object{"id": n, "content": fmt.Sprint("filler ", n)})
	}
	w.know("s", webhooks)
	check(worker.Stop())
	startWorker()
	brief := w.brief("s", "Webhook signatures and the allergy record", anyScore, object{"id": "nurse"})
	same(w.t, "hits, degraded", []any{len(brief.Hits), brief.Degraded}, []any{2, false})
	w.answer("rejected", w.publish("task.result.s", "?"), new(event.Rejected))
	report := w.forget("s", object{"id": "patient", "erase": true})
	same(w.t, "briefed, erased, not erased", []any{report.Briefed, report.Erased, codes(report.NotErased)}, []any{[]string{"nurse"}, 2, none})
}

func TestTheWorkerFitsAServersLimits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		server   string
		maxBytes int64
	}{
		"the server's":                   {server: `jetstream { limits { max_ack_pending: 20000, max_request_batch: 8, duplicate_window: "60s" } }`},
		"few pending, and few consumers": {server: accountWith("max_ack_pending: 100, max_consumers: 3")},
		"a stream of the whole quota":    {accountWith("max_file: 33554432, max_bytes_required: true"), 32 << 20},
		"only small streams":             {accountWith("disk_max_stream_bytes: 1048576"), 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			s := startOwnServer(t, c.server)
			doMainJob(s.dial(), func() *testbed.Worker { return s.startWorker(pipeline.Config{StreamMaxBytes: c.maxBytes}) })
		})
	}
}

func TestALimitThatCannotBeMetIsNamed(t *testing.T) {
	t.Parallel()
	for limits, want := range map[string]string{
		"max_file: 1048576":              "lower --stream-max-bytes",
		"disk_max_stream_bytes: 1048576": "disk_max_stream_bytes",
		"max_streams: 1":                 "max_streams",
		"max_consumers: 1":               "max_consumers",
	} {
		conn := testbed.Connect(t, startOwnServer(t, accountWith(limits)).ClientURL())
		worker := must(pipeline.New(conn, pipeline.Config{Index: index.Config{Dir: t.TempDir()}, StreamMaxBytes: 2 << 20}))
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second) // less than it waits for a failure that may pass
		if err := worker.Run(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want a refusal that names %s", limits, err, want)
		}
		cancel()
	}
}

func TestAWorkerAndAClientReachADomainThroughALeafNode(t *testing.T) {
	t.Parallel()
	address := url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", freePort())}
	startOwnServer(t, fmt.Sprintf("jetstream { domain: hub }\nleafnodes { listen: %q }", address.Host))
	leaf := startOwnServer(t, fmt.Sprintf("leafnodes { remotes: [{url: %q}] }", address.String()))
	w := leaf.dial()
	err := must(pipeline.New(w.conn, pipeline.Config{Index: index.Config{Dir: t.TempDir()}})).Run(t.Context())
	same(t, "without a domain, the flag is named", err != nil && strings.Contains(err.Error(), "--js-domain"), true)

	doMainJob(w, func() *testbed.Worker { return leaf.startWorker(pipeline.Config{Domain: "hub"}) })
	c := must(client.New(w.conn, client.Config{Domain: "hub"}))
	must(c.Brief(t.Context(), "t", event.Task{ID: "far", Subject: "Across the leaf node"}))
	claim := must(c.Claim(t.Context(), event.ClaimRequest{Agent: "a", Session: "t", Wait: event.Duration(event.MaxClaimWait)}))
	same(t, "the agent's task", claim.Task.ID, "far")
	must(claim.Finish(t.Context(), event.Result{Output: "Done"}))
}

func TestNewTasksAreAnsweredAfterTheStreamHasLostItsEnd(t *testing.T) {
	t.Parallel()
	s, config := startOwnServer(t, "jetstream {}"), pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
	serve := func(use func(*wire)) {
		worker, w := s.startWorker(config), s.dial()
		use(w)
		w.awaitNoBacklog()
		check(worker.Stop())
	}
	serve(func(w *wire) { w.know("s", webhooks); w.brief("s", "Before the loss") })
	loseEnd := s.keep("msgs")
	serve(func(w *wire) {
		for range 3 {
			w.know("s", backups)
			w.brief("s", "Lost")
		}
	})
	moveConsumersAhead := s.keep("obs")
	loseEnd()
	w := s.dial()
	for n := range 12 { // these take the lost sequences, and more
		w.publish("task.created.s", object{"id": n, "subject": "After the loss"})
	}
	moveConsumersAhead()
	serve(func(w *wire) {
		w.awaitNoBacklog()
		same(t, "ready events", w.count("task.ready.s"), 13)
		same(t, "what was lost", w.found("s", "Nightly backups"), none)
	})
}

func TestTheBacklogOfARestoredStreamIsAnswered(t *testing.T) {
	t.Parallel()
	s, config := startOwnServer(t, "jetstream {}"), pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
	worker, w := s.startWorker(config), s.dial()
	w.brief("s", "Answered before the backup")
	w.awaitNoBacklog()
	check(worker.Stop())
	w.publish("task.created.s", object{"id": "pending", "subject": "Unanswered in the backup"})
	restore := s.keep("")

	worker, w = s.startWorker(config), s.dial()
	w.brief("other", "Allergy record")
	w.forget("other", object{"all": true, "erase": true}) // the bucket now says that the pending task was answered
	check(worker.Stop())
	restore()

	s.startWorker(config)
	w = s.dial()
	w.awaitNoBacklog()
	same(t, "ready events", w.count("task.ready.s"), 2)
}

func TestAConsumerThatLostItsStateRepeatsNoTask(t *testing.T) {
	t.Parallel()
	s := startOwnServer(t, "jetstream {}")
	worker, w := s.startWorker(pipeline.Config{OutputTTL: moment}), s.dial()
	w.brief("s", "Answered long ago")
	w.awaitStored("task.ready.s", 0)
	check(worker.Stop())
	damage := func(size int64) {
		s.stop()
		check(os.Truncate(s.streamPath("obs/taskbrief-tasks/o.dat"), size))
		s.start()
	}
	damage(0)
	worker, w = s.startWorker(pipeline.Config{}), s.dial()
	w.brief("s", "New")
	w.awaitNoBacklog()
	same(t, "ready events", w.count("task.ready.s"), 1)
	check(worker.Stop())

	damage(3)
	err := must(pipeline.New(s.dial().conn, pipeline.Config{Index: index.Config{Dir: t.TempDir()}})).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "remove the folder streams/TASKS/obs/taskbrief-tasks") {
		t.Errorf("with a damaged state: got %v, want the way out", err)
	}
}

// awaitHandBack returns once a worker has asked for another try at an input.
func (w *wire) awaitHandBack(publish func()) {
	acks := must(w.conn.SubscribeSync("$JS.ACK.>"))
	check(w.conn.Flush())
	publish()
	for handedBack := false; !handedBack; {
		handedBack = strings.HasPrefix(string(must(acks.NextMsg(testbed.Patience)).Data), "-NAK")
	}
}

func TestAResultThatLostARaceIsTakenOutAfterAFailedTry(t *testing.T) {
	t.Parallel()
	s := startOwnServer(t, "jetstream {}")
	s.startWorker(pipeline.Config{}.WithAckWait(time.Second))
	w := s.dial()
	run := nats.Header{"Taskbrief-Run": {fmt.Sprint(w.task("s", "a"))}}
	w.succeed("s", "a", "first")
	// An erasure starts by reading this note.
	stream := must(journal.Find(t.Context(), w.conn, ""))
	check(stream.RaiseNote(t.Context(), "overwrites", 1))
	w.awaitHandBack(func() {
		must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.result.s", Header: run, Data: bodyOf(object{"task_id": "a", "output": "second"})}))
	})
	same(t, "results while it cannot be erased", w.count("task.result.s"), uint64(2))
	check(stream.DeleteNote(t.Context(), "overwrites"))
	w.awaitStored("task.result.s", 1)
	same(t, "the result", w.result("s", "a").Content, "first")
}

func TestAnErasureThatTheServerDidNotLiveThroughSaysSo(t *testing.T) {
	t.Parallel()
	s := startOwnServer(t, "jetstream {}")
	worker, w := s.startWorker(pipeline.Config{}.WithAckWait(time.Second)), s.dial()
	w.know("s", patient)
	w.know("other", backups)
	// The server marks the event as removed and then fails to overwrite it, which leaves its files as a kill does.
	inTheWay := s.streamPath("msgs/1.blk.tmp")
	check(os.Mkdir(inTheWay, 0o700))
	var seq uint64
	w.awaitHandBack(func() { seq = w.publish("task.forget.s", object{"id": "patient", "erase": true}) })
	check(worker.Stop())
	s.stop()
	check(errors.Join(os.Remove(inTheWay), os.RemoveAll(s.streamPath("msgs/index.db")))) // a killed server writes no summary
	s.start()

	var report event.Forgotten
	w = s.dial()
	s.startWorker(pipeline.Config{})
	w.answer("forgotten", seq, &report)
	same(t, "the text is still on disk", len(filesHolding(private, s.options.StoreDir)) > 0, true)
	same(t, "not erased", codes(report.NotErased), []string{"interrupted"})
	same(t, "a second erasure", codes(w.forget("s", object{"all": true, "erase": true}).NotErased), []string{"interrupted"})
	same(t, "another session's", codes(w.forget("other", object{"all": true, "erase": true}).NotErased), none)

	words := strings.Fields(report.NotErased[0].Message)
	check(must(w.js.KeyValue(t.Context(), "TASKBRIEF")).Delete(t.Context(), words[len(words)-1]))
	same(t, "after the command that it names", codes(w.forget("s", object{"all": true, "erase": true}).NotErased), none)
}

func TestAnErasureFreesWhatIsFull(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		server   string
		maxBytes int64
	}{
		"the stream":  {"jetstream {}", 100_000},
		"the account": {accountWith("max_file: 17000000"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := startOwnServer(t, c.server)
			s.startWorker(pipeline.Config{StreamMaxBytes: c.maxBytes})
			w := s.dial()
			w.know("kept", webhooks)
			w.know("s", patient)
			if c.maxBytes == 0 { // another stream takes most of the account
				must(w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "other"}))
				for range 17 {
					must(w.js.Publish(t.Context(), "other", make([]byte, 995_000)))
				}
			}
			w.fill("s", 10_000, 500, 1)
			publisher := must(client.New(w.conn, client.Config{RetryFor: testbed.Patience}))
			_, err := publisher.Publish(t.Context(), "s", event.Forget{All: true})
			same(t, "a plain forget is refused", err != nil, true)

			report := must(publisher.Forget(t.Context(), "s", event.Forget{All: true, Erase: true}))
			same(t, "not erased", codes(report.NotErased), none)
			same(t, "notes and requests", []uint64{w.count("task.knowledge.s"), w.count("task.forget.s")}, []uint64{0, 1})
			same(t, "files with the text", filesHolding(private, s.options.StoreDir), nil)
			same(t, "another session", ids(w.brief("kept", "Webhook signatures").Hits), []string{"webhooks"})
		})
	}
}

// The state that was saved in the lost history has sequences that are now another session's.
func TestAnErasureAfterARestoreSparesOtherSessions(t *testing.T) {
	t.Parallel()
	s, config := startOwnServer(t, "jetstream {}"), pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
	serve := func(session string, notes int, then func(*wire)) {
		worker, w := s.startWorker(config), s.dial()
		for n := range notes {
			w.know(session, object{"id": n, "content": "a note"})
		}
		same(t, "the last note", w.ask("brief.get."+session, object{"id": notes - 1}, new(event.Document)), "")
		then(w)
		check(worker.Stop())
	}
	serve("a", 1, (*wire).awaitNoBacklog)
	restore := s.keep("")
	serve("a", 20, (*wire).awaitNoBacklog)
	restore()
	serve("b", 20, func(w *wire) {
		w.forget("b", object{"id": 19, "erase": true})
		same(t, "a note that was lost", w.ask("brief.get.a", object{"id": 5}, new(event.Document)), "404")
		w.forget("a", object{"all": true, "erase": true})
		same(t, "the other session's notes", w.count("task.knowledge.b"), 19)
	})
}

func TestRaisingTheReplicasRaisesThoseOfTheNotes(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, settings: fleetSettings{servers: 3}}
	f.startServers()
	conn := testbed.Connect(t, f.url)
	for _, replicas := range []int{1, 3} {
		testbed.Eventually(t, func() error {
			if _, err := journal.Open(t.Context(), conn, journal.Config{Replicas: replicas, Logger: testbed.Logger(t)}); err != nil {
				return err
			}
			bucket, err := must(jetstream.New(conn)).Stream(t.Context(), "KV_TASKBRIEF")
			if err == nil && bucket.CachedInfo().Config.Replicas != replicas {
				err = fmt.Errorf("the bucket lacks its %d replicas", replicas)
			}
			return err
		})
	}
}
