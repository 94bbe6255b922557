package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// Both tools cut a hook's context at 10,000 characters, and the worker counts at most four bytes as a token.
	maxTokens     = 2500
	defaultTokens = 2000
	// maxRestored leaves room for hits, since segments get the budget first, and need only two of a prompt's keywords.
	maxRestored = 2
	// minForeignScore is what a segment of another chat needs. Its turns are results too, which are ranked more strictly.
	minForeignScore = 0.5
	// laterMinScore is what a hit needs after a chat's first prompt. By then the model has read its way in, and most prompts
	// only steer it.
	laterMinScore = 0.5
)

// briefPrompt returns the part of a prompt's brief that is news to its chat.
func (c *call) briefPrompt(ctx context.Context) (string, error) {
	// Claude Code also calls the hook for its own messages, such as that a background task has ended.
	prompt := transcript.Typed(c.field("prompt"))
	if prompt == "" {
		return "", nil
	}
	if c.chat.isNew {
		c.chat.noteTurns(c.readTranscript(recentBytes).Turns) // a chat may be resumed or forked under a new id
	}
	turn := transcript.NewTurn(cmp.Or(c.turnName(), rand.Text()), prompt, time.Now())
	isLater := c.chat.Turn.ID != "" || slices.ContainsFunc(c.chat.Own, func(id string) bool { return id != turn.ID })
	turn.Follow(&c.chat.Turn)
	c.chat.Turn = *turn
	_ = c.chat.save() // a chat that cannot be remembered is still briefed
	if prompt = turn.Prompt; prompt == "" {
		return "", nil // it was a brief itself
	}
	if name, arguments, _ := strings.Cut(prompt, " "); strings.HasPrefix(name, "/") && strings.Count(name, "/") == 1 {
		prompt = cmp.Or(strings.TrimSpace(arguments), name) // a command's name says what to do, not what with
	}
	task := event.Task{ID: turn.ID, Scopes: c.Scopes, AutoSearch: c.Options}
	task.Subject, task.Description = transcript.Split(prompt)
	task.AutoSearch.Explain = new(true)

	worker, err := c.connect()
	if err != nil {
		return "", err
	}
	changes, room := c.findChanges(ctx, worker), maxTokens
	if len(changes) > 0 {
		room -= changeTokens
	}
	task.AutoSearch.TokenBudget = new(min(*cmp.Or(c.Options.TokenBudget, new(defaultTokens)), room))
	brief, err := c.askForNews(ctx, worker, task, isLater)
	if err != nil {
		return "", err
	}
	c.learnFrom(ctx, worker, brief)
	return lists.JoinNonEmpty(wording.Separator, c.describe(changes), brief.Context), nil
}

// learnFrom records what a brief gives the chat.
func (c *call) learnFrom(ctx context.Context, worker *client.Client, brief event.Brief) {
	for _, file := range filesOf(brief.Places) {
		if !c.chat.hasHeardOf(file) { // a place is one line, so a later prompt may still get the file's code
			c.chat.learn(known{Key: keyOf(file), Scope: file.Scope, IsPartial: true})
		}
	}
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits, brief.Restored) {
		document := knownOf(hit)
		if isRule(hit) {
			whole, _ := c.get(ctx, worker, hit.Scope, document.Key) // without its words, any new version counts as a change
			document.Title = cmp.Or(hit.Title, hit.ID)
			document.Digest = digestOf(whole)
		}
		c.chat.learn(document)
		for _, id := range hit.Turns {
			c.chat.learn(known{Key: event.Key{Kind: hit.Kind, ID: id}})
		}
	}
	for _, miss := range brief.Dropped {
		// The brief says what these say, so they must not take the place of what it holds next time.
		if (miss.Reason == "duplicate" || miss.Reason == "in_context") && !c.chat.knows(miss.Hit) {
			c.chat.learn(knownOf(miss.Hit))
		}
	}
}

func knownOf(hit event.Hit) known {
	document := known{Key: keyOf(hit), Scope: hit.Scope, Seq: hit.Seq, Pinned: hit.Via == "pinned"}
	if hit.Kind == event.KindCode {
		document.Seq = 0 // it is mostly the chat itself that changes a file
	}
	return document
}

