package inspector

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/worker/gate"
)

const (
	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	passLifetime = 12 * time.Hour
)

// ownPage matches the addresses that a login may lead on to.
var ownPage = regexp.MustCompile(`^/[a-z]*(\?[!-~]*)?$`)

// guard sets the headers of every answer, and refuses a Host that is not ours, and another user.
func (i *inspector) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store") // an erased text must not live on in a cache
		if !gate.KnowsHost(r.Host, i.Token, i.Hosts) {
			http.Error(w, "The inspector does not answer to this host name. Use localhost, or start the worker with "+
				"--inspector-token and the name in --inspector-hosts.", http.StatusForbidden)
			return
		}
		if err := gate.CheckUser(r, i.Token); err != nil {
			http.Error(w, "Refused: "+err.Error()+". To share the inspector, start the worker with --inspector-token.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// admits reports whether a request holds the token, or a pass that a login gave for it.
func (i *inspector) admits(r *http.Request) bool {
	if i.Token == "" || gate.Bears(r, i.Token) {
		return true
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return false
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	expires, err := strconv.ParseInt(text, 10, 64)
	return err == nil && time.Now().Unix() < expires && hmac.Equal([]byte(cookie.Value), []byte(i.pass(expires)))
}

// pass is signed with the token, so it holds on every worker that has it, and ends when the token is changed.
func (i *inspector) pass(expires int64) string {
	text := strconv.FormatInt(expires, 10)
	signature := hmac.New(sha256.New, []byte(i.Token))
	signature.Write([]byte(text))
	return text + "." + hex.EncodeToString(signature.Sum(nil))
}

// cookieName holds the port, because a browser shares cookies between the workers on one host.
func cookieName(r *http.Request) string { return "taskbrief" + (&url.URL{Host: r.Host}).Port() }

type loginPage struct {
	Next  string
	Wrong bool
}

func (i *inspector) askForToken(w http.ResponseWriter, page loginPage) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	i.render(w, http.StatusUnauthorized, "login", page)
}

// login takes the token from a form's body only, so that it is never in a URL.
func (i *inspector) login(w http.ResponseWriter, r *http.Request) {
	if err := readForm(w, r); err != nil {
		i.renderError(w, err)
		return
	}
	next := r.PostFormValue("next")
	if !ownPage.MatchString(next) {
		next = "/"
	}
	if i.Token == "" || !gate.IsToken(r.PostFormValue("token"), i.Token) {
		i.askForToken(w, loginPage{Next: next, Wrong: true})
		return
	}
	setPass(w, r, i.pass(time.Now().Add(passLifetime).Unix()), int(passLifetime.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func logout(w http.ResponseWriter, r *http.Request) {
	setPass(w, r, "", -1)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

func setPass(w http.ResponseWriter, r *http.Request, pass string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: pass, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https",
	})
}
