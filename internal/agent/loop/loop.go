// Package loop is the built-in agent: it asks a model for a step, takes it, and tells the model what happened.
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/prompt"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	maxMistakes = 3
	// maxRepeats bounds how often one request is sent again after its reply broke off.
	maxRepeats = 2
)

// Agent runs tasks with a model. It is safe for concurrent use.
type Agent struct {
	Model chat.Model
	// XML says that Model reads calls from its text, so the prompt must teach the form.
	XML   bool
	Tools *tools.Box
	// Modes lists the modes that tasks may have. The first is that of a task that names none.
	Modes        []string
	Instructions string
	// WindowTokens bounds one request, and MaxTokens the sum of a task's requests and replies.
	WindowTokens, MaxTokens, MaxSteps int
}

// run is one task in progress.
type run struct {
	*Agent
	job          *runner.Job
	task         *tools.Task
	conversation conversation
	step, tokens int
}

// Run is a [runner.Executor].
func (a *Agent) Run(ctx context.Context, job *runner.Job) (string, error) {
	task, err := a.newTask(job)
	if err != nil {
		return "", err
	}
	r := &run{Agent: a, job: job, task: task, conversation: conversation{
		system: prompt.System(task, a.XML, a.Instructions), opening: job.Brief.Prompt, room: a.WindowTokens * bytesPerToken,
	}}
	if !a.XML {
		r.conversation.tools = task.Offered()
	}
	err = r.work(ctx)
	job.Files = task.Changed
	if err != nil {
		return r.progress(), err
	}
	if task.Completion.Failed {
		return task.Completion.Result, errors.New("the model reported that it could not do the task")
	}
	return task.Completion.Result, nil
}

func (r *run) work(ctx context.Context) error {
	mistakes := 0
	for r.step = 1; r.step <= r.MaxSteps; r.step++ {
		if r.tokens >= r.MaxTokens {
			return fmt.Errorf("used %d tokens without finishing, and the limit is %d (--max-tokens)", r.tokens, r.MaxTokens)
		}
		reply, err := r.ask(ctx)
		if err != nil {
			return err
		}
		next, mistake := r.act(ctx, reply)
		if r.task.Completion != nil {
			return nil
		}
		r.conversation.turns = append(r.conversation.turns, next)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		mistakes++
		if mistake == nil {
			mistakes = 0
		}
		if mistakes == maxMistakes {
			return fmt.Errorf("the model made %d mistakes in a row, and the last was: %w", maxMistakes, mistake)
		}
		r.recall(ctx, next)
	}
	return fmt.Errorf("took %d steps without finishing, which is the limit (--max-steps)", r.MaxSteps)
}

// ask gets the model's next reply, with as much of the conversation as fits.
func (r *run) ask(ctx context.Context) (chat.Reply, error) {
	now := details{prompt.Status(r.task, r.step, r.MaxSteps), prompt.Files(r.task)}
	r.conversation.describe(now)
	for repeats := 0; ; {
		if pruned := r.conversation.prune(); len(pruned) > 0 {
			r.remember(ctx, pruned)
			r.conversation.describe(now)
		}
		size := r.conversation.size()
		reply, err := r.Model.Reply(ctx, r.conversation.request())
		switch {
		case err == nil:
			estimate := (size + sizeOf(chat.Message{Text: reply.Text, Calls: reply.Calls, Original: reply.Original})) / bytesPerToken
			r.tokens += cmp.Or(reply.Tokens, estimate)
			return reply, nil
		case errors.Is(err, chat.ErrTooLong):
			if !r.conversation.tighten(size) {
				return reply, fmt.Errorf("%w: give the model a larger window, or the task a smaller brief", err)
			}
			r.job.Logger.Warn("the model's window is smaller than --context-window says", "error", err)
		case errors.Is(err, chat.ErrBroken) && repeats < maxRepeats:
			repeats++
			r.job.Logger.Warn("asking the model again", "error", err)
		default:
			return reply, err
		}
	}
}

