package analysis

import (
	"slices"
	"strings"
	"testing"
)

func tokensOf(text string) []Token {
	var analyzer Analyzer
	tokens, _ := analyzer.Analyze(text, English)
	return tokens
}

func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"The workers were retrying":  "worker retri",
		"She bought Anna's tickets":  "buy anna ticket",
		"parseHTTPReply":             "pars http repli parsehttprepli",
		"max_idle_conns":             "max idl conn maxidleconn",
		"queue/drain.go:41":          "queue drain go drain.go 41 queue/drain.go",
		"v 1.24.3, e.g. URLs":        "1 24 3 1.24.3 url",
		"C++17, C/C++ and C#":        "cpp 17 cpp csharp",
		"count++ or i++ in PR#12":    "count pr 12",
		"at 9c41e7ab20d3":            "9c41e7a 9c41e7ab20d3",
		"배포를 Helm으로 자동화했습니다":         "배 배포 helm 자 자동 동화",
		"清理Redis缓存":                  "清 清理 理 redi 缓 缓存 存",
		"Der Server ist aus":         "server ^ser serv erve rver",
		"the pod will die in a war":  "pod die war",
		"\xff\x00 -- ... \u0301 ___": "",
	} {
		if got := strings.Join(Terms(text), " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSpellingsOfOneWordGiveTheSameTerms(t *testing.T) {
	for _, pair := range [][2]string{
		{"café", "cafe\u0301"},
		{"한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"},
		{"ｋａｆｋａ", "Kafka"},
		{"ｻｰﾊﾞｰ", "サーバー"},
		{"leaseTable", "lease_table"},
		{"v2.4.10", "2.4.10"},
		{"C++", "cpp"},
		{`queue\drain.go`, "queue/drain.go"},
		{"migra\u00adtion", "migration"},
		{"الخادم", "خَادِم"},
	} {
		if a, b := Terms(pair[0]), Terms(pair[1]); len(a) == 0 || !slices.Equal(a, b) {
			t.Errorf("%q gives %q, but %q gives %q", pair[0], a, pair[1], b)
		}
	}
}

func TestInflectedFormsShareMostOfTheirWeight(t *testing.T) {
	for _, pair := range [][2]string{
		{"eine Datenbank", "mit einer Datenbankverbindung"},
		{"las migraciones", "una migración"},
		{"les déploiements", "le déploiement"},
		{"серверами", "сервер"},
		{"bir sunucu", "bu sunucuların"},
		{"किताबें", "किताबों"},
		{"ฐานข้อมูล", "สำรองฐานข้อมูลทุกวัน"},
		{"cơ sở dữ liệu", "sao lưu cơ sở dữ liệu"},
		{"토큰은", "토큰에서"},
		{"設定を変更", "設定の変更です"},
	} {
		var shared, total float32
		for _, token := range tokensOf(pair[0]) {
			total += token.Weight
			if slices.ContainsFunc(tokensOf(pair[1]), func(other Token) bool { return other.Term == token.Term }) {
				shared += token.Weight
			}
		}
		if !(shared/total >= 0.4) {
			t.Errorf("%q finds %.2f of its weight in %q", pair[0], shared/total, pair[1])
		}
	}
}

func TestDistinctive(t *testing.T) {
	check := func(words string, want bool) {
		for word := range strings.FieldsSeq(words) {
			if got := slices.ContainsFunc(tokensOf(word), func(token Token) bool { return token.Distinction != Ordinary }); got != want {
				t.Errorf("%s: distinctive = %v", word, got)
			}
		}
	}
	check("E0382 TS2345 ORA-00942 CVE-2024-3094 0x80070005 ECONNRESET queue/drain.go billing/main.go drain.go leaseTable MAX_IDLE_CONNS server.tls.ciphers 9fceb02 /api/v2/refunds", true)
	check("IOException NullPointerException TypeError README.md docs/README.md main.go src/index.ts package.json JavaScript GitHub and/or e.g. sha256 utf8 2026-03-01 500ms ENOUGH example.com java.util.concurrent.FutureTask FileSystem parentId isEnabled well-known", false)
}

func TestStopWordsAndRarity(t *testing.T) {
	for word, want := range map[string]bool{"the": true, "und": true, "avec": true, "그리고": true, "это": true, "die": false, "pod": false, "os": false, "server": false} {
		if IsStopWord(word) != want {
			t.Errorf("IsStopWord(%q) = %v", word, !want)
		}
	}
	previous := -1.0
	for _, word := range []string{"The", "fixed", "requests", "jwt", "idempotency", "leaseTable"} {
		if rarity := Rarity(word); rarity <= previous || rarity > 1 {
			t.Errorf("Rarity(%q) = %v, after %v", word, rarity, previous)
		}
		previous = Rarity(word)
	}
}

func FuzzAnalyze(f *testing.F) {
	for _, seed := range []string{"a_b::c/d.e-F9", "ｻｰﾊﾞｰ를 ㈜한글", "น้ำ\u200d", "ﷺ \xf0\x28", "và của tôi đã", "İI\u0307_ᾈ", "ŀ.ͺ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tokens := tokensOf(text)
		for _, token := range tokens {
			if token.Start < 0 || token.Start >= token.End || int(token.End) > len(text) ||
				!(token.Weight > 0) || token.Rarity <= 0 || token.Rarity > 1 || token.Term >= 1<<TermBits {
				t.Fatalf("bad token %+v", token)
			}
		}
		if again := tokensOf(text); !slices.Equal(tokens, again) {
			t.Fatal("the cache changed the tokens")
		}
	})
}

func TestTheUsageTableIsRead(t *testing.T) {
	for term, usage := range usages() {
		if usage.Rate < LeastRate/2 || usage.Rate > 0.2 || usage.Spread < 0 || usage.Spread > 5 {
			t.Fatalf("term %d has the usage %+v", term, usage)
		}
	}
	// These are spelled as the present analysis spells its terms.
	for _, word := range []string{"simplified", "исправление", "测试", "수정", "Änderung"} {
		if !slices.ContainsFunc(tokensOf(word), func(token Token) bool { return token.Words > 0.3 && usages()[token.Term].Rate > 0 }) {
			t.Errorf("%s is not in the table", word)
		}
	}
}

func TestTopicality(t *testing.T) {
	for text, hasTopic := range map[string]bool{
		"ok, go ahead": false, "rename that and commit it": false, "请继续": false, "Исправь тесты": false,
		"Send invoices to the warehouse": true, "优惠券过期之后没有退回": true, "Добавь пагинацию в список заказов": true,
	} {
		if got := Topicality(text); got >= 1.5 != hasTopic {
			t.Errorf("%q has a topicality of %v", text, got)
		}
	}
}
