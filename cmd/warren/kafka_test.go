package main

import (
	"os"
	"strings"
	"testing"
)

func TestKafkaPlanReadsAPipeAndNeverOverwritesAMapUnread(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	const export = `{"vhosts": [{"name": "/"}],
		"exchanges": [{"vhost": "/", "name": "news", "type": "fanout"}], "queues": [{"vhost": "/", "name": "mail"}],
		"bindings": [{"vhost": "/", "source": "news", "destination": "mail", "destination_type": "queue"}]}`
	for _, c := range []struct {
		flags, says string
		code        int
	}{
		{"--write-map m.toml --brokers ignored:9092", "Wrote m.toml", 0},
		{"--write-map m.toml", "m.toml exists", 2},
		{"--write-map m.toml --map m.toml --markdown", "```mermaid", 0},
		{"--json", `"moves_with": "news"`, 0},
		{"--window 1s", "a live cluster", 2},
		{"--vhost other", `has no vhost "other"`, 2},
	} {
		code, out, errs := runPiped(t, export, "kafka plan - "+c.flags)
		if code != c.code || !strings.Contains(out+errs, c.says) {
			t.Errorf("with %s it exits %d:\n%s%s", c.flags, code, out, errs)
		}
	}
	if written, err := os.ReadFile("m.toml"); !strings.Contains(string(written), "topic = 'news'") {
		t.Errorf("the map file has %q, %v", written, err)
	}
}
