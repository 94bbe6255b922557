package publisher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/hook"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// The flags that an installed hook is given: as they are, or as absolute paths. Secrets are not among them.
var (
	hookFlags     = []string{"session", "nats", "namespace", "js-domain", "user"}
	hookFileFlags = []string{"creds", "nkey", "tls-ca", "tls-cert", "tls-key"}
)

// installed is what install and uninstall print with --json.
type installed struct {
	File    string `json:"file"`
	Changed bool   `json:"changed"`
}

func (a *app) installCommand(install bool) *cobra.Command {
	command := &cobra.Command{
		Use:       "uninstall [claude|codex]",
		Short:     "Take the hook out of a tool's settings, by default Claude Code's",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{string(transcript.Claude), string(transcript.Codex)},
	}
	body, flags := fields{}, command.Flags()
	global := flags.Bool("global", false, "edit the settings for all your projects, not those of this one")
	file := flags.String("settings", "", "edit this `file` instead")
	command.MarkFlagsMutuallyExclusive("global", "settings")
	if install {
		command.Use, command.Short = "install [claude|codex]", "Enter the hook in a tool's settings, by default Claude Code's"
		body.list(flags, "scopes", "shared `sessions` to search too")
		body.addTuning(flags)
	}

	command.RunE = action(func(ctx context.Context, args []string) error {
		tool := transcript.Tool(append(args, string(transcript.Claude))[0])
		report := installed{File: cmp.Or(*file, hook.SettingsFile(tool, ".", *global))}
		if !install {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			if report.Changed, err = hook.Uninstall(report.File, program); err != nil {
				return err
			} else if !report.Changed {
				return a.show(report, fmt.Sprintf("%s has no hook of taskbrief.", report.File))
			}
			return a.show(report, fmt.Sprintf("Took the hook out of %s.", report.File))
		}
		passed, err := a.flagsForHook(command.Flags(), body)
		if err != nil {
			return err
		}
		if report, err = installHook(ctx, tool, report.File, passed); err != nil {
			return err
		}
		return a.show(report, a.describeInstall(tool, report.File, *global))
	})
	return command
}

// installHook also keeps a new settings file out of git, since it holds a path of this machine.
func installHook(ctx context.Context, tool transcript.Tool, file string, flags []string) (installed, error) {
	program, err := os.Executable()
	if err != nil {
		return installed{}, err
	}
	_, absent := os.Lstat(file)
	changed, err := hook.Install(tool, file, program, flags)
	if repository := project.Find(file); err == nil && absent != nil && file == hook.SettingsFile(tool, repository.Root, false) {
		err = repository.Exclude(ctx, file)
	}
	return installed{File: file, Changed: changed}, err
}

// flagsForHook writes out the flags that were given, also by variables, since the tool may be started without those.
func (a *app) flagsForHook(flags *pflag.FlagSet, body fields) (passed []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(body)) {
		value := fmt.Sprint(body[name])
		if items, isList := body[name].([]string); isList {
			value = strings.Join(items, ",")
		}
		passed = append(passed, "--"+strings.ReplaceAll(name, "_", "-"), value)
	}
	if _, err := a.hookOptions(body); err != nil {
		return nil, err
	}
	if _, err := a.connection.Options(); err != nil {
		return nil, err
	}
	if strings.Contains(a.connection.URL, "@") {
		return nil, cli.Usagef("--nats holds a secret, which does not belong in a settings file: use --creds, or TASKBRIEF_TOKEN or TASKBRIEF_PASSWORD")
	}
	if a.connection.Token != "" || a.connection.Password != "" {
		a.note("secrets are not written to the settings: start the tool with TASKBRIEF_TOKEN or TASKBRIEF_PASSWORD set")
	}
	for _, name := range slices.Concat(hookFlags, hookFileFlags) {
		value := flags.Lookup(name).Value.String()
		if !flags.Changed(name) || value == "" {
			continue
		}
		if slices.Contains(hookFileFlags, name) {
			if value, err = filepath.Abs(value); err != nil {
				return nil, err
			}
		}
		passed = append(passed, "--"+name, value)
	}
	return passed, nil
}

func (a *app) describeInstall(tool transcript.Tool, file string, global bool) string {
	session := "the session of their repository"
	if a.session != "" {
		session = "session " + a.session
	} else if !global {
		session = "session " + a.sessionOf(project.Find("."))
	}
	return fmt.Sprintf("The hook is in %s. New chats use %s.%s", file, session, trustAdvice(tool))
}

func trustAdvice(tool transcript.Tool) string {
	if tool == transcript.Codex {
		return " Codex runs a hook only once you trust it: type /hooks there."
	}
	return ""
}
