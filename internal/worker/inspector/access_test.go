package inspector

import (
	"errors"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"
)

const token = "correct-horse-battery"

func TestOffLoopbackNeedsAToken(t *testing.T) {
	for _, ip := range []string{"0.0.0.0", "::", "192.0.2.1"} {
		if _, err := New(Config{Listener: &net.TCPAddr{IP: net.ParseIP(ip)}}); !errors.Is(err, ErrNeedsToken) {
			t.Errorf("%s: got %v", ip, err)
		}
	}
}

func TestWithoutATokenOnlyLoopbackHostsAreAnswered(t *testing.T) {
	b := newBed(t, Config{Hosts: []string{"briefs.example"}})
	for _, host := range []string{"localhost", "LOCALHOST.:1", "127.0.0.1:8090", "[::1]:8090", "[::1]"} {
		page := b.get("/try", "Host", host).is(http.StatusOK)
		if policy := page.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
	}
	for _, host := range []string{"", "briefs.example", "localhost.example", "127.0.0.1.example:8090", "192.0.2.1", "0.0.0.0:8090"} {
		b.get("/try", "Host", host).is(http.StatusForbidden)
	}
	b.send(http.MethodPost, "/try", nil, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
}

func TestATokenGuardsEveryPage(t *testing.T) {
	b := newBed(t, Config{Token: token, Hosts: []string{" https://Briefs.example:443/"}})
	for _, path := range []string{"/", "/session?session=s", "/brief?seq=1", "/document?session=s&id=1", "/find?q=s", "/waiting", "/rejection?seq=1", "/login", "/nowhere", "/try", "/try?token=" + token} {
		b.get(path).is(http.StatusUnauthorized).shows("Sign in").lacks("acme")
	}
	b.get("/try", "Authorization", "Bearer wrong").is(http.StatusUnauthorized)
	for host, status := range map[string]int{"briefs.example": 200, "192.0.2.1:8090": 200, "other.example": 403} {
		b.get("/try", "Authorization", "bearer "+token, "Host", host).is(status)
	}
}

func TestALoginGivesAPassThatEnds(t *testing.T) {
	b := newBed(t, Config{Token: token})
	login := func(token, next string) visit {
		return b.send(http.MethodPost, "/login", url.Values{"token": {token}, "next": {next}})
	}
	login("wrong", "/").is(http.StatusUnauthorized).shows("not the token")
	for next, want := range map[string]string{"/brief?seq=2": "/brief?seq=2", "//other.example": "/", `/\other.example`: "/", "https://other.example": "/"} {
		if got := login(token, next).is(http.StatusSeeOther).Header().Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
	pass := must(http.ParseSetCookie(login(token+"\n", "/").Header().Get("Set-Cookie")))
	if !pass.HttpOnly || strings.Contains(pass.Value, token) {
		t.Errorf("the cookie is %v", pass)
	}
	ours, theirs := inspector{Config: Config{Token: token}}, inspector{Config: Config{Token: "another"}}
	now := time.Now().Unix()
	for value, status := range map[string]int{pass.Value: 200, "9" + pass.Value: 401, ours.pass(now - 1): 401, theirs.pass(now + 3600): 401} {
		b.get("/try", "Cookie", pass.Name+"="+value).is(status)
	}
}

func TestSigningInAndOutBehindATLSProxy(t *testing.T) {
	b := newBed(t, Config{Token: token})
	worker := httptest.NewServer(b.pages)
	defer worker.Close()
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(must(url.Parse(worker.URL)))
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	defer proxy.Close()
	browser := proxy.Client()
	browser.Jar = must(cookiejar.New(nil))
	post := func(path string, form url.Values, status int) []*http.Cookie {
		t.Helper()
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, proxy.URL+path, strings.NewReader(form.Encode())))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", proxy.URL)
		answer, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		if answer.StatusCode != status {
			t.Errorf("%s ends in %d, want %d", path, answer.StatusCode, status)
		}
		return answer.Request.Response.Cookies()
	}
	if pass := post("/login", url.Values{"token": {token}, "next": {"/try"}}, http.StatusOK)[0]; !pass.Secure {
		t.Errorf("the pass may be sent without TLS: %v", pass)
	}
	post("/logout", nil, http.StatusUnauthorized)
}
