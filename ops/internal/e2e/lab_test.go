package e2e

import (
	"slices"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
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

func TestLabCarriesAMQP10Messages(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	v.declare("jobs", "quorum", nil)
	v.bind("work", "direct", "jobs", "job")
	v.sendAMQP10(v.exchangeAddress("work", "job"), amqp10.NewMessage([]byte("routed")))
	v.sendAMQP10(v.queueAddress("jobs"), amqp10.NewMessage([]byte("direct")))
	got := v.receiveAMQP10("jobs", 2)
	requireEqual(t, "bodies", []string{string(got[0].GetData()), string(got[1].GetData())}, []string{"routed", "direct"})
	v.awaitDepth("jobs", 0)
}

func TestLabCarriesMQTTMessages(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := mixedCluster(t, version).newVhost()
		device, old := v.connectMQTT5("device"), v.connectMQTT3("old-device")
		device.subscribe("to/new")
		old.subscribe("to/old")
		device.publish(&paho.Publish{Topic: "to/old", QoS: 1, Payload: []byte("online")})
		device.disconnect()
		old.publish("to/new", "offline", false)
		requireEqual(t, "payloads",
			[]string{string(old.receive(1)[0].Payload()), string(v.connectMQTT5("device").receive(1)[0].Payload)},
			[]string{"online", "offline"})
		old.disconnect()

		if secondMixedCluster(t, version).Nodes[0].Ports().MQTT == v.c.Nodes[0].Ports().MQTT {
			t.Error("two clusters share an MQTT port")
		}
	})
}
