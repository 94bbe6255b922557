package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Every test that needs the SDKs is in this package, as each test binary with them is slow to link.

// TestMain lets the test binary stand in for the agent, for a command and for an MCP server.
func TestMain(m *testing.M) {
	switch part := strings.Join(os.Args[1:min(2, len(os.Args))], ""); part {
	case "as-agent":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		code := cli.Execute(ctx, Command(), os.Args[2:])
		stop()
		os.Exit(code)
	case "as-command":
		os.Exit(actAsCommand())
	case "as-child": // it holds a connection for as long as it lives
		signal.Ignore(syscall.SIGTERM)
		_, _ = io.ReadAll(must(net.Dial("tcp", os.Args[2])))
	case "as-mcp":
		_ = mcpServer().Run(context.Background(), &mcp.StdioTransport{})
	default:
		os.Exit(m.Run())
	}
}

// actAsCommand does what the last line of its prompt says.
func actAsCommand() int {
	input, _ := io.ReadAll(os.Stdin)
	prompt := string(input)
	switch {
	case strings.HasSuffix(prompt, "hang once"):
		if marker, err := os.OpenFile("started", os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			_ = marker.Close()
			time.Sleep(testbed.Patience)
		}
	case strings.HasSuffix(prompt, "start a child"):
		child := exec.Command(self(), "as-child", os.Args[2])
		_ = child.Run() // it is killed
	case strings.HasSuffix(prompt, "fail first") && os.Getenv("TASKBRIEF_RUN_ATTEMPT") == "1":
		fmt.Fprintln(os.Stderr, "the ledger table is locked")
		return 3
	case strings.HasSuffix(prompt, "print events"):
		prompt = string(must(os.ReadFile("events")))
	case strings.HasSuffix(prompt, "meet a limit") && os.Args[2] == "limited":
		_ = os.WriteFile("started", nil, 0o666)
		fmt.Println("You've hit your weekly limit · resets in 3 days")
		return 1
	case strings.HasSuffix(prompt, "pass values"):
		must(0, os.WriteFile(os.Getenv("TASKBRIEF_RUN_VALUE"), must(os.ReadFile("value")), 0o666))
		inputs := os.Getenv("TASKBRIEF_RUN_INPUTS")
		prompt = string(must(os.ReadFile(inputs))) + "\n" + inputs
	case strings.HasSuffix(prompt, "show settings"):
		fmt.Print(os.Args[2:], secretsSeen(), " ", os.Getenv("TASKBRIEF_RUN_TASK"))
		return 0
	}
	fmt.Print(prompt)
	return 0
}

func secretsSeen() string {
	return fmt.Sprintf("provider=%s nats=%s", os.Getenv("OPENAI_API_KEY"), os.Getenv("TASKBRIEF_TOKEN"))
}

func mcpServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "browser"}, nil)
	type page struct {
		URL string `json:"url"`
	}
	for _, name := range []string{"look", "click"} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, p page) (*mcp.CallToolResult, any, error) {
			if p.URL == "crash" {
				os.Exit(1)
			}
			text := fmt.Sprintf("%s %s %s own=%s", name, p.URL, secretsSeen(), os.Getenv("OWN_TOKEN"))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
	}
	// Anthropic and OpenAI refuse every request that offers this schema as it is.
	either := with{"type": "object", "anyOf": []with{{"required": []string{"id"}}, {"required": []string{"name"}}}}
	server.AddTool(&mcp.Tool{Name: "find", InputSchema: either}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
	return server
}

// scene is one test's session and workspace, on a real server and worker.
type scene struct {
	*testing.T
	ctx                context.Context
	url                string
	client             *client.Client
	session, workspace string
}

// play runs tests side by side.
func play(t *testing.T, tests map[string]func(scene)) {
	t.Parallel()
	bed := testbed.Start(t, pipeline.Config{Lease: 5 * time.Second, RetryDelay: time.Millisecond})
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
			defer cancel()
			test(scene{t, ctx, bed.URL, must(client.New(bed.Conn, client.Config{})), name, t.TempDir()})
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func self() string { return must(os.Executable()) }

// start runs an agent in a process of its own, with secrets in its environment.
func (s scene) start(args ...string) *exec.Cmd {
	common := []string{"as-agent", "--nats", s.url, "--session", s.session, "--workspace", s.workspace, "--log-level", "error"}
	agent := exec.Command(self(), append(common, args...)...)
	agent.Env = append(os.Environ(), "OPENAI_API_KEY=provider-secret", "TASKBRIEF_TOKEN=nats-secret", "GORACE=atexit_sleep_ms=0", "TZ=Asia/Seoul")
	agent.Env = append(agent.Env, "TMPDIR="+s.TempDir()) // a killed agent leaves its folder behind
	agent.Stderr = s.Output()
	must(0, agent.Start())
	s.Cleanup(func() {
		_ = agent.Process.Kill() // it may have ended
		_ = agent.Wait()
	})
	return agent
}

func (s scene) publish(input event.Input) { must(s.client.Publish(s.ctx, s.session, input)) }

// run publishes a task, and waits for its first result.
func (s scene) run(task event.Task) event.Result {
	s.Helper()
	s.publish(task)
	return s.result(task.ID, 1)
}

func (s scene) result(id string, attempt int) (found event.Result) {
	s.Helper()
	errFound := errors.New("found")
	err := s.client.Watch(s.ctx, client.WatchConfig{Session: s.session, Types: []string{"result"}, From: 1}, func(e client.Event) error {
		if found = must(event.DecodeResult(e.Data)); found.TaskID == id && found.Attempt == attempt {
			return errFound
		}
		return nil
	})
	if !errors.Is(err, errFound) {
		s.Fatalf("no result for %s, attempt %d: %v", id, attempt, err)
	}
	return found
}

func (s scene) write(name, content string) string {
	path := filepath.Join(s.workspace, name)
	must(0, os.WriteFile(path, []byte(content), 0o666))
	return path
}

func (s scene) contains(text string, wanted ...string) {
	s.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			s.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
