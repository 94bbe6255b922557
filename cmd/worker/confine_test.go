//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/agent"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const apiKey = "correct-horse-battery"

func (p *process) statusFor(t *testing.T, bearer, method, path string) int {
	t.Helper()
	request := must(http.NewRequestWithContext(patient(t), method, p.HTTP+path, strings.NewReader("{}")))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestATokenOpensItsSessionsAndNoPageOfTheInspector(t *testing.T) {
	t.Parallel()
	minted := launch(t, "token", "TASKBRIEF_API_TOKEN="+apiKey+"\r", "--session", "mine", "--session", "team-*", "--allow", "Read, claim")
	if code := minted.exitCode(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	token := strings.TrimSpace(minted.stdout.String())
	pages := matches(`"GET (/[a-z]*)(?:\{\$\})?", i\.page`, string(must(os.ReadFile("../../internal/worker/inspector/inspector.go"))))
	if len(pages) < 8 {
		t.Fatalf("found only the pages %q", pages)
	}
	for _, flags := range [][]string{nil, {"--inspector-token", apiKey}} {
		worker := start(t, append(flags, "--api", "--api-token", apiKey)...)
		for path, want := range map[string]int{"mine/list": 200, "team-a/list": 200, "theirs/list": 403, "mine/forget": 403} {
			if got := worker.statusFor(t, token, http.MethodPost, "/v1/sessions/"+path); got != want {
				t.Errorf("%s gives %d, want %d", path, got, want)
			}
		}
		for _, page := range pages {
			for _, bearer := range []string{token, ""} {
				if got := worker.statusFor(t, bearer, http.MethodGet, page+"?session=mine"); got != http.StatusUnauthorized {
					t.Errorf("with %q, %s gives %d", flags, page, got)
				}
			}
		}
		if got := worker.statusFor(t, apiKey, http.MethodGet, "/"); got != http.StatusOK {
			t.Errorf("with %q, the key gets %d", flags, got)
		}
	}
}

func TestATokenThatWouldMisleadIsNotPrinted(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--session s":                             "--api-token",
		"--api-token short --session s":           "easy to guess",
		"--api-token KEY":                         "--session",
		"--api-token KEY --session a*b":           "may only come last",
		"--api-token KEY --session s --allow all": "is not known",
		"--api-token KEY --session s --ttl 0":     "always expires",
	} {
		minted := launch(t, strings.Fields("token "+strings.Replace(args, "KEY", apiKey, 1))...)
		if minted.exitCode() != cli.ExitUsage || minted.stdout.String() != "" || !strings.Contains(minted.log.String(), want) {
			t.Errorf("%s: exit code %d, %s", args, minted.exitCode(), &minted.log)
		}
	}
}

// startAgent runs one until the test ends, and returns its log.
func startAgent(t *testing.T, args ...string) *output {
	var log output
	command, exited := agent.Command(), make(chan int, 1)
	command.SetErr(&log)
	ctx, stop := context.WithCancel(patient(t))
	go func() { exited <- cli.Execute(ctx, command, args) }()
	t.Cleanup(func() { stop(); <-exited })
	return &log
}

func awaitText(t *testing.T, log fmt.Stringer, pattern string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !regexp.MustCompile(pattern).MatchString(log.String()) {
			return fmt.Errorf("the log lacks %s", pattern)
		}
		return nil
	})
}

