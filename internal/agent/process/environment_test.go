package process

import (
	"slices"
	"testing"
)

func TestEnvironments(t *testing.T) {
	all := []string{
		"PATH=/x/bin", "KEYBOARD=us", "TOKENIZERS_PARALLELISM=1", "NPM_TOKEN=n", "OPENAI_API_KEY=o", "ANTHROPIC_CUSTOM_HEADERS=h",
		"gemini_apikey=g", "PGPASSWORD=p", "COPY=Bearer sk-12345678", "TASKBRIEF_NATS=nats://a:b@c", "NATS_URL=u",
	}
	if got, want := WithoutOwn(all, nil), all[:9]; !slices.Equal(got, want) {
		t.Errorf("WithoutOwn = %q, want %q", got, want)
	}
	if got, want := WithoutSecrets(all, []string{"NPM_TOKEN"}, "sk-12345678", "x", ""), all[:4]; !slices.Equal(got, want) {
		t.Errorf("WithoutSecrets = %q, want %q", got, want)
	}
	if WithoutOwn([]string{"NATS_URL=u"}, nil) == nil {
		t.Error("an empty environment is nil, which a command reads as the agent's whole one")
	}
}
