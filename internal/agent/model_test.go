package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestModel(t *testing.T) {
	tests := map[string]func(scene){
		"restore":  aPrunedSegmentAndAnOldErrorComeBack,
		"window":   aSmallerWindowIsLearned,
		"modes":    eachModeIsRefusedAForbiddenTool,
		"delegate": anOrchestratorsSubtaskRunsInItsSlot,
		"commands": commandsRunWithoutSecrets,
		"redacted": noSecretThatAToolSawIsPublished,
		"mcp":      mcpToolsKeepToTheMode,
		"values":   aModelReturnsValuesAndSeesNone,
		"cancel":   aCancelledTasksRequestIsEnded,
		"search":   theMemoryCanBeSearched,
	}
	claude := []string{"--model", "claude", "--provider", "anthropic"}
	tests["finding-xml"] = func(s scene) { aFindingReachesTheNextTask(s, []string{"--tool-calls", "xml"}) }
	tests["finding-xml-claude"] = func(s scene) { aFindingReachesTheNextTask(s, append(claude, "--tool-calls", "xml")) }
	for _, name := range []string{"scripted", "gpt", "claude", "deepseek", "gemini", "router", "mistral", "ollama"} {
		args := []string{"--model", name}
		if name == "claude" {
			args = claude
		}
		tests["finding-"+name] = func(s scene) { aFindingReachesTheNextTask(s, args) }
		tests["endings-"+name] = func(s scene) { everyEndingOfAReplyIsRead(s, args) }
		if slices.Contains([]string{"scripted", "gpt", "claude", "ollama"}, name) { // one for each API
			tests["limit-"+name] = func(s scene) { aProvidersLimitUsesNoAttempt(s, args) }
		}
		if name != "ollama" { // its server parses the calls, so none arrives malformed
			tests["faults-"+name] = func(s scene) { faultsAreMendedOrNamed(s, args) }
		}
	}
	play(t, tests)
}

func aFindingReachesTheNextTask(s scene, args []string) {
	s.write("upload.conf", "port = 80\nchunk_size = 4096\n")
	model := s.startModel(append(args, "--api-key", "the-key", "--instructions", s.write("rules.txt", "\uFEFFAnswer in one line.\r\n"))...)
	s.publish(event.Task{ID: "a", Subject: "Find out why resumable uploads stall"})
	asked := model.next()
	s.contains(asked.all(), "resumable uploads stall", "# Custom instructions\n\nAnswer in one line.", "Step: 1 of", "upload.conf")
	s.contains(asked.header.Get("Authorization")+asked.header.Get("X-Api-Key"), "the-key")
	if model.xml {
		s.contains(asked.all(), "<read_file>\n<paths>")
	} else {
		s.contains(string(must(json.Marshal(asked.body.Tools[0].schema()))), `"required":["paths"]`, `"type":"object"`, `"properties":{"paths"`)
	}

	asked = model.step(asked, "Settings first.", "read_file", with{"paths": []string{"upload.conf:2"}})
	s.contains(asked.latest(), "2 | chunk_size = 4096", "Step: 2 of")
	asked = model.step(asked, "", "edit_file", with{"path": "upload.conf", "old_text": "4096", "new_text": "1024"})
	s.contains(asked.latest(), "Files that you changed: upload.conf")
	if all := asked.all(); strings.Count(all, "Files:") != 2 || strings.Contains(all, "invented") || strings.Contains(all, "Records that may") {
		s.Errorf("the conversation has the same listing twice, an invented result, or its own output again:\n%s", all)
	}
	if n := strings.Count(asked.all(), thought); n < 2 && !model.xml && asked.body.Model != "scripted" {
		s.Errorf("the model got back %d of its 2 thoughts", n)
	}
	asked.complete("Resumable uploads stall because the proxy drops chunks above 1024 bytes.")
	result := s.result("a", 1)
	s.contains(result.Status+" "+strings.Join(result.Files, " "), "success upload.conf")
	s.contains(string(must(os.ReadFile(filepath.Join(s.workspace, "upload.conf")))), "chunk_size = 1024")

	s.publish(event.Task{ID: "b", Subject: "Write a test for resumable uploads that stall"})
	s.contains(model.next().all(), "the proxy drops chunks above 1024 bytes")
}

