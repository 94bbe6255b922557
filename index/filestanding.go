package index

import (
	"github.com/taskbrief/taskbrief/internal/analysis"
	"github.com/taskbrief/taskbrief/internal/filekind"
)

// lowStanding is the factor on tests, examples, prose and data that the task does not ask for.
const lowStanding = 0.6

// askingFor holds the terms with which a task asks for the files of a role.
var askingFor = map[filekind.Role][]analysis.Term{
	filekind.Test:    termsOf("test testcase unittest pytest benchmark fixture"),
	filekind.Example: termsOf("example demo"),
	filekind.Prose:   termsOf("doc documentation readme guide changelog"),
	filekind.Data:    termsOf("yaml yml toml workflow dependency"),
}

func termsOf(words string) (terms []analysis.Term) {
	tokens, _ := new(analysis.Analyzer).Analyze(words, analysis.English)
	for _, token := range tokens {
		terms = append(terms, token.Term)
	}
	return terms
}

// standings returns the factor on the evidence of each role's files. Asking in the subject lifts a role all the way,
// and asking in passing part of it.
func (r *ranking) standings() (byRole [filekind.Data + 1]float32) {
	byRole[filekind.Source] = 1
	for role, terms := range askingFor {
		var asked float32
		for _, term := range terms {
			if at, found := r.bag.places[term]; found {
				asked = max(asked, min(r.bag.terms[at].emphasis(), 1))
			}
		}
		byRole[role] = lowStanding + float32((1-lowStanding)*asked)
	}
	return byRole
}

// definitionStrength makes the chunk that defines an exact term beat those that use it.
const definitionStrength = 1.5

// exactStrength returns how much a passage counts for holding an exact term: 1, unless it is a file's.
func (r *ranking) exactStrength(t *queryTerm) (func(ordinal uint32) float32, error) {
	if r.files == 0 {
		return func(uint32) float32 { return 1 }, nil
	}
	defined, err := r.postingsOf(t.term ^ definedSalt)
	standings := r.standings()
	return func(ordinal uint32) float32 {
		switch f := r.passages[ordinal].record.file; {
		case f == nil:
			return 1
		case defined.countIn(ordinal) == wholeName:
			return definitionStrength * standings[f.role]
		default:
			return standings[f.role]
		}
	}, err
}
