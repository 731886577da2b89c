package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// testVhost is a vhost of one test's own. Its methods fail the test.
type testVhost struct {
	Name string
	c    *testCluster
	// home, if set, is the node that connect tries first, and so where queues are declared.
	home *lab.Node
}

// newVhost makes an empty vhost that is deleted when the test ends.
func (c *testCluster) newVhost() *testVhost {
	c.t.Helper()
	return c.newVhostNamed(uniqueName("test"))
}

// newVhostNamed is for odd names, and for the same name on two clusters. Build
// the name with uniqueName.
func (c *testCluster) newVhostNamed(name string) *testVhost {
	c.t.Helper()
	v := c.vhostNamed(name)
	c.put(apiPath("vhosts", name), object{})
	v.permit(lab.User)
	return v
}

// vhostNamed is for a vhost that warren will create. It too is deleted at the end.
func (c *testCluster) vhostNamed(name string) *testVhost {
	c.removeAtEnd(apiPath("vhosts", name))
	return &testVhost{Name: name, c: c}
}

func (v *testVhost) permit(user string) {
	v.c.t.Helper()
	v.c.put(apiPath("permissions", v.Name, user), object{"configure": ".*", "write": ".*", "read": ".*"})
}

// newUser makes a user with these tags (such as "" or "monitoring") and every
// permission in the vhost. It is deleted when the test ends.
func (v *testVhost) newUser(tags string) (name, password string) {
	v.c.t.Helper()
	name, password = uniqueName("user"), uniqueName("secret")
	v.c.removeAtEnd(apiPath("users", name))
	v.c.put(apiPath("users", name), object{"password": password, "tags": tags})
	v.permit(name)
	return name, password
}

// amqpURL is the first node's. amqpURLs has every node's.
func (v *testVhost) amqpURL() string { return v.c.Nodes[0].AMQPURL(v.Name) }

func (v *testVhost) amqpURLs() []string {
	urls := make([]string, len(v.c.Nodes))
	for i, n := range v.c.Nodes {
		urls[i] = n.AMQPURL(v.Name)
	}
	return urls
}

// asUser replaces the credentials of a management or AMQP URL.
func asUser(endpoint, user, password string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		panic(err)
	}
	u.User = url.UserPassword(user, password)
	return u.String()
}

// connect opens a connection to the first node that takes one.
func (v *testVhost) connect() *amqp091.Connection {
	v.c.t.Helper()
	err := fmt.Errorf("no node of %s is running", v.c.Name)
	for _, n := range startingAt(v.home, nodesIn(v.c.Cluster, lab.Running)) {
		var conn *amqp091.Connection
		if conn, err = amqp091.Dial(n.AMQPURL(v.Name)); err == nil {
			return conn
		}
	}
	v.c.t.Fatal(err)
	return nil
}

func startingAt(first *lab.Node, nodes []*lab.Node) []*lab.Node {
	at := max(slices.Index(nodes, first), 0)
	return slices.Concat(nodes[at:], nodes[:at])
}

// channel is on a connection of its own, which stays open until the test ends.
func (v *testVhost) channel() *amqp091.Channel {
	v.c.t.Helper()
	conn := v.connect()
	v.c.t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(v.c.t, err)
	return ch
}

// withChannel leaves no connection open, so that it disturbs no count of clients.
func (v *testVhost) withChannel(use func(*amqp091.Channel) error) {
	v.c.t.Helper()
	conn := v.connect()
	defer hangUp(conn)
	ch, err := conn.Channel()
	noError(v.c.t, err)
	noError(v.c.t, use(ch))
}

// declare makes a durable queue of kind "quorum", "classic" or "stream".
func (v *testVhost) declare(queue, kind string, args amqp091.Table) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error { return declareOn(ch, queue, kind, args) })
}

func declareOn(ch *amqp091.Channel, queue, kind string, args amqp091.Table) error {
	all := amqp091.Table{"x-queue-type": kind}
	for key, value := range args {
		all[key] = value
	}
	_, err := ch.QueueDeclare(queue, true, false, false, false, all)
	return err
}