// newTask picks the mode, within what both this agent and the task's parent allow.
func (a *Agent) newTask(job *runner.Job) (*tools.Task, error) {
	// A misspelt "ask" must not become a mode that edits.
	for _, warning := range job.Warnings {
		if strings.HasPrefix(warning.Message, "role ") {
			return nil, fmt.Errorf("the task has no usable mode: %s", warning.Message)
		}
	}
	name := cmp.Or(job.Role, "worker")
	switch name {
	case "worker":
		name = a.Modes[0]
	case "context_fill":
		name = "ask"
	}
	modes := slices.DeleteFunc(slices.Clone(a.Modes), func(mode string) bool {
		return job.Origin.Depth > 0 && !slices.Contains(job.Origin.Modes, mode)
	})
	mode, known := tools.FindMode(name)
	if !known || !slices.Contains(modes, name) {
		return nil, fmt.Errorf("%s mode is not allowed for this task: it may have %s (--modes)", name, cmp.Or(strings.Join(modes, ", "), "none"))
	}
	return &tools.Task{Box: a.Tools, Job: job, Mode: mode, Modes: modes}, nil
}

// progress tells the next attempt how far this one came.
func (r *run) progress() string {
	const lastTurns, messageBytes = 3, 600
	var lines []string
	if len(r.task.Changed) > 0 {
		lines = append(lines, "Changed: "+strings.Join(r.task.Changed, ", "))
	}
	turns := r.conversation.turns
	for _, message := range transcript(turns[max(len(turns)-lastTurns, 0):]) {
		lines = append(lines, message.Role+": "+clip.Middle(message.Content, messageBytes))
	}
	return strings.Join(lines, "\n")
}

const maxCalls = 16

var (
	errNoTool  = errors.New("its reply used no tool")
	errCut     = errors.New("its reply was cut at the token limit (--max-reply-tokens)")
	errTooSoon = errors.New("the task cannot end in a reply in which another call failed: look at that result first")
)

// act runs a reply's calls. It also returns the model's mistake, if nothing in the reply was of use.
// A call that is not run gets a result too, so that the reply can go back to the endpoint whole.
func (r *run) act(ctx context.Context, reply chat.Reply) (_ *turn, mistake error) {
	t := &turn{reply: chat.Message{FromModel: true, Text: strings.TrimSpace(reply.Text), Original: reply.Original}}
	r.job.Logger.Debug("the model replied", "step", r.step, "text", reply.Text, "calls", len(reply.Calls), "tokens", reply.Tokens)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("c%05d%03d", r.step, i)) // Mistral's models want nine letters or digits
	}
	whole := len(reply.Calls)
	switch {
	case reply.Cut:
		whole = max(whole-1, 0) // the last one's arguments may be incomplete
		t.answer.Text, mistake = prompt.CutReply, errCut
	case whole == 0:
		t.answer.Text, mistake = prompt.Reminder(r.XML), errNoTool
	case whole > maxCalls:
		t.answer.Text = fmt.Sprintf("Only the first %d calls of a reply are run.", maxCalls)
	}
	if len(reply.Calls) == 0 {
		t.reply.Text = cmp.Or(t.reply.Text, "(nothing)") // endpoints refuse an empty message
	}
	calls := reply.Calls[:min(whole, maxCalls)]
	r.task.Room = r.conversation.outputRoom() / max(len(calls), 1)
	useful, failed := false, false
	for _, call := range calls {
		err := r.call(ctx, t, call, failed)
		if failed = failed || err != nil; errors.Is(err, tools.ErrMistake) {
			mistake = err
		} else if !errors.Is(err, errTooSoon) {
			useful = true
		}
		if r.task.Completion != nil || ctx.Err() != nil {
			break
		}
	}
	for _, call := range reply.Calls[len(calls):] {
		t.reply.Calls = append(t.reply.Calls, call)
		t.answer.Results = append(t.answer.Results, chat.Result{Call: call, Text: "Error: this call was not run", Failed: true})
	}
	if useful {
		return t, nil
	}
	return t, mistake
}

// call runs one call, and adds it and its result to the turn.
func (r *run) call(ctx context.Context, t *turn, call chat.Call, afterFailure bool) error {
	output, recorded, err := "", false, errTooSoon
	if call.Name != tools.CompletionTool || !afterFailure {
		output, recorded, err = r.task.Call(ctx, call)
	}
	r.job.Logger.Info("tool called", "step", r.step, "tool", clip.Head(call.Name, maxTitleBytes), "failed", err != nil)
	if err != nil {
		output = strings.TrimLeft(strings.TrimRight(output, "\n")+"\nError: "+err.Error(), "\n")
	}
	if strings.TrimSpace(output) == "" {
		output, recorded = "(no output)", false
	}
	if recorded {
		r.record(ctx, t, call, output)
	}
	t.reply.Calls = append(t.reply.Calls, call)
	t.answer.Results = append(t.answer.Results, chat.Result{Call: call, Text: clip.Middle(output, r.task.Room), Failed: err != nil})
	return err
}
