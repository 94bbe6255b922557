package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/loop"
	"github.com/taskbrief/taskbrief/internal/agent/mcptools"
	"github.com/taskbrief/taskbrief/internal/agent/process"
	"github.com/taskbrief/taskbrief/internal/agent/provider"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/agent/xmlform"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	minWindowTokens = 1000
	maxWindowTokens = 100_000_000
)

// modelSettings holds the flags of the built-in agent.
type modelSettings struct {
	endpoint provider.Config
	agent    loop.Agent
	box      tools.Box
	servers  []mcptools.Config

	toolCalls, instructionsFile, mcpFile string
}

func (m *modelSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&m.endpoint.Model, "model", "", "run the built-in agent with the model of this `name`")
	flags.StringVar(&m.endpoint.Provider, "provider", "", "the endpoint's `API`: openai, anthropic or ollama (default by the model's name and the URL)")
	flags.StringVar(&m.endpoint.BaseURL, "base-url", "", "`URL` of the endpoint (default the provider's own)")
	flags.StringVar(&m.endpoint.APIKey, "api-key", "", "the endpoint's `key`; the variable keeps it out of process lists")
	flags.StringVar(&m.toolCalls, "tool-calls", "native", "`form` of tool calls: native, or xml for a model without them")
	flags.StringSliceVar(&m.agent.Modes, "modes", tools.ModeNames(), "the `modes` that tasks and subtasks may have; the first is for a task that names none")
	flags.BoolVar(&m.box.AllowCommands, "allow-commands", false, "let the model run any command as this user, with no sandbox")
	flags.StringVar(&m.instructionsFile, "instructions", "", "text `file` with your own instructions for the model")
	flags.StringVar(&m.mcpFile, "mcp-config", "", "JSON `file` with MCP servers whose tools the model gets")
	flags.IntVar(&m.endpoint.WindowTokens, "context-window", 0, "`tokens` that the model takes; older turns move to the memory (default 100000, or 32768 for Ollama)")
	flags.IntVar(&m.endpoint.MaxReplyTokens, "max-reply-tokens", 0, "`tokens` in one reply, with its reasoning (default 8192, or 16384 at OpenAI and Anthropic)")
	flags.IntVar(&m.agent.MaxSteps, "max-steps", 100, "replies in one attempt")
	flags.IntVar(&m.agent.MaxTokens, "max-tokens", 5_000_000, "`tokens` read and written in one attempt")
	flags.Var(cli.Duration(&m.box.CallTimeout, 10*time.Minute), "tool-timeout", "time for one command or MCP call")
	flags.IntVar(&m.box.MaxSubtasks, "max-subtasks", 10, "subtasks of one task")
	flags.IntVar(&m.box.MaxDepth, "max-depth", 2, "levels of subtasks below a task")
}

// finish checks the flags, and reads the files that they name.
func (m *modelSettings) finish() (err error) {
	if m.endpoint, err = m.endpoint.Resolve(os.Getenv); err != nil {
		return err
	}
	window := m.endpoint.Window()
	for i, mode := range m.agent.Modes {
		m.agent.Modes[i] = strings.ToLower(strings.TrimSpace(mode))
	}
	unknown := func(mode string) bool { return !slices.Contains(tools.ModeNames(), mode) }
	switch m.toolCalls = strings.ToLower(m.toolCalls); {
	case m.toolCalls != "native" && m.toolCalls != "xml":
		return fmt.Errorf("--tool-calls %s: use native or xml", m.toolCalls)
	case len(m.agent.Modes) == 0 || slices.ContainsFunc(m.agent.Modes, unknown):
		return fmt.Errorf("--modes %s: use any of %s", strings.Join(m.agent.Modes, ","), strings.Join(tools.ModeNames(), ","))
	case window < minWindowTokens || window > maxWindowTokens:
		return fmt.Errorf("--context-window %d: use %d to %d tokens", window, minWindowTokens, maxWindowTokens)
	case m.endpoint.MaxReplyTokens < 1 || m.endpoint.MaxReplyTokens > window/2:
		return fmt.Errorf("--max-reply-tokens %d: use at most half of --context-window", m.endpoint.MaxReplyTokens)
	case min(m.agent.MaxSteps, m.agent.MaxTokens, m.box.MaxSubtasks, m.box.MaxDepth) < 1 || m.box.CallTimeout <= 0:
		return errors.New("--max-steps, --max-tokens, --max-subtasks, --max-depth and --tool-timeout must be above 0")
	}
	m.agent.XML = m.toolCalls == "xml"
	m.agent.WindowTokens = window - m.endpoint.MaxReplyTokens
	if m.instructionsFile != "" {
		file, err := textfile.Open(m.instructionsFile)
		if err != nil {
			return fmt.Errorf("--instructions: %w", err)
		}
		if m.agent.Instructions = string(file.Text); len(file.Text) > m.agent.WindowTokens {
			return fmt.Errorf("--instructions: %s would fill a third of the window: shorten it, or raise --context-window", file.Name)
		}
	}
	if m.mcpFile != "" {
		if m.servers, err = mcptools.ReadConfig(m.mcpFile); err != nil {
			return fmt.Errorf("--mcp-config: %w", err)
		}
	}
	return nil
}

// builtIn opens the workspace and starts the MCP servers. Call stop when the last task has ended.
func (s *settings) builtIn(ctx context.Context) (_ runner.Executor, stop func(), err error) {
	m := &s.model
	if m.box.Workspace, err = tools.OpenWorkspace(s.workspace); err != nil {
		return nil, nil, cli.Usagef("--workspace: %w", err)
	}
	m.box.MaxOutputBytes = s.outputBytes
	m.box.Environment = process.WithoutSecrets(os.Environ(), s.passEnv, m.endpoint.APIKey, s.connection.Token, s.connection.Password)
	stopServers, err := mcptools.Connect(ctx, m.servers, &m.box)
	stop = func() {
		stopServers()
		_ = m.box.Workspace.Close() // it was only read from
	}
	if err != nil {
		stop()
		return nil, nil, cli.WithExit(cli.ExitUnavailable, err)
	}
	m.agent.Tools, m.agent.Model = &m.box, provider.New(m.endpoint)
	if m.agent.XML {
		var all []chat.Tool
		for _, tool := range m.box.All() {
			all = append(all, tool.Tool)
		}
		m.agent.Model = xmlform.Wrap(m.agent.Model, all)
	}
	return m.agent.Run, stop, nil
}
