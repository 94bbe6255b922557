package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	// maxTokens bounds what is read of a text: attention costs the square of it.
	maxTokens = 512
	// maxWidth and maxLayers are far above any model that a processor can run for every task.
	maxWidth  = 1 << 14
	maxLayers = 64
)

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

	LowerCase    bool  `json:"do_lower_case"`
	StripAccents *bool `json:"strip_accents"`

	MaxTokens int  `json:"max_seq_length"`
	PoolFirst bool `json:"pooling_mode_cls_token"`
	PoolMean  bool `json:"pooling_mode_mean_tokens"`
}

func readSettings(dir string) (settings, error) {
	s := settings{Activation: "gelu", PositionKind: "absolute", TokenTypes: 2, Epsilon: 1e-12, MaxTokens: maxTokens, PoolMean: true}
	for _, name := range []string{configFile, sentenceFile, poolingFile, tokenizerFile} {
		s.LowerCase = true // the tokenizer's file, which comes last, is the one that decides
		file, err := textfile.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) && name != configFile {
			continue
		}
		if err != nil {
			return s, err
		}
		if err := json.Unmarshal(file.Text, &s); err != nil {
			return s, fmt.Errorf("%s is not usable: %w", name, err)
		}
	}
	s.MaxTokens = min(s.MaxTokens, s.Positions, maxTokens)
	return s, s.validate()
}

func (s settings) validate() error {
	const wayOut = "serve other models with Ollama or llama.cpp"
	switch {
	case s.Type != "bert" || s.Activation != "gelu" || s.PositionKind != "absolute":
		return fmt.Errorf("it is a %q model with %s and %s positions, and only plain BERT runs in the process: %s", s.Type, s.Activation, s.PositionKind, wayOut)
	case s.PoolFirst == s.PoolMean:
		return fmt.Errorf("it pools by neither the first token nor the mean alone: %s", wayOut)
	case min(s.Width, s.InnerWidth, s.Heads, s.Layers, s.Vocabulary, s.TokenTypes) < 1, s.MaxTokens < 3,
		max(s.Width, s.InnerWidth) > maxWidth, s.Layers > maxLayers, s.Width%s.Heads != 0:
		return fmt.Errorf("the sizes in %s are missing, or do not fit together", configFile)
	}
	return nil
}
