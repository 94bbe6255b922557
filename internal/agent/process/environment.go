package process

import (
	"regexp"
	"slices"
	"strings"
)

var (
	ownName    = regexp.MustCompile(`(?i)^(TASKBRIEF|NATS)_`)
	secretName = regexp.MustCompile(`(?i)^(OPENAI|ANTHROPIC)_|(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|CRED)S?(_|$)`)
)

// WithoutOwn returns an environment without the agent's own settings, which hold its NATS credentials.
// The variables named in keep stay.
func WithoutOwn(environment, keep []string) []string {
	return without(environment, keep, func(name, _ string) bool { return ownName.MatchString(name) })
}

// WithoutSecrets is [WithoutOwn], and also leaves out what is named like a secret or holds one of the given secrets.
func WithoutSecrets(environment, keep []string, secrets ...string) []string {
	const shortestSecret = 8 // a placeholder such as "x" would be found in PATH
	return without(environment, keep, func(name, value string) bool {
		return ownName.MatchString(name) || secretName.MatchString(name) || slices.ContainsFunc(secrets, func(secret string) bool {
			return len(secret) >= shortestSecret && strings.Contains(value, secret)
		})
	})
}

func without(environment, keep []string, drop func(name, value string) bool) []string {
	kept := []string{} // os/exec takes nil to mean everything
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(keep, name) || !drop(name, value) {
			kept = append(kept, variable)
		}
	}
	return kept
}
