package index

import "iter"

// all yields the postings by rising ordinal.
func (l *postingList) all() iter.Seq[posting] {
	return func(yield func(posting) bool) {
		for _, postings := range l {
			for _, p := range postings {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// within yields the postings in one record.
func (l *postingList) within(r *record) iter.Seq[posting] {
	var own postingList
	for i, postings := range l {
		postings = skipTo(postings, r.first)
		own[i] = postings[:len(postings)-len(skipTo(postings, r.end()))]
	}
	return own.all()
}
