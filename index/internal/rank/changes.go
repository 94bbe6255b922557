package rank

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// This file lets what earlier tasks changed speak for a file.

const (
	maxSimilarTasks = 8
	// unrelatedCosine stands for a task that says nothing, so that a few barely similar ones have little say.
	unrelatedCosine = 0.15
	// leastChanged makes a candidate of a file, whatever its words.
	leastChanged = 0.15
	// maxChangedFiles bounds the files that are read of one task.
	maxChangedFiles = 100
)

// similarTask is an earlier task's result. The votes of all add up to less than 1.
type similarTask struct {
	ordinal      uint32
	cosine, vote float32
}

func (r *ranking) similarTasks(p prose) (similar []similarTask) {
	for _, c := range p.candidates {
		if r.view.Record(c.ordinal).Document().Kind == event.KindResult {
			similar = append(similar, similarTask{ordinal: c.ordinal, cosine: r.cosine(p.weighed, c)})
		}
	}
	slices.SortStableFunc(similar, func(a, b similarTask) int { return cmp.Compare(b.cosine, a.cosine) })
	similar = similar[:min(len(similar), maxSimilarTasks)]
	cube := func(x float32) float32 { return x * x * x }
	all := cube(unrelatedCosine)
	for _, s := range similar {
		all += cube(s.cosine)
	}
	for i, s := range similar {
		similar[i].vote = cube(s.cosine) / all
	}
	return similar
}

// addChanges gives each file the votes of the similar tasks that changed it.
func (r *ranking) addChanges(files map[*store.Document]*file, similar []similarTask) error {
	for _, s := range similar {
		paths, err := r.view.Files(r.view.Record(s.ordinal))
		if err != nil {
			return err
		}
		for _, changed := range paths[:min(len(paths), maxChangedFiles)] {
			if d := r.findFile(changed); d != nil {
				if f := r.fileOf(files, d); f != nil {
					f.changed += s.vote
				}
			}
		}
	}
	return nil
}

// findFile finds a source file by a path that may be absolute, or from further up than the synced folder.
func (r *ranking) findFile(path string) *store.Document {
	for more := true; more; _, path, more = strings.Cut(path, "/") {
		path = strings.ReplaceAll(path, `\`, "/")
		if d := r.view.Find(event.KindCode, path); d != nil {
			return d
		}
	}
	return nil
}

// addPathEvidence looks for a file's path in the task, and in the similar tasks. A result counts whether it lists the
// file or only mentions it.
func (r *ranking) addPathEvidence(f *features, file *file, similar []similarTask) error {
	f[changedBySimilar] = sqrt(file.changed)
	tokens, _ := r.analyzer.Analyze(file.ID, analysis.English)
	if len(tokens) == 0 || !tokens[len(tokens)-1].Joined {
		return nil
	}
	// The last two terms are those of the file's name, and of that with its folder. A name such as main.go names none.
	last := tokens[len(tokens)-1]
	for _, token := range tokens[max(len(tokens)-2, 0):] {
		if at, found := r.places[token.Term]; found && token.Joined && (token == last || token.Distinction != analysis.Ordinary) {
			f[namedFile] = max(f[namedFile], min(r.task.terms[at].mentions+r.task.terms[at].recent, 1))
		}
	}
	postings, err := r.view.Postings(store.Prose, last.Term)
	var mentioned float32
	for _, s := range similar {
		if postings.In(s.ordinal).Count() > 0 {
			mentioned += s.vote
		}
	}
	f[changedBySimilar] = sqrt(max(file.changed, mentioned))
	return err
}
