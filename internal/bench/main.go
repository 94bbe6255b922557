// Command bench runs the same real text through taskbrief and its peers, in one run. See docs/measurements.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
)

// bench is one run's text, settings and output.
type bench struct {
	corpus               corpus
	worker, python, repo string
	relay                []string
	// scale shrinks every size, for a quick look.
	scale   float64
	scratch string
	out     io.Writer
}

var measures = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{"pairs", (*bench).pairs},
	{"sync", (*bench).syncAlways},
	{"claims", (*bench).claims},
	{"repository", (*bench).repository},
	{"search", (*bench).search},
	{"rebuild", (*bench).rebuild},
	{"sessions", (*bench).manySessions},
	{"neighbour", (*bench).noisyNeighbour},
	{"waiting", (*bench).waiting},
	{"idle", (*bench).idle},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := cli.Execute(ctx, command(), os.Args[1:])
	stop()
	os.Exit(code)
}

func command() *cobra.Command {
	var (
		b     bench
		names []string
	)
	for _, measure := range measures {
		names = append(names, measure.name)
	}
	root := &cobra.Command{
		Use:       "bench --corpus FILE [" + strings.Join(names, "|") + "]...",
		Short:     "Measures taskbrief beside plain Bleve, SQLite FTS5, Tantivy and a relay that does nothing",
		ValidArgs: names,
		Args:      cobra.OnlyValidArgs,
	}
	corpusFile := root.Flags().String("corpus", "", "a BEIR corpus.jsonl `file`, whose titles and texts become tasks and results")
	root.Flags().StringVar(&b.worker, "worker", "", "a built worker; by default ./cmd/worker is built")
	root.Flags().StringVar(&b.python, "python", "python3", "a Python with the tantivy package")
	root.Flags().StringVar(&b.repo, "repo", "", "a git repository to measure on, which is only read")
	root.Flags().Float64Var(&b.scale, "scale", 1, "multiplies every size")
	_ = root.MarkFlagRequired("corpus") // the flag exists
	root.AddCommand(relayCommand())
	root.RunE = func(root *cobra.Command, chosen []string) (err error) {
		if b.corpus, err = readCorpus(*corpusFile); err != nil {
			return err
		}
		b.out = root.OutOrStdout()
		return b.run(root.Context(), chosen)
	}
	return root
}

func (b *bench) run(ctx context.Context, chosen []string) (err error) {
	if b.scratch, err = os.MkdirTemp("", "taskbrief-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	b.relay = []string{self, "relay"}
	if b.worker == "" {
		b.worker = filepath.Join(b.scratch, "worker")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", b.worker, "./cmd/worker").CombinedOutput(); err != nil {
			return fmt.Errorf("build the worker: %w: %s", err, output)
		}
	}
	for _, measure := range measures {
		if len(chosen) == 0 || slices.Contains(chosen, measure.name) {
			fmt.Fprintln(b.out, measure.name)
			if err := measure.run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", measure.name, err)
			}
		}
	}
	return nil
}

func (b *bench) sized(count int) int { return max(1, int(float64(count)*b.scale)) }

func (b *bench) report(what, format string, args ...any) {
	fmt.Fprintf(b.out, "  %-32s %s\n", what, fmt.Sprintf(format, args...))
}

func (b *bench) newFolder() (string, error) { return os.MkdirTemp(b.scratch, "") }
