package inspector

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// setting is an option that is set, by its name on the wire.
type setting struct{ Name, Value string }

// settingNames lists the options that a page shows and a try can set.
var settingNames = []string{
	"preset", "min_score", "max_results", "token_budget", "kinds", "path_prefix", "tags", "exclude_tags", "since", "until", "exact",
}

// settingsOf spells options as an address and a flag do.
func settingsOf(o event.Options) (settings []setting) {
	encoded, _ := json.Marshal(o) // it holds nothing that fails to encode
	for _, name := range settingNames {
		var items []string
		for _, item := range gjson.GetBytes(encoded, name).Array() { // any other value is a list of one
			items = append(items, item.String())
		}
		if len(items) > 0 {
			settings = append(settings, setting{name, strings.Join(items, ",")})
		}
	}
	return settings
}

// describe words options for a reader, who sees every score as a percentage.
func describe(o event.Options) []setting {
	settings := slices.DeleteFunc(settingsOf(o), func(s setting) bool { return s == setting{"exact", "true"} })
	for n, s := range settings {
		if s.Name == "min_score" {
			settings[n].Value = formatPercent(*o.MinScore) + "%"
		}
	}
	if len(o.Exclude) > 0 {
		settings = append(settings, setting{"exclude", counted(len(o.Exclude), "document")})
	}
	if o.Restore != nil {
		settings = append(settings, setting{"restore", counted(len(o.Restore), "segment")})
	}
	return settings
}

func formatPercent(score float64) string { return formatRounded(100 * score) }

// formatRounded has too few digits to show the error of a multiplication.
func formatRounded(number float64) string {
	return strconv.FormatFloat(math.Round(number*1e9)/1e9, 'f', -1, 64)
}

// keeping is how to keep a try's settings: all of them for one task, or those that are flags of the worker and the publisher.
type keeping struct{ JSON, Flags string }

func keepingOf(task event.Task) keeping {
	var flags []string
	for _, s := range settingsOf(task.AutoSearch) {
		if s.Name == "exact" {
			flags = append(flags, "--exact="+s.Value)
		} else {
			flags = append(flags, flag(strings.ReplaceAll(s.Name, "_", "-"), s.Value)...)
		}
	}
	encoded, _ := json.Marshal(struct { // it holds nothing that fails to encode
		Scopes     []string      `json:"scopes,omitempty"`
		AutoSearch event.Options `json:"auto_search"`
	}{task.Scopes, task.AutoSearch})
	return keeping{string(encoded), strings.Join(flags, " ")}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// flag returns a flag and its value as words for a POSIX shell, or nothing for an empty value.
func flag(name, value string) []string {
	switch {
	case value == "":
		return nil
	case !plainWord.MatchString(value):
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return []string{"--" + name, value}
}
