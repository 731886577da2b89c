package cluster

import (
	"encoding/json"
	"testing"
)

func TestAnOptReadsWhatTheStandardLibraryDoes(t *testing.T) {
	for _, value := range []string{
		`0`, `-0`, `-12`, `1.0`, `1e3`, `9223372036854775807`, `9223372036854775808`, `null`, `true`, `[]`, `{}`,
		`""`, `"12"`, `"undefined"`, `"é"`, `"a\"b\u00e9"`, "\"\xff\"",
	} {
		readsAlike[int64](t, value)
		readsAlike[string](t, value)
	}
}

func readsAlike[T comparable](t *testing.T, value string) {
	var plain T
	var got, want Opt[T]
	if json.Unmarshal([]byte(value), &plain) == nil && value != "null" {
		want = Known(plain)
	}
	if err := json.Unmarshal([]byte(" "+value+" "), &got); err != nil || got != want {
		t.Errorf("%s as %T is %v (%v), want %v", value, plain, got, err, want)
	}
}
