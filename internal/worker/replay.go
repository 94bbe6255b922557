package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// replayCommand takes those of the worker's flags that shape a brief or reach a server, and so their variables too.
func (s *settings) replayCommand(shared *pflag.FlagSet, defaults func() event.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay",
		Short: "Brief a session's past tasks again under other settings, and store nothing",
		Example: `  worker replay -s demo --min-score 0.5
  worker replay -s demo --nats nats://queue:4222 --embedder local --json`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.SortFlags = false
	session := flags.StringP("session", "s", "", "the session's `id`")
	asJSON := flags.Bool("json", false, "print every task's hits as JSON")
	flags.AddFlagSet(shared)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := subject.CheckSession(*session); err != nil {
			return cli.Usagef("--session: %w", err)
		}
		s.pipeline.Brief.Defaults = defaults()
		if _, err := enrich.New(s.pipeline.Brief); err != nil {
			return cli.WithExit(cli.ExitUsage, err)
		}
		report, err := s.replay(command.Context(), *session, command.ErrOrStderr())
		switch {
		case err != nil:
			return err
		case len(report.Tasks) == 0:
			return fmt.Errorf("the session %s has had no tasks: publisher status lists the sessions", *session)
		case *asJSON:
			return json.NewEncoder(command.OutOrStdout()).Encode(report)
		}
		_, err = fmt.Fprint(command.OutOrStdout(), report)
		return err
	}
	return command
}

func (s *settings) replay(ctx context.Context, session string, log io.Writer) (none replay.Report, err error) {
	s.connection.URL = cmp.Or(s.connection.URL, nats.DefaultURL)
	conn, err := s.connection.Connect("taskbrief-replay")
	if err != nil {
		return none, err
	}
	defer conn.Close()
	config := replay.Config{Session: session, Brief: s.pipeline.Brief}
	if config.Journal, err = journal.FindIn(ctx, conn, s.connection.Domain, s.connection.Namespace); err != nil {
		return none, err
	}
	if s.data, err = os.MkdirTemp("", "taskbrief-replay-"); err != nil {
		return none, fmt.Errorf("a replay needs a temporary folder: %w", err)
	}
	defer os.RemoveAll(s.data)
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	config.Index = index.Config{Logger: logger}

	embedder, err := s.openEmbedder(ctx, logger)
	if err != nil {
		return none, err
	}
	defer closeAll(embedder.Model)
	if embedder.Model != nil {
		config.Index.Semantic = semantic.New(embedder) // without the cache, which is in the stream
		defer config.Index.Semantic.Close()
	}
	if cli.IsTerminal(log) {
		bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(log), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		config.Progress = func(done, total int) { bar.ChangeMax(total); _ = bar.Set(done) }
	}
	return replay.Run(ctx, config)
}
