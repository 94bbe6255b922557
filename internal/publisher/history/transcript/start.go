package transcript

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
)

// headBytes is how far into a transcript its start is looked for.
const headBytes = 8 << 20

// Start is where a chat began. A transcript may leave out any of it.
type Start struct {
	Dir string
	// IsGone says that the folder no longer exists. Only then is the rest looked for.
	IsGone                 bool
	Commit, Branch, Remote string
}

// ReadStart reads only the first rows, which spares reading the chats of every other project.
func ReadStart(file string) (start Start) {
	opened, err := jsonlines.Open(file)
	if err != nil {
		return start
	}
	defer opened.Close()
	rows := bufio.NewScanner(io.LimitReader(opened, headBytes))
	rows.Buffer(nil, headBytes)
	for rows.Scan() {
		text := func(path string) string { return gjson.GetBytes(rows.Bytes(), path).Str }
		if start.Dir = cmp.Or(start.Dir, text("cwd"), text("payload.cwd")); start.Dir == "" {
			continue
		}
		if start.IsGone = !exists(start.Dir); !start.IsGone {
			break
		}
		_, log, _ := strings.Cut(text("attachment.context.gitStatus"), "Recent commits:\n")
		head, _, _ := strings.Cut(log, " ")
		start.Commit = cmp.Or(head, text("payload.git.commit_hash"))
		start.Branch = cmp.Or(start.Branch, text("gitBranch"), text("payload.git.branch"))
		start.Remote = text("payload.git.repository_url")
		if kind := text("type"); start.Commit != "" || kind == "assistant" || kind == "session_meta" {
			break
		}
	}
	return start
}
