package index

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
