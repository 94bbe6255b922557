package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	// maxTokens bounds what is read of a text: attention costs the square of it.
	maxTokens = 512
	// maxWidth and maxLayers are far above any model that a processor can run for every task.
	maxWidth  = 1 << 14
	maxLayers = 64
)

const (
	poolFirst = "cls"
	poolMean  = "mean"
)

const wayOut = "serve other models with Ollama or llama.cpp"

// settings gathers what is needed from a model's JSON files.
type settings struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionKind string  `json:"position_embedding_type"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	Layers       int     `json:"num_hidden_layers"`
	Positions    int     `json:"max_position_embeddings"`
	Vocabulary   int     `json:"vocab_size"`
	TokenTypes   int     `json:"type_vocab_size"`
	Epsilon      float32 `json:"layer_norm_eps"`

	casing
	// MaxTokens is how much of a text is read. Pooling is poolFirst or poolMean.
	MaxTokens int    `json:"-"`
	Pooling   string `json:"-"`
}

func readSettings(dir string) (s settings, err error) {
	s = settings{Activation: "gelu", PositionKind: "absolute", TokenTypes: 2, Epsilon: 1e-12}
	if err := readJSON(dir, configFile, &s); err != nil {
		return s, err
	}
	// Since 5.4, sentence-transformers leaves the length to the tokenizer, which writes 1e30 if it has no limit.
	var sentence struct {
		Length float64 `json:"max_seq_length"`
	}
	tokenizer := struct {
		casing
		Length float64 `json:"model_max_length"`
	}{casing: casing{LowerCase: true}}
	var pooling map[string]any
	var modules []module
	for name, target := range map[string]any{sentenceFile: &sentence, tokenizerFile: &tokenizer, poolingFile: &pooling, modulesFile: &modules} {
		if err := readJSON(dir, name, target); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
	}
	s.casing, s.Pooling = tokenizer.casing, poolingOf(pooling)
	s.MaxTokens = min(s.Positions, int(min(cmp.Or(sentence.Length, tokenizer.Length, maxTokens), maxTokens)))
	return s, cmp.Or(s.validate(), checkModules(modules))
}

// module is one step from a text to its vector. Its type is a Python class, whose package has moved between versions.
type module struct{ Type, Path string }

// checkModules refuses the steps that are not run here, such as a dense layer: without one, the vectors would be others.
func checkModules(modules []module) error {
	for _, m := range modules {
		class := m.Type[strings.LastIndexByte(m.Type, '.')+1:]
		isRun := class == "Transformer" || class == "Normalize" || class == "Pooling" && path.Clean(m.Path) == path.Dir(poolingFile)
		if !isRun {
			return fmt.Errorf("its %s has a %s step in %q, which does not run in the process: %s", modulesFile, class, m.Path, wayOut)
		}
	}
	return nil
}

// poolingOf names the modes in a pooling file. Older files have a flag for each.
func poolingOf(file map[string]any) string {
	const key = "pooling_mode"
	if modes := file[key]; modes != nil {
		return strings.Trim(fmt.Sprint(modes), "[]") // a name, or a list of them
	}
	var modes []string
	for _, flag := range slices.Sorted(maps.Keys(file)) {
		if mode, isMode := strings.CutPrefix(flag, key+"_"); isMode && file[flag] == true {
			modes = append(modes, strings.TrimSuffix(strings.TrimSuffix(mode, "_tokens"), "_token"))
		}
	}
	return cmp.Or(strings.Join(modes, " "), poolMean)
}

// readPrefixes returns the prompts that a model's makers saved with it, or else those of its family.
func readPrefixes(dir string) (embed.Prefixes, error) {
	var saved struct {
		Prompts struct{ Query, Document, Passage string }
	}
	if err := readJSON(dir, promptsFile, &saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return embed.Prefixes{}, err
	}
	prompts := embed.Prefixes{embed.Query: saved.Prompts.Query, embed.Document: cmp.Or(saved.Prompts.Document, saved.Prompts.Passage)}
	return cmp.Or(prompts, embed.PrefixesOf(dir)), nil
}

func readJSON(dir, name string, target any) error {
	file, err := textfile.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(file.Text, target); err != nil {
		return fmt.Errorf("%s is not usable: %w", name, err)
	}
	return nil
}

func (s settings) validate() error {
	switch {
	case s.Type != "bert" || s.Activation != "gelu" || s.PositionKind != "absolute":
		return fmt.Errorf("it is a %q model with %s and %s positions, and only plain BERT runs in the process: %s", s.Type, s.Activation, s.PositionKind, wayOut)
	case s.Pooling != poolFirst && s.Pooling != poolMean:
		return fmt.Errorf("it pools by %q, which is neither the first token nor the mean alone: %s", s.Pooling, wayOut)
	case min(s.Width, s.InnerWidth, s.Heads, s.Layers, s.Vocabulary, s.TokenTypes) < 1, s.MaxTokens < 3,
		max(s.Width, s.InnerWidth) > maxWidth, s.Layers > maxLayers, s.Width%s.Heads != 0:
		return fmt.Errorf("the sizes in %s are missing, or do not fit together", configFile)
	}
	return nil
}
