package index

import "math"

var (
	maxPassageBytes                = 3000
	headingRepeats                 = 2
	saturation             float32 = 1.3
	lengthPenalty          float32 = 0.75
	priorLength                    = 80.0
	priorLengthPassages            = 10.0
	queryWords             float32 = 24
	subjectMentions        float32 = 4
	pastedMentions         float32 = 0.15
	mentionSaturation      float32 = 10
	priorPassages                  = 4.0
	priorBlend                     = 0.8
	contextShares                  = [...]float32{0.55, 0.3, 0.4, 0.2}
	contextSum             float32 = 0.3
	passageShare           float32 = 0.25
	periodBoost            float32 = 1.5
	nearEqual              float32 = 0.92
	calA, calB, calC, calD         = 0.8, 0.32, 2.5, 1.0
	calN                           = 0.7
	unseen                         = 1.0
)

func (t *queryTerm) emphasis() float32 {
	return t.mentions * (mentionSaturation + subjectMentions) / (t.mentions + mentionSaturation) / subjectMentions
}

func (r *ranking) informativeness(t *queryTerm) float32 {
	size := r.population + priorPassages + 1
	seen := math.Log(size/(max(float64(t.frequency), unseen)+0.5)) / math.Log(2*size)
	seen = math.Pow(seen, 1+calD*50/(50+r.population))
	floor := r.topicality * r.topicality
	return float32((floor + (1-floor)*seen) * math.Pow(float64(t.rarity), priorBlend))
}

// strength is BM25's term frequency.
func (r *ranking) strength(p posting) float32 {
	b := lengthPenalty
	count := float32(p.count)
	return count * (saturation + 1) / (count + saturation*(1-b+b*float32(r.lengths[p.ordinal])/r.averageLength))
}

func (r *ranking) calibrate(evidence float32) float64 {
	match := float64(evidence) / math.Pow(r.fullWeight, calA)
	words := float64(r.averageLength) * r.population
	chance := min(calB*math.Pow(math.Log(words/130+10)/3, calN), 0.65)
	steepness := math.Log(0.88/0.12/(3.0/7)) / -math.Log(chance)
	odds := 3.0 / 7 * math.Pow(match/chance, steepness)
	return odds / (1 + odds)
}