func everyEndingOfAReplyIsRead(s scene, args []string) {
	model := s.startModel(args...)
	s.publish(event.Task{ID: "a", Subject: "Survey the folder"})
	asked := model.step(model.next(), "The walrus comes first.", "list_files", with{})
	asked.replies <- reply{calls: slices.Repeat([]chat.Call{{Name: "list_files", Arguments: "{}"}}, 17)}
	asked = model.next()
	s.contains(asked.latest(), "this call was not run", "Only the first 16")
	asked.replies <- reply{ending: cut}
	asked = model.step(model.next(), "", "list_files", with{})
	s.contains(asked.all(), "reached its length limit")

	asked.replies <- reply{text: "And so", ending: overflowed}
	asked = model.next()
	s.contains(asked.all(), "Survey the folder", "were moved to the memory", "Step: 5 of")
	asked = model.step(asked, "", "list_files", with{})
	if asked.body.Model != "scripted" {
		s.contains(asked.all(), thought)
	}
	if asked.body.Model == "ollama" { // it has no filter, and it leaves retries to its caller
		asked.replies <- reply{status: http.StatusServiceUnavailable, text: "busy"}
		model.next().replies <- reply{status: http.StatusNotFound, text: "no such model"}
		s.contains(s.result("a", 1).Error, "no such model")
		return
	}
	asked.replies <- reply{ending: refused}
	s.contains(s.result("a", 1).Error, "the model refused the task")
}

func filler(word string) string { return strings.Repeat(word+" "+word+"\n", 300) }

func aPrunedSegmentAndAnOldErrorComeBack(s scene) {
	s.publish(event.Knowledge{Kind: event.KindToolResult, ID: "old", Content: "ERR_POOL_7731 went away after raising the descriptor limit"})
	s.write("crash.log", "stopped with ERR_POOL_7731")
	model := s.startModel("--context-window", "6000")
	s.publish(event.Task{ID: "a", Subject: "Survey the folder"})
	asked := model.step(model.next(), "The walrus migration must precede the heron rollout.", "list_files", with{})
	for i := 0; strings.Contains(asked.all(), "walrus"); i++ {
		name := fmt.Sprint("file", i)
		s.write(name, filler(name))
		asked = model.step(asked, "", "read_file", with{"paths": name})
	}
	s.contains(asked.all(), "Survey the folder", "were moved to the memory")

	asked = model.step(asked, "What did I decide on walrus and heron?", "list_files", with{})
	s.contains(asked.latest(), "Remembering... (restoring 1 context segment)", "must precede the heron rollout")
	asked = model.step(asked, "So, walrus and heron.", "read_file", with{"paths": "crash.log"})
	s.contains(asked.latest(), "raising the descriptor limit")
	if n := strings.Count(asked.all(), "must precede"); n > 1 {
		s.Errorf("the conversation holds the segment %d times", n)
	}
}

func aSmallerWindowIsLearned(s scene) {
	const window = 12_000
	model := s.startModel()
	s.publish(event.Task{ID: "a", Subject: "Survey the folder"})
	asked, refusals := model.next(), 0
	for i := range 4 {
		name := fmt.Sprint("file", i)
		s.write(name, filler(name)+filler(name))
		for asked = model.step(asked, "", "read_file", with{"paths": name}); asked.size > window; asked = model.next() {
			asked.replies <- reply{status: http.StatusBadRequest, text: "the request exceeds the available context size"}
			refusals++
		}
	}
	asked.complete("done")
	if result := s.result("a", 1); result.Failed() || refusals == 0 {
		s.Errorf("after %d refusals: %+v", refusals, result)
	}
}

