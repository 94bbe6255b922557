package enrich

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	pointsInName = 3
	maxLearnings = 5
	// maxLearningsBytes keeps a reply within NATS's default payload limit.
	maxLearningsBytes   = 600 << 10
	maxLearningKeywords = 100
	maxLearningNames    = 500
)

// learning is a stored lesson and its points. Only one with points keeps its text.
type learning struct {
	id, scope, title, text string
	points                 int
}

// Learnings returns the five learnings of a session and its scopes that best match the keywords, whole, as text for
// a model. It fails when the session cannot be read by the deadline; a scope that fails costs a warning.
func (e *Enricher) Learnings(ctx context.Context, sessions Sessions, session string, req event.LearningsRequest) (event.LearningsReply, error) {
	var n notes
	n.adopt(req.Warnings)
	scopes := usableScopes(session, req.Scopes, &n)
	var keywords []string
	for _, keyword := range req.Keywords {
		keywords = append(keywords, fold(strings.TrimSpace(keyword)))
	}
	keywords = atMost(lists.Distinct(keywords), maxLearningKeywords, "keywords", &n)

	ctx, cancel := context.WithTimeout(ctx, e.deadline)
	defer cancel()
	all, err := await(ctx, e.logger, func() ([]learning, error) {
		sources, err := e.open(ctx, sessions, session, scopes)
		if err != nil {
			return nil, err
		}
		defer n.reportScopes(sources)
		return gatherLearnings(ctx, sources, keywords)
	})
	if err != nil {
		return event.LearningsReply{}, fmt.Errorf("reading the learnings of the session %q: %w", session, err)
	}

	slices.SortStableFunc(all, func(a, b learning) int { return b.points - a.points })
	reply := event.LearningsReply{Hits: []event.Hit{}}
	for _, l := range all[:min(len(all), maxLearnings)] {
		if l.points > 0 {
			reply.Hits = append(reply.Hits, l.hit())
		}
	}
	switch {
	case len(all) == 0:
		reply.Text = e.words.NoLearnings
	case len(reply.Hits) == 0:
		reply.Text = e.listLearnings(all)
	default:
		reply.Text = e.showLearnings(all[:len(reply.Hits)], &n)
	}
	reply.Warnings = lists.OrEmpty(n.warnings)
	return reply, nil
}

// gatherLearnings scores the session's learnings, then those of the scopes that the session does not hide.
func gatherLearnings(ctx context.Context, sources []*source, keywords []string) ([]learning, error) {
	found, err := readAll(ctx, sources, func(ctx context.Context, from *source) ([]learning, error) {
		return scoreLearnings(ctx, from, keywords)
	})
	if err != nil {
		return nil, err
	}
	hidden := map[string]bool{}
	for _, l := range found[0] {
		hidden[l.id] = true
	}
	shared := slices.DeleteFunc(slices.Concat(found[1:]...), func(l learning) bool { return hidden[l.id] })
	return append(found[0], shared...), nil
}

func scoreLearnings(ctx context.Context, from *source, keywords []string) ([]learning, error) {
	ids, err := from.searcher.List(ctx, event.KindLearning, time.Now())
	if err != nil {
		return nil, err
	}
	var all []learning
	for _, id := range ids {
		document, err := from.searcher.Get(ctx, event.Key{Kind: event.KindLearning, ID: id})
		if errors.Is(err, search.ErrNotFound) {
			continue
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		l := learning{id: id, scope: from.scope, title: document.Title}
		text := cmp.Or(document.Content, document.Title)
		fileName, content := fold(id), fold(text)
		for _, keyword := range keywords {
			if strings.Contains(fileName, keyword) {
				l.points += pointsInName
			}
			l.points += strings.Count(content, keyword)
		}
		if l.points > 0 {
			l.text = text
		}
		all = append(all, l)
	}
	return all, nil
}

// hit gives a learning a score that rises with its points: one keyword in the name makes 0.5.
func (l learning) hit() event.Hit {
	return event.Hit{
		ID: scrub.Secrets(l.id), Kind: event.KindLearning, Title: name(cmp.Or(l.title, l.id)), Scope: l.scope,
		Points: l.points, Score: float64(l.points) / float64(l.points+pointsInName), Via: "keyword",
	}
}

// showLearnings sets each in a fence, which keeps its text as it is and still cannot be broken out of.
func (e *Enricher) showLearnings(best []learning, n *notes) string {
	sizes := make([]cost, len(best))
	for i, l := range best {
		sizes[i] = cost(len(l.text))
	}
	blocks := make([]string, len(best))
	budget := maxLearningsBytes
	for turn, i := range smallestFirst(sizes) {
		l := best[i]
		text := head(l.text, budget/(len(best)-turn))
		budget -= len(text)
		if len(text) < len(l.text) {
			n.warn(codeLimit, "the learnings pass %d KiB together, so %q is cut: read it with brief.get", maxLearningsBytes>>10, l.id)
			text += "\n" + e.words.Cut
		}
		blocks[i] = heading(event.KindLearning, name(l.id), "") + wording.Fenced(text, "markdown")
	}
	return e.words.ApplyLearnings + paragraph + strings.Join(blocks, paragraph)
}

func (e *Enricher) listLearnings(all []learning) string {
	lines := []string{e.words.NoMatch}
	for _, l := range all[:min(len(all), maxLearningNames)] {
		lines = append(lines, "- "+name(l.id))
	}
	if more := len(all) - maxLearningNames; more > 0 {
		lines = append(lines, "- "+fmt.Sprintf(e.words.MoreF, more))
	}
	return strings.Join(lines, "\n")
}
