package enrich

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Why a document is not shown, where that is decided before the search for hits.
const (
	reasonPinnedLimit  = "pinned_limit"
	reasonOwnTask      = "own_task"
	reasonSearchOff    = "enabled"
	reasonScopeSegment = "scope_segment"
	reasonKinds        = "kinds"
)

// passOver notes why a part of the context left a document out. The search for hits would only say why it is no hit.
func (d *draft) passOver(document origin, reason string) {
	if !d.options.explain {
		return
	}
	if d.passedOver == nil {
		d.passedOver = map[origin]string{}
	}
	d.passedOver[document] = reason
}

// settledReason returns the reason that goes before any of the search for hits, or "".
func (d *draft) settledReason(c candidate) string {
	isOwnSession := c.from.scope == ""
	switch noted := d.passedOver[origin{c.Key, c.from}]; {
	case noted != "":
		return noted
	case isOwnSession && c.ID == d.task.ID && (c.Kind == event.KindTask || c.Kind == event.KindResult):
		return reasonOwnTask
	case !d.options.enabled:
		return reasonSearchOff
	case !isOwnSession && c.Kind == event.KindSegment:
		return reasonScopeSegment
	case d.wantsOnlySegments():
		return reasonKinds
	}
	return ""
}

func (d *draft) wantsOnlySegments() bool {
	return len(d.options.kinds) == 1 && d.options.kinds[0] == event.KindSegment
}

// answerWithoutHits answers why_not for a task that gets no hits.
func (d *draft) answerWithoutHits(ctx context.Context, v *discovery) error {
	if len(d.options.whyNot) == 0 {
		return nil
	}
	found, err := v.search(ctx, &d.notes)
	if err != nil {
		return err
	}
	s := newSelection(v)
	err = s.answerWhyNot(ctx, found.asked)
	d.dropped = s.dropped
	return err
}