func eachModeIsRefusedAForbiddenTool(s scene) {
	model := s.startModel("--allow-commands")
	const reads, searches, writes = "read_file list_files ", "codebase_search search_learnings ", "write_file edit_file "
	arguments := with{"path": "made.go", "content": "x", "command": "echo x > made.go", "paths": "made.go", "mode": "code", "message": "m"}
	for i, c := range []struct{ role, forbidden, offered string }{
		{"code", "new_task", reads + writes + "execute_command " + searches},
		{"debug", "new_task", reads + writes + "execute_command " + searches},
		{"architect", "write_file", reads + writes + searches},
		{"architect", "execute_command", reads + writes + searches},
		{"ask", "write_file", reads + searches},
		{"context_fill", "execute_command", reads + searches},
		{"orchestrator", "read_file", "new_task "},
	} {
		id := fmt.Sprint(i)
		s.publish(event.Task{ID: id, Subject: "Try it", Role: c.role})
		asked := model.next()
		if got := asked.toolNames(); got != c.offered+"attempt_completion" {
			s.Errorf("%s was offered %s", c.role, got)
		}
		for range 2 {
			asked = model.step(asked, "", c.forbidden, arguments)
			s.contains(asked.latest(), "is not allowed in")
		}
		asked.call("", c.forbidden, arguments)
		s.contains(s.result(id, 1).Error, "3 mistakes in a row", "is not allowed in")
	}
	if made := must(os.ReadDir(s.workspace)); len(made) > 0 {
		s.Errorf("the workspace has %v", made)
	}
	s.contains(s.run(must(event.DecodeTask([]byte(`{"id": "typo", "subject": "s", "role": "asc"}`)))).Error, "no usable mode")
}

func anOrchestratorsSubtaskRunsInItsSlot(s scene) {
	model := s.startModel("--modes", "orchestrator,ask", "--concurrency", "1")
	s.contains(s.run(event.Task{ID: "coder", Subject: "s", Role: "code"}).Error, "code mode is not allowed")
	narrowed := map[string]json.RawMessage{"delegated": []byte(`{"depth": 1, "modes": ["orchestrator"]}`)}
	s.contains(s.run(event.Task{ID: "sub", Subject: "s", Role: "ask", Extra: narrowed}).Error, "ask mode is not allowed")

	s.publish(event.Task{ID: "a", Subject: "Plan the move"})
	parent := model.step(model.next(), "", "new_task", with{"mode": "code", "message": "Pack"})
	s.contains(parent.latest(), `the mode "code" is not allowed`)
	child := model.step(parent, "", "new_task", with{"mode": "ask", "message": "Count boxes\nOnly the full ones."})
	s.contains(child.all(), "You are in ask mode", "## Task\n\nCount boxes\n\nOnly the full ones.")
	child.call("", "attempt_completion", with{"result": "The attic is locked.", "failed": true})
	parent = model.next()
	s.contains(parent.latest(), "The attic is locked.", "could not do the task\nError: the subtask failed")
	parent.complete("Find the key.")
	s.contains(s.result("a", 1).Output, "Find the key.")
}

func aProvidersLimitUsesNoAttempt(s scene, args []string) {
	limited := s.startModel(args...)
	s.publish(event.Task{ID: "a", Subject: "Translate"})
	limited.next().replies <- reply{status: http.StatusTooManyRequests, text: "no quota", retryAfter: time.Hour}

	spent := s.startModel(args...)
	spent.next().replies <- reply{status: http.StatusBadRequest, text: "You have reached your specified API usage limits. Try again in 2 days."}

	fresh := s.startModel(args...)
	fresh.next().replies <- reply{status: http.StatusTooManyRequests, text: "Request too large for m on tokens per min"}
	s.contains(s.result("a", 1).Error, "too long for the model", "Request too large")
}

func aCancelledTasksRequestIsEnded(s scene) {
	model := s.startModel()
	s.publish(event.Task{ID: "a", Subject: "Mail everybody"})
	model.next() // it gets no reply
	s.publish(event.Result{TaskID: "a", Status: "cancelled"})
	s.publish(event.Task{ID: "b", Subject: "Sweep up"})
	s.contains(model.next().all(), "## Task\n\nSweep up")
}

