package client_test

import (
	"context"
	"errors"
	"log"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// An agent claims a task, keeps it while it works, and finishes it with a result.
func ExampleClient_Claim() {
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
	for {
		claim, err := c.Claim(ctx, event.ClaimRequest{Agent: "coder-1", Wait: event.Duration(event.MaxClaimWait)})
		if err != nil {
			log.Fatal(err)
		}
		if claim == nil {
			continue
		}
		working, stop := claim.Keep(ctx) // it ends if the task is cancelled
		output := askModel(working, claim.Task.Brief.Prompt)
		_, err = claim.Finish(ctx, event.Result{Output: output})
		stop()
		if err != nil && !errors.Is(err, client.ErrCancelled) && !errors.Is(err, client.ErrLost) {
			log.Fatal(err)
		}
	}
}

func askModel(_ context.Context, prompt string) string { return "what the model made of " + prompt }
