package hook

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
)

const theirSettings = `{
	"z": 12345678901234567890,
	"hooks": {
		"Stop": [
			{
				"hooks": [
					{
						"command": "make lint && publisher hook <in"
					}
				]
			}
		],
		"Notification": []
	},
	"a": "\u00e9"
}
`

func TestUninstallLeavesTheSettingsAsTheyWere(t *testing.T) {
	for _, before := range []string{theirSettings, "{\n  \"model\": \"x\"\n}\n", "{}\n"} {
		target, link := filepath.Join(t.TempDir(), "real.json"), filepath.Join(t.TempDir(), "settings.json")
		must(t, errors.Join(os.WriteFile(target, []byte(before), 0o600), os.Symlink(target, link)))
		step := func(wantChange bool, wantEntries int) func(bool, error) {
			return func(changed bool, err error) {
				t.Helper()
				text, _ := os.ReadFile(target)
				if err != nil || changed != wantChange || strings.Count(string(text), `"timeout": `) != wantEntries {
					t.Fatalf("changed is %t, with the error %v:\n%s", changed, err, text)
				}
			}
		}
		step(true, 5)(Install(transcript.Codex, link, "/old place/publisher", nil))
		step(true, 5)(Install(transcript.Codex, link, "/bin/renamed", []string{"--session", "s"}))
		step(false, 5)(Install(transcript.Codex, link, "/bin/renamed", []string{"--session", "s"}))
		step(true, 0)(Uninstall(link, "/bin/renamed"))
		step(false, 0)(Uninstall(link, "/bin/renamed"))
		after, _ := os.ReadFile(target)
		if info, _ := os.Stat(target); string(after) != before || info.Mode().Perm() != 0o600 {
			t.Errorf("got mode %v and\n%s\nwant\n%s", info.Mode(), after, before)
		}
	}
}

func TestSettingsThatAreNotUnderstoodAreNotTouched(t *testing.T) {
	for _, text := range []string{"{\n// a comment\n}", "\n[]", "{\n\"hooks\": []}", "{\"hooks\":\n{\"Stop\": {}}}"} {
		path := filepath.Join(t.TempDir(), "settings.json")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Install(transcript.Claude, path, "publisher", nil)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "line 2") || string(after) != text {
			t.Errorf("%q became %q, with the error %v", text, after, err)
		}
	}
}

func TestPowerShellIsToldToCallAQuotedProgram(t *testing.T) {
	for program, want := range map[string]string{
		"C:/Go/bin/publisher.exe":          "C:/Go/bin/publisher.exe",
		"C:/Program Files/x/publisher.exe": "& 'C:/Program Files/x/publisher.exe'",
		"C:/Users/Zoë's/publisher.exe":     "& 'C:/Users/Zoë''s/publisher.exe'",
	} {
		got := commandLine([]string{program, "hook", "--scopes", "shared-a,shared-b"}, true)
		settings := document{text: fmt.Sprintf(`{"hooks":{"Stop":[{"hooks":[{"command":%q}]}]}}`, got)}
		if got != want+" hook --scopes 'shared-a,shared-b'" || len(settings.ours(stopEvent, "elsewhere")) != 1 {
			t.Errorf("got %s", got)
		}
	}
}
