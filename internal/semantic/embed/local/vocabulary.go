package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// vocabulary gives the id of each piece of a word.
type vocabulary struct {
	file string
	ids  map[string]int
	casing
}

// casing says what is done to a text before its pieces are looked up. By default, accents go with the upper case.
type casing struct {
	LowerCase    bool  `json:"do_lower_case"`
	StripAccents *bool `json:"strip_accents"`
}

// readVocabulary takes either file: transformers 5 saves only the second.
func readVocabulary(dir string, s settings) (vocabulary, error) {
	file, err := textfile.Open(filepath.Join(dir, vocabularyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return readSavedTokenizer(dir)
	}
	if err != nil {
		return vocabulary{}, err
	}
	v := vocabulary{file: vocabularyFile, ids: map[string]int{}, casing: s.casing}
	for id, line := range strings.Split(strings.TrimRight(string(file.Text), "\n"), "\n") {
		v.ids[strings.TrimRight(line, " \t\r")] = id
	}
	return v, nil
}

func readSavedTokenizer(dir string) (vocabulary, error) {
	v := vocabulary{file: savedTokenizerFile}
	var saved struct {
		Normalizer struct {
			Type         string
			LowerCase    bool
			StripAccents *bool `json:"strip_accents"`
		}
		Splitter struct{ Type string } `json:"pre_tokenizer"`
		Model    struct {
			Prefix string `json:"continuing_subword_prefix"`
			// Vocab is a list in other kinds of tokenizer.
			Vocab json.RawMessage
		}
	}
	if err := readJSON(dir, v.file, &saved); errors.Is(err, fs.ErrNotExist) {
		return v, fmt.Errorf("it has no WordPiece vocabulary, in %s or %s", vocabularyFile, v.file)
	} else if err != nil {
		return v, err
	}
	if saved.Model.Prefix != continuationMark || saved.Normalizer.Type != "BertNormalizer" || saved.Splitter.Type != "BertPreTokenizer" {
		return v, fmt.Errorf("%s does not describe BERT's WordPiece, and only that runs in the process: %s", v.file, wayOut)
	}
	if err := json.Unmarshal(saved.Model.Vocab, &v.ids); err != nil {
		return v, fmt.Errorf("the vocabulary in %s is not usable: %w", v.file, err)
	}
	v.casing = casing{saved.Normalizer.LowerCase, saved.Normalizer.StripAccents}
	return v, nil
}
