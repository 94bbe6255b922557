package hook

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxRemembered bounds each list of a chat. The oldest entries go first.
	maxRemembered = 2000
	chatLifetime  = 30 * 24 * time.Hour
	// cachePattern matches the hook's files, also one that is half written.
	cachePattern = "*.json*"
)

// chat is what one run of the hook leaves for the next, in the user's cache folder. Without it, a chat is at worst told
// something twice.
type chat struct {
	// Known lists what briefs have given the chat since its last compaction.
	Known []known `json:"known"`
	// Own lists the ids of its turns since then, and Pruned those before.
	Own    []string `json:"own"`
	Pruned []string `json:"pruned"`
	// Stored lists the turns that the session has been told of, and Undone those that it knows to be undone.
	Stored []string `json:"stored"`
	Undone []string `json:"undone"`
	// Turn is the latest prompt. The event that ends a turn does not repeat it, and a transcript may be late or missing.
	Turn transcript.Turn `json:"prompt"`

	path  string
	isNew bool
}

// known is a version of a document that the chat was told of.
type known struct {
	event.Key
	Scope string `json:"scope,omitempty"`
	// Seq is 0 where any version counts.
	Seq    uint64 `json:"seq,omitempty"`
	Pinned bool   `json:"pinned,omitempty"`
	// IsPartial says that it has had only some of the text, so a brief may give it again.
	IsPartial bool `json:"partial,omitempty"`
	// Turn is the one whose brief held it.
	Turn string `json:"turn"`
	// Title and Digest are set for a rule, of whose changes the chat is told.
	Title  string `json:"title,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// cacheFile is the path of a file that some names stand for, or "" if the user has no cache folder.
func cacheFile(names ...string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "taskbrief", "chats", fmt.Sprintf("%.6x.json", sha256.Sum256(fmt.Appendf(nil, "%q", names))))
}

func loadChat(server, session, id, agent string) *chat {
	c := &chat{}
	if id != "" {
		c.path = cacheFile(server, session, id, agent)
	}
	c.isNew = !statefile.Read(c.path, c)
	return c
}

func (c *chat) save() error {
	c.Known = newest(c.Known)
	for _, ids := range []*[]string{&c.Own, &c.Pruned, &c.Stored, &c.Undone} {
		*ids = newest(*ids)
	}
	if c.isNew && c.path != "" {
		// The cache folder may be in a repository, as that of a home that is kept in git.
		_ = private.Folder(filepath.Dir(c.path), cachePattern) // the file is closed to other users all the same
	}
	return statefile.Write(c.path, c)
}

func newest[T any](items []T) []T { return items[max(len(items)-maxRemembered, 0):] }

// knows reports whether the chat has been told of a hit as it is now.
func (c *chat) knows(hit event.Hit) bool {
	return slices.ContainsFunc(c.Known, func(k known) bool {
		return k.Key == keyOf(hit) && (k.Seq == 0 || k.Seq == hit.Seq) && !k.IsPartial
	})
}

// hasHeardOf reports whether the chat has been told anything of a hit's document.
func (c *chat) hasHeardOf(hit event.Hit) bool {
	return slices.ContainsFunc(c.Known, func(k known) bool { return k.Key == keyOf(hit) })
}

// learn records a document, in place of any other version.
func (c *chat) learn(document known) {
	document.Turn = c.Turn.ID
	c.Known = append(slices.DeleteFunc(c.Known, func(k known) bool { return k.Key == document.Key }), document)
}

// noteTurns records the chat's own turns. What it was told in one that is undone has left its context.
func (c *chat) noteTurns(turns []*transcript.Turn) {
	for _, turn := range turns {
		ids := &c.Own
		if turn.Pruned {
			ids = &c.Pruned
		}
		if turn.ID != "" && !slices.Contains(*ids, turn.ID) {
			*ids = append(*ids, turn.ID)
		}
		if turn.Undone {
			c.Known = slices.DeleteFunc(c.Known, func(k known) bool { return k.Turn == turn.ID })
		}
	}
}

// noteEnded keeps of a turn that has ended what a follow-up needs, under the id that the transcript gives it.
func (c *chat) noteEnded(turn *transcript.Turn) {
	for i := range c.Known {
		if c.Known[i].Turn == c.Turn.ID {
			c.Known[i].Turn = turn.ID
		}
	}
	c.Turn = transcript.Turn{
		ID: turn.ID, Began: turn.Reference().Began, Prompt: turn.Prompt,
		Topic: turn.Topic, TopicOf: turn.TopicOf, IsTask: turn.IsTask, Finished: true,
	}
}

// removeOld deletes the files of chats that have long been silent.
func (c *chat) removeOld() {
	if c.path == "" {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(c.path)) // the next chat tries again
	for _, entry := range entries {
		isOurs, _ := filepath.Match(cachePattern, entry.Name())
		if info, err := entry.Info(); isOurs && err == nil && time.Since(info.ModTime()) > chatLifetime {
			_ = os.Remove(filepath.Join(filepath.Dir(c.path), entry.Name()))
		}
	}
}
