package publisher

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// traceVariable is where OpenTelemetry tools put the trace context for a child process.
const traceVariable = "TRACEPARENT"

// stored reports a published event.
type stored struct {
	ID        string `json:"id,omitempty"`
	SessionID string `json:"session_id"`
	Seq       uint64 `json:"seq"`
	Duplicate bool   `json:"duplicate"`
}

func addKeyFlag(flags *pflag.FlagSet) *string {
	return flags.String("key", "", "`text` that makes running this command again safe, for two minutes")
}

func publishOptions(key string) []client.Option {
	return []client.Option{client.WithKey(key), client.WithTraceparent(os.Getenv(traceVariable))}
}

// publish stores one event in the session, and says so. What names it for people.
func (a *app) publish(ctx context.Context, input event.Input, what, id, key string) error {
	c, err := a.connectToSession()
	if err != nil {
		return err
	}
	receipt, err := c.Publish(ctx, a.session, document.WithLocalTime(input), publishOptions(key)...)
	if err != nil && receipt.Uncertain {
		return partlySentError{fmt.Errorf("%w; it may be stored nevertheless, or some of its parts", err)}
	}
	if err != nil {
		return err
	}
	if id != "" {
		what += " " + id
	}
	text := fmt.Sprintf("Stored %s in session %s, as event %d.", what, a.session, receipt.Seq)
	if receipt.Duplicate && key != "" {
		text = fmt.Sprintf("Session %s already holds event %d with this key.", a.session, receipt.Seq)
	}
	return a.show(stored{ID: id, SessionID: a.session, Seq: receipt.Seq, Duplicate: receipt.Duplicate}, text)
}
