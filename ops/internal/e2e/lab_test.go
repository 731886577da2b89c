package e2e

import (
	"slices"
	"testing"
)

func TestLabKeepsConfirmedMessagesThroughAKilledLeader(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	v := c.newVhost()
	v.declareQuorumOn("orders", c.Nodes[0], c.Nodes[1], c.Nodes[3])
	want := []string{c.nodeName(0), c.nodeName(1), c.nodeName(3)}
	if q := v.queue("orders"); q.Leader != want[0] || !slices.Equal(q.Members, want) {
		t.Fatalf("got %+v, want members %v led by the first", q, want)
	}
	backlog := v.fill("orders", 500)
	v.awaitDepth("orders", 500)
	p := startPublisher(t, v.amqpURLs(), "", "orders")

	c.kill(c.Nodes[0])
	p.awaitMore(20)

	requireAllFound(t, append(backlog, p.stop()...), v.consumeAll("orders"))
	if left := v.depth("orders"); left != 0 {
		t.Errorf("%d messages are left", left)
	}
}

func TestLabProxyBreaksAndRestoresALink(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v3).newVhost()
	v.declare("jobs", "classic", nil)
	link := newProxy(t, v.amqpURL())
	p := startPublisher(t, []string{link.URL}, "", "jobs")
	for _, breakLink := range []func(){link.cut, link.blackhole} {
		breakLink()
		before := p.count()
		v.fill("jobs", 100) // the broker itself is well
		if after := p.count(); after > before+1 {
			t.Errorf("%d messages crossed a broken link", after-before)
		}
		link.restore()
		p.awaitMore(5)
	}
	requireAllFound(t, p.stop(), v.consumeAll("jobs"))
}

func labRequireVersion(t *testing.T, c *testCluster, want string) {
	t.Helper()
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	c.get("overview", &overview)
	if overview.Version != want {
		t.Fatalf("the broker is %s, want %s", overview.Version, want)
	}
}
