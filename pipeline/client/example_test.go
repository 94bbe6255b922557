package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// An agent takes ready tasks from a shared queue, and stores each result before it acknowledges the task.
func ExampleClient_Queue() {
	ctx := context.Background()
	conn, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	c, err := client.New(conn, client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	queue, err := c.Queue(ctx, client.QueueConfig{Name: "agents"})
	if err != nil {
		log.Fatal(err)
	}
	for {
		delivery, err := queue.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		task := delivery.Ready
		result := event.Result{TaskID: task.ID, Attempt: task.Attempt, Output: "what the model made of task.Brief.Prompt"}
		// The key keeps a task that is handed out twice from storing two results.
		if _, err := c.Publish(ctx, task.SessionID, result, client.WithKey(fmt.Sprint(task.Brief.Seq))); err != nil {
			log.Fatal(err)
		}
		if err := delivery.Ack(ctx); err != nil {
			log.Fatal(err)
		}
	}
}
