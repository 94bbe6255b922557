package gate

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// Verb is something that a token may allow in its sessions.
type Verb string

// The verbs.
const (
	Read   Verb = "read"
	Write  Verb = "write"
	Claim  Verb = "claim"
	Forget Verb = "forget"
)

// Verbs lists them all.
var Verbs = []Verb{Read, Write, Claim, Forget}

// audience keeps out the tokens that another service has signed with the same key.
const audience = "taskbrief"

var (
	// ErrExpired is for a token that was good.
	ErrExpired = errors.New("the token has expired: make another with worker token")
	errUnknown = errors.New("send the worker's --api-token, or a token that worker token made from it, in the header Authorization, after the word Bearer")
)

// Grant is what a request may do. Its zero value allows nothing.
type Grant struct {
	Sessions subject.Patterns `json:"sessions"`
	Allow    []Verb           `json:"allow"`
	// Unlimited is for the key itself, and for an API that has none. No token can say so.
	Unlimited bool `json:"-"`
}

// Allows reports whether the grant has a verb.
func (g Grant) Allows(verb Verb) bool { return g.Unlimited || slices.Contains(g.Allow, verb) }

// Opens reports whether the grant has a session, or all that a pattern names.
func (g Grant) Opens(session string) bool { return g.Unlimited || g.Sessions.Match(session) }

type tokenClaims struct {
	Grant
	jwt.RegisteredClaims
}

// Sign returns a JSON Web Token, which every worker that has the key can check.
func Sign(key string, grant Grant, expires time.Time) (string, error) {
	claims := tokenClaims{grant, jwt.RegisteredClaims{Audience: jwt.ClaimStrings{audience}, ExpiresAt: jwt.NewNumericDate(expires)}}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key))
}

// GrantOf returns what a request's Authorization header allows.
func GrantOf(r *http.Request, key string) (Grant, error) {
	if key == "" || Bears(r, key) {
		return Grant{Unlimited: true}, nil
	}
	var claims tokenClaims
	_, err := jwt.ParseWithClaims(bearerOf(r), &claims, func(*jwt.Token) (any, error) { return []byte(key), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired(), jwt.WithAudience(audience))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Grant{}, ErrExpired
	case err != nil || len(claims.Sessions) == 0: // a claim takes no sessions to mean any
		return Grant{}, errUnknown
	}
	return claims.Grant, nil
}
