package hook

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxRemembered bounds each list of a chat. The oldest entries go first.
	maxRemembered = 2000
	chatLifetime  = 30 * 24 * time.Hour
)

// chat is what one run of the hook leaves for the next, in the user's cache folder. Without it, a chat is at worst told
// something twice.
type chat struct {
	// Told and Pinned list what briefs have given the chat since its last compaction, and Own the ids of its turns since then.
	Told   []event.Key `json:"told"`
	Pinned []event.Key `json:"pinned"`
	Own    []string    `json:"own"`
	// Stored lists the ids of all its turns that the session has.
	Stored []string `json:"stored"`
	// Turn is the latest prompt. The event that ends a turn does not repeat it, and a transcript may be late or missing.
	Turn transcript.Turn `json:"turn"`

	name, path string
	isNew      bool
}

func loadChat(server, session, id, agent string) *chat {
	c := &chat{name: fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{server, session, id, agent}))), isNew: true}
	if cache, err := os.UserCacheDir(); err == nil && id != "" {
		c.path = filepath.Join(cache, "taskbrief", "chats", c.name+".json")
		data, _ := os.ReadFile(c.path) // a missing or damaged file is a new chat
		c.isNew = json.Unmarshal(data, c) != nil
	}
	return c
}

func (c *chat) save() error {
	if c.path == "" {
		return nil
	}
	c.Told, c.Pinned, c.Own, c.Stored = newest(c.Told), newest(c.Pinned), newest(c.Own), newest(c.Stored)
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return replaceFile(c.path, data, 0o600)
}

func newest[T any](items []T) []T { return items[max(len(items)-maxRemembered, 0):] }

// removeOld deletes the files of chats that have long been silent.
func (c *chat) removeOld() {
	if c.path == "" {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(c.path)) // the next chat tries again
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > chatLifetime {
			_ = os.Remove(filepath.Join(filepath.Dir(c.path), entry.Name()))
		}
	}
}

// replaceFile writes a file in one step, so that nobody reads half of it.
func replaceFile(path string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), mode|mode&0o444>>2); err != nil { // whoever may read the file may enter the folder
		return err
	}
	temporary := path + "." + rand.Text()
	err := os.WriteFile(temporary, data, mode)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // it may not exist
	}
	return err
}
