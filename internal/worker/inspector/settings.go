package inspector

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// setting is an option that is set, by its name on the wire.
type setting struct{ Name, Value string }

// settingsOf spells options as an address and a flag do.
func settingsOf(o event.Options) (settings []setting) {
	add := func(name, value string) {
		if value != "" {
			settings = append(settings, setting{name, value})
		}
	}
	add("preset", o.Preset)
	if o.MinScore != nil {
		add("min_score", strconv.FormatFloat(*o.MinScore, 'f', -1, 64))
	}
	if o.MaxResults != nil {
		add("max_results", strconv.Itoa(*o.MaxResults))
	}
	if o.TokenBudget != nil {
		add("token_budget", strconv.Itoa(*o.TokenBudget))
	}
	add("kinds", strings.Join(o.Kinds, ","))
	add("path_prefix", o.PathPrefix)
	add("tags", strings.Join(o.Tags, ","))
	add("exclude_tags", strings.Join(o.ExcludeTags, ","))
	add("since", string(o.Since))
	add("until", string(o.Until))
	if o.Exact != nil {
		add("exact", strconv.FormatBool(*o.Exact))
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
	return settings
}

// defaultsIn returns the settings in force that were not given.
func defaultsIn(inForce *event.Options, given event.Options) []setting {
	if inForce == nil {
		return nil
	}
	own := settingsOf(given)
	return slices.DeleteFunc(describe(*inForce), func(s setting) bool { return hasSetting(own, s.Name) })
}

func hasSetting(settings []setting, name string) bool {
	return slices.ContainsFunc(settings, func(s setting) bool { return s.Name == name })
}

func formatPercent(score float64) string { return formatRounded(100 * score) }

// formatRounded has too few digits to show the error of a multiplication.
func formatRounded(number float64) string {
	return strconv.FormatFloat(math.Round(number*1e9)/1e9, 'f', -1, 64)
}

// keeping is how to keep a try's settings: for one task, or as flags for the worker or the publisher.
type keeping struct{ JSON, Flags string }

// keepingOf returns nil if nothing is set.
func keepingOf(o event.Options) *keeping {
	var flags []string
	for _, s := range settingsOf(o) {
		if s.Name == "exact" {
			flags = append(flags, "--exact="+s.Value)
		} else {
			flags = append(flags, flag(strings.ReplaceAll(s.Name, "_", "-"), s.Value)...)
		}
	}
	if flags == nil {
		return nil
	}
	o.Enabled, o.Exclude, o.Explain, o.WhyNot, o.Sections = nil, nil, nil, nil, nil
	encoded, _ := json.Marshal(map[string]event.Options{"auto_search": o}) // it holds nothing that fails to encode
	return &keeping{string(encoded), strings.Join(flags, " ")}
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
