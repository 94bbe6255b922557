//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/agent"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// traffic is a server's log, with a line for each protocol message.
type traffic struct{ output }

func (l *traffic) Tracef(format string, args ...any) { fmt.Fprintf(l, format+"\n", args...) }
func (l *traffic) Errorf(format string, args ...any) { l.Tracef(format, args...) }
func (l *traffic) Fatalf(format string, args ...any) { l.Tracef(format, args...) }
func (*traffic) Noticef(string, ...any)              {}
func (*traffic) Warnf(string, ...any)                {}
func (*traffic) Debugf(string, ...any)               {}

// guardedServer has the users of deploy/permissions.conf, and "admin", who may do anything. Each name is its password.
func guardedServer(t *testing.T, log *traffic) (url string, documented []*server.User) {
	permissions := must(os.ReadFile("../../deploy/permissions.conf"))
	config := `WORKER_PASSWORD = worker, PUBLISHER_PASSWORD = publisher, AGENT_PASSWORD = agent, SHOP_PASSWORD = shop` + "\n" + string(permissions)
	options := must(server.ProcessConfigFile(writeFile(t, []byte(config))))
	documented = slices.DeleteFunc(slices.Clone(options.Users), func(user *server.User) bool { return user.Username == "shop" })
	options.Users = append(options.Users, &server.User{Username: "admin", Password: "admin"})
	options.JetStream = true
	options.MaxTracedMsgLen = 80 // the tests search the log, which is slow with megabytes of bodies
	return startServer(t, options, log).ClientURL(), documented
}

func TestEverythingRunsWithTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	var log traffic
	url, users := guardedServer(t, &log)
	as := func(user string) []string { return []string{"--nats", url, "--user", user, "--password", user} }
	admin := testbed.Connect(t, url, nats.UserInfo("admin", "admin"))

	worker := start(t, append(as("worker"), "--retry-delay", "1ms", "--embedder", "openai-compatible", "--embedder-model", "flat", "--embedder-url", flatEmbedder(t))...)
	cached := must(admin.SubscribeSync("taskbrief.vector.>"))
	must(admin.Request("$SRV.PING", nil, testbed.Patience))
	must(admin.Request("task.created.s", []byte("{}"), testbed.Patience))
	for _, args := range [][]string{
		{"knowledge", "--id", "k", "--kind", "learning", "Prune the roses in March"},
		{"task", "--wait", "--id", "t-1", "Prune the roses"},
		{"task", "--dry-run", "Prune the roses"},
		{"result", "t-0", "Bought shears"},
		{"search", "roses"},
		{"get", "--kind", "learning", "k"},
		{"learnings", "roses"},
		{"status"},
		{"watch", "--from", "1", "--count", "2"},
		{"rejected"},
		{"rejected", "show", "1"},
		{"export"},
		{"run", "--dry-run", writeFile(t, []byte("- {id: t-2, subject: Water the roses}"))},
		{"sync", filepath.Dir(writeFile(t, []byte("Roses like sun")))},
	} {
		mustPublish(t, append(args, as("publisher")...)...)
	}
	must(cached.NextMsg(testbed.Patience))
	useInspector(t, worker)
	runAgent(t, admin, as("agent"))
	useAgentTools(t, newClient(t, url, nats.UserInfo("agent", "agent")), "s", "other")
	if printed := mustPublish(t, append(as("publisher"), "--json", "forget", "k", "--erase")...); !strings.Contains(printed, `"erased":`) {
		t.Errorf("nothing was erased: %s", printed)
	}
	testbed.Eventually(t, func() error {
		if backlog := must(newClient(t, url, nats.UserInfo("admin", "admin")).Status(patient(t))).Backlog; backlog > 0 {
			return fmt.Errorf("%d inputs are not acknowledged", backlog)
		}
		return nil
	})
	worker.stop(t)

	// A start sweeps away the finished erasure's note.
	worker = start(t, as("worker")...)
	testbed.Eventually(t, func() error {
		if !strings.Contains(log.String(), "PUB $JS.API.STREAM.PURGE.KV_TASKBRIEF") {
			return errors.New("the bucket has not been swept")
		}
		return nil
	})
	worker.stop(t)

	forgotten := must(admin.SubscribeSync("task.forgotten.s"))
	worker = start(t, append(as("worker"), "--output-ttl", "50ms", "--session-ttl", "50ms")...)
	must(forgotten.NextMsg(testbed.Patience))
	stream := must(must(jetstream.New(admin)).Stream(t.Context(), "TASKS"))
	testbed.Eventually(t, func() error {
		if _, err := stream.GetLastMsgForSubject(t.Context(), "task.ready.*"); !errors.Is(err, jetstream.ErrMsgNotFound) {
			return errors.Join(errors.New("a ready event has not expired"), err)
		}
		return nil
	})
	worker.stop(t)

	if violations := matches(`(?m)^(.*Violation.*)$`, log.String()); violations != nil {
		t.Errorf("the server refused:\n%s", strings.Join(violations, "\n"))
	}
	for _, user := range users {
		wantEveryGrantUsed(t, log.String(), user.Username, "H?PUB", user.Permissions.Publish.Allow)
		wantEveryGrantUsed(t, log.String(), user.Username, "SUB", user.Permissions.Subscribe.Allow)
	}
}

func TestClaimsCrossShardsWithTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	var log traffic
	url, _ := guardedServer(t, &log)
	for _, shard := range []string{"1/2", "2/2"} {
		start(t, "--nats", url, "--user", "worker", "--password", "worker", "--shard", shard)
	}
	ctx := patient(t)
	c := newClient(t, url, nats.UserInfo("agent", "agent"))
	sessions := strings.Fields("a b c d e f")
	for _, session := range sessions {
		must(c.Publish(ctx, "not-"+session, event.Task{ID: "older", Subject: "Move the money"}))
		must(c.Publish(ctx, session, event.Task{ID: "t", Subject: "Prune the roses"}))
		claim := must(c.Claim(ctx, event.ClaimRequest{Agent: "a", Sessions: sessions, Wait: event.Duration(event.MaxClaimWait)}))
		if claim.Task.SessionID != session {
			t.Errorf("claimed in %s, want %s", claim.Task.SessionID, session)
		}
		must(0, claim.Heartbeat(ctx))
		must(claim.Finish(ctx, event.Result{Output: "Pruned"}))
	}
	testbed.Eventually(t, func() error {
		if !strings.Contains(log.String(), "PUB brief.offered") {
			return errors.New("no shard has told the other of a task")
		}
		return nil
	})
	if violations := matches(`(?m)^(.*Violation.*)$`, log.String()); violations != nil {
		t.Errorf("the server refused:\n%s", strings.Join(violations, "\n"))
	}
}

// flatEmbedder is a provider that gives every text the same vector.
func flatEmbedder(t *testing.T) (url string) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		vectors := make([]string, len(request.Input))
		for i := range vectors {
			vectors[i] = fmt.Sprintf(`{"index": %d, "embedding": [0.6, 0.8]}`, i)
		}
		fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(vectors, ","))
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

// runAgent has the agent fail the task t-1, and then its retry.
func runAgent(t *testing.T, admin *nats.Conn, connection []string) {
	results := must(admin.SubscribeSync("task.result.s"))
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	command, exited := agent.Command(), make(chan int, 1)
	command.SetErr(t.Output())
	go func() {
		exited <- cli.Execute(ctx, command, append(connection, "--max-attempts", "2", "--exec", "--", "false"))
	}()
	must(results.NextMsgWithContext(ctx))
	must(results.NextMsgWithContext(ctx))
	stop()
	if code := <-exited; code != 0 {
		t.Errorf("the agent's exit code is %d", code)
	}
}

// useAgentTools makes the calls that a model's tools, a long task and a stopping agent do.
func useAgentTools(t *testing.T, c *client.Client, session, subtaskSession string) {
	ctx := patient(t)
	must(c.Enrich(ctx, session, event.Task{ID: "t-1", Subject: "Prune the roses"}))
	must(c.Search(ctx, session, event.SearchRequest{Query: "roses"}))
	must(c.Learnings(ctx, session, event.LearningsRequest{Keywords: []string{"roses"}}))
	must(c.Publish(ctx, session, event.Knowledge{Kind: event.KindToolResult, ID: "count", Content: "12 bushes"}))
	must(c.Get(ctx, session, event.Key{Kind: event.KindToolResult, ID: "count"}))
	must(c.Publish(ctx, subtaskSession, event.Task{ID: "t-2", Subject: "Sharpen the shears", Queue: "shed"}))
	claim := must(c.Claim(ctx, event.ClaimRequest{Agent: "a", Session: subtaskSession, Queues: []string{"shed"}, Wait: event.Duration(event.MaxClaimWait)}))
	if err := errors.Join(claim.Heartbeat(ctx), claim.Release(ctx, 0)); err != nil {
		t.Fatal(err)
	}
}

// wantEveryGrantUsed holds the doc to granting no more than is needed.
func wantEveryGrantUsed(t *testing.T, log, user, verb string, grants []string) {
	t.Helper()
	used := matches(`user:`+regexp.QuoteMeta(user)+`".* <<- \[`+verb+` (\S+)`, log)
	for _, grant := range grants {
		// An update and a read of the leader's notes take a cluster, a list and an offer shards, and a fence a fault. A server uses only one form of acknowledgement.
		exempt := slices.Contains([]string{"brief.list.*", "brief.shard.*", "brief.offered"}, grant) || strings.HasSuffix(grant, "MSG.GET.KV_TASKBRIEF") || strings.Contains(grant, "STREAM.UPDATE") || strings.HasPrefix(grant, "task.answered") || strings.HasPrefix(grant, "$JS.ACK")
		if !exempt && !slices.ContainsFunc(used, func(subject string) bool { return server.SubjectMatchesFilter(subject, grant) }) {
			t.Errorf("%s is granted %s, and did not use it: use it in this test, or take it out of the doc", user, grant)
		}
	}
}

func useInspector(t *testing.T, worker *process) {
	_, overview := worker.get(t, "/")
	for _, path := range append(matches(`href="(/brief[^"]*)"`, overview), "/session?session=s", "/find?q=roses", "/try?session=s&subject=roses", "/document?session=s&kind=task&id=t-1") {
		if status, body := worker.get(t, path); status != http.StatusOK {
			t.Errorf("%s gives %d: %s", path, status, body)
		}
	}
}
