//go:build unix

package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"testing"
)

func TestNothingOutlivesACommand(t *testing.T) {
	errStopped := errors.New("stopped")
	for name, c := range map[string]struct {
		line string
		want error
	}{
		"when it is stopped": {`(trap '' TERM; echo up; sleep 600) & wait`, errStopped},
		"when it ends":       {`sleep 600 & echo up`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			output, input, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer output.Close()
			ctx, stop := context.WithCancelCause(t.Context())
			defer stop(nil)
			cmd := Shell(ctx, c.line)
			cmd.Stdout = input
			ended := make(chan error, 1)
			go func() {
				defer input.Close()
				ended <- Run(ctx, cmd)
			}()
			if line, _ := bufio.NewReader(output).ReadString('\n'); line != "up\n" {
				t.Fatalf("the child said %q", line)
			}
			if c.want != nil {
				stop(c.want)
			}
			if err := <-ended; !errors.Is(err, c.want) {
				t.Errorf("Run = %v, want %v", err, c.want)
			}
			// The pipe ends only when the child that holds it is gone.
			if _, err := io.ReadAll(output); err != nil {
				t.Error(err)
			}
		})
	}
}
