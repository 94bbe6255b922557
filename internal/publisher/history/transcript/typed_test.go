package transcript

import "testing"

func TestTypedKeepsOnlyTheUsersWords(t *testing.T) {
	for message, want := range map[string]string{
		"# Context from my IDE setup:\n## Open tabs:\n- a.go\n\n## My request:\nFix coupons":                                   "Fix coupons",
		"# Files mentioned by the user:\n## a.png: /a.png\n## My request:\nFix coupons":                                        "Fix coupons",
		"<in-app-browser-context source=\"ui\">\nurl\n</in-app-browser-context>\n## My request:\nFix coupons":                  "Fix coupons",
		"# Diff comments:\n## User Comment 1\nFile: a.go\nComment:\nRemove this\n\n## My request:\n":                           "Remove this",
		`# Response annotations:<response-annotations>[{"text":"a","annotation":"Why?"}]</response-annotations>## My request:`: "Why?",
		"# Background\nCoupons leak.\n## My request:\nFix them":                                                                "# Background\nCoupons leak.\n## My request:\nFix them",
		"Why? <pasted_content id=\"a1\">\nA trace\n</pasted_content id=\"a1\">":                                                "Why? A trace",
		`<send_user_message_question_reply>[{"question":"Which port?","answer":"8090"}]</send_user_message_question_reply>`:    "Which port? 8090",
		"<cross-session-message from=\"a\">\nIt timed out\n</cross-session-message>":                                           "",
		"Another Claude session sent a message:\n<agent-message>Hello</agent-message>\nWeigh it.":                              "",
		"<skills>Go</skills> and <skill>injected</skill>":                                                                      "<skills>Go</skills> and",
	} {
		if got := Typed(message); got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}
