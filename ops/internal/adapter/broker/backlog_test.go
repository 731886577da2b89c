package broker

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// largeCluster has more than manyQueues by its overview, and lists one, to which each source gives its own count.
func largeCluster(t *testing.T, prometheus http.HandlerFunc, listings *atomic.Int32) *Client {
	exporter, _ := url.Parse(serve(t, prometheus))
	overview := `{"cluster_name":"shop","node":"r@a","object_totals":{"queues":5000},"listeners":[
		{"node":"r@a","protocol":"clustering"},{"node":"r@a","protocol":"http/prometheus","port":` + exporter.Port() + `}]}`
	return New(accessTo(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/overview":
			jsonReply(200, overview)(w, r)
		case r.URL.Query().Has("enable_queue_totals"):
			listings.Add(1)
			jsonReply(200, `[{"vhost":"/","name":"q","messages":2}]`)(w, r)
		default:
			jsonReply(404, `{}`)(w, r)
		}
	})))
}

func TestManyQueuesAreListedForTheirCountsOnlyIfPrometheusFails(t *testing.T) {
	metrics := func(node string) http.HandlerFunc {
		return replying(200, "text/plain", `rabbitmq_identity_info{rabbitmq_node="`+node+`",rabbitmq_cluster="shop"} 1
rabbitmq_detailed_queue_messages{vhost="/",queue="q"} 1
`)
	}
	for what, c := range map[string]struct {
		prometheus         http.HandlerFunc
		messages, listings int
	}{
		"answers":           {metrics("r@a"), 1, 0},
		"is another node's": {metrics("r@b"), 2, 1},
		"fails":             {replying(500, "text/plain", ""), 2, 1},
		"hangs":             {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 2, 1},
	} {
		var listings atomic.Int32
		rows, err := largeCluster(t, c.prometheus, &listings).counts(t.Context(), cluster.Want{})
		if err != nil || len(rows) != 1 || rows[0].Messages != cluster.Known(int64(c.messages)) ||
			int(listings.Load()) != c.listings {
			t.Errorf("a port that %s gives %+v and %v, with %d listings", what, rows, err, listings.Load())
		}
	}
}
