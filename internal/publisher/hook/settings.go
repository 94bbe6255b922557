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
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// These are when the tool gives up on a hook. The hook's own deadline comes long before. Codex allows no more at a chat's end.
const (
	toolTimeoutSeconds = 10
	endTimeoutSeconds  = 3
)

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

// Install makes a tool's settings file run program hook with some flags, in place of any earlier entries of ours.
func Install(tool transcript.Tool, path, program string, flags []string) (changed bool, err error) {
	words := append([]string{filepath.ToSlash(program), "hook"}, flags...)
	command, _ := plainjson.Marshal(commandLine(words, tool == transcript.Codex && runtime.GOOS == "windows")) // a text always can be
	return edit(path, func(settings *document) {
		for _, name := range servedEvents {
			if name == failureEvent && tool == transcript.Codex {
				continue // it has no such event
			}
			timeout := toolTimeoutSeconds
			if name == endEvent {
				timeout = endTimeoutSeconds
			}
			// An entry is changed where it stands, since Codex keeps its trust in the other hooks by their places.
			places := settings.ours(name, program)
			if len(places) == 0 {
				settings.set("hooks."+name+".-1", fmt.Sprintf(`{"hooks":[{"type":"command","command":%s,"timeout":%d}]}`, command, timeout))
				continue
			}
			settings.remove(name, places[1:])
			settings.set(places[0].path(name)+".command", string(command))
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

// commandLine writes words so that a shell reads them back unchanged. Codex uses PowerShell on Windows, to which a
// quoted name is a text unless it is called with &.
func commandLine(words []string, isPowerShell bool) string {
	isPlain, escape := regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString, strings.NewReplacer("'", `'\''`).Replace
	if isPowerShell {
		isPlain = regexp.MustCompile(`^(?:--)?\w[\w:./-]*$`).MatchString
		escape = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace
	}
	quoted := slices.Clone(words)
	for i, word := range words {
		if !isPlain(word) {
			quoted[i] = "'" + escape(word) + "'"
		}
	}
	if isPowerShell && !isPlain(words[0]) {
		quoted[0] = "& " + quoted[0]
	}
	return strings.Join(quoted, " ")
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
	name := []string{filepath.ToSlash(program)}
	isOurs := regexp.MustCompile(`^(?:` + regexp.QuoteMeta(commandLine(name, false)) + `|` + regexp.QuoteMeta(commandLine(name, true)) +
		`|(?:\S*[/\\])?publisher(?:\.exe)?|(?:& )?['"][^;&|]*[/\\]publisher(?:\.exe)?['"]) hook(?: |$)`).MatchString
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
	return true, statefile.Replace(path, laidOut.Bytes(), mode)
}

func check(file textfile.File) error {
	var shape struct {
		Hooks struct {
			SessionStart, UserPromptSubmit, Stop, StopFailure, PreCompact, SessionEnd []struct{ Hooks []json.RawMessage }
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
