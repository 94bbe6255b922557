// This orchestrator runs a graph of three tasks, and retries the one that fails. Start a worker first.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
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

// Each task comes after those it depends on: the worker does not wait for dependencies.
var graph = []event.Task{
	{ID: "schema", Subject: "Design the orders table"},
	{ID: "import", Subject: "Import last year's orders", DependsOn: []string{"schema"}},
	{ID: "report", Subject: "Write the revenue report", DependsOn: []string{"schema", "import"}},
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

func runTask(ctx context.Context, c *client.Client, session string, task event.Task) error {
	for task.Attempt = 1; task.Attempt <= maxAttempts; task.Attempt++ {
		ready, err := c.Brief(ctx, session, task)
		if err != nil {
			return err
		}
		result := event.Result{TaskID: task.ID, Attempt: task.Attempt, Status: "success"}
		if result.Output, err = runAgent(task.ID, ready.Brief.Prompt); err != nil {
			result.Status, result.Error = "failure", err.Error()
		}
		// Once this returns, every later brief can hold the result.
		if _, err := c.Publish(ctx, session, result); err != nil {
			return err
		}
		fmt.Printf("%s, attempt %d: %s: %s\n", task.ID, task.Attempt, result.Status, result.Output+result.Error)
		if !result.Failed() {
			return nil
		}
	}
	return fmt.Errorf("task %s failed %d times", task.ID, maxAttempts)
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
		if err := runTask(ctx, c, session, task); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
