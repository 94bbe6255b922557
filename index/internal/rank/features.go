package rank

// feature names one thing that is known of a candidate. docs/design.md#ranking says what each means to a reader.
type feature uint8

const (
	// Of the passage's words.
	match feature = iota
	likeness
	title
	titleInTicket
	length
	lengthForTicket
	subjectAmongFew

	// Of its place among the session's tasks.
	recency
	sameBatch

	// Of the other candidates.
	rivals

	// Of the task, in this session.
	commonWords
	unknownWords
	smallSession
	ticketAmongFew
	weightAmongFew

	// Of what the embedder says.
	meaning
	contrast
	bestContrast
	noWords

	// Of a source file.
	bestChunk
	subjectInNames
	inPath
	namedFile
	changedBySimilar
	askedFor

	// Of the task, in this source tree.
	projectWords
	knownIdentifiers

	// Of a declaration, among those of its file.
	inDeclaration
	inName
	inParent
	namedLine
	declarationLength

	// Of a short task's words.
	topicalWords
	historyWords
	codeWords
	topicalAmongFew

	featureCount
)

var featureNames = [featureCount]string{
	match: "match", likeness: "likeness", title: "title", titleInTicket: "title_in_ticket", length: "length",
	lengthForTicket: "length_for_ticket", subjectAmongFew: "subject_among_few",
	recency: "recency", sameBatch: "same_batch", rivals: "rivals",
	commonWords: "common_words", unknownWords: "unknown_words",
	smallSession: "small_session", ticketAmongFew: "ticket_among_few", weightAmongFew: "weight_among_few",
	meaning: "meaning", contrast: "contrast", bestContrast: "best_contrast", noWords: "no_words",
	bestChunk: "best_chunk", subjectInNames: "subject_in_names", inPath: "in_path", namedFile: "named_file",
	changedBySimilar: "changed_by_similar", askedFor: "asked_for", projectWords: "project_words", knownIdentifiers: "known_identifiers",
	inDeclaration: "in_declaration", inName: "in_name", inParent: "in_parent", namedLine: "named_line", declarationLength: "declaration_length",
	topicalWords: "topical_words", historyWords: "history_words", codeWords: "code_words", topicalAmongFew: "topical_among_few",
}

// features holds a candidate's values. Its model reads only some.
type features [featureCount]float32

var (
	documentFeatures = []feature{match, likeness, titleInTicket, recency, sameBatch, rivals, commonWords, unknownWords}
	turnFeatures     = []feature{match, subjectAmongFew, length, rivals, commonWords, smallSession}

	// A document is a task, a result, a note or a tool's output. A turn is a message.
	documentModel        = newModel("document", append(documentFeatures, title, lengthForTicket, subjectAmongFew, ticketAmongFew, weightAmongFew)...)
	documentMeaningModel = newModel("document_with_meaning", append(documentFeatures, smallSession, meaning, contrast, bestContrast, noWords)...)
	turnModel            = newModel("turn", turnFeatures...)
	turnMeaningModel     = newModel("turn_with_meaning", turnFeatures...)
	codeModel            = newModel("code",
		match, bestChunk, subjectInNames, inPath, namedFile, changedBySimilar, askedFor, commonWords, unknownWords, projectWords, knownIdentifiers)
	declarationModel = newModel("declaration", inDeclaration, inName, inParent, namedLine, declarationLength)
	subjectModel     = newModel("subject", topicalWords, historyWords, codeWords, topicalAmongFew)
)

// A session of fewDocuments is half small, and a task whose vector is as long as ticketNorm half a ticket: that takes
// some 50 words.
const (
	fewDocuments = 10
	ticketNorm   = 5
)

// smallness and ticketness run from 0 to 1.
func (w *weighed) smallness() float32  { return fewDocuments / (fewDocuments + w.passages) }
func (w *weighed) ticketness() float32 { return w.norm / (w.norm + ticketNorm) }

// taskFeatures returns the features that all candidates in a field share.
func (r *ranking) taskFeatures(w *weighed) (f features) {
	f[commonWords] = w.commonness * (1 - w.onTopic)
	// Words that a large session has never seen show a task from another project. A small one has seen few anyway.
	f[unknownWords] = w.unknown * w.ticketness() * (1 - w.smallness())
	f[smallSession] = w.smallness()
	f[ticketAmongFew] = w.ticketness() * w.smallness()
	f[weightAmongFew] = log(w.fullMatch) * w.smallness()
	return f
}

// logMatch keeps a passage without any of the task's words on the scale.
func logMatch(share float32) float32 { return log(share + 0.05) }

// cosine compares the whole of a task with the whole of a passage.
func (r *ranking) cosine(w *weighed, c candidate) float32 {
	if c.cosine == 0 {
		return 0
	}
	return c.cosine / (w.norm * r.view.Norm(c.ordinal))
}

// shareOf is a value as a share of the highest, which may be 0.
func shareOf(value, highest float32) float32 {
	if highest <= 0 {
		return 0
	}
	return value / highest
}
