package event

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

func TestWaitSpellings(t *testing.T) {
	for want, spellings := range map[Wait][]string{
		{}:                        {`false`, `null`, `""`, `"no"`, `0`},
		{Enabled: true}:           {`true`, `"True"`, `"yes"`, `1`},
		{true, 90 * time.Minute}:  {`"90m"`, `"1h30m0s"`, `"1.5h"`, `" 90 Minutes "`, `"1 hr, 30 mins"`, `"PT1H30M"`, `5400`, `"5400"`},
		{true, 2 * duration.Day}:  {`"2d"`, `"2 days"`, `"P2D"`, `"P1DT24H"`},
		{true, time.Second}:       {`"1s"`, `1.0`},
		{true, 2 * time.Second}:   {`2`, `"PT2"`},
		{true, 90 * duration.Day}: {`"3 months"`},
	} {
		for _, spelling := range spellings {
			task, err := DecodeTask([]byte(`{"id":"b","subject":"B","waitForDependencies":` + spelling + `}`))
			if err != nil || task.WaitForDependencies != want || len(task.Warnings) > 0 {
				t.Errorf("%s: got %+v, %v, %v", spelling, task.WaitForDependencies, task.Warnings, err)
			}
		}
		var again Wait
		if encoded, _ := json.Marshal(want); json.Unmarshal(encoded, &again) != nil || again != want {
			t.Errorf("%+v came back from %s as %+v", want, encoded, again)
		}
	}
	for _, unusable := range []string{`"soon"`, `"-5m"`, `-5`, `"0s"`, `"P1M"`, `"1h30"`, `"99999d"`, `1e999`, `"NaN"`, `{"a":1}`, `["a"]`} {
		task, err := DecodeTask([]byte(`{"id":"b","subject":"B","depends_on":"a","wait_for_dependencies":` + unusable + `}`))
		encoded, _ := task.MarshalJSON()
		if err != nil || task.Waits() || len(task.Warnings) != 1 || !strings.Contains(string(encoded), unusable) {
			t.Errorf("%s: got %s, %v, %v", unusable, encoded, task.Warnings, err)
		}
	}
}

func TestOnlyAFailureCanBeNotFinal(t *testing.T) {
	for fields, want := range map[string]bool{
		`"error":"no"`: true, `"error":"no","final":false`: false, `"error":"no","final":"false"`: false,
		`"error":"no","final":{"answer":1}`: true, `"final":false`: true,
	} {
		if result, err := DecodeResult([]byte(`{"task_id":"a",` + fields + `}`)); err != nil || result.IsFinal() != want {
			t.Errorf("%s: got %t, %v", fields, result.IsFinal(), err)
		}
	}
}
