package publisher

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// fields is an event's body as its flags give it. It goes through the worker's own decoding,
// so a flag takes every spelling that the field takes.
type fields map[string]any

// fieldFlag sets one field when its flag is given.
type fieldFlag struct {
	typeName string
	set      func(text string)
}

func (f fieldFlag) Type() string   { return f.typeName }
func (f fieldFlag) String() string { return "" }

func (f fieldFlag) Set(text string) error {
	f.set(text)
	return nil
}

func fieldOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// value adds a flag for the field of the same name.
func (f fields) value(flags *pflag.FlagSet, name, usage string) {
	flags.Var(fieldFlag{"string", func(text string) { f[fieldOf(name)] = text }}, name, usage)
}

// toggle adds a flag for a boolean field.
func (f fields) toggle(flags *pflag.FlagSet, name, usage string) {
	flags.VarPF(fieldFlag{"bool", func(text string) { f[fieldOf(name)] = text }}, name, "", usage).NoOptDefVal = "true"
}

// list adds a flag for a list, which may be repeated or hold commas.
func (f fields) list(flags *pflag.FlagSet, name, usage string) {
	flags.Var(fieldFlag{"list", func(text string) {
		items, _ := f[fieldOf(name)].([]string)
		f[fieldOf(name)] = append(items, strings.Split(text, ",")...)
	}}, name, usage)
}

// addTuning adds the options that decide how much a search returns.
func (f fields) addTuning(flags *pflag.FlagSet) {
	f.value(flags, "preset", "`name` of a preset: default, high_precision or high_recall")
	f.value(flags, "max-results", "greatest `number` of hits")
	f.value(flags, "min-score", "least `score` of a hit, from 0 to 1")
	f.value(flags, "token-budget", "greatest `number` of tokens to add")
	cli.Overrides(flags, "preset", "max-results", "min-score")
}

// addFilters adds the options that narrow a search or a list.
func (f fields) addFilters(flags *pflag.FlagSet) {
	f.list(flags, "kinds", "only documents of these `kinds`")
	f.list(flags, "tags", "only documents with one of these `tags`")
	f.list(flags, "exclude-tags", "leave out documents with one of these `tags`")
	f.value(flags, "since", "only documents from this `time` on: a date, a time, or an age such as 30d")
	f.value(flags, "until", "only documents up to this `time`")
}

// addOptions adds the options of a search.
func (f fields) addOptions(flags *pflag.FlagSet) {
	f.addTuning(flags)
	f.addFilters(flags)
	f.value(flags, "path-prefix", "only documents whose id starts with this `text`, such as a folder of code")
	f.toggle(flags, "exact", "add hits for error codes, hashes and ids; on unless set to false")
	f.list(flags, "exclude", "`ids` of documents to leave out")
	f.toggle(flags, "explain", "show the near misses too")
}

// decodeFields also refuses what decoding only warns of: someone who typed a flag wants it used.
func decodeFields[T any](f fields, decode func([]byte) (T, error)) (decoded T, err error) {
	body, err := plainjson.Marshal(f)
	if err != nil {
		return decoded, err
	}
	if decoded, err = decode(body); err != nil {
		return decoded, err
	}
	var warnings []event.Warning
	switch typed := any(decoded).(type) {
	case event.Input:
		warnings = event.WarningsOf(typed)
	case event.SearchRequest:
		warnings = typed.Warnings
	case event.LearningsRequest:
		warnings = typed.Warnings
	}
	if len(warnings) > 0 {
		return decoded, cli.Usagef("%s", strings.TrimPrefix(warnings[0].Message, "auto_search."))
	}
	return decoded, nil
}

// addLifetime adds the fields for superseding, pinning and expiry.
func (f fields) addLifetime(flags *pflag.FlagSet) {
	f.list(flags, "supersedes", "`ids` of the documents that this one overrules")
	f.toggle(flags, "pinned", "put it in every brief")
	f.value(flags, "expires", "`when` tasks stop getting it")
}

// readFile reads a file, or standard input for "-".
func (a *app) readFile(path string) (textfile.File, error) {
	if path == "-" {
		return textfile.Read("standard input", a.stdin)
	}
	return textfile.Open(path)
}

// setText fills a field from the remaining arguments, or from --file.
func (a *app) setText(f fields, field string, args []string, path string) error {
	_, isSet := f[field]
	switch {
	case path != "" && (isSet || len(args) > 0):
		return cli.Usagef("give the %s or --file, not both", field)
	case path != "":
		file, err := a.readFile(path)
		f[field] = string(file.Text)
		return err
	case len(args) == 1 && args[0] == "-":
		return a.setText(f, field, nil, "-")
	case len(args) > 0:
		f[field] = strings.Join(args, " ")
	}
	return nil
}
