package local

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// tinyModel has sizes that suit no vector instruction.
func tinyModel() fstest.MapFS { return randomModel(18, 27, 3, 12) }

func randomModel(width, inner, heads, positions int) fstest.MapFS {
	var numbers bytes.Buffer
	header, random := map[string]tensorEntry{}, rand.New(rand.NewPCG(1, 1))
	add := func(name string, shape ...int) {
		start := int64(numbers.Len())
		for range shape[0] * append(shape, 1)[1] {
			_ = binary.Write(&numbers, binary.LittleEndian, float32(random.NormFloat64()/2))
		}
		header[name] = tensorEntry{Type: "F32", Shape: shape, Offsets: [2]int64{start, int64(numbers.Len())}}
	}
	addLayer := func(name string, shape ...int) { add(name+".weight", shape...); add(name+".bias", shape[0]) }
	add("embeddings.word_embeddings.weight", 9, width)
	add("embeddings.position_embeddings.weight", positions, width)
	add("embeddings.token_type_embeddings.weight", 2, width)
	addLayer("embeddings.LayerNorm", width)
	for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
		addLayer("encoder.layer.0.attention."+name, width, width)
	}
	addLayer("encoder.layer.0.attention.output.LayerNorm", width)
	addLayer("encoder.layer.0.intermediate.dense", inner, width)
	addLayer("encoder.layer.0.output.dense", width, inner)
	addLayer("encoder.layer.0.output.LayerNorm", width)
	encoded, _ := json.Marshal(header)
	return fstest.MapFS{
		weightsFile:    {Data: slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(encoded))), encoded, numbers.Bytes())},
		vocabularyFile: {Data: []byte("[UNK]\n[CLS]\n[SEP]\nlog\n##in\nin\ncafe\n!\n数\n")},
		configFile: {Data: fmt.Appendf(nil, `{"model_type": "bert", "hidden_size": %d, "intermediate_size": %d, "num_attention_heads": %d,
			"num_hidden_layers": 1, "max_position_embeddings": %d, "vocab_size": 9}`, width, inner, heads, positions)},
	}
}

func withFile(name, text string) func(fstest.MapFS) {
	return func(f fstest.MapFS) { f[name] = &fstest.MapFile{Data: []byte(text)} }
}

// withSavedTokenizer has the vocabulary as transformers 5 saves it, with one replacement.
func withSavedTokenizer(old, new string) func(fstest.MapFS) {
	const saved = `{"normalizer": {"type": "BertNormalizer", "strip_accents": null, "lowercase": true}, "pre_tokenizer": {"type": "BertPreTokenizer"},
		"model": {"continuing_subword_prefix": "##",
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "log": 3, "##in": 4, "in": 5, "cafe": 6, "!": 7, "数": 8}}}`
	return func(f fstest.MapFS) {
		delete(f, vocabularyFile)
		withFile(savedTokenizerFile, strings.Replace(saved, old, new, 1))(f)
	}
}

func tinyModelWith(changes ...func(fstest.MapFS)) fstest.MapFS {
	files := tinyModel()
	for _, change := range changes {
		change(files)
	}
	return files
}

func folderOf(t *testing.T, files fstest.MapFS) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTokens(t *testing.T) {
	resaved := tinyModel()
	for _, name := range []string{vocabularyFile, configFile} {
		resaved[name].Data = []byte("\uFEFF" + strings.ReplaceAll(string(resaved[name].Data), "\n", " \r\n") + "\r\n")
	}
	for _, files := range []fstest.MapFS{tinyModel(), resaved, tinyModelWith(withSavedTokenizer("", ""))} {
		m := mustLoad(t, folderOf(t, files))
		for text, want := range map[string][]int{
			"": {1, 2}, "LOGin in": {1, 3, 4, 5, 2}, "Café!数in": {1, 6, 7, 8, 5, 2}, "logout \xff\x00log": {1, 0, 3, 2}, "[SEP]": {1, 0, 0, 0, 2},
			strings.Repeat("!", 1<<16): {1, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 2},
		} {
			if got := m.tokenizer.encode(text); !slices.Equal(got, want) {
				t.Errorf("%.20q gives %v, want %v", text, got, want)
			}
		}
	}
}

func TestNewerFilesMeanWhatOlderOnesDid(t *testing.T) {
	const text = "Log in café log in log in"
	vector := func(changes ...func(fstest.MapFS)) []float32 {
		return vectorOf(t, mustLoad(t, folderOf(t, tinyModelWith(changes...))), text)
	}
	firstToken := withFile(poolingFile, `{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}`)
	short := withFile(sentenceFile, `{"max_seq_length": 4}`)
	for name, pair := range map[string][2][]float32{
		"pooling":           {vector(firstToken), vector(withFile(poolingFile, `{"pooling_mode": "cls"}`))},
		"pooling in a list": {vector(firstToken), vector(withFile(poolingFile, `{"pooling_mode": ["cls"]}`))},
		"modules":           {vector(short), vector(short, withFile(modulesFile, `[{"type": "a.Transformer"}, {"path": "1_Pooling", "type": "b.c.Pooling"}, {"type": "a.Normalize"}]`))},
		"length":            {vector(short), vector(withFile(tokenizerFile, `{"model_max_length": 4}`))},
		"no limit":          {vector(short), vector(short, withFile(tokenizerFile, `{"model_max_length": 1000000000000000019884624838656}`))},
		"case":              {vector(withFile(tokenizerFile, `{"do_lower_case": false}`)), vector(withSavedTokenizer("true", "false"))},
		"prompts":           {vectorOf(t, mustLoad(t, folderOf(t, tinyModel())), "! "+text), vector(withFile(promptsFile, `{"prompts": {"query": "in ", "document": "! "}}`))},
	} {
		if !slices.Equal(pair[0], pair[1]) || slices.Equal(pair[0], vector()) {
			t.Errorf("%s: got %v and %v", name, pair[0], pair[1])
		}
	}
}

