package publisher

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/publisher/eval"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) evalCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "eval DIR",
		Short: "Score a labelled set through a running worker",
		Long: `Score a labelled set through a running worker, in sessions that are forgotten afterwards.

DIR has BEIR's layout: corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv. A document
or a query has "_id" and "text", and may have "title" and "session". A document may also have "kind"
and "time". A row of qrels is a query's id, a document's id and a grade, where 0 is not relevant.

It prints nDCG@10 and recall@10. With --silence it asks each query in sessions of ten documents,
and prints how often the right one is kept, and how often the brief is empty without it.

The documents stay in the stream until you erase the session, whose name starts with eval-.`,
		Example: `  publisher eval ./scifact
  publisher eval ./tickets --silence --min-score 0.4`,
		Args: cobra.ExactArgs(1),
	}
	options, flags := fields{}, command.Flags()
	silence := flags.Bool("silence", false, "measure kept and silent instead of ranking")
	limit := flags.Uint("queries", 0, "use a fixed sample of this `number` of queries (default: all, or 150 with --silence)")
	options.addTuning(flags)

	command.RunE = action(func(ctx context.Context, args []string) error {
		options["query"] = "any"
		tuning, err := decodeFields(options, event.DecodeSearchRequest)
		if err != nil {
			return err
		}
		set, err := eval.Load(args[0])
		if err != nil {
			return err
		}
		for _, note := range set.Notes {
			a.note("%s", note)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		run := eval.Run{Client: c, Set: set, Options: tuning.Options, Queries: int(*limit), Progress: a.progress}
		if *silence {
			s, err := run.Silence(ctx)
			return a.showScores(s, s.Asked, fmt.Sprintf("kept %.3f, silent %.3f", s.Kept, s.Silent), err)
		}
		r, err := run.Rank(ctx)
		return a.showScores(r, r.Asked, fmt.Sprintf("nDCG@10 %.3f, recall@10 %.3f", r.NDCG, r.Recall), err)
	})
	return command
}

func (a *app) showScores(scores any, asked eval.Asked, text string, err error) error {
	if err != nil {
		return err
	}
	if asked.Degraded > 0 {
		a.note("%s stayed degraded, so the figures may be too low: see the worker's log", count(asked.Degraded, "brief"))
	}
	return a.show(scores, fmt.Sprintf("%s (queries: %d)", text, asked.Queries))
}
