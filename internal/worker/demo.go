package worker

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const demoSession = "shop"

// demoHistory is a few days of work on a web shop. Most of it has nothing to do with demoTask.
var demoHistory = []event.Input{
	event.Knowledge{ID: "payments", Title: "Payment webhooks", Content: "The payment provider repeats a webhook until we " +
		"answer 200, for up to three days. A duplicate has the same event id as the first delivery."},
	event.Knowledge{ID: "releases", Title: "Release routine", Content: "We deploy from main on Tuesdays and Thursdays. " +
		"A migration must ship one release before the code that needs it."},
	event.Knowledge{ID: "photos", Title: "Product photos", Content: "Uploads are resized to 1600 pixels and served as WebP."},
	event.Task{ID: "t-1", Subject: "Speed up the catalogue page"},
	event.Result{TaskID: "t-1", Output: "Added an index on products(category, rank). The page loads in 90 ms, down from 1.4 s."},
	event.Task{ID: "t-2", Subject: "Email a receipt after each payment"},
	event.Result{TaskID: "t-2", Output: "The payment webhook now sends the customer a receipt, with mail.SendReceipt in billing/webhook.go."},
	event.Knowledge{Kind: event.KindSegment, ID: "chat-1", Summary: "How to handle duplicate webhooks", Messages: []event.Message{
		{Role: "user", Content: "Could we keep the ids of handled webhooks in Redis?"},
		{Role: "assistant", Content: "Redis is flushed at each deploy. Use Postgres, in the order's own transaction."},
	}},
	event.Task{ID: "t-3", Subject: "Add a table for handled events"},
	event.Result{TaskID: "t-3", Output: "Migration 0042 adds handled_events(event_id primary key, handled_at)."},
	event.Task{ID: "t-4", Subject: "Translate the basket into French"},
	event.Result{TaskID: "t-4", Output: "All 31 strings are in locales/fr.json. Prices use a comma for decimals."},
}

var demoTask = event.Task{ID: "t-5", Subject: "Stop duplicate payment webhooks from sending a second receipt", DependsOn: []string{"t-3"}}

// runDemo briefs one task on a worker of its own, which shares no server, port or folder with anything else.
func (s *settings) runDemo(ctx context.Context, out, log io.Writer) error {
	dir, err := os.MkdirTemp("", "taskbrief-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	defer os.RemoveAll(dir)
	s.connection, s.listen, s.http, s.data, s.sync = cli.Connection{}, "127.0.0.1:0", "off", dir, "interval"
	s.pipeline.Namespace, s.pipeline.Domain, s.pipeline.Shard, s.pipeline.Shards, s.pipeline.Replicas = "", "", 1, 1, 1

	problems := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	err = s.run(ctx, problems, func(ctx context.Context, conn *nats.Conn) error { return playDemo(ctx, conn, out) })
	if err != nil {
		return err
	}
	return ctx.Err()
}

func playDemo(ctx context.Context, conn *nats.Conn, out io.Writer) error {
	publisher, err := client.New(conn, client.Config{})
	if err != nil {
		return err
	}
	var story strings.Builder
	fmt.Fprintf(&story, "The session %q holds:\n\n", demoSession)
	for _, input := range demoHistory {
		if _, err := publisher.Publish(ctx, demoSession, input); err != nil {
			return err
		}
		switch input := input.(type) {
		case event.Task:
			fmt.Fprintf(&story, "  task %s       %s (done)\n", input.ID, input.Subject)
		case event.Knowledge:
			if input.Kind == event.KindSegment {
				fmt.Fprintf(&story, "  conversation   %s\n", input.Summary)
			} else {
				fmt.Fprintf(&story, "  note           %s\n", input.Title)
			}
		}
	}

	started := time.Now()
	ready, err := publisher.Brief(ctx, demoSession, demoTask)
	if err != nil {
		return err
	}
	fmt.Fprintf(&story, "\ntask.created: %s\n", demoTask.Subject)
	fmt.Fprintf(&story, "task.ready, %.1f ms later, with %d tokens of context:\n\n", time.Since(started).Seconds()*1000, ready.Brief.Tokens)
	_, err = fmt.Fprintln(out, story.String()+ready.Brief.Context)
	return err
}
