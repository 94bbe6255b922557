package index

import "math"

// This file holds the arithmetic of a score. docs/relevance.md explains it, and says how the constants were chosen.

// mentionSaturation is how slowly a term's repeats in the query stop counting.
const mentionSaturation = 10

// emphasis is how much the query makes of a term: 1 for one mention in the subject.
func (t *queryTerm) emphasis() float32 {
	return t.mentions / (t.mentions + mentionSaturation) * (subjectMentions + mentionSaturation) / subjectMentions
}

const (
	// unseenPassages pads the session, so that the words of its first documents do not all look common.
	unseenPassages = 5
	// smallSession is the size around which a session's statistics stop being thin.
	smallSession = 50
)

// informativeness runs from 0 to 1: the term's rarity in the language, times its rarity in the session.
func (r *ranking) informativeness(t *queryTerm) float32 {
	size := r.population + unseenPassages
	// A term that the session lacks is no more telling than one that it holds once.
	rarity := math.Log(size/(float64(max(t.frequency, 1))+0.5)) / math.Log(2*size)
	// Among a few documents, a word that turns up twice is most likely a common one...
	rarity = math.Pow(rarity, 1+smallSession/(smallSession+r.population))
	// ...unless all of them are on the task's topic.
	floor := r.topicality * r.topicality
	return float32(floor+float64((1-floor)*rarity)) * t.rarity
}

// BM25's k1 and b, and the imagined passages that steady the average length of a small session.
const (
	saturation          = 1.3
	lengthPenalty       = 0.75
	priorLength         = 80
	priorLengthPassages = 10
)

// strength is BM25's term frequency: 1 for one mention in a passage of average length.
func (r *ranking) strength(p posting) float32 {
	count := float32(p.count())
	return count * (saturation + 1) / (count + saturation*(1-lengthPenalty) + float32(r.lengthCost*float32(r.lengths[p.ordinal()])))
}

const (
	// A long query need not match as large a share of its weight as a short one.
	queryDiscount = 0.87

	// chanceMatch is the match that an unrelated passage reaches by luck. It rises with the number of passages that
	// hold the query's terms, each of which is another try, and not with passages about other things.
	chanceMatch    = 0.4
	chanceGrowth   = 0.28
	maxChanceMatch = 0.7

	// A match at the level of chance scores chanceScore, and one of the whole query about fullScore.
	chanceScore = 0.3
	fullMatch   = 1.1
	fullScore   = 0.88
)

// calibrate turns evidence into a score from 0 to 1, along a logistic curve through the two points above.
func (r *ranking) calibrate(evidence float32) float64 {
	if evidence <= 0 {
		return 0
	}
	match := float64(evidence) / math.Pow(r.fullWeight, queryDiscount)
	chance := min(chanceMatch*math.Exp(chanceGrowth*r.crowding), maxChanceMatch)
	progress := math.Log(match/chance) / math.Log(fullMatch/chance)
	logOdds := logit(chanceScore) + float64(progress*(logit(fullScore)-logit(chanceScore)))
	return 1 / (1 + math.Exp(-logOdds))
}

func logit(p float64) float64 { return math.Log(p / (1 - p)) }