// askForNews gets a prompt's brief, and asks again without whatever part of it the chat should not get. Excluding all
// that it was told from the start would bring ever weaker hits for as long as a chat stays on one subject.
func (c *call) askForNews(ctx context.Context, worker *client.Client, task event.Task, isLater bool) (event.Brief, error) {
	options := &task.AutoSearch
	for _, k := range c.chat.Known {
		if k.Pinned {
			options.Exclude = append(options.Exclude, k.Key)
		}
	}
	for _, id := range c.chat.Own {
		options.Exclude = append(options.Exclude, event.Key{Kind: event.KindResult, ID: id})
	}
	ready, err := worker.Enrich(ctx, c.Session, task)
	if err != nil {
		return event.Brief{}, err
	}
	options.Restore = c.wantedSegments(ready.Brief.Restored)
	asksTooLittle := isLater && c.asksTooLittle(ready.Brief)
	if asksTooLittle {
		options.MinScore = new(laterMinScore)
	}
	if asksTooLittle || len(options.Restore) < len(ready.Brief.Restored) {
		if ready, err = worker.Enrich(ctx, c.Session, task); err != nil {
			return event.Brief{}, err
		}
	}
	news, places := c.newsAmong(ready.Brief.Hits)
	if len(news) < len(ready.Brief.Hits) || slices.ContainsFunc(filesOf(ready.Brief.Places), c.chat.hasHeardOf) {
		wanted := keysOf(news)
		for _, k := range c.chat.Known {
			if !k.Pinned && !slices.Contains(wanted, k.Key) {
				options.Exclude = append(options.Exclude, k.Key)
			}
		}
		options.MaxResults = &places
		ready, err = worker.Enrich(ctx, c.Session, task)
	}
	return ready.Brief, err
}

// asksTooLittle reports a brief that may hold what is too weak for a later prompt. A minimum that the hook was given stands,
// and so does a higher one of the worker's.
func (c *call) asksTooLittle(brief event.Brief) bool {
	if c.Options.MinScore != nil || c.Options.Preset != "" || brief.Options == nil || *brief.Options.MinScore >= laterMinScore {
		return false
	}
	return slices.ContainsFunc(slices.Concat(brief.Hits, filesOf(brief.Places)), func(hit event.Hit) bool { return hit.Score < laterMinScore })
}

// filesOf returns places as hits on their files.
func filesOf(places []event.Place) (hits []event.Hit) {
	for _, place := range places {
		hits = append(hits, place.File())
	}
	return hits
}

// newsAmong returns the hits to give, and how many of them count against max_results. A hit that the chat knows is given
// again only if a later document that may overrule it is new, since that comes only with it.
func (c *call) newsAmong(hits []event.Hit) (news []event.Hit, places int) {
	isOverruled := false
	for _, hit := range slices.Backward(hits) {
		isNews, isLink := !c.chat.knows(hit), hit.Via == "link"
		if isNews || isOverruled && !isLink {
			news = append(news, hit)
			if !isLink && hit.Via != "exact" {
				places++
			}
		}
		isOverruled = isLink && (isOverruled || isNews)
	}
	return news, places
}

// wantedSegments returns the ids of those of the best segments that the chat does not hold yet. It never returns nil.
func (c *call) wantedSegments(restored []event.Hit) []string {
	restored = slices.DeleteFunc(slices.Clone(restored), func(hit event.Hit) bool {
		// The segments that the first release stored have the other prefix.
		isTurn := strings.HasPrefix(hit.ID, transcript.IDPrefix) || strings.HasPrefix(hit.ID, "chat-")
		return isTurn && !slices.Contains(c.chat.Pruned, hit.ID) && hit.Score < minForeignScore
	})
	ids := []string{}
	for _, hit := range restored[:min(len(restored), maxRestored)] {
		if !c.chat.knows(hit) {
			ids = append(ids, hit.ID)
		}
	}
	return ids
}

func keyOf(hit event.Hit) event.Key { return event.Key{Kind: hit.Kind, ID: hit.ID} }

func keysOf(hits []event.Hit) (keys []event.Key) {
	for _, hit := range hits {
		keys = append(keys, keyOf(hit))
		for _, id := range hit.Turns {
			keys = append(keys, event.Key{Kind: hit.Kind, ID: id})
		}
	}
	return keys
}
