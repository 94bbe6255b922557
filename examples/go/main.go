// This orchestrator runs a graph of three tasks, and retries the one that fails. Start a worker first.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const maxAttempts = 3

var errDone = errors.New("every task has succeeded")

// The worker holds each task back until those that it depends on have succeeded, so the order does not matter.
var graph = []event.Task{
	{ID: "report", Subject: "Write the revenue report", DependsOn: []string{"schema", "import"}},
	{ID: "import", Subject: "Import last year's orders", DependsOn: []string{"schema"}},
	{ID: "schema", Subject: "Design the orders table"},
}

var note = event.Knowledge{Title: "Revenue report", Content: "A revenue report must leave out refunds."}

// runAgent stands in for a model. It knows only what its prompt tells it.
func runAgent(id, prompt string) (string, error) {
	knows := func(text string) bool { return strings.Contains(prompt, text) }
	switch {
	case id == "schema":
		return "Created orders(id, total, status)", nil
	case id == "import" && knows("decimal comma"):
		return "Imported 1200 orders", nil
	case id == "import":
		return "", errors.New("row 17 has a decimal comma")
	case knows("1200 orders") && knows("leave out refunds"):
		return "Summed 1200 orders, less refunds", nil
	}
	return "", errors.New("the prompt lacks the orders or the rules")
}

// work runs each task that becomes ready, until all have succeeded.
func work(ctx context.Context, c *client.Client, session string) error {
	left := len(graph)
	return c.Watch(ctx, client.WatchConfig{Session: session, Types: []string{"ready"}, From: 1}, func(e client.Event) error {
		var ready event.Ready
		if err := json.Unmarshal(e.Data, &ready); err != nil {
			return err
		}
		output, failure := runAgent(ready.ID, ready.Brief.Prompt)
		result := event.Result{TaskID: ready.ID, Status: "success", Output: output}
		if failure != nil { // one that is not final keeps the later tasks waiting
			result.Status, result.Error, result.Final = "failure", failure.Error(), new(ready.Attempt == maxAttempts)
		}
		fmt.Printf("%s, attempt %d: %s: %s\n", ready.ID, ready.Attempt, result.Status, result.Output+result.Error)
		_, err := c.Publish(ctx, session, result)
		switch {
		case err != nil:
		case failure == nil:
			if left--; left == 0 {
				err = errDone
			}
		case result.IsFinal():
			err = fmt.Errorf("task %s failed %d times", ready.ID, maxAttempts)
		default:
			ready.Attempt++
			_, err = c.Publish(ctx, session, ready.Task)
		}
		return err
	})
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := nats.Connect(cmp.Or(os.Getenv("TASKBRIEF_NATS"), nats.DefaultURL))
	if err != nil {
		return err
	}
	defer conn.Close()
	c, err := client.New(conn, client.Config{})
	if err != nil {
		return err
	}

	session := "go-" + rand.Text()
	if _, err := c.Publish(ctx, session, note); err != nil {
		return err
	}
	for _, task := range graph {
		task.Attempt, task.WaitForDependencies.Enabled = 1, true
		if _, err := c.Publish(ctx, session, task); err != nil {
			return err
		}
	}
	return work(ctx, c, session)
}

func main() {
	if err := run(); !errors.Is(err, errDone) {
		log.Fatal(err)
	}
}
