package prompt

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/agent/xmlform"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxListed       = 60
	maxListingBytes = 2000
)

// CutReply follows a reply that reached its token limit.
const CutReply = "Your reply reached its length limit and was cut. Take a smaller step, such as writing a long file in several edits."

// Status says where a task stands.
func Status(task *tools.Task, step, maxSteps int) string {
	return fmt.Sprintf("Time: %s\nMode: %s\nStep: %d of at most %d", time.Now().Format(time.RFC3339), task.Mode.Name, step, maxSteps)
}

// Files describes the workspace as it is now.
func Files(task *tools.Task) string {
	var lines []string
	if len(task.Changed) > 0 {
		lines = append(lines, "Files that you changed: "+clip.Middle(strings.Join(task.Changed, ", "), maxListingBytes))
	}
	if listing, err := task.Workspace.List(".", true, maxListed); err == nil {
		lines = append(lines, "Files:", clip.Middle(listing, maxListingBytes))
	}
	return strings.Join(lines, "\n")
}

// Details presents a [Status], and [Files] or nothing.
func Details(status, files string) string {
	return "Workspace details:\n" + chat.Fence(strings.TrimSpace(status+"\n"+files))
}

// Reminder follows a reply that used no tool.
func Reminder(xml bool) string {
	const reminder = "Your reply used no tool, so nothing happened. Take the next step with a tool or, if you are done, call " + tools.CompletionTool
	if xml {
		return reminder + " in this form:\n\n" + xmlform.Write(chat.Call{Name: tools.CompletionTool, Arguments: `{"result": "your result"}`})
	}
	return reminder + "."
}

// Recalled presents what the memory offers for the next step.
func Recalled(brief event.Brief) string {
	return strings.TrimSpace(brief.Notice + "\nRecords that may bear on your last step:\n" + chat.Fence(brief.Context))
}

// Pruned tells the model that the start of its work is no longer in the conversation.
func Pruned(turns int) string {
	return fmt.Sprintf("Your first %d steps on this task were moved to the memory. The conversation goes on from there.", turns)
}
