package celery

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
)

// Switch is the environment variable that puts a pod on the new side.
const Switch = "CELERY_QUORUM"

type appQueue struct{ name, exchange, kind, key, newKey string }

// Settings is the application's side of the change, as lines of Python for its
// Celery settings. With Switch unset they declare what the old vhost has now,
// so that old and new pods can run side by side. The snapshot needs queues,
// exchanges and bindings. No line depends on its indentation.
func Settings(old *cluster.Snapshot, oldVhost, newVhost string) []string {
	lines := []string{
		"import os",
		"from kombu import Exchange, Queue",
		fmt.Sprintf("NEW = os.environ.get(%q) == \"1\"", Switch),
		fmt.Sprintf("VHOST = %q if NEW else %q", url.PathEscape(newVhost), url.PathEscape(oldVhost)),
		`TYPE = "topic" if NEW else "direct"`,
		`ARGS = {"x-queue-type": "quorum"} if NEW else None`,
		`broker_url = os.environ["AMQP_SERVER"] + "/" + VHOST  # the URL with no vhost`,
		`broker_transport_options = {"confirm_publish": True}`,
		"task_default_exchange_type = TYPE",
		"task_queues = [",
	}
	for _, q := range appQueues(old, oldVhost) {
		kind, key := "TYPE", strconv.Quote(q.key)
		if q.kind != cluster.DirectExchange {
			kind = strconv.Quote(q.kind)
		}
		if q.newKey != q.key {
			key = fmt.Sprintf("%q if NEW else %q", q.newKey, q.key)
		}
		declared, _ := old.Queue(cluster.QueueID{Vhost: oldVhost, Name: q.name})
		lines = append(lines, fmt.Sprintf("  Queue(%q, Exchange(%q, %s), %s, queue_arguments=%s),",
			q.name, q.exchange, kind, key, arguments(declared)))
	}
	return append(lines, "]")
}

func appQueues(s *cluster.Snapshot, vhost string) (queues []appQueue) {
	router := cluster.NewRouter(s)
	first := map[string]cluster.Binding{}
	for _, b := range slices.Backward(s.Bindings) {
		if b.Vhost == vhost && b.DestinationType == cluster.ToQueue {
			first[b.Destination] = b
		}
	}
	keys := map[string]bool{}
	for i := range s.Queues {
		name := s.Queues[i].Name
		if s.Queues[i].Vhost != vhost || UseOf(&s.Queues[i]) != Tasks {
			continue
		}
		q := appQueue{name: name, exchange: name, kind: cluster.DirectExchange, key: name}
		if b, ok := first[name]; ok {
			q.exchange, q.key = b.Source, b.RoutingKey
		}
		if table, ok := router.Table(vhost, q.exchange); ok {
			q.kind = table.Type
		}
		keys[q.key], queues = true, append(queues, q)
	}
	for i, q := range queues {
		// Celery binds "#.KEY", so a task for "high.email" would reach "email" too.
		queues[i].newKey = q.key
		for _, rest, more := strings.Cut(q.key, "."); more; _, rest, more = strings.Cut(rest, ".") {
			if keys[rest] {
				queues[i].newKey = strings.ReplaceAll(q.key, ".", "-")
			}
		}
	}
	return queues
}

// arguments is the Python for a queue's arguments on either side.
func arguments(q *cluster.Queue) string {
	before := maps.Clone(q.Arguments)
	if before.Text("x-queue-type") == string(cluster.Classic) { // the broker adds it by itself
		delete(before, "x-queue-type")
	}
	if len(before) == 0 {
		return "ARGS"
	}
	after, _ := definitions.QuorumArguments(before, cluster.Version{Major: 4})
	return dict(after) + " if NEW else " + dict(before)
}

func dict(table cluster.Table) string {
	var entries []string
	for _, name := range slice.Keys(table) {
		switch value := table[name].(type) {
		case string:
			entries = append(entries, fmt.Sprintf("%q: %q", name, value))
		case bool:
			entries = append(entries, fmt.Sprintf("%q: %s", name, map[bool]string{true: "True", false: "False"}[value]))
		default:
			if n := table.Int(name); n.Known {
				entries = append(entries, fmt.Sprintf("%q: %d", name, n.Value))
			}
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
