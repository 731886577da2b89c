package text

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSafeSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for raw, want := range map[string]string{
		"größe 名前":       "größe 名前",
		"a\x1b[2Jb\n":    `a\x1b[2Jb\x0a`,
		"a\u202eb\u009b": `a\u202eb\u009b`,
		"a\xffb":         `a\xffb`,
	} {
		if got := Safe(raw); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSafeJSONKeepsTheMeaning(t *testing.T) {
	const raw = "a\u202eb\u009b\x7fü\U000e0041"
	encoded, _ := json.Marshal(raw)
	safe := SafeJSON(encoded)
	var back string
	if err := json.Unmarshal(safe, &back); err != nil || back != raw || Safe(string(safe)) != string(safe) {
		t.Errorf("got %s, which reads as %q (%v)", safe, back, err)
	}
}

func TestRedactHidesPasswordsAndNothingElse(t *testing.T) {
	for raw, want := range map[string]string{
		"amqp://app:s3cret@mq1:5672/%2f":            "amqp://app:***@mq1:5672/%2f",
		"bad URI amqp://app:p@ss/w@mq1 here":        "bad URI amqp://app:***@mq1 here",
		"http://a:one@mq1,http://b:two@mq2":         "http://a:***@mq1,http://b:***@mq2",
		"http://ops@mq1:15672,http://ops@mq2:15672": "http://ops@mq1:15672,http://ops@mq2:15672",
		"amqps://mq1?verify=1&password=key&x=1":     "amqps://mq1?verify=1&password=***&x=1",
		"http://mq1:15672 leads to rabbit@mq1":      "http://mq1:15672 leads to rabbit@mq1",
		`{"uri":"amqp://a:b\"c@mq1","n":"x@y"}`:     `{"uri":"amqp://a:***@mq1","n":"x@y"}`,
		`{"uri":"amqp://h?password=a\"b","n":"1"}`:  `{"uri":"amqp://h?password=***","n":"1"}`,
	} {
		if got := Redact(raw); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCommandReadsBackAsTheSameWords(t *testing.T) {
	words := []string{"ssh", "", "#a", "it's", "$(x) `y`", "~", "a\nb", "größe"}
	if back, err := Words(Command(words...)); err != nil || !slices.Equal(back, words) {
		t.Errorf("got %q, %v", back, err)
	}
}

func TestFigures(t *testing.T) {
	got := []string{
		Count(1, "policy"), Count(12408, "policy"),
		Duration(40 * time.Second), Duration(200 * time.Second), Duration(76 * time.Hour),
		List([]string{"a", "b", "c"}, 3), List([]string{"a", "b", "c"}, 1),
	}
	if want := "1 policy|12,408 policies|40s|3m20s|3d4h|a, b and c|a and 2 more"; strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}
