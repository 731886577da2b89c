package tui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
)

// recordedBroker answers as a cluster of two nodes without queues, of which the second may be down.
func recordedBroker(t *testing.T, secondRuns bool) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); {
		case strings.HasSuffix(r.URL.Path, "/overview"):
			fmt.Fprint(w, `{"rabbitmq_version": "4.2.5", "node": "rabbit@a"}`)
		case strings.HasSuffix(r.URL.Path, "/nodes"):
			fmt.Fprintf(w, `[{"name": "rabbit@a", "running": true}, {"name": "rabbit@b", "running": %v}]`, secondRuns)
		case strings.HasSuffix(r.URL.Path, "/whoami"):
			fmt.Fprint(w, `{"tags": ["administrator"]}`)
		default:
			fmt.Fprint(w, "[]")
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestGoldenContextsShowTheirHealthAndColour(t *testing.T) {
	gone := recordedBroker(t, true)
	gone.Close()
	file := &config.File{Contexts: map[string]config.Context{
		"old-dc": {URL: gone.URL}, "prod-us": {URL: recordedBroker(t, false).URL, Color: "red"},
		"staging": {URL: recordedBroker(t, true).URL},
	}}
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: file, Journal: t.TempDir()})
	s.press("C").see("old-dc ✕ does not answer", "prod-us ▲ 1 node down", "staging ✓ healthy")
	for i := range s.dialog().(*menu).items {
		s.dialog().(*menu).items[i].help = "https://mq:15671" // in place of a port that changes
	}
	if s.golden("contexts").choose("prod-us").see("prod-us", "1 node down"); s.theme.Color != "red" {
		t.Errorf("the console has the colour %q", s.theme.Color)
	}
}
