// Package worker is the worker command: its flags, and the wiring of broker, pipeline and HTTP.
package worker

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// settings holds the flags.
type settings struct {
	connection cli.Connection
	logging    cli.Logging
	pipeline   pipeline.Config
	embedder   embedderSettings
	inspector  access
	api        access
	// embedded is set once the embedded server runs.
	embedded *broker.Supervisor

	listen, http, data, sync, shard string
	demo                            bool
}

// Command returns the worker's command line.
func Command() *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:   "worker",
		Short: "Briefs each task on NATS JetStream with what its session already knows",
		Example: `  worker --demo                                  see a brief, and exit
  worker                                         run with an embedded server on 127.0.0.1:4222
  worker --nats nats://queue:4222 --replicas 3   join a cluster; run as many as you need`,
		Args:              cobra.NoArgs,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	flags := command.Flags()
	flags.SortFlags = false
	s.addServingFlags(flags)
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	shared.SortFlags = false
	shared.StringVar(&s.pipeline.Brief.Locale, "locale", "en", "language of a brief's wording: en or ko")
	defaults := addSearchFlags(shared)
	s.embedder.addFlags(shared)
	s.connection.AddFlags(shared, "")
	flags.AddFlagSet(shared)
	s.embedder.addStoreFlags(flags)
	s.addAccessFlags(flags)
	s.logging.AddFlags(flags)
	cli.Rivals(flags, "listen", "nats")
	command.AddCommand(s.replayCommand(shared, defaults), s.tokenCommand(flags.Lookup("api-token")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		s.pipeline.Brief.Defaults = defaults()
		if err := s.finish(flags); err != nil {
			return cli.WithExit(cli.ExitUsage, err)
		}
		if s.demo {
			return s.runDemo(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
		}
		logger := s.logging.Logger(command.ErrOrStderr())
		slog.SetDefault(logger) // Bleve prints through package log
		stopTracing, err := exportTraces(command.Context(), logger)
		if err != nil {
			return err
		}
		defer stopTracing()
		return s.run(command.Context(), logger, nil)
	}
	return command
}

func (s *settings) addServingFlags(flags *pflag.FlagSet) {
	flags.BoolFunc("demo", "run a small session through a throwaway worker, print a brief, and exit", func(text string) (err error) {
		if s.demo, err = strconv.ParseBool(text); s.demo {
			// Annotations tie flags to variables, and those are meant for a real worker.
			flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = nil })
		}
		return err
	})
	flags.StringVar(&s.data, "data", "taskbrief-data", "`folder` for the indexes, and the embedded server's stream")
	flags.StringVar(&s.listen, "listen", "127.0.0.1:4222", "`address` of the embedded server, which runs unless --nats is given")
	flags.StringVar(&s.sync, "sync", "always", "when the embedded server syncs to disk: always, or interval for every second")
	flags.StringVar(&s.http, "http", "127.0.0.1:8090", "`address` of the inspector, the API, /healthz, /readyz and /metrics, or off")
	flags.StringVar(&s.shard, "shard", "1/1", "this worker's share of the sessions, as `i/n` with i from 1 to n, and n up to 128")
	flags.IntVar(&s.pipeline.Replicas, "replicas", 1, "copies of the stream in a cluster, up to 5; it raises an existing stream's, and never lowers them")
	flags.Var(cli.Size(&s.pipeline.StreamMaxBytes, 0), "stream-max-bytes", "limit of a new stream, such as 20GiB; 0 for the server's")
	flags.Var(cli.Duration(&s.pipeline.OutputTTL, 7*24*time.Hour), "output-ttl", "how long ready, rejected and forgotten events are kept; 0 for ever")
	flags.Var(cli.Duration(&s.pipeline.SessionTTL, 0), "session-ttl", "forget a session that has been idle this long; 0 for never")
	flags.Var(cli.Duration(&s.pipeline.PurgeAfter, 0), "purge-after", "remove a session's events for good, this long after all of it was forgotten; 0 for never")
	flags.Var(cli.Duration(&s.pipeline.EraseWait, time.Minute), "erase-wait", "how long an erasure waits for consumers to read what it removes")
	flags.Var(cli.Duration(&s.pipeline.WaitLimit, 24*time.Hour), "wait-limit", "how long a task waits for its dependencies, if it names no limit")
	flags.Var(cli.Duration(&s.pipeline.Lease, 30*time.Second), "lease", "how long a claim holds its task without a heartbeat")
	flags.Var(cli.Duration(&s.pipeline.RetryDelay, 10*time.Second), "retry-delay", "how long a claimed task is held back after its first failure; it doubles with each, up to an hour")
	flags.Var(cli.Size(&s.pipeline.Index.MaxMemoryBytes, 160<<20), "index-memory", "heap that open indexes may hold")
	flags.Var(cli.Duration(&s.pipeline.Index.IdleAfter, 5*time.Minute), "index-idle", "close an index that has been unused this long")
	flags.Var(cli.Duration(&s.pipeline.Brief.Deadline, 2*time.Second), "deadline", "how long a search may take before its task goes out degraded")
}