func aModelReturnsValuesAndSeesNone(s scene) {
	s.publish(event.Result{TaskID: "before", Output: "Paged", Value: []byte(`"walrus"`)})
	model := s.startModel("--modes", "orchestrator,ask")
	s.publish(event.Task{ID: "a", Subject: "Page on", DependsOn: []string{"before"}})
	child := model.step(model.next(), "", "new_task", with{"mode": "ask", "message": "Get a page"})
	child.call("", "attempt_completion", with{"result": "Got it.", "value": with{"cursor": "walrus"}})
	parent := model.step(model.next(), "", "attempt_completion", with{"result": "Done.", "value": "{n: 1}"})
	s.contains(parent.all(), "Paged", "Got it.", "value is not JSON")
	if strings.Contains(parent.all(), "walrus") {
		s.Errorf("the model sees a value:\n%s", parent.all())
	}
	parent.call("", "attempt_completion", with{"result": "Done.", "value": `{"n": 9007199254740993}`})
	s.contains(string(s.result("a", 1).Value), `{"n":9007199254740993}`)
}

func commandsRunWithoutSecrets(s scene) {
	if runtime.GOOS == "windows" {
		s.Skip("the commands are for sh")
	}
	model := s.startModel("--allow-commands")
	s.publish(event.Task{ID: "a", Subject: "Build"})
	asked := model.step(model.next(), "", "execute_command", with{"command": `echo "seen:$OPENAI_API_KEY$TASKBRIEF_TOKEN." >&2; exit 4`})
	s.contains(asked.latest(), "seen:.\nError: exit status 4")
	found := must(s.client.Search(s.ctx, s.session, event.SearchRequest{Query: "seen exit status", Options: event.Options{MinScore: new(0.0)}}))
	stored := must(s.client.Get(s.ctx, s.session, event.Key{Kind: event.KindToolResult, ID: found.Hits[0].ID}))
	s.contains(stored.Tool+" "+stored.Content, "execute_command seen:.")

	asked.replies <- reply{calls: []chat.Call{
		{Name: "execute_command", Arguments: `{"command": "false"}`}, {Name: "attempt_completion", Arguments: `{"result": "It builds."}`},
	}}
	s.contains(model.next().latest(), "exit status 1", "the task cannot end in a reply in which another call failed")
}

func noSecretThatAToolSawIsPublished(s scene) {
	const secret = "Xk3Lm9Qp" + "2Rs7Tv4Wz8Ab"
	s.write("app.conf", "DB_PASSWORD="+secret+"\n")
	model := s.startModel()
	s.publish(event.Task{ID: "a", Subject: "Connect to the database"})
	asked := model.step(model.next(), "", "read_file", with{"paths": []string{"app.conf"}})
	s.contains(asked.latest(), secret)
	asked = model.step(asked, "", "edit_file", with{"path": "app.conf", "old_text": "DB_PASSWORD=" + secret, "new_text": "DB_TOKEN=" + secret})
	asked.replies <- reply{calls: []chat.Call{{Name: "attempt_completion", Arguments: `{"result": "Use mysql -u shop -p` + secret + `"}`}}}

	var published string
	errEnded := errors.New("ended")
	err := s.client.Watch(s.ctx, client.WatchConfig{Session: s.session, Types: []string{"knowledge", "result"}, From: 1}, func(e client.Event) error {
		if published += string(e.Data); e.Type == "result" {
			return errEnded
		}
		return nil
	})
	if !errors.Is(err, errEnded) || strings.Contains(published, secret[:6]) {
		s.Errorf("published %s: %v", published, err)
	}
	s.contains(published, "DB_PASSWORD=[REDACTED]", "mysql -u shop")
}

