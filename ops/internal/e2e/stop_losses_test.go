package e2e

import (
	"maps"
	"slices"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func (v *testVhost) declareClassicOn(node *lab.Node, queue string, durable, autoDelete bool) {
	v.c.t.Helper()
	v.c.put(apiPath("queues", v.Name, queue),
		object{"durable": durable, "auto_delete": autoDelete, "node": node.Name,
			"arguments": object{"x-queue-type": "classic"}})
}

func (v *testVhost) fillTransient(queue string, n int) {
	v.c.t.Helper()
	messages := numberedRange(1, n)
	for i := range messages {
		messages[i].DeliveryMode = amqp091.Transient
	}
	v.publish("", queue, messages...)
}

func TestStoppingANodeCountsWhatItWouldLose(t *testing.T) {
	t.Parallel()
	stopLosesWhatWasCounted(t, v4)
}

func stopLosesWhatWasCounted(t *testing.T, version string) {
	c := fourNodes(t, version)
	v, w, node, other := c.newVhost(), c.warren().withNodeCommand(), c.Nodes[1], c.Nodes[2]
	for _, queue := range []string{"safe", "mixed", "saved", "busy", "capped"} {
		v.declareClassicOn(node, queue, true, false)
	}
	v.declareClassicOn(node, "scratch", false, false)
	v.declareClassicOn(other, "listener", true, true)
	conn, err := amqp091.Dial(node.AMQPURL(v.Name))
	noError(t, err)
	t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(t, err)
	v.aidConsume(ch, "listener", 1, aidHang)
	_, err = ch.QueueDeclare("replies", false, false, true, false, nil)
	noError(t, err)

	v.fill("safe", 30)
	v.fill("mixed", 5)
	publisher := startPublisher(t, v.amqpURLs(), "", "busy")
	w.ok("ok-to-stop", node.Name).requireOutput("Yes")
	confirmed := publisher.stop()

	v.fillTransient("mixed", 40)
	v.fillTransient("saved", 777)
	v.fill("scratch", 3)
	v.fill("listener", 4)
	v.fill("replies", 2)
	v.fill("capped", 50)
	w.ok("set-policy", "capped", "max-length=20", "overflow=reject-publish", "-p", v.Name, "--yes")
	var verdict struct {
		Blockers []struct{ Name, Reason string }
	}
	w.run("ok-to-stop", node.Name, "--json").requireExit(3).requireOutput("would lose 856 messages in 6 queues").
		decode(&verdict)
	reasons := map[string]string{}
	for _, b := range verdict.Blockers {
		reasons[b.Name] = b.Reason
	}
	noError(t, aidSays(reasons["saved"]+reasons["mixed"], "777 messages: not persistent", "40 messages: not persistent"))
	requireEqual(t, "the blockers", slices.Sorted(maps.Keys(reasons)),
		[]string{"capped", "listener", "mixed", "replies", "saved", "scratch"})
	w.ok("ok-to-stop", node.Name, "--accept", "stop-loses-messages")
	w.ok("ok-to-stop", other.Name)
	var nodes []struct {
		Safe bool `json:"safe_to_stop"`
	}
	if w.ok("nodes", "--json").decode(&nodes); nodes[1].Safe || !nodes[2].Safe {
		t.Errorf("the list of nodes says %v", nodes)
	}

	restart := []string{"runbook", "run", "rolling-restart", "--set", "nodes=" + node.Name, "--set",
		"restart=" + labCommand(t, "restart") + " {node}"}
	for _, command := range [][]string{{"drain", node.Name}, {"stop-node", node.Name}, restart} {
		w.run(append(command, "--yes")...).requireExit(3).requireOutput("stop-loses-messages", "856 messages", "--aside")
	}

	// The way that the block names saves them, and what is accepted is exactly what goes.
	w.ok("purge", "saved", "-p", v.Name, "--aside", "warren.aside.saved", "--yes")
	w.ok(append(restart, "--yes", "--accept", "stop-loses-messages")...)
	w.ok("move", "warren.aside.saved", "-p", v.Name, "--to-queue", "saved", "--yes")
	v.aidRequireHolds("saved", numbersUpTo(777)...)
	v.aidRequireHolds("safe", numbersUpTo(30)...)
	v.aidRequireHolds("capped", numbersUpTo(50)[30:]...)
	v.aidRequireHolds("mixed", numbersUpTo(5)...)
	requireAllFound(t, confirmed, v.consumeAll("busy"))
	for _, queue := range []string{"scratch", "listener", "replies"} {
		if _, exists := v.queues()[queue]; exists && v.depth(queue) > 0 {
			t.Errorf("%s kept its messages, so it should not have blocked", queue)
		}
	}
}
