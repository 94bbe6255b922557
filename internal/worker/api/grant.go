package api

import (
	"net/http"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// What a route may need in place of a verb. One that says nothing is closed to tokens.
const (
	theKey   gate.Verb = ""
	anyToken gate.Verb = "any"
)

func forbidden(format string, args ...any) error {
	return newProblem(http.StatusForbidden, "forbidden", format, args...)
}

// checkPath refuses a request whose route, session or claim is beyond its token. What its body names is for its handler.
func (r request) checkPath(needs gate.Verb) error {
	switch {
	case r.grant.Unlimited, needs == anyToken:
		return nil
	case needs == theKey:
		return forbidden("this route is about every session, so it needs the worker's --api-token itself")
	}
	if err := r.checkVerb(needs); err != nil {
		return err
	}
	if claim := r.PathValue("claim"); claim != "" {
		session, err := pipeline.SessionOfClaim(claim)
		if err != nil {
			return err
		}
		return r.checkSessions(session)
	}
	if r.session != "" {
		return r.checkSessions(r.session)
	}
	return nil
}

func (r request) checkVerb(verb gate.Verb) error {
	if !r.grant.Allows(verb) {
		return forbidden("the token does not allow %s: make one that has it in --allow", verb)
	}
	return nil
}

func (r request) checkSessions(sessions ...string) error {
	for _, session := range sessions {
		if !r.grant.Opens(session) {
			return forbidden("the token does not open the session %.140q: make one that has it as a --session", session)
		}
	}
	return nil
}

// checkScopes refuses a decoded body that names a shared session beyond the token.
func (r request) checkScopes(body any) error {
	switch body := body.(type) {
	case event.Task:
		return r.checkSessions(body.Scopes...)
	case event.SearchRequest:
		return r.checkSessions(body.Scopes...)
	case event.LearningsRequest:
		return r.checkSessions(body.Scopes...)
	}
	return nil
}

// confine gives a claim the token's sessions, unless it asks for fewer.
func (r request) confine(claim event.ClaimRequest) (event.ClaimRequest, error) {
	if r.grant.Unlimited {
		return claim, nil
	}
	if len(claim.Sessions) == 0 {
		claim.Sessions = r.grant.Sessions
	}
	if err := r.checkSessions(claim.Sessions...); err != nil {
		return claim, err
	}
	if claim.Session != "" {
		return claim, r.checkSessions(claim.Session)
	}
	if len(claim.Sessions) == 1 && !strings.HasSuffix(claim.Sessions[0], "*") {
		claim.Session = claim.Sessions[0] // only its own shard is asked, and only_new has its session
	}
	return claim, nil
}

// reportFor leaves the briefed tasks out of a report, unless the token may read them. Those of a shared session are in any.
func (r request) reportFor(report event.Forgotten) event.Forgotten {
	isShared := strings.HasPrefix(r.session, subject.ScopePrefix)
	if !r.grant.Allows(gate.Read) || isShared && !r.grant.Opens("*") {
		report.BriefedOmitted += len(report.Briefed)
		report.Briefed = []string{}
	}
	return report
}