func TestTheAgentRunsConfinedToOneSession(t *testing.T) {
	t.Parallel()
	var log traffic
	url, _ := guardedServer(t, &log)
	for _, shard := range []string{"1/2", "2/2"} {
		start(t, "--nats", url, "--user", "worker", "--password", "worker", "--shard", shard, "--retry-delay", "1ms")
	}
	ctx := patient(t)
	admin := newClient(t, url, nats.UserInfo("admin", "admin"))
	must(admin.Publish(ctx, "bank", event.Task{ID: "theirs", Subject: "Move the money"}))
	must(admin.Publish(ctx, "shop", event.Task{ID: "mine", Subject: "Prune the roses", MaxAttempts: 2}))
	results := must(testbed.Connect(t, url, nats.UserInfo("admin", "admin")).SubscribeSync("task.result.*"))

	// The flags are the doc's. The first attempt fails, and the second prints more than a message holds.
	flags := strings.Fields(matches(`(?m)^\$ agent (--user shop.*) --exec`, readDoc("fleet.md"))[0])
	startAgent(t, append(flags, "--nats", url, "--password", "shop", "--max-output", "2MiB", "--exec", "--", "sh", "-c", `grep -q "no shears" && yes | head -c 1500000 || { echo no shears; false; }`)...)
	for _, want := range []string{"failure", "success"} {
		var result event.Result
		must(0, json.Unmarshal(must(results.NextMsgWithContext(ctx)).Data, &result))
		if result.TaskID != "mine" || result.Status != want {
			t.Fatalf("got %s of %s, want %s", result.Status, result.TaskID, want)
		}
	}
	useAgentTools(t, newClient(t, url, nats.UserInfo("shop", "shop"), nats.CustomInboxPrefix("_INBOX_shop")), "shop", "shop")
	if violations := matches(`(?m)^(.*Violation.*)$`, log.String()); violations != nil {
		t.Errorf("the server refused:\n%s", strings.Join(violations, "\n"))
	}
	if state := must(admin.Graph(ctx, "bank")).Tasks[0].State; state != event.StateReady {
		t.Errorf("the other session's task is %s", state)
	}

	forgetful := startAgent(t, "--nats", url, "--user", "shop", "--password", "shop", "--exec", "--", "true")
	awaitText(t, forgetful, "--session and --inbox-prefix")
}

func TestAConfinedUserReachesNoOtherSession(t *testing.T) {
	t.Parallel()
	var log traffic
	url, _ := guardedServer(t, &log)
	start(t, "--nats", url, "--user", "worker", "--password", "worker")
	ctx := patient(t)
	admin := newClient(t, url, nats.UserInfo("admin", "admin"))
	must(admin.Publish(ctx, "bank", event.Task{ID: "theirs", Subject: "Move the money"}))
	must(admin.Publish(ctx, "shop", event.Knowledge{ID: "k", Content: "Prune in March"}))
	shop := testbed.Connect(t, url, nats.UserInfo("shop", "shop"), nats.CustomInboxPrefix("_INBOX_shop"))

	for _, subject := range []string{
		"brief.claim", "brief.claim.bank", "brief.shard.1-of-1", "brief.search.bank", "brief.status", "task.created", "task.result.bank",
		"task.forget.shop", "$JS.API.STREAM.MSG.GET.TASKS", "$JS.API.CONSUMER.CREATE.TASKS.mine",
	} {
		must(0, shop.Publish(subject, []byte("{}")))
		awaitText(t, &log, `Publish Violation.*"`+regexp.QuoteMeta(subject)+`"`)
	}
	for _, subject := range []string{"_INBOX.>", "task.ready.bank", "brief.heartbeat"} {
		must(shop.SubscribeSync(subject))
		awaitText(t, &log, `Subscription Violation.*"`+regexp.QuoteMeta(subject)+`"`)
	}
	for body, want := range map[string]string{
		`{"agent": "a"}`:                       `{}`,
		`{"agent": "a", "sessions": ["bank"]}`: `{}`,
		`{"agent": "a", "session": "bank"}`:    `"session_mismatch"`,
	} {
		if reply := must(shop.RequestWithContext(ctx, "brief.claim.shop", []byte(body))); !strings.Contains(string(reply.Data), want) || strings.Contains(string(reply.Data), "money") {
			t.Errorf("%s got %s, want %s", body, reply.Data, want)
		}
	}

	// A reply goes to no subject that would make it an event. The request after it shows that the worker has passed it.
	must(0, shop.PublishRequest("brief.get.shop", "task.knowledge.bank", []byte(`{"id": "k"}`)))
	must(shop.RequestWithContext(ctx, "brief.get.shop", []byte(`{"id": "k"}`)))
	if held := must(admin.List(ctx, "bank", "")); len(held) != 1 {
		t.Errorf("the other session holds %+v", held)
	}
}
