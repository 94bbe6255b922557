package mcptools

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// Config describes one server, in the form that most MCP clients share.
type Config struct {
	Name string `json:"-"`
	// Command starts a server that speaks on its standard input and output.
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	// URL is that of a server that speaks streamable HTTP.
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	// ReadOnlyTools names the tools that modes which only read may use too. A server's own hints are not trusted.
	ReadOnlyTools []string `json:"readOnlyTools"`
	Disabled      bool     `json:"disabled"`
}

// ReadConfig reads the servers of a JSON file, in order of name, with each ${VARIABLE} filled in.
func ReadConfig(path string) ([]Config, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	objects, err := file.Objects()
	if err != nil {
		return nil, err
	}
	var whole struct {
		Servers map[string]Config `json:"mcpServers"`
	}
	if len(objects) == 1 {
		if err := json.Unmarshal(objects[0].Data, &whole); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if whole.Servers == nil {
		return nil, fmt.Errorf(`%s names no servers: write one object, {"mcpServers": {"NAME": {"command": "..."}}}`, path)
	}
	var configs []Config
	for _, name := range slices.Sorted(maps.Keys(whole.Servers)) {
		config := whole.Servers[name]
		if config.Name = name; config.Disabled {
			continue
		}
		if err := config.finish(); err != nil {
			return nil, fmt.Errorf("%s, server %q: %w", path, name, err)
		}
		configs = append(configs, config)
	}
	return configs, nil
}

func (c *Config) finish() (err error) {
	if (c.Command == "") == (c.URL == "") {
		return errors.New("give either a command or a url")
	}
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(reference string) string {
			value, set := os.LookupEnv(variable.FindStringSubmatch(reference)[1])
			if !set {
				err = fmt.Errorf("%s is not set", reference)
			}
			return value
		})
	}
	c.Command, c.URL = expand(c.Command), expand(c.URL)
	for i, arg := range c.Args {
		c.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{c.Env, c.Headers} {
		for name, value := range values {
			values[name] = expand(value)
		}
	}
	return err
}
