package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

func TestBacklogsComeFromPrometheusWhenTheListingIsSlower(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v := c.newVhost()
		want := map[string]int{`quorum "a\b"} ü`: 7, "classic": 3}
		v.declare(`quorum "a\b"} ü`, "quorum", nil)
		v.declare("classic", "classic", nil)
		for name, n := range want {
			v.fill(name, n)
		}
		_, err := v.channel().Consume("classic", "", false, false, false, false, nil)
		noError(t, err)
		withoutTotals := beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
			if r.URL.Query().Has("enable_queue_totals") {
				<-r.Context().Done()
			}
		})

		eventually(t, "the counts", func() error {
			var queues []struct {
				Name      string
				Messages  int
				Consumers any
			}
			newWarren(t).ok("queues", "--json", "--vhost", v.Name, "--url", withoutTotals).decode(&queues)
			if len(queues) != 2 || queues[0].Messages != want[queues[0].Name] || queues[1].Messages != want[queues[1].Name] ||
				queues[0].Consumers != 1.0 || queues[1].Consumers != 0.0 {
				return fmt.Errorf("got %v", queues)
			}
			return nil
		})
	})
}
