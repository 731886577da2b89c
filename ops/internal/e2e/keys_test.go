package e2e

import (
	"slices"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// declareRetry makes a queue whose dead letters reach "work" only by the key "job".
func (v *testVhost) declareRetry(name string) {
	v.declare("work", "classic", nil)
	v.bind("due", "direct", "work", "job")
	v.declare(name, "classic", amqp091.Table{"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "due"})
}

func TestARetryQueueStillReachesItsWorkQueue(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(*testVhost) (command []string, queue string){
		"move": func(v *testVhost) ([]string, string) {
			v.declareRetry("later")
			return []string{"move", "retry", "-p", v.Name, "--to-queue", "later"}, "later"
		},
		"in place": func(v *testVhost) ([]string, string) {
			return []string{"migrate", "queue", "retry", "-p", v.Name, "--in-place", "--idle", "1s"}, "retry"
		},
		"move-classic": func(v *testVhost) ([]string, string) {
			return []string{"move-classic", v.queue("retry").Node, "--accept", "has-publishers"}, "retry"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			take := sharedCluster
			if name == "move-classic" {
				take = fourNodes
			}
			v := take(t, v4).newVhost()
			v.declareRetry("retry")
			v.bind("delay", "direct", "retry", "job")
			v.publish("delay", "job", numberedRange(1, 50)...)
			command, queue := route(v)
			v.c.warren().ok(append(command, "--yes")...)
			v.aidReject(queue, aidEveryOne) // as its TTL would
			v.awaitReady("work", 50)
		})
	}
}

func TestReplayRestoresTheKeyOfTheFirstArrival(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("dead", "classic", nil)
		v.bind("dlx", "direct", "dead", "failed")
		v.declare("orders", "quorum", amqp091.Table{"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "failed"})
		v.declare("bystander", "classic", nil)
		for _, queue := range []string{"orders", "bystander"} {
			v.bind("events", "topic", queue, "order.*")
		}
		v.publish("events", "order.paid", numbered(1))
		v.publish("events", "order.sent", numbered(2))
		for range 2 {
			v.aidReject("orders", aidEveryOne)
			v.awaitReady("dead", 2)
			v.c.warren().ok("replay", "dead", "-p", v.Name, "--yes")
		}
		keys := mapSlice(v.consumeAll("orders"), func(d amqp091.Delivery) string { return d.RoutingKey })
		if !slices.Equal(keys, []string{"order.paid", "order.sent"}) || v.depth("bystander") != 2 {
			t.Errorf("the keys are %v, and the bystander has %d messages", keys, v.depth("bystander"))
		}
	})
}

func TestMoveDoesNotTakeADelayedMessageToWhereItWouldBeDropped(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", amqp091.Table{"x-dead-letter-exchange": "due"}, nil)
	m := numbered(2)
	m.Expiration = "600000"
	v.publish("", "from", numbered(1), m)
	v.c.warren().run(moveArgs(v)...).requireExit(1).requireOutput("would drop it where")
	v.awaitReady("from", 1)
	v.aidRequireHolds("to", 1)
}
