package publisher

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) knowledgeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "knowledge [CONTENT]",
		Short: "Publish a note, a document, a lesson, a turn or a tool's output",
		Example: `  publisher knowledge -s demo --id limits --title "Upload limits" "Uploads over 50 MB are resumable"
  publisher knowledge -s demo --kind learning --file lessons/flaky-tests.md
  make 2>&1 | publisher knowledge -s demo --kind tool_result --tool make --file -`,
	}
	body, flags := fields{}, command.Flags()
	path := flags.StringP("file", "f", "", "read the content from this `file`, or - for standard input")
	body.value(flags, "id", "the document's `id`; the same kind and id again replaces it (default: the file's path, or a derived one)")
	body.value(flags, "kind", "its `kind`: knowledge (default), context, learning, message, segment, tool_result or code")
	body.value(flags, "title", "its `title`")
	body.value(flags, "time", "`when` it happened (default: now)")
	body.list(flags, "tags", "its `tags`")
	body.addLifetime(flags)
	body.value(flags, "part", "add to the document as this part `number`, instead of replacing it")
	body.value(flags, "thread", "`id` of a message's conversation")
	body.value(flags, "role", "`who` wrote a message")
	body.value(flags, "tool", "`name` of the tool that gave a tool_result")
	body.value(flags, "task-id", "`id` of the task that a tool_result belongs to")
	key := addKeyFlag(flags)

	command.RunE = action(func(ctx context.Context, args []string) error {
		if err := a.setText(body, "content", args, *path); err != nil {
			return err
		}
		document, err := decodeFields(body, event.DecodeKnowledge)
		if err != nil {
			return err
		}
		if filekind.IsMarkdown(*path) {
			if err := workspace.ReadFrontMatter(filepath.ToSlash(*path), &document); err != nil {
				return cli.Usagef("%s: %s", *path, err)
			}
		}
		if document.ID == "" && *path != "" && *path != "-" {
			document.ID = idOfFile(document.Kind, *path)
		}
		return a.publish(ctx, document, document.Kind, document.ID, *key)
	})
	return command
}

// idOfFile names a document after its file. Turns and tool output get no name: each is new, even from the same file.
func idOfFile(kind, path string) string {
	switch kind {
	case event.KindMessage, event.KindSegment, event.KindToolResult:
		return ""
	case event.KindLearning:
		return filepath.Base(path)
	}
	return filepath.ToSlash(filepath.Clean(path))
}