// addSearchFlags returns a reader of the options that were given. One that was not must stay unset, for --preset's sake.
func addSearchFlags(flags *pflag.FlagSet) func() event.Options {
	enabled := flags.Bool("auto-search", true, "search for tasks that do not say otherwise")
	preset := flags.String("preset", "default", "default, high_precision or high_recall")
	maxResults := flags.Int("max-results", 5, "hits in a brief, code included; beats --preset. Without either, 3 hits of code come on top")
	minScore := flags.Float64("min-score", 0.3, "least score of a hit, from 0 to 1; beats --preset")
	tokenBudget := flags.Int("token-budget", 4000, "most tokens that a brief adds")
	kinds := flags.StringSlice("kinds", nil, "kinds of document to search; all by default")
	pathPrefix := flags.String("path-prefix", "", "search only documents whose id starts with this `text`, such as a folder of code")
	tags := flags.StringSlice("tags", nil, "search only documents with one of these tags")
	excludeTags := flags.StringSlice("exclude-tags", nil, "leave out documents with one of these tags")
	since := flags.String("since", "", "search only documents from this `time` on: a date, a time, or an age such as 30d")
	until := flags.String("until", "", "search only documents up to this `time`")
	exact := flags.Bool("exact", true, "add the documents that share an error code or a hash with a task, or that it names")
	explain := flags.Bool("explain", false, "add the near misses to every brief")
	sections := flags.Bool("sections", false, "add the context's parts as data to every brief")
	cli.Overrides(flags, "preset", "max-results", "min-score")
	return func() event.Options {
		options := event.Options{
			Enabled: enabled, Exact: exact, TokenBudget: tokenBudget, Kinds: *kinds, PathPrefix: *pathPrefix, Explain: explain, Sections: sections,
			Tags: *tags, ExcludeTags: *excludeTags, Since: event.Moment(*since), Until: event.Moment(*until),
		}
		if flags.Changed("preset") {
			options.Preset = *preset
		}
		if flags.Changed("max-results") {
			options.MaxResults = maxResults
		}
		if flags.Changed("min-score") {
			options.MinScore = minScore
		}
		return options
	}
}

// finish checks the flags that the pipeline does not, and completes its configuration.
func (s *settings) finish(flags *pflag.FlagSet) error {
	if s.sync != "always" && s.sync != "interval" {
		return fmt.Errorf("--sync %s is not known: use always or interval", s.sync)
	}
	if s.connection.URL != "" && flags.Changed("listen") {
		return fmt.Errorf("--listen starts an embedded server and --nats joins another: give one of them")
	}
	if err := s.inspector.check("inspector"); err != nil {
		return err
	}
	config := &s.pipeline
	_, _ = fmt.Sscanf(s.shard, "%d/%d", &config.Shard, &config.Shards)
	if fmt.Sprintf("%d/%d", config.Shard, config.Shards) != strings.TrimSpace(s.shard) || config.Shard < 1 || config.Shard > config.Shards {
		return fmt.Errorf("--shard %s is not usable: write i/n with i from 1 to n, such as 2/4", s.shard)
	}
	// The pipeline would take 0 for its default.
	for _, name := range []string{"replicas", "erase-wait", "wait-limit", "lease", "retry-delay", "index-memory", "index-idle", "deadline"} {
		if flags.Lookup(name).Value.String() == "0" {
			return fmt.Errorf("--%s 0 is not usable: give more, or leave it out for %s", name, flags.Lookup(name).DefValue)
		}
	}
	if config.OutputTTL == 0 {
		config.OutputTTL = -1
	}
	config.Namespace, config.Domain = string(s.connection.Namespace), string(s.connection.Domain)
	return nil
}
