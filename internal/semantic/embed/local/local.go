// Package local runs a BERT sentence encoder in the process, without cgo.
// It reads the folders that sentence-transformers writes, and can fetch one from Hugging Face.
package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// The files of a model. It needs the first two, and one of the next two.
const (
	weightsFile        = "model.safetensors"
	configFile         = "config.json"
	vocabularyFile     = "vocab.txt"
	savedTokenizerFile = "tokenizer.json"
	tokenizerFile      = "tokenizer_config.json"
	sentenceFile       = "sentence_bert_config.json"
	poolingFile        = "1_Pooling/config.json"
	modulesFile        = "modules.json"
	promptsFile        = "config_sentence_transformers.json"
)

// Model is a loaded model. It keeps its weights file open until Close.
type Model struct {
	name      string
	prefixes  embed.Prefixes
	tokenizer *tokenizer
	encoder   *encoder
	weights   *tensors
}

// Load reads the model in a folder.
func Load(dir string) (*Model, error) {
	m, err := load(dir)
	if err != nil {
		return nil, fmt.Errorf("load the model in %s: %w", dir, err)
	}
	return m, nil
}

func load(dir string) (_ *Model, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	m, s, err := readAllButWeights(dir)
	if err != nil {
		return nil, err
	}
	if m.name, err = m.fingerprint(dir, s); err != nil {
		return nil, err
	}
	if m.weights, err = openTensors(filepath.Join(dir, weightsFile)); err != nil {
		return nil, err
	}
	if m.encoder, err = newEncoder(m.weights, s, fastestKernels(s)); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func readAllButWeights(dir string) (m *Model, s settings, err error) {
	m = &Model{}
	if s, err = readSettings(dir); err != nil {
		return nil, s, err
	}
	if m.prefixes, err = readPrefixes(dir); err != nil {
		return nil, s, err
	}
	m.tokenizer, err = readTokenizer(dir, s)
	return m, s, err
}

// fingerprint names a model by all that decides its vectors, so that a folder can move, and cannot change unnoticed.
func (m *Model) fingerprint(dir string, s settings) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %d %s %t %t\n", m.prefixes, s.MaxTokens, s.Pooling, m.tokenizer.lowerCase, m.tokenizer.stripAccents)
	for _, name := range []string{configFile, m.tokenizer.file, weightsFile} {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		_, err = io.Copy(sum, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("local/%x", sum.Sum(nil)[:8]), nil
}

// Close lets go of the weights file.
func (m *Model) Close() error { return m.weights.file.Close() }

// Traits implements [embed.Model]. One text keeps one core busy, so nothing is gained from a batch.
func (m *Model) Traits() embed.Traits {
	return embed.Traits{Name: m.name, Batch: 1, Parallel: min(runtime.GOMAXPROCS(0), runtime.NumCPU()), Symmetric: m.prefixes == embed.Prefixes{}, InProcess: true}
}

// Embed implements [embed.Model].
func (m *Model) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (vectors [][]float32, err error) {
	vectors = make([][]float32, len(texts))
	for i, text := range texts {
		if vectors[i], err = m.encoder.encode(ctx, m.tokenizer.encode(m.prefixes[purpose]+text)); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}
