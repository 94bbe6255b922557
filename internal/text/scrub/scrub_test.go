package scrub

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/text/wording"
)

// random makes the tests' secrets, so that the repository holds none for a scanner to find.
func random(alphabet string, size int) string {
	chance := rand.New(rand.NewPCG(uint64(size), uint64(len(alphabet))))
	out := make([]byte, size)
	for i := range out {
		out[i] = alphabet[chance.IntN(len(alphabet))]
	}
	return string(out)
}

func mixed(size int) string { return random(letterBytes+digitBytes, size) }
func hex(size int) string   { return random(digitBytes+"abcdef", size) }

func TestTokensAreFoundWhereverTheyStand(t *testing.T) {
	tokens := map[string]string{
		"GitHub":       "ghp_" + mixed(36),
		"GitHub, fine": "github_pat_" + mixed(22) + "_" + mixed(59),
		"GitLab":       "glpat-" + mixed(20),
		"AWS":          "AKIA" + random(upperBytes+"234567", 16),
		"Google":       "AIza" + mixed(35),
		"Slack":        "xoxb-" + random(digitBytes, 12) + "-" + random(digitBytes, 13) + "-" + mixed(24),
		"Stripe":       "sk_live_" + mixed(24),
		"Vault":        "hvs." + mixed(95),
		"npm":          "npm_" + mixed(36),
		"Hugging Face": "hf_" + random(letterBytes, 34),
		"OpenAI":       "sk-proj-" + mixed(74) + "T3BlbkFJ" + mixed(74),
		"Anthropic":    "sk-ant-api03-" + mixed(93) + "AA",
		"other models": "sk-or-v1-" + hex(64),
		"JWT":          "eyJ" + mixed(33) + ".eyJ" + mixed(900) + "." + mixed(43),
	}
	places := []string{
		"%s", "use %s now", "TOKEN=%s\n", `{"t":"%s"}`, "(%s)", "It is %s.", "%s, then", "키는 %s입니다", "?t=%s&x=1", `a\n%s\nb`,
		"<v>%s</v>", "`%s`", "a\r\n%s\r\n",
	}
	for name, token := range tokens {
		for _, place := range places {
			if got, want := Secrets(fmt.Sprintf(place, token)), fmt.Sprintf(place, Mask); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}

func TestSecretsKnownByTheirPlace(t *testing.T) {
	for _, c := range [][2]string{
		{"postgres://app:%s@db.internal:5432/shop", "hunter"},
		{"redis://:%s@cache", "p@ss:w0rd"},
		{"amqp://me@corp.test:%s@mq/", "a/b+c#1"},
		{`{"password": "%s"}`, "letmein"},
		{`{\"password\": \"%s\"}`, "letmein"},
		{"DB_PASSWORD=%s ./run", "letmein"},
		{"DB_PASS=%s", "Tr0ub4dor"},
		{"  password: %s\n", "SuperSecret123!"},
		{"jdbc:mysql://db/x?user=a&password=%s&ssl=1", "s3cr3tvalue"},
		{"aws_secret_access_key = %s", mixed(18) + "/" + mixed(21)},
		{"Authorization: Bearer %s", mixed(40)},
		{"Authorization: Basic %s", base64.StdEncoding.EncodeToString([]byte("admin:opensesame"))},
		{"curl -s -u %s https://ci.test/job", "deploy:" + mixed(12)},
		{`api_key = "%s"`, hex(32)},
		{"X-Api-Key: %s", mixed(32)},
		{"HEROKU_API_KEY=%s", hex(8) + "-" + hex(4) + "-4a1b-9c2d-" + hex(12)},
		{"datadog_app: %s", hex(40)},
	} {
		got, want := Secrets(fmt.Sprintf(c[0], c[1])), fmt.Sprintf(c[0], Mask)
		if got != want || Secrets(got) != got {
			t.Errorf("got %q, then %q, want %q", got, Secrets(got), want)
		}
	}
}

func TestPrivateKeysGoAndLinesStay(t *testing.T) {
	begin, end := "-----BEGIN RSA "+"PRIVATE KEY-----", "-----END RSA "+"PRIVATE KEY-----"
	body := []string{mixed(64), mixed(63) + "/", mixed(10) + "=="}
	for name, text := range map[string]string{
		"file":      begin + "\n" + strings.Join(body, "\n") + "\n" + end,
		"CRLF":      begin + "\r\n" + strings.Join(body, "\r\n") + "\r\n" + end,
		"YAML":      begin + "\n    " + strings.Join(body, "\n    ") + "\n    " + end,
		"JSON":      begin + `\n` + strings.Join(body, `\n`) + `\n` + end,
		"encrypted": begin + "\nProc-Type: 4,ENCRYPTED\n\n" + strings.Join(body, "\n") + "\n" + end,
		"cut short": begin + "\n" + strings.Join(body[:2], "\n"),
	} {
		text = "before\n" + text + "\nafter"
		got := Secrets(text)
		for _, line := range body {
			if strings.Contains(got, line[:10]) {
				t.Errorf("%s: part of the key is left in %q", name, got)
			}
		}
		if strings.Count(got, "\n") != strings.Count(text, "\n") || !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "\nafter") {
			t.Errorf("%s: the lines around the key changed: %q", name, got)
		}
	}
}

func TestOrdinaryTextStaysByteForByte(t *testing.T) {
	uuid := hex(8) + "-" + hex(4) + "-4a1b-9c2d-" + hex(12)
	for _, text := range []string{
		"", "Rotate the signing key, then refresh every token.\r\nThe password: required for admins.\n",
		"Fixed the auth bug in commit " + hex(40), "see github.com/sourcegraph/conc/commit/" + hex(40),
		"Fixed the API, " + hex(40), "cache key: " + hex(64), "idempotency_key=" + uuid, "request " + uuid,
		"integrity sha512-" + mixed(86) + "==", "key := sha256.Sum256(data)", "token = utf8.RuneError,", "like s.ReadUint16LengthPrefixed does",
		"password = os.Getenv(\"DB_PASSWORD\")", "password: ${DB_PASSWORD}", "Password: cfg.Password2,", "if password == other1 {",
		`const keyPassword = "ssl.keystore.password"`, "postgres://app:${PASS}@db", "http://localhost:4873/@scope/pkg",
		"ssh://git@host.test:22/repo", "https://host.test:8443?to=me@corp.test", "Send a Bearer token-in-the-header.",
		"task-" + hex(32), "key=fs.s3a.multipart.size", "api: v1beta1-deprecated",
		`if strings.HasPrefix(s, "-----BEGIN ` + `PRIVATE KEY-----") { return parse(s) }`,
		"## Dependency Results\n\nAll three passed.\n", "## Role\n\nAdmin\n\n## Task\n\nShip it", "### [Code] review\n> looks fine\n",
		"Coverage rose to 85% (17/20).\nLatency fell 3%.", "old\rMac\rlines\r", "a[#1] = b[=2]", strings.Repeat("=", 200),
		"/usr/" + strings.Repeat("local/lib/python3/site-packages/", 8), "invalid \xff\xfe bytes",
	} {
		if got := Text(text); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
}

func TestNoiseGoes(t *testing.T) {
	blob := base64.StdEncoding.EncodeToString([]byte(mixed(400)))
	var wrapped string
	for rest := blob; rest != ""; rest = rest[min(76, len(rest)):] {
		wrapped += rest[:min(76, len(rest))] + "\r\n"
	}
	for _, c := range [][2]string{
		{"\x1b[1;31merror\x1b[0m: \x1b]0;title\x07no\x1b(B", "error: no"},
		{`{"log":"\u001b[32mok\u001b[0m"}`, `{"log":"ok"}`},
		{"ghp_\x1b[1m" + mixed(36), Mask},
		{"logo data:image/png;base64," + blob + " end", "logo data:image/png;base64,[…] end"},
		{"mail\r\n" + wrapped + "Done", "mail\r\n[…]\r\nDone"},
		{"go\n\rpull:  1%|▏   | 1/90\rpull: 50%|██  | 45/90\rpull: 100%|████| 90/90\ndone", "go\n\rpull: 100% 90/90\ndone"},
		{"Receiving: 1% (1/90)\rReceiving: 50% (45/90)\rReceiving: 100% (90/90), done.\n", "Receiving: 100% (90/90), done.\n"},
		{"[=>    ] 10%\n[===>  ] 60%\n[======] 100%\nfailed", " 100%\nfailed"},
		{"⠋ linking\r⠙ linking\r⠹ linking\rlinked\n", "⠹ linking\rlinked\n"},
		{"Go ████ 60%\nRust ██ 30%\n", "Go 60%\nRust 30%\n"},
	} {
		if got := Text(c[0]); got != c[1] {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}

// Rules are compiled when first needed, so a release of the rule set that does not fit must fail here.
func TestEveryRuleCompiles(t *testing.T) {
	set, assigning := rules(), 0
	for _, r := range set.Rules {
		if r.pattern().NumSubexp() < r.SecretGroup || len(r.Keywords) == 0 {
			t.Errorf("rule %s can never match", r.ID)
		}
		for _, a := range r.Allowlists {
			a.patterns()
		}
		if r.assigns {
			assigning++
		}
	}
	for _, r := range set.commands {
		if r.Keywords[0] != "curl" {
			t.Errorf("rule %s is for a command that findInCommands does not look for", r.ID)
		}
	}
	if len(set.Rules) < 200 || assigning < 80 || len(set.Allowlist.patterns()) == 0 {
		t.Errorf("%d rules, %d of them for assignments: has the format changed?", len(set.Rules), assigning)
	}
}

func TestVersionFollowsTheRuleSetAndTheWording(t *testing.T) {
	release, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Version}}", "github.com/zricethezav/gitleaks/v8").Output()
	if err != nil {
		t.Fatal(err)
	}
	if want := "gitleaks-" + strings.TrimSpace(string(release)) + "+"; !strings.HasPrefix(Version, want) {
		t.Errorf("Version is %q, want it to start with %q", Version, want)
	}
	const known = "bf028342"
	if got := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, fixedLines, wording.Labels))); got != known {
		t.Errorf("the wording that marks an echo has changed: raise Version, and set known to %q", got)
	}
}