// declareQuorumOn makes a quorum queue whose members are exactly these nodes,
// with the first as its leader.
func (v *testVhost) declareQuorumOn(queue string, members ...*lab.Node) {
	v.c.t.Helper()
	args := object{"x-queue-type": "quorum", "x-quorum-initial-group-size": 1, "x-queue-leader-locator": "client-local"}
	noError(v.c.t, callNode(members[0], http.MethodPut, apiPath("queues", v.Name, queue),
		object{"durable": true, "arguments": args}, nil))
	for _, n := range members[1:] {
		// The broker refuses a change until the last one is committed.
		eventually(v.c.t, "a member on "+n.Name, func() error {
			return v.c.call(http.MethodPost, apiPath("queues", "quorum", v.Name, queue, "replicas", "add"),
				object{"node": n.Name}, nil)
		})
	}
	eventually(v.c.t, "every member of "+queue+" to vote", func() error {
		var rows []struct{ Membership string }
		if err := v.c.call(http.MethodGet, apiPath("queues", "quorum", v.Name, queue, "status"), nil, &rows); err != nil {
			return err
		}
		if len(rows) != len(members) ||
			slices.ContainsFunc(rows, func(r struct{ Membership string }) bool { return r.Membership != "voter" }) {
			return fmt.Errorf("members are %v", rows)
		}
		return nil
	})
}

// bind declares a durable exchange of that kind, if need be, and binds the queue to it.
func (v *testVhost) bind(exchange, kind, queue, key string) {
	v.c.t.Helper()
	v.c.put(apiPath("exchanges", v.Name, exchange), object{"type": kind, "durable": true})
	v.c.post(apiPath("bindings", v.Name, "e", exchange, "q", queue), object{"routing_key": key})
}

// setPolicy makes a policy for queues.
func (v *testVhost) setPolicy(name, pattern string, definition object) {
	v.c.t.Helper()
	v.c.put(apiPath("policies", v.Name, name), object{"pattern": pattern, "apply-to": "queues", "definition": definition})
}

// brokerQueue is a queue's topology, which the broker reads afresh.
type brokerQueue struct {
	Name         string   `json:"name"`
	Type         string   `json:"type"`
	State        string   `json:"state"`
	Node         string   `json:"node"`
	Leader       string   `json:"leader"`
	Members      []string `json:"members"` // sorted
	Online       []string `json:"online"`
	Mirrors      []string `json:"slave_nodes"`
	Synchronised []string `json:"synchronised_slave_nodes"`
	Policy       string   `json:"policy"`
	Arguments    object   `json:"arguments"`
}

// queues returns every queue of the vhost, by name.
func (v *testVhost) queues() map[string]brokerQueue {
	v.c.t.Helper()
	var listed []brokerQueue
	v.c.get(apiPath("queues", v.Name)+"?disable_stats=true", &listed)
	queues := map[string]brokerQueue{}
	for _, q := range listed {
		q.Members = slices.Compact(slices.Sorted(slices.Values(q.Members))) // 3.13 can list a new member twice
		queues[q.Name] = q
	}
	return queues
}

func (v *testVhost) queue(name string) brokerQueue {
	v.c.t.Helper()
	q, ok := v.queues()[name]
	if !ok {
		v.c.t.Fatalf("%s has no queue %q", v.Name, name)
	}
	return q
}

// counts are a queue's ready messages and consumers at this moment.
func (v *testVhost) counts(queue string) (q amqp091.Queue) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) (err error) {
		q, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		return err
	})
	return q
}

// depth is a fresh count of a queue's ready messages.
func (v *testVhost) depth(queue string) int {
	v.c.t.Helper()
	return v.counts(queue).Messages
}

// awaitReady waits for the queue's own count.
func (v *testVhost) awaitReady(queue string, want int) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("%d ready in %s", want, queue), func() error {
		if got := v.depth(queue); got != want {
			return fmt.Errorf("it has %d", got)
		}
		return nil
	})
}

// awaitDepth waits until the management statistics, which lag and which warren
// reads, count this many messages, ready and unacknowledged together.
func (v *testVhost) awaitDepth(queue string, want int) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("%s to hold %d messages", queue, want), func() error {
		var q struct{ Messages *int }
		if err := v.c.call(http.MethodGet, apiPath("queues", v.Name, queue), nil, &q); err != nil {
			return err
		}
		got := "an unknown number"
		if q.Messages != nil {
			got = strconv.Itoa(*q.Messages)
		}
		if got != strconv.Itoa(want) {
			return fmt.Errorf("it holds %s", got)
		}
		return nil
	})
}
