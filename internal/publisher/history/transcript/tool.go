package transcript

import (
	"cmp"
	"os"
	"path/filepath"
)

// Tool is the program that a chat ran in.
type Tool string

// The tools.
const (
	Claude Tool = "claude"
	Codex  Tool = "codex"
)

// codexFolders hold Codex's transcripts, within its home.
var codexFolders = []string{"sessions", "archived_sessions"}

// Home is the folder of the tool's settings and chats.
func (t Tool) Home() string {
	variable := map[Tool]string{Claude: "CLAUDE_CONFIG_DIR", Codex: "CODEX_HOME"}[t]
	user, _ := os.UserHomeDir() // without one, the tool has no folder either
	return cmp.Or(os.Getenv(variable), filepath.Join(user, "."+string(t)))
}

// ChatFolders lists where the tool keeps the transcripts of all projects.
func (t Tool) ChatFolders() (folders []string) {
	if t == Claude {
		return []string{filepath.Join(t.Home(), "projects")}
	}
	for _, name := range codexFolders {
		folders = append(folders, filepath.Join(t.Home(), name))
	}
	return folders
}
