package e2e

import (
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// auditRefuses runs do on a connection of its own, and requires an error that holds want.
func (v *testVhost) auditRefuses(want string, do func(*amqp091.Channel) error) {
	v.c.t.Helper()
	if err := do(v.channel()); err == nil || !strings.Contains(err.Error(), want) {
		v.c.t.Errorf("want a refusal with %q, got %v", want, err)
	}
}

func auditConsume(ch *amqp091.Channel, queue string, exclusive bool, args amqp091.Table) error {
	_, err := ch.Consume(queue, "", false, exclusive, false, false, args)
	return err
}

// What the rules say that a broker does, a broker must be seen to do.
func TestAuditRulesHoldOnTheBroker(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("q", "quorum", nil)

		for key, value := range (amqp091.Table{ // Q3, Q4
			"x-max-priority": 5, "x-queue-mode": "default", "x-queue-version": 2, "x-queue-master-locator": "random",
			"x-max-age": "1D",
		}) {
			v.auditRefuses(key, func(ch *amqp091.Channel) error {
				return declareOn(ch, "refused", "quorum", amqp091.Table{key: value})
			})
		}
		v.auditRefuses("global qos", func(ch *amqp091.Channel) error { // C1
			noError(t, ch.Qos(5, 0, true))
			return auditConsume(ch, "q", false, nil)
		})
		noError(t, auditConsume(v.channel(), "q", true, nil)) // C2: the second consumer is let in
		noError(t, auditConsume(v.channel(), "q", false, nil))

		failover := func(ch *amqp091.Channel) error { // C3
			return auditConsume(ch, "q", false, amqp091.Table{"x-cancel-on-ha-failover": true})
		}
		if version == v3 {
			v.auditRefuses("x-cancel-on-ha-failover", failover)
		} else {
			noError(t, failover(v.channel()))
		}
		v.auditRefuses("x-queue-type", func(ch *amqp091.Channel) error { // T1
			_, err := ch.QueueDeclare("q", true, false, false, false, nil)
			return err
		})

		// Q5, and the policy's overflow beats a quorum queue's argument: each keeps its newest messages.
		v.setPolicy("drop", "^by-policy", object{"overflow": "drop-head"})
		for name, overflow := range map[string]string{"dlx": "reject-publish-dlx", "by-policy": "reject-publish"} {
			v.declare(name, "quorum", amqp091.Table{"x-max-length": 2, "x-overflow": overflow})
			sent := v.fill(name, 6)
			if kept := numbersOf(t, v.consumeAll(name)); !slices.Equal(kept, sent[4:]) {
				t.Errorf("%s kept %v of %v", name, kept, sent)
			}
		}

		// Q1: an import does not say that it made no such queue.
		v.c.post(apiPath("definitions", v.Name),
			object{"queues": []object{{"name": "transient", "durable": false, "arguments": object{"x-queue-type": "quorum"}}}})
		if v.c.exists(apiPath("queues", v.Name, "transient")) {
			t.Error("the broker made a transient quorum queue")
		}
	})
}