func mcpToolsKeepToTheMode(s scene) {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return mcpServer() }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.contains(r.Header.Get("X-Team"), "blue")
		handler.ServeHTTP(w, r)
	}))
	s.Cleanup(remote.Close)
	config := s.write("mcp.json", string(must(json.Marshal(with{"mcpServers": with{
		"web":    with{"command": self(), "args": []string{"as-mcp"}, "env": with{"OWN_TOKEN": "<${TASKBRIEF_TOKEN}>"}, "readOnlyTools": []string{"look"}},
		"remote": with{"url": remote.URL, "headers": with{"X-Team": "blue"}},
		"off":    with{"command": "no-such-program", "disabled": true},
	}}))))
	model := s.startModel("--mcp-config", config)

	s.publish(event.Task{ID: "a", Subject: "Look", Role: "ask"})
	asked := model.step(model.next(), "", "web__look", with{"url": "home"})
	s.contains(asked.latest(), "look home provider= nats= own=<nats-secret>")
	asked = model.step(asked, "", "web__click", with{"url": "buy"})
	s.contains(asked.latest(), "web__click is not allowed in ask mode")
	asked.complete("Seen.")

	s.publish(event.Task{ID: "b", Subject: "Act"})
	asked = model.step(model.next(), "", "remote__click", with{"url": "far"})
	s.contains(asked.latest(), "click far")
	asked = model.step(asked, "", "web__click", with{"url": "crash"})
	s.contains(asked.latest(), "Error: the server stopped")
	s.contains(model.step(asked, "", "web__click", with{"url": "again"}).latest(), "click again")
}

func theMemoryCanBeSearched(s scene) {
	s.publish(event.Knowledge{Kind: event.KindCode, ID: "pool/lease.go", Content: "package pool\n\nfunc RenewLease() {}\n"})
	s.publish(event.Knowledge{Kind: event.KindLearning, ID: "sqlite-locks.md", Title: "SQLite locks", Content: "Set a busy timeout."})
	model := s.startModel()
	s.publish(event.Task{ID: "a", Subject: "Look around", AutoSearch: event.Options{Enabled: new(false)}})
	asked := model.step(model.next(), "", "codebase_search", with{"query": "RenewLease", "path": "./pool"})
	s.contains(asked.latest(), "pool/lease.go:3-3", "func RenewLease() {}")
	s.contains(model.step(asked, "", "search_learnings", with{"keywords": []string{"sqlite"}}).latest(), "Set a busy timeout.")
}

func faultsAreMendedOrNamed(s scene, args []string) {
	model := s.startModel(append(args, "--max-steps", "5", "--max-attempts", "2", "--api-key", "the-key")...)
	s.publish(event.Task{ID: "a", Subject: "Persist"})
	model.next().replies <- reply{status: http.StatusTooManyRequests, text: "slow down"}
	model.next().replies <- reply{text: "half a", broken: true}
	model.next().replies <- reply{}
	asked := model.next()
	s.contains(asked.latest(), "Your reply used no tool", "Step: 2 of at most 5")
	asked.replies <- reply{ending: cut, calls: []chat.Call{{Name: "write_file", Arguments: `{"path": "a", "content": "ha`}}}
	asked = model.next()
	s.contains(asked.latest(), "reached its length limit")
	model.step(asked, "", "list_files", with{}).replies <- reply{calls: []chat.Call{{Name: "list_files", Arguments: `{"path":`}}}
	asked = model.next()
	s.contains(asked.latest(), "not a JSON object")
	asked.call("Still looking for the cause.", "list_files", with{})
	s.contains(s.result("a", 1).Error, "took 5 steps")

	asked = model.next()
	s.contains(asked.all(), "## Previous Attempts", "took 5 steps", "Still looking for the cause.")
	asked.replies <- reply{status: http.StatusUnauthorized, text: "the-key is wrong"}
	s.contains(s.result("a", 2).Error, "answered 401", "[key] is wrong", "TASKBRIEF_API_KEY")

	s.session += "-tokens"
	model = s.startModel(append(args, "--max-tokens", "1500")...)
	s.publish(event.Task{ID: "b", Subject: "Spend"})
	model.step(model.next(), "", "list_files", with{}).call("", "list_files", with{})
	s.contains(s.result("b", 1).Error, "used 2000 tokens")
}
