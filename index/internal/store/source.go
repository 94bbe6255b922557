package store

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

// Source is who published the document's first part, or "".
func (d *Document) Source() string {
	source, _ := d.records[0].from.fields()
	return source
}

// Hash is that of the last part. It vouches for the whole, so it counts only when no part is missing.
func (d *Document) Hash() (hash string) {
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
