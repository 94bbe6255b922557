package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	// maxWordRunes is the length past which BERT takes a word as unknown.
	maxWordRunes = 100
	// continuationMark starts the pieces that do not begin a word.
	continuationMark = "##"
)

// tokenizer is BERT's WordPiece. Unlike the original it reads "[SEP]" in a text as text.
type tokenizer struct {
	// file is the one that held the vocabulary.
	file string
	// starts holds the pieces that begin a word, and continuations the rest.
	starts, continuations   map[string]int
	first, last, unknown    int
	lowerCase, stripAccents bool
	maxTokens               int
}

func readTokenizer(dir string, s settings) (*tokenizer, error) {
	v, err := readVocabulary(dir, s)
	if err != nil {
		return nil, err
	}
	t := &tokenizer{file: v.file, starts: map[string]int{}, continuations: map[string]int{}, lowerCase: v.LowerCase, stripAccents: v.LowerCase, maxTokens: s.MaxTokens}
	if v.StripAccents != nil {
		t.stripAccents = *v.StripAccents
	}
	for piece, id := range v.ids {
		if id < 0 || id >= s.Vocabulary {
			return nil, fmt.Errorf("%s has a token with the id %d, and %s allows 0 to %d", v.file, id, configFile, s.Vocabulary-1)
		}
		if rest, continues := strings.CutPrefix(piece, continuationMark); continues {
			t.continuations[rest] = id
		} else {
			t.starts[piece] = id
		}
	}
	for name, target := range map[string]*int{"[CLS]": &t.first, "[SEP]": &t.last, "[UNK]": &t.unknown} {
		var found bool
		if *target, found = t.starts[name]; !found {
			return nil, fmt.Errorf("%s lacks the token %s, which every BERT vocabulary has", v.file, name)
		}
	}
	return t, nil
}

// encode returns the ids of as much of a text as the model reads.
func (t *tokenizer) encode(text string) []int {
	ids := []int{t.first}
	room := t.maxTokens - 1
	for field := range strings.FieldsFuncSeq(text, isSpace) {
		for rest := t.normalize(field); rest != "" && len(ids) < room; {
			end := strings.IndexFunc(rest, standsAlone)
			if end == 0 {
				_, end = utf8.DecodeRuneInString(rest)
			} else if end < 0 {
				end = len(rest)
			}
			ids, rest = t.appendPieces(ids, rest[:end]), rest[end:]
		}
		if len(ids) >= room {
			break
		}
	}
	return append(ids[:min(len(ids), room)], t.last)
}

func (t *tokenizer) normalize(text string) string {
	if t.stripAccents {
		text = norm.NFD.String(text)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == utf8.RuneError, unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co), t.stripAccents && unicode.Is(unicode.Mn, r):
			return -1
		case t.lowerCase:
			return unicode.ToLower(r)
		}
		return r
	}, text)
}

// appendPieces cuts a word greedily into the longest known pieces.
func (t *tokenizer) appendPieces(ids []int, word string) []int {
	before := len(ids)
	if utf8.RuneCountInString(word) > maxWordRunes {
		return append(ids, t.unknown)
	}
	for pieces := t.starts; word != ""; pieces = t.continuations {
		end := len(word)
		id, found := pieces[word]
		for !found && end > 1 {
			end--
			id, found = pieces[word[:end]]
		}
		if !found {
			return append(ids[:before], t.unknown)
		}
		ids, word = append(ids, id), word[end:]
	}
	return ids
}

func isSpace(r rune) bool {
	return r == '\t' || r == '\n' || r == '\r' || unicode.IsSpace(r) && !unicode.IsControl(r)
}

// standsAlone reports whether a character is a word by itself: punctuation, an ASCII symbol or an ideograph.
func standsAlone(r rune) bool {
	if r < utf8.RuneSelf {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return unicode.IsPunct(r) || r >= '\u3400' && unicode.Is(unicode.Han, r)
}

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
