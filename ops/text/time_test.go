package text

import (
	"strings"
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	berlin := time.FixedZone("CET", 3600)
	now := time.Date(2030, 1, 2, 3, 0, 0, 0, berlin)
	for typed, want := range map[string]string{
		"now":                       "2030-01-02T03:00:00+01:00",
		"20m":                       "2030-01-02T02:40:00+01:00",
		" 1d2h ago ":                "2030-01-01T01:00:00+01:00",
		"-90s":                      "2030-01-02T02:58:30+01:00",
		"02:15":                     "2030-01-02T02:15:00+01:00",
		"2:15":                      "2030-01-02T02:15:00+01:00",
		"03:01":                     "2030-01-01T03:01:00+01:00",
		"02:15:07":                  "2030-01-02T02:15:07.999+01:00",
		"2030-01-01 23:10":          "2030-01-01T23:10:00+01:00",
		"2030-01-01t23:10:05z":      "2030-01-01T23:10:05.999Z",
		"2030-01-01T23:10Z":         "2030-01-01T23:10:00Z",
		"2030-01-01T23:10:05.25Z":   "2030-01-01T23:10:05.25Z",
		"2030-01-01T18:10:05-05:00": "2030-01-01T18:10:05.999-05:00",
	} {
		if got, err := ParseTime(typed, now); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%q is %s (%v), want %s", typed, got.Format(time.RFC3339Nano), err, want)
		}
	}
	for typed, want := range map[string]string{
		"": "not a time", "20": "not a time", "25:00": "not a time", "yesterday": "not a time",
		"2030-01-02T03:00:00Z": "in the future",
	} {
		if _, err := ParseTime(typed, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", typed, err, want)
		}
	}
}
