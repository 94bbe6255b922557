package tools

import "slices"

// Access is a set of things that a mode may do, or that a tool needs.
type Access uint

const (
	// Read looks at the workspace and the memory.
	Read Access = 1 << iota
	// EditMarkdown changes Markdown files, and EditAny lifts that limit.
	EditMarkdown
	EditAny
	// Act runs commands, and the tools of MCP servers that may change things.
	Act
	// Delegate publishes subtasks.
	Delegate
)

// Mode is a way of working, with the limits that hold for it.
type Mode struct {
	Name string
	// Role tells a model in this mode who it is, and Limits tells any model what the mode can do.
	Role, Limits string
	access       Access
}

// Modes lists every mode.
var Modes = []Mode{
	{
		"code", "You are a software engineer. You make the change that is asked for, in the style of the code around it, and check it.",
		"reads and edits files, and runs commands where they are allowed", Read | EditMarkdown | EditAny | Act,
	},
	{
		"debug", "You track down faults. You gather evidence before you change anything, make the smallest fix, and confirm it.",
		"reads and edits files, and runs commands where they are allowed", Read | EditMarkdown | EditAny | Act,
	},
	{
		"architect", "You are a software architect. You study what exists, weigh the options, and write plans that others can follow.",
		"reads files, and edits only Markdown", Read | EditMarkdown,
	},
	{
		"ask", "You answer questions about this workspace, and say what each answer rests on.",
		"only reads", Read,
	},
	{
		"orchestrator", "You lead other agents. You split a task into subtasks, give each all that it needs, and combine their results.",
		"only delegates to other modes", Delegate,
	},
}

// FindMode returns the mode with a name.
func FindMode(name string) (Mode, bool) {
	at := slices.IndexFunc(Modes, func(mode Mode) bool { return mode.Name == name })
	if at < 0 {
		return Mode{}, false
	}
	return Modes[at], true
}

// ModeNames lists the name of every mode.
func ModeNames() (names []string) {
	for _, mode := range Modes {
		names = append(names, mode.Name)
	}
	return names
}

func (m Mode) allows(needed Access) bool { return m.access&needed == needed }
