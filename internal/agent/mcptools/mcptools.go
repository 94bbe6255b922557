// Package mcptools offers the tools of MCP servers to the built-in agent.
package mcptools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// Endpoints take 128 tools, with names of 64 characters.
	maxTools            = 119
	maxNameBytes        = 64
	maxDescriptionBytes = 4 << 10
)

var unfitForName = regexp.MustCompile(`[^\w-]`)

// Connect starts the servers in the box's workspace and environment, and adds their tools to it.
// Call stop even after an error.
func Connect(ctx context.Context, configs []Config, box *tools.Box) (stop func(), err error) {
	var servers []*server
	stop = func() {
		for _, s := range servers {
			s.close(s.session)
		}
	}
	for _, config := range configs {
		s := &server{Config: config, box: box}
		servers = append(servers, s)
		if err := s.addTools(ctx); err != nil {
			return stop, fmt.Errorf("MCP server %q: %w", config.Name, err)
		}
	}
	return stop, nil
}

func (s *server) addTools(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	session, err := s.connect(ctx)
	if err != nil {
		return err
	}
	for listed, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(s.box.Extra) == maxTools {
			return fmt.Errorf("the servers have more than %d tools, which endpoints refuse: disable one", maxTools)
		}
		s.box.Extra = append(s.box.Extra, s.offer(listed))
	}
	return nil
}

func (s *server) offer(listed *mcp.Tool) tools.Tool {
	schema, hint := plainObject(listed.InputSchema)
	description := clip.Head(listed.Description, maxDescriptionBytes) + clip.Head(hint, maxDescriptionBytes/4)
	tool := tools.Tool{
		Tool:  chat.Tool{Name: s.nameOf(listed.Name), Description: description, Schema: schema},
		Needs: tools.Act, Recorded: true,
		Run: func(ctx context.Context, _ *tools.Task, arguments json.RawMessage) (string, error) {
			return s.call(ctx, listed.Name, arguments)
		},
	}
	if slices.Contains(s.ReadOnlyTools, listed.Name) {
		tool.Needs = tools.Read
	}
	return tool
}

// nameOf returns server__tool, or where that is unfit or taken, something like it that ends in a hash.
func (s *server) nameOf(tool string) string {
	name := s.Name + "__" + tool
	taken := slices.ContainsFunc(s.box.Extra, func(other tools.Tool) bool { return other.Name == name })
	if !taken && len(name) <= maxNameBytes && !unfitForName.MatchString(name) {
		return name
	}
	hash := fmt.Sprintf("_%.3x", sha256.Sum256([]byte(s.Name+"\n"+tool)))
	return clip.Head(unfitForName.ReplaceAllString(name, "_"), maxNameBytes-len(hash)) + hash
}

func (s *server) call(ctx context.Context, tool string, arguments json.RawMessage) (string, error) {
	ctx, cancel := s.box.LimitCall(ctx)
	defer cancel()
	session, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, io.EOF):
		s.close(session)
		return "", fmt.Errorf("the server stopped, and the next call starts it afresh: %w", err)
	case err != nil:
		return "", err
	case result.IsError:
		err = errors.New("the tool reported a failure")
	}
	return clip.Middle(textOf(result), s.box.MaxOutputBytes), err
}

func textOf(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		part := "(an image or other binary content, which cannot be shown)"
		switch content := content.(type) {
		case *mcp.TextContent:
			part = content.Text
		case *mcp.ResourceLink:
			part = content.URI
		case *mcp.EmbeddedResource:
			if content.Resource != nil && content.Resource.Text != "" {
				part = content.Resource.Text
			}
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // it came from JSON
		return string(encoded)
	}
	return strings.Join(parts, "\n")
}