func FuzzScrub(f *testing.F) {
	for _, seed := range []string{"key=" + mixed(30), "## Role\\n\\n> x\"", "### [Code] a\n> b\n> **Relevance: 1%**", "a://b:c@d", "\r[=> ] 1%\r", `\n..........`,
		"mysql -p'a' --token b", "- name: PASSWORD\n  value: a", "kind: Secret\ndata:\n  a: b", "Cookie: a=b", "echo a | sudo -S", "<pwd>a</pwd>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := Secrets(text); strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("the lines of %q moved: %q", text, got)
		}
		if got := Text(text); strings.Contains(got, "\x1b") {
			t.Errorf("an escape is left in %q", got)
		}
	})
}

func BenchmarkText(b *testing.B) {
	fill := func(unit string, size int) string { return strings.Repeat(unit, size/len(unit)+1)[:size] }
	for _, c := range []struct{ name, text string }{
		{"1KB/prose", fill("The access token expires after an hour, so the API asks for a new key. ", 1<<10)},
		{"1KB/log", fill("2026-03-01T10:00:00Z WARN at org.example.auth.KeyProvider.load(KeyProvider.java:88) task_0042_m_0007\n", 1<<10)},
		{"1MB/base64", mixed(1 << 20)},
		{"1MB/secrets", fill("api_key="+mixed(32)+"\n", 1<<20)},
		{"1MB/keywords", fill("key1token=sk-", 1<<20)},
		{"1MB/headings", fill("### [Code] ", 1<<20)},
		{"1MB/entries", fill("### [Code] a\n", 1<<20)},
		{"1MB/urls", fill("://a:", 1<<20)},
		{"1MB/curl", fill("curl -u a:", 1<<20)},
		{"1MB/names", fill("password=", 1<<20)},
		{"1MB/quotes", fill(`token:"a'b\"`, 1<<20)},
		{"1MB/pairs", fill("name: password ", 1<<20)},
		{"1MB/options", fill("mysql --pass x ", 1<<20)},
		{"1MB/pipes", fill("echo:", 1<<20)},
		{"1MB/cookies", fill("cookie=a", 1<<20)},
		{"1MB/manifests", fill("kind: Secret\n", 1<<20)},
		{"1MB/compact", fill(`"kind":"Secret",`, 1<<20)},
		{"1MB/backslashes", "password='" + fill(`\`, 1<<20)},
		{"1MB/colours", fill("\x1b[1mx", 1<<20)},
		{"1MB/progress", fill("\r 5%|█  | 1/20", 1<<20)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				Text(c.text)
			}
		})
	}
}
