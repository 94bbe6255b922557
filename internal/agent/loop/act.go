package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/prompt"
	"github.com/taskbrief/taskbrief/internal/agent/tools"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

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
