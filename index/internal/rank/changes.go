package rank

import (
	"context"
	"math"
	"path"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// This file lets what earlier tasks changed speak for a file.

const (
	// unrelatedVote stands for a task that says nothing, so that a few barely similar ones have little say.
	unrelatedVote = 0.1
	// The newest task's vote counts for this much more than the oldest one's, since code moves on.
	newestBonus = 1.5
	// maxChangedFiles bounds the files that are read of one task.
	maxChangedFiles = 100
)

// similarTask is an earlier task's result. The votes of all add up to less than 1.
type similarTask struct {
	ordinal uint32
	vote    float32
}

// withResults returns a search's history. A search that cannot find results, such as one for code alone, looks for them apart.
func (r *ranking) withResults(ctx context.Context, history prose) (prose, error) {
	if !r.view.HasKind(event.KindResult) || r.allows(event.KindResult) && r.pathPrefix == "" {
		return history, nil
	}
	apart := *r
	apart.query = search.Query{Limit: minCandidates, Kinds: []string{event.KindResult}, ExcludeTags: r.query.ExcludeTags, AsOf: r.query.AsOf}
	apart.Bounds = NewBounds(r.view, apart.query)
	apart.meaning = nil
	return apart.findProse(ctx, store.Prose)
}

// similarTasks returns the results among a search's history.
func (r *ranking) similarTasks(history prose) (similar []similarTask) {
	all, tasks := float32(unrelatedVote), float32(r.view.TasksSince(0))
	for _, c := range history.candidates {
		record := r.view.Record(c.ordinal)
		if record.Document().Kind != event.KindResult || len(similar) == minCandidates {
			continue
		}
		newness := 1 - float32(r.view.TasksSince(record.Seq()))/tasks
		vote := cube(c.bm25/history.fullMatch) * (1 + float32(newestBonus*cube(newness)))
		similar = append(similar, similarTask{c.ordinal, vote})
		all += vote
	}
	for i := range similar {
		similar[i].vote /= all
	}
	return similar
}

func cube(x float32) float32 { return x * x * x }

// addChanges gives each file the votes of the similar tasks that changed it. One that changed many says less of each.
func (r *ranking) addChanges(files *fileTally, similar []similarTask) error {
	for _, s := range similar {
		paths, err := r.view.Files(r.view.Record(s.ordinal))
		if err != nil {
			return err
		}
		vote := s.vote / float32(math.Cbrt(float64(len(paths))))
		for _, changed := range paths[:min(len(paths), maxChangedFiles)] {
			if d := r.view.FindFile(event.KindCode, changed); d != nil {
				if f := files.at(d.FirstPassage()); f != nil {
					f.changed += vote
				}
			}
		}
	}
	return nil
}

// mentionShare is what a task's vote is worth where its text has a file's name, beside one that lists the file.
const mentionShare = 0.5

// votesFor returns the votes for a file, also of the similar tasks that list no files and only mention it.
func (r *ranking) votesFor(f *file, similar []similarTask) (float32, error) {
	if len(similar) == 0 {
		return 0, nil
	}
	// The last term is that of the file's name with its folder.
	tokens, _ := r.analyzer.Analyze(path.Join(path.Base(path.Dir(f.ID)), path.Base(f.ID)), analysis.English)
	if len(tokens) == 0 || !tokens[len(tokens)-1].Joined {
		return f.changed, nil
	}
	postings, err := r.view.Postings(store.Prose, tokens[len(tokens)-1].Term)
	var mentioned float32
	for _, s := range similar {
		if postings.In(s.ordinal).Count() > 0 {
			mentioned += s.vote
		}
	}
	return max(f.changed, mentionShare*mentioned), err
}
