package cluster

import (
	"strings"
	"testing"
)

func TestShortNodes(t *testing.T) {
	for names, want := range map[string]string{
		"rabbit@mq1.example.com rabbit@mq2.example.com": "mq1",
		"mq1@localhost mq2@localhost":                   "mq1",
		"mq1@localhost":                                 "mq1",
		"rabbit@10.0.0.1 rabbit@10.0.0.2":               "10.0.0.1",
		"rabbit@10.0.0.1":                               "10.0.0.1",
		"a@x a@y b@x":                                   "a@x",
	} {
		if all := strings.Fields(names); ShortNodes(all)[all[0]] != want {
			t.Errorf("%s: got %v, want %s first", names, ShortNodes(all), want)
		}
	}
}
