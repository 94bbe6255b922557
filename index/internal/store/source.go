package store

import "github.com/taskbrief/taskbrief/pipeline/event"

// provenance is who published a record, and the hash that they gave it. Most records have none.
type provenance struct{ source, hash string }

func newProvenance(source, hash string) *provenance {
	if source == "" {
		return nil
	}
	return &provenance{source: source, hash: hash}
}

func (p *provenance) fields() (source, hash string) {
	if p == nil {
		return "", ""
	}
	return p.source, p.hash
}

// FromSource returns the documents whose first part was published with a source, in no order.
func (s *State) FromSource(source string) (listed []event.Listed) {
	for _, documents := range s.documents {
		for _, d := range documents {
			if from := d.records[0].from; from != nil && from.source == source {
				listed = append(listed, event.Listed{Key: d.Key, Hash: d.hash()})
			}
		}
	}
	return listed
}

// hash is that of the last part. It vouches for the whole, so it counts only when no part is missing.
func (d *Document) hash() (hash string) {
	next := min(d.records[0].firstPart, 1) // part 0 is the event without a number, if there was one
	for _, r := range d.records {
		if r.firstPart != next {
			return ""
		}
		next = r.lastPart + 1
		_, hash = r.from.fields()
	}
	return hash
}
