package hook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxChanges bounds the changes that one prompt is told of. The rest come with the next.
	maxChanges    = 4
	maxTitleBytes = 100
	maxQuoteBytes = 400
	// changeTokens is the room that they may take.
	changeTokens = 750
)

// change is what has become of a rule that the chat knows.
type change struct {
	rule known
	// now is what holds in its place. It has no id if nothing does.
	now event.Document
}

// isRule reports whether a chat may go on acting on a hit, long after the prompt that it came with.
func isRule(hit event.Hit) bool {
	return hit.Via == "pinned" || hit.Kind == event.KindKnowledge || hit.Kind == event.KindLearning
}

func digestOf(document event.Document) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{document.Title, document.Content, document.Status})))
}

func (c *call) get(ctx context.Context, worker *client.Client, scope string, key event.Key) (event.Document, error) {
	return worker.Get(ctx, cmp.Or(scope, c.Session), key)
}

// findChanges takes the rules that have changed out of what the chat knows. What it cannot look up in time, it looks up again
// at the next prompt.
func (c *call) findChanges(ctx context.Context, worker *client.Client) (changes []change) {
	ctx, cancel := c.forSideStep(ctx)
	defer cancel()
	byScope := map[string][]known{}
	for _, k := range c.chat.Known {
		if k.Digest != "" {
			byScope[k.Scope] = append(byScope[k.Scope], k)
		}
	}
	for scope, rules := range byScope {
		var filter event.ListFilter
		for _, rule := range rules {
			filter.IDs = append(filter.IDs, rule.ID)
		}
		listed, err := worker.List(ctx, cmp.Or(scope, c.Session), "", client.WithFilter(filter))
		if err != nil {
			continue
		}
		for _, rule := range rules {
			if len(changes) == maxChanges {
				break
			}
			if found, hasChanged := c.compare(ctx, worker, rule, listed); hasChanged {
				changes = append(changes, found)
				c.chat.Known = slices.DeleteFunc(c.chat.Known, func(k known) bool { return k.Key == rule.Key })
			}
		}
	}
	return changes
}

func (c *call) compare(ctx context.Context, worker *client.Client, rule known, listed []event.Listed) (_ change, hasChanged bool) {
	at := slices.IndexFunc(listed, func(document event.Listed) bool { return document.Key == rule.Key })
	if at < 0 {
		return change{rule: rule}, true
	}
	switch held := listed[at]; {
	case len(held.SupersededBy) > 0:
		successor, err := c.get(ctx, worker, rule.Scope, held.SupersededBy[0])
		return change{rule, successor}, err == nil
	case !held.Expires.IsZero() && held.Expires.Before(time.Now()):
		return change{rule: rule}, true
	case held.Seq == rule.Seq:
		return change{}, false
	}
	now, err := c.get(ctx, worker, rule.Scope, rule.Key)
	if err != nil || digestOf(now) != rule.Digest {
		return change{rule, now}, err == nil
	}
	// It was published again with the same words.
	same := &c.chat.Known[slices.Index(c.chat.Known, rule)]
	same.Seq, same.Pinned = now.Seq, now.Pinned
	return change{}, false
}

// describe tells of the changes. It quotes what holds now, unless the chat has that from a brief.
func (c *call) describe(changes []change) string {
	if len(changes) == 0 {
		return ""
	}
	oneLine := func(text string, bytes int) string {
		return clip.Middle(strings.Join(strings.Fields(text), " "), bytes)
	}
	text := "## Changed Since You Were Told\n"
	for _, each := range changes {
		now := each.now
		key, title := event.Key{Kind: now.Kind, ID: now.ID}, oneLine(cmp.Or(now.Title, now.ID), maxTitleBytes)
		text += "\n- “" + oneLine(each.rule.Title, maxTitleBytes) + "” "
		switch {
		case now.ID == "":
			text += "no longer holds."
			continue
		case key == each.rule.Key:
			text += "was rewritten."
		default:
			text += "was replaced by “" + title + "”."
		}
		if c.chat.knows(event.Hit{Kind: now.Kind, ID: now.ID, Seq: now.Seq}) {
			continue
		}
		text += "\n  > " + oneLine(now.Content, maxQuoteBytes)
		rule := known{Key: key, Scope: each.rule.Scope, Seq: now.Seq, Title: title, Digest: digestOf(now)}
		rule.IsPartial = len(now.Content) > maxQuoteBytes
		c.chat.learn(rule)
	}
	return text
}
