package rank

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

const (
	// maxLookups bounds the terms that are looked up, and maxTerms those that are scored.
	maxLookups = 512
	maxTerms   = 192
	// scoredWords is how many words' worth of terms are scored. A passage that holds the fullWords heaviest matches in full.
	scoredWords = 64
	fullWords   = 24
	// unseenPassages pads a session with passages in ordinary English, so that its first documents do not decide alone
	// which words are common.
	unseenPassages = 20
	// mentionSaturation is how slowly a term's repeats in the task stop counting.
	mentionSaturation = 10
	// lengthDiscount lets a long task match a smaller share of its weight than a short one.
	lengthDiscount = 0.87
)

// BM25's k1 and b, and the imagined passages that steady the average length of a small session.
const (
	saturation          = 1.3
	lengthPenalty       = 0.75
	priorLength         = 80
	priorLengthPassages = 10
)

// term is a term of the task, weighed against one field of the session.
type term struct {
	*taskTerm
	postings store.PostingList
	// frequency counts the passages that hold it, less the asking task's own.
	frequency int
	// telling runs from 0 to 1, which is for a rare word that one passage holds.
	telling float32
	// weight is its weight in BM25. The others are what it adds to the task's cosine with a passage, and to the words of
	// a passage's title that the task holds.
	weight, cosineWeight, titleWeight float32
	// bit stands for it in a tally.
	bit search.WordSet
}

// weighed is the task, weighed against one field of the session.
type weighed struct {
	field store.Field
	// terms holds the terms to score by, the heaviest first.
	terms []*term
	words []search.Word
	// passages counts the field's passages, and lengths gives their lengths by ordinal.
	passages float32
	lengths  []uint16
	// lengthCost is what each word of a passage adds to BM25's denominator.
	lengthCost float32
	// fullMatch is the BM25 that counts as a match of the whole task.
	fullMatch float32
	// subjectWeight adds up the weights of the subject's terms that the session holds.
	subjectWeight float32
	// norm is the length of the task's vector.
	norm float32
	// unknown is the share of the task's uncommon words that no passage holds.
	unknown float32
	// onTopic is near 1 where most passages hold most of the task. Words that all hold are then still telling.
	onTopic float32
	// commonness is the mean, over the task's heaviest words, of the logarithm of how many passages hold each.
	commonness float32
	// keyness is the mean, over the task's words, of how much more the field uses each than projects usually do.
	keyness float32
	// identifiers adds up the task's identifiers and paths that the field holds.
	identifiers float32
}

// populationOf leaves out the asking task.
func (r *ranking) populationOf(field store.Field) store.Population {
	population := r.view.Population(field)
	if field == store.Prose {
		for _, ordinal := range r.own {
			population.Passages, population.Words = population.Passages-1, population.Words-int64(r.view.Lengths()[ordinal])
		}
	}
	return population
}

// othersIn counts the postings that are not the asking task's.
func (r *ranking) othersIn(postings *store.PostingList) int {
	count := postings.Len()
	for _, ordinal := range r.own {
		if postings.In(ordinal).Count() > 0 {
			count--
		}
	}
	return count
}

// weigh looks the task's terms up in a field, and picks the most telling.
func (r *ranking) weigh(ctx context.Context, field store.Field) (*weighed, error) {
	population := r.populationOf(field)
	w := &weighed{field: field, passages: float32(population.Passages), lengths: r.view.Lengths()}
	averageLength := (float32(population.Words) + priorLength*priorLengthPassages) / (w.passages + priorLengthPassages)
	w.lengthCost = saturation * lengthPenalty / averageLength

	all := r.newTerms(len(r.task.terms))
	terms := make([]*term, len(all))
	for i := range terms {
		t := &r.task.terms[i]
		all[i] = term{taskTerm: t, weight: t.emphasis() * t.rarity}
		terms[i] = &all[i]
	}
	if len(terms) > maxLookups {
		sortByWeight(terms)
		terms = terms[:maxLookups]
	}
	for _, t := range terms {
		var err error
		if t.postings, err = r.view.Postings(field, t.term); err != nil {
			return nil, err
		}
		t.frequency = r.othersIn(&t.postings)
	}
	w.weighTerms(terms)
	w.weighVocabulary(terms, float32(population.Words))
	sortByWeight(terms)
	w.choose(terms)
	return w, ctx.Err()
}

