package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// functionCharacters are Chinese characters that mostly serve grammar or ask a question.
const functionCharacters = "的了是在和与與及或也都就而被把这這那哪什么麼吗嗎呢谁誰之其为為有个個些们們于於以我你他她它何"

// addUnspaced cuts a run without spaces into overlapping n-grams, which needs no dictionary.
func (a *Analyzer) addUnspaced(text string, s span) {
	run := a.cutCharacters(text, s, normalize(text[s.start:s.end]))
	count := run.length()
	for i := range count {
		if s.script == clustered {
			a.addRunGram(run, i, 2, 0.12, 0.45)
			a.addRunGram(run, i, 3, 0.2, 0.7)
			continue
		}
		first := classify(run.at(i))
		if first == content {
			a.addRunGram(run, i, 1, 0.3, 0.45)
		}
		if i+1 == count {
			break
		}
		switch second := classify(run.at(i + 1)); {
		case first == content && second == content:
			a.addRunGram(run, i, 2, 0.35, 0.75)
		case first == katakana && second == katakana:
			a.addRunGram(run, i, 2, 0.3, 0.65)
		case first == grammar && second == grammar:
			a.addRunGram(run, i, 2, 0.05, 0.25)
		default:
			a.addRunGram(run, i, 2, 0.1, 0.55)
		}
	}
	if count == 1 && classify(run.at(0)) == katakana {
		a.addRunGram(run, 0, 1, 0.3, 0.45)
	}
}

type characterClass uint8

const (
	content characterClass = iota
	grammar
	katakana
)

func classify(r rune) characterClass {
	switch {
	case r >= 0x30A0 && r <= 0x30FF:
		return katakana
	case r >= 0x3040 && r <= 0x309F, strings.ContainsRune(functionCharacters, r):
		return grammar
	default:
		return content
	}
}

// koreanEndings holds particles and the forms of 하다 and 되다 that turn nouns into verbs.
var koreanEndings = setOf(`은 는 이 가 을 를 의 에 와 과 도 로 만 들 나 며 고 인 한 할 된 될 함 됨 해 적
	에서 에게 으로 부터 까지 보다 처럼 에는 에도 과의 와의 로는 로서 로써 이나 이며 이고 이다 이란 라는 들은 들이 들을 들의 들에 마다
	하는 하고 하여 하며 하기 하게 하지 하면 한다 했다 하다 해야 해서 해줘 했던 하던 되는 되고 되어 되며 되면 되지 된다 됐다 되다 적인 인가 인지
	에서는 에서의 에서도 에게는 으로는 으로서 으로써 으로의 이라는 입니다 합니다 됩니다 하세요 하였다 되었다 하는지 되는지 하나요 되나요 인가요 적으로 하도록 하려면 하기로 하는데 했는데 했어요 하시오 했나요 로부터
	했습니다 됐습니다 해주세요 으로부터 하십시오 되었나요 하였으며 되었으며 하였습니다 되었습니다`)

const maxEndingSyllables = 5

// addKorean drops a word's ending and cuts the rest into pairs of syllables, which also splits compound nouns.
func (a *Analyzer) addKorean(text string, s span) {
	word := normalize(text[s.start:s.end])
	// An ending alone follows a Latin word or a number, as in JWT에서는.
	if stopWords[word] != 0 || s.start > 0 && asciiScripts[text[s.start-1]] == spaced && koreanEndings[word] {
		return
	}
	run := a.cutCharacters(text, s, word)
	count := run.length()
	for size := min(maxEndingSyllables, count-1); size > 0; size-- {
		ending := word[run.bounds[count-size]:]
		// Many nouns of two syllables end like a particle; these few particles are safe to take from them.
		if koreanEndings[ending] && (count-size >= 2 || size > 1 || strings.Contains("은는을를에", ending)) {
			count -= size
			break
		}
	}
	run.bounds, run.exact = run.bounds[:count+1], false
	if count == 1 {
		a.addRunGram(run, 0, 1, 0.5, 0.45)
		return
	}
	a.addRunGram(run, 0, 1, 0.15, 0.35)
	for i := range count - 1 {
		a.addRunGram(run, i, 2, 0.5+0.3/float32(count-1), 0.65)
	}
}

// characterRun is a normalised span, cut into characters with their marks.
type characterRun struct {
	span
	text   string
	bounds []int
	// exact says that bounds are also offsets into the span.
	exact bool
}

func (a *Analyzer) cutCharacters(text string, s span, normalized string) characterRun {
	a.bounds = a.bounds[:0]
	for i, r := range normalized {
		if i == 0 || r >= 0x3400 && r <= 0xD7A3 || !unicode.IsMark(r) {
			a.bounds = append(a.bounds, i)
		}
	}
	a.bounds = append(a.bounds, len(normalized))
	return characterRun{span: s, text: normalized, bounds: a.bounds, exact: normalized == text[s.start:s.end]}
}

func (run characterRun) length() int { return len(run.bounds) - 1 }

func (run characterRun) at(i int) rune {
	r, _ := utf8.DecodeRuneInString(run.text[run.bounds[i]:])
	return r
}

// addRunGram adds the size characters from the i-th on, if the run has that many.
func (a *Analyzer) addRunGram(run characterRun, i, size int, weight, rarity float32) {
	if i+size > run.length() {
		return
	}
	from, to := run.bounds[i], run.bounds[i+size]
	token := Token{Term: hash(wordSeed, run.text[from:to]), Weight: weight, Words: weight, Rarity: rarity, Start: run.start, End: run.end}
	if run.exact {
		token.Start, token.End = run.start+int32(from), run.start+int32(to)
	}
	a.add(run.text[from:to], token)
}
