package index

import "math"

var (
	maxPassageBytes = 3000
	headingRepeats  = 2

	saturation           float32 = 1.2
	lengthPenalty        float32 = 0.75
	messageLengthPenalty float32 = 0.3
	priorLength                  = 60.0
	priorLengthPassages          = 2.0

	queryWords        float32 = 32
	subjectMentions   float32 = 3
	pastedMentions    float32 = 0.3
	mentionSaturation float32 = 6

	priorPassages = 30.0
	priorRange    = 9.0
	priorBlend    = 0.3

	contextShares         = [...]float32{0.5, 0.3, 0.4, 0.2}
	contextSum    float32 = 0.3
	periodBoost   float32 = 1
	nearEqual     float32 = 0.92

	calA, calB, calC, calD = 0.6, 1.5, 2.0, 0.0
)

func (t *queryTerm) emphasis() float32 {
	return t.mentions * (mentionSaturation + subjectMentions) / (t.mentions + mentionSaturation) / subjectMentions
}

func (r *ranking) informativeness(t *queryTerm) float32 {
	prior := priorRange * float64(t.rarity)
	seen := math.Log((r.population + priorPassages + 1) / (float64(r.frequency(t)) + 0.5 + priorPassages*math.Exp(-prior)))
	return float32(seen / math.Log(2*(r.population+priorPassages+1)) * math.Pow(float64(t.rarity), priorBlend))
}

// strength is BM25's term frequency.
func (r *ranking) strength(p posting) float32 {
	b := lengthPenalty
	count := float32(p.count)
	return count * (saturation + 1) / (count + saturation*(1-b+b*float32(r.lengths[p.ordinal])/r.averageLength))
}

func (r *ranking) calibrate(evidence float32) float64 {
	x := math.Pow(float64(evidence)/math.Pow(r.fullWeight, calA)*calB, calC)
	return x / (1 + x)
}