func (w *weighed) weighTerms(terms []*term) {
	var uncommon, unknown float32
	size := w.passages + unseenPassages
	rarest := log(size / (1 + unseenPassages*usualShare(1)))
	w.onTopic = max(w.averageCoverage(terms)-usualCoverage, 0) / (1 - usualCoverage)
	for _, t := range terms {
		// A term that the session lacks is no more telling than one that it holds once.
		t.telling = log(size/(float32(max(t.frequency, 1))+unseenPassages*usualShare(t.rarity))) / rarest
		t.telling = w.onTopic + float32((1-w.onTopic)*t.telling)
		t.weight = t.emphasis() * t.telling
		if w.field == store.Code {
			// Words such as "fix" are rare in code and still say nothing, while a project's own nouns are all over it.
			t.weight = t.emphasis() * t.rarity * threeQuarters(t.telling)
		}
		if t.mentions == 0 {
			continue
		}
		count := t.damped()
		component := count * t.telling * threeQuarters(t.share)
		w.norm += float32(component * component)
		t.cosineWeight = component * threeQuarters(t.telling*t.share)
		t.titleWeight = min(t.mentions, 1) * t.telling * sqrt(t.telling) * t.share
		if t.rarity > commonRarity {
			uncommon += float32(count * t.share)
			if t.frequency == 0 {
				unknown += float32(count * t.share)
			}
		}
	}
	w.norm, w.unknown = sqrt(w.norm), unknown/(uncommon+1)
}

// weighVocabulary says how far the task speaks the language of this project, and not that of another.
func (w *weighed) weighVocabulary(terms []*term, written float32) {
	const leastEmphasis = 0.5
	all := float32(leastEmphasis)
	for _, t := range terms {
		emphasis := float32(t.emphasis() * t.ownWords())
		all += emphasis
		if t.frequency == 0 {
			continue
		}
		w.keyness += float32(emphasis * max(keyness(t.frequency, written, analysis.UsageOf(t.term, t.rarity)), 0))
		if t.isIdentifier {
			w.identifiers += emphasis
		}
	}
	w.keyness /= all
}

// usualCoverage is the most of a task that the average passage of a mixed session holds.
const usualCoverage = 0.4

// averageCoverage returns the share of the task that the average passage holds.
func (w *weighed) averageCoverage(terms []*term) float32 {
	var held, all float32
	for _, t := range terms {
		weight := t.emphasis() * t.share * t.rarity
		held, all = held+float32(weight*float32(t.frequency)), all+weight
	}
	return shareOf(held, all*w.passages)
}

// choose keeps the heaviest terms that the session holds. Those that it lacks still count in the full weight: they
// are what the task is about and no document is.
func (w *weighed) choose(byWeight []*term) {
	var wordsAsked, wordsChosen, fullWeight float32
	w.terms = byWeight[:0]
	for _, t := range byWeight {
		t.weight *= t.share
		if wordsAsked < fullWords && t.mentions > 0 {
			wordsAsked, fullWeight = wordsAsked+t.share, fullWeight+t.weight
			w.commonness += float32(t.weight * log(1+float32(t.frequency)))
		}
		if wordsChosen < scoredWords && len(w.terms) < maxTerms && t.frequency > 0 && t.weight > 0 {
			wordsChosen, w.terms = wordsChosen+t.share, append(w.terms, t)
			if t.inSubject {
				w.subjectWeight += t.weight
			}
		}
	}
	fullWeight = max(fullWeight, leastWeight)
	w.fullMatch, w.commonness = float32(math.Pow(float64(fullWeight), lengthDiscount)), w.commonness/fullWeight
	sortByWeight(w.terms)
	w.words = wordsOf(w.terms)
}

// leastWeight stands for a task that has no words of its own.
const leastWeight = 0.05

// wordsOf gives terms their bits.
func wordsOf(terms []*term) []search.Word {
	words := make([]search.Word, len(terms))
	for i, t := range terms {
		words[i] = search.Word{Text: t.text, Term: t.term, Weight: t.weight}
		t.bit = search.WordBit(i)
	}
	return words
}

func sortByWeight(terms []*term) {
	slices.SortFunc(terms, func(a, b *term) int {
		if a.weight != b.weight {
			return cmp.Compare(b.weight, a.weight)
		}
		return cmp.Compare(a.term, b.term)
	})
}

// emphasis is how much the task makes of a term: 1 for one mention in the subject.
func (t *taskTerm) emphasis() float32 {
	mentions := max(t.mentions, t.recent)
	return mentions / (mentions + mentionSaturation) * (subjectMentions + mentionSaturation) / subjectMentions
}

// commonRarity is the highest rarity of the words on the lists of common English.
const commonRarity = 0.46

// usualShare is the share of passages in ordinary English that hold a term of some rarity.
func usualShare(rarity float32) float32 {
	if rarity <= commonRarity {
		return 0.55 - rarity
	}
	return 0.03 * (1.2 - rarity)
}

// strength is BM25's term frequency: 1 for one mention in a passage of average length.
func (w *weighed) strength(p store.Posting) float32 {
	count := float32(p.Count())
	return count * (saturation + 1) / (count + saturation*(1-lengthPenalty) + float32(w.lengthCost*float32(w.lengths[p.Ordinal()])))
}

// damped is the term's count in the task's vector. As in a passage's, a word of the title counts twice.
func (t *taskTerm) damped() float32 {
	count := t.mentions
	if t.inSubject {
		count -= subjectMentions - 2
	}
	if count <= 1 {
		return count
	}
	return 1 + log(count)
}

func log(x float32) float32  { return float32(math.Log(float64(x))) }
func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// threeQuarters raises to the power of ¾.
func threeQuarters(x float32) float32 { return sqrt(x * sqrt(x)) }
