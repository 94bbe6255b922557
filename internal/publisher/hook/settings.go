package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// toolTimeoutSeconds is when the tool gives up on a hook. The hook's own deadline comes long before.
const toolTimeoutSeconds = 10

var servedEvents = []string{promptEvent, stopEvent, compactEvent}

// SettingsFile returns where a tool reads the hooks of the project around dir, or those of all the user's projects.
func SettingsFile(tool transcript.Tool, dir string, global bool) string {
	folder, name := filepath.Join(project.Find(dir).Root, "."+string(tool)), "settings.local.json" // it holds a path of this machine
	if global {
		folder, name = tool.Home(), "settings.json"
	}
	if tool == transcript.Codex {
		name = "hooks.json"
	}
	return filepath.Join(folder, name)
}

// Install makes a settings file run program hook with some flags, in place of any earlier entries of ours.
func Install(path, program string, flags []string) (changed bool, err error) {
	words := append([]string{filepath.ToSlash(program), "hook"}, flags...)
	for i, word := range words {
		words[i] = quote(word)
	}
	command := strings.Join(words, " ")
	entry, err := plainjson.Marshal(struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{"command", command, toolTimeoutSeconds})
	if err != nil {
		return false, err
	}
	return edit(path, func(settings *document) {
		for _, name := range servedEvents {
			// An entry is changed where it stands, since Codex keeps its trust in the other hooks by their places.
			places := settings.ours(name, program)
			if len(places) == 0 {
				settings.set("hooks."+name+".-1", `{"hooks":[`+string(entry)+`]}`)
				continue
			}
			settings.remove(name, places[1:])
			settings.set(places[0].path(name)+".command", gjson.GetBytes(entry, "command").Raw)
		}
	})
}

// Uninstall takes our entries out of a settings file.
func Uninstall(path, program string) (changed bool, err error) {
	return edit(path, func(settings *document) {
		for _, name := range servedEvents {
			settings.remove(name, settings.ours(name, program))
		}
	})
}

// quote writes a word so that a shell reads it back unchanged.
func quote(word string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// document is JSON that is edited as text, so that the order of its keys and the spelling of its values stay.
type document struct {
	text string
	err  error
}

// place locates a hook among those of one event.
type place struct{ group, hook int }

func (p place) path(event string) string {
	return fmt.Sprintf("hooks.%s.%d.hooks.%d", event, p.group, p.hook)
}

func (d *document) set(path, value string) {
	if d.err == nil {
		d.text, d.err = sjson.SetRaw(d.text, path, value)
	}
}

// ours finds the hooks that run this program, or another copy of the publisher, with the command hook.
func (d *document) ours(event, program string) (places []place) {
	isOurs := regexp.MustCompile(`^(?:` + regexp.QuoteMeta(quote(filepath.ToSlash(program))) +
		`|(?:\S*[/\\])?publisher(?:\.exe)?|['"][^;&|]*[/\\]publisher(?:\.exe)?['"]) hook(?: |$)`).MatchString
	for i, group := range gjson.Get(d.text, "hooks."+event).Array() {
		for j, hook := range group.Get("hooks").Array() {
			if isOurs(hook.Get("command").Str) {
				places = append(places, place{i, j})
			}
		}
	}
	return places
}

// remove deletes hooks, and with the last one of a group, an event or the file also what held it.
func (d *document) remove(event string, places []place) {
	for _, p := range slices.Backward(places) {
		path, group := p.path(event), fmt.Sprintf("hooks.%s.%d", event, p.group)
		for _, holder := range [][2]string{{group + ".hooks.#", group}, {"hooks." + event + ".#", "hooks." + event}, {"hooks.@keys.#", "hooks"}} {
			if gjson.Get(d.text, holder[0]).Int() > 1 {
				break
			}
			path = holder[1]
		}
		if d.err == nil {
			d.text, d.err = sjson.Delete(d.text, path)
		}
	}
}

// edit changes a settings file, or makes it. A file that it does not understand is left as it is.
func edit(path string, change func(*document)) (changed bool, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // people link their settings into a repository of them
	}
	file, err := textfile.Open(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if len(bytes.TrimSpace(file.Text)) == 0 {
		file.Text = []byte("{}")
	}
	if err := check(file); err != nil {
		return false, err
	}
	settings := document{text: string(file.Text)}
	change(&settings)
	if settings.err != nil || settings.text == string(file.Text) {
		return false, settings.err
	}
	indent := "  "
	if first := regexp.MustCompile(`\n([ \t]+)`).FindSubmatch(file.Text); first != nil {
		indent = string(first[1])
	}
	var laidOut bytes.Buffer
	if err := json.Indent(&laidOut, []byte(strings.TrimSpace(settings.text)+"\n"), "", indent); err != nil {
		return false, err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return true, replaceFile(path, laidOut.Bytes(), mode)
}

func check(file textfile.File) error {
	var shape struct {
		Hooks struct {
			UserPromptSubmit, Stop, PreCompact []struct{ Hooks []json.RawMessage }
		}
	}
	err := json.Unmarshal(file.Text, &shape)
	lineAt := func(offset int64) int { return 1 + bytes.Count(file.Text[:max(offset-1, 0)], []byte("\n")) }
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return file.Errorf(lineAt(syntax.Offset), "not valid JSON (%v): mend it first; nothing was changed", err)
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return file.Errorf(lineAt(mismatch.Offset), "the tool's settings have no %s here: mend it first; nothing was changed", mismatch.Value)
	}
	return err
}
