package claims

import (
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// readRequest reads the body of brief.claim, or of brief.claim.<session>, to which permissions can confine an agent.
func readRequest(session string, body []byte) (event.ClaimRequest, error) {
	request, err := event.DecodeClaimRequest(body)
	if err != nil {
		return request, err
	}
	if session == "" {
		return request, checkOnlyNew(request)
	}
	if err := subject.CheckSession(session); err != nil {
		return request, &event.Error{Code: "invalid_session", Message: err.Error()}
	}
	if request.Session != "" && request.Session != session {
		return request, &event.Error{Code: "session_mismatch", Message: "session contradicts the subject's session: leave it out, or make them the same"}
	}
	request.Session = session
	return request, nil
}

// checkOnlyNew keeps a claim for some sessions from making a queue pass over the tasks of all.
func checkOnlyNew(request event.ClaimRequest) error {
	if request.OnlyNew && request.Session == "" && len(request.Sessions) > 0 {
		return &event.Error{Code: "invalid_field", Message: "only_new is for one session or for all: name the session"}
	}
	return nil
}

// wantedSessions returns those that a claim takes tasks from.
func wantedSessions(request event.ClaimRequest) subject.Patterns {
	allowed := subject.Patterns(request.Sessions)
	if len(allowed) == 0 {
		allowed = subject.Patterns{"*"}
	}
	switch {
	case request.Session == "":
		return allowed
	case allowed.Match(request.Session):
		return subject.Patterns{request.Session}
	}
	return nil
}

// confine takes the scopes that a claim may not read out of its task, so that the agent's own searches can use the rest.
func confine(task event.Task, request event.ClaimRequest) (event.Task, error) {
	if len(request.Sessions) == 0 {
		return task, nil
	}
	var allowed []string
	warnings := slices.Clone(task.Warnings)
	for _, scope := range task.Scopes {
		if subject.Patterns(request.Sessions).Match(scope) {
			allowed = append(allowed, scope)
		} else {
			warnings = append(warnings, event.Warning{Code: "invalid_scope", Message: fmt.Sprintf(
				"the scope %.140q was not searched: add it to the sessions of the claim, or of its token", scope)})
		}
	}
	if len(allowed) == len(task.Scopes) {
		return task, nil
	}
	task.Scopes = allowed
	task, err := withEdits(task)
	task.Warnings = warnings
	return task, err
}

// SessionOf returns the session that a claim's token is for.
func SessionOf(claim string) (string, error) {
	t, err := parseToken(claim)
	return t.session, err
}
