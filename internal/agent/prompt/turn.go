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

// Details describes the workspace as it is now. Only the newest message carries it.
func Details(task *tools.Task, step, maxSteps int) string {
	lines := []string{
		"Time: " + time.Now().Format(time.RFC3339),
		fmt.Sprintf("Mode: %s\nStep: %d of at most %d", task.Mode.Name, step, maxSteps),
	}
	if len(task.Changed) > 0 {
		lines = append(lines, "Files that you changed: "+clip.Middle(strings.Join(task.Changed, ", "), maxListingBytes))
	}
	if listing, err := task.Workspace.List(".", true, maxListed); err == nil {
		lines = append(lines, "Files:", clip.Middle(listing, maxListingBytes))
	}
	return "Workspace details:\n" + chat.Fence(strings.Join(lines, "\n"))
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