func TestAVectorDependsOnItsTextAlone(t *testing.T) {
	m := mustLoad(t, folderOf(t, tinyModel()))
	first, reordered := vectorOf(t, m, "log in"), vectorOf(t, m, "in log")
	vectorOf(t, m, strings.Repeat("cafe ", 20))
	if !slices.Equal(vectorOf(t, m, "log in"), first) || slices.Equal(reordered, first) || math.Abs(float64(f32.SumOfSquares(first)-1)) > 1e-5 {
		t.Errorf("got %v, and reordered %v", first, reordered)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Embed(ended, embed.Query, []string{"log"}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAModelIsNamedByItsContent(t *testing.T) {
	name := func(files fstest.MapFS) string { return mustLoad(t, folderOf(t, files)).Traits().Name }
	retrained := tinyModel()
	retrained[weightsFile].Data[len(retrained[weightsFile].Data)-4]++
	if first, moved := name(tinyModel()), name(tinyModel()); first != moved || first == name(retrained) {
		t.Errorf("the names are %s, %s and %s", first, moved, name(retrained))
	}
}

func TestUnusableModelsSayWhy(t *testing.T) {
	replace := func(name, old, new string) func(fstest.MapFS) {
		return func(f fstest.MapFS) { f[name].Data = bytes.ReplaceAll(f[name].Data, []byte(old), []byte(new)) }
	}
	for want, damage := range map[string]func(fstest.MapFS){
		"Git LFS":            func(f fstest.MapFS) { f[weightsFile].Data = []byte("version https://git-lfs") },
		"cut short":          func(f fstest.MapFS) { f[weightsFile].Data = f[weightsFile].Data[:len(f[weightsFile].Data)-1] },
		"WordPiece":          func(f fstest.MapFS) { delete(f, vocabularyFile) },
		"save the model as":  replace(weightsFile, "F32", "F16"),
		"only plain BERT":    replace(configFile, "bert", "mpnet"),
		"do not fit":         replace(configFile, `heads": 3`, `heads": 0`),
		"calls for":          replace(configFile, "27", "28"),
		"lacks the tensor":   replace(configFile, `layers": 1`, `layers": 2`),
		"config.json is not": replace(configFile, "}", ""),
		"allows 0 to 8":      replace(vocabularyFile, "cafe", "ca\nfe"),
		"BERT's WordPiece":   withSavedTokenizer(`"continuing_subword_prefix": "##"`, `"type": "Unigram"`),
		"with the id -1":     withSavedTokenizer(`"log": 3`, `"log": -1`),
		`by "max"`:           withFile(poolingFile, `{"pooling_mode": "max"}`),
		`by "cls mean"`:      withFile(poolingFile, `{"pooling_mode": ["cls", "mean"]}`),
		`by "max mean"`:      withFile(poolingFile, `{"pooling_mode_max_tokens": true, "pooling_mode_mean_tokens": true}`),
		"a Dense step":       withFile(modulesFile, `[{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]`),
		"a Pooling step":     withFile(modulesFile, `[{"path": "2_Pooling", "type": "sentence_transformers.models.Pooling"}]`),
		"lacks the token":    replace(vocabularyFile, "[CLS]", "<s>"),
	} {
		if _, err := Load(folderOf(t, tinyModelWith(damage))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDownloadsAreCheckedAndKept(t *testing.T) {
	files, listing := tinyModel(), []remoteFile{{Path: "../outside"}}
	for path, file := range files {
		entry := remoteFile{Path: path, Size: int64(len(file.Data)), GitID: fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(file.Data), file.Data)))}
		if path == weightsFile {
			entry.LFS.SHA256 = fmt.Sprintf("%x", sha256.Sum256(file.Data))
		}
		listing = append(listing, entry)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/models/acme/tiny/tree/main", func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("cursor"))
		if page+1 < len(listing) {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?recursive=true&cursor=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
		}
		_ = json.NewEncoder(w).Encode(listing[page : page+1])
	})
	routes.Handle("/acme/tiny/resolve/main/", http.StripPrefix("/acme/tiny/resolve/main", http.FileServerFS(files)))
	server := httptest.NewServer(routes)
	defer server.Close()
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_TOKEN", "")
	var shown bytes.Buffer
	var total int64
	hub := Hub{Dir: t.TempDir(), Progress: func(size int64) io.Writer { total = size; shown.Reset(); return &shown }}
	fails := func(model, want string) {
		t.Helper()
		if _, err := hub.Find(t.Context(), model); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", model, err, want)
		}
	}

	fails("acme/absent", "404")
	fails("./absent", "neither a folder")
	whole := listing
	listing = slices.DeleteFunc(slices.Clone(whole), func(f remoteFile) bool { return f.Path == vocabularyFile })
	if fails("acme/tiny", "no WordPiece vocabulary"); shown.Len() != len(files[configFile].Data) {
		t.Errorf("%d bytes were fetched of a model that cannot run", shown.Len())
	}
	listing = whole
	for _, name := range []string{weightsFile, vocabularyFile} {
		files[name].Data[20]++
		fails("acme/tiny", name+": its checksum")
		files[name].Data[20]--
	}
	for range 2 {
		dir, err := hub.Find(t.Context(), "acme/tiny")
		if err != nil || int64(shown.Len()) != total {
			t.Fatalf("showed %d bytes of %d, %v", shown.Len(), total, err)
		}
		mustLoad(t, dir)
		server.Close()
	}
}
