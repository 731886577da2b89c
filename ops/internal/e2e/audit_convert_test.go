package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
)

// auditMirroredEstate has each way in which a conversion could change a queue's settings. It returns the types to
// expect.
func auditMirroredEstate(v *testVhost) map[string]cluster.QueueType {
	for _, p := range []cluster.Policy{
		{Name: "ha-ttl", Pattern: `^orders`, Priority: 5,
			Definition: cluster.Table{"ha-mode": "exactly", "ha-params": 2, "message-ttl": 600000, "dead-letter-exchange": "dlx",
				"queue-mode": "lazy"}},
		{Name: "ha-bare", Pattern: `^mail`, Priority: 4, ApplyTo: "all", Definition: cluster.Table{"ha-mode": "all"}},
		{Name: "ha-classic", Pattern: `^jobs`, Priority: 3, ApplyTo: "classic_queues",
			Definition: cluster.Table{"ha-mode": "all", "max-length": 70}},
		{Name: "fallback", Pattern: `^(?!by-operator)`, ApplyTo: "all",
			Definition: cluster.Table{"max-length": 5, "alternate-exchange": "spare"}},
		{Name: "cap", Operator: true, Pattern: `^by-operator`,
			Definition: cluster.Table{"ha-mode": "all", "max-length-bytes": 9007199254740993}},
	} {
		v.auditPutPolicy(p)
	}
	v.declare("orders", "classic", amqp091.Table{"x-max-priority": 9, "x-max-length": int64(1<<53 + 1)})
	v.declare("orders.done", "quorum", nil)
	v.declare("mail", "classic", amqp091.Table{"x-queue-mode": "lazy", "x-queue-master-locator": "min-masters"})
	v.declare("mail.log", "stream", nil)
	v.declare("jobs/é #1", "classic", nil)
	v.declare("by-operator", "classic", nil)
	v.withChannel(func(ch *amqp091.Channel) error {
		if _, err := ch.QueueDeclare("solo", true, false, false, false, nil); err != nil {
			return err
		}
		_, err := ch.QueueDeclare("orders.tmp", false, false, false, false, nil)
		return err
	})
	v.c.put(apiPath("vhosts", v.Name), object{"default_queue_type": "quorum"}) // too late for "solo"
	v.bind("shop", "topic", "orders", "order.#")
	v.bind("shop", "topic", "jobs/é #1", "job.*")
	v.bind("mailer", "fanout", "mail", "")
	v.c.post(apiPath("bindings", v.Name, "e", "amq.headers", "q", "solo"),
		object{"arguments": object{"x-match": "any", "id": int64(1<<53 + 1)}})
	return map[string]cluster.QueueType{
		"orders": "quorum", "orders.done": "quorum", "mail": "quorum", "mail.log": "stream", "jobs/é #1": "quorum",
		"by-operator": "quorum", "solo": "classic", "orders.tmp": "classic",
	}
}

// auditSettings words a queue's effective policy and arguments, but for what a conversion is meant to change.
func auditSettings(q auditApplied) string {
	policy := q.Effective.Value.Without(append(cluster.MirroringKeys(), "queue-mode", "queue-version")...)
	arguments := q.Arguments.Without("x-queue-type", "x-max-priority", "x-queue-mode", "x-queue-master-locator",
		"x-queue-leader-locator")
	return policy.Words() + "; " + arguments.Words()
}

func (v *testVhost) auditBindings() (all []string) {
	var bindings []cluster.Binding
	v.c.get(apiPath("bindings", v.Name), &bindings)
	for _, b := range bindings {
		all = append(all, fmt.Sprintf("%s > %s %q %s", b.Source, b.Destination, b.RoutingKey, b.Arguments.Words()))
	}
	slices.Sort(all)
	return all
}

// auditExportMirrored builds the estate on four nodes, and returns the whole cluster's export with what the broker
// said.
func auditExportMirrored(t *testing.T, vhost string) (export json.RawMessage, types map[string]cluster.QueueType,
	queues map[string]auditApplied, bindings []string) {
	old := fourNodes(t, v3).newVhostNamed(vhost)
	types = auditMirroredEstate(old)
	eventually(t, "mirrors and statistics", func() (err error) {
		queues, err = old.auditApplied("queues")
		for name := range types {
			if len(queues[name].Effective.Value) == 0 && name != "mail.log" {
				return fmt.Errorf("%s shows no policy yet", name)
			}
		}
		if q := old.queue("mail"); len(q.Mirrors) != 3 {
			return fmt.Errorf("mail is %+v", q)
		}
		return err
	})
	old.c.get("definitions", &export)
	return export, types, queues, old.auditBindings()
}

func TestConvertedExportOf3ImportsInto4(t *testing.T) {
	t.Parallel()
	fresh := ownCluster(t, lab.Spec{Version: v4, Size: 1}) // a whole export also sets users and the cluster's name
	vhost := uniqueName("shop")
	export, types, before, bindings := auditExportMirrored(t, vhost)

	if err := fresh.call("POST", "definitions", export, nil); err == nil || !strings.Contains(err.Error(), "ha-mode") {
		t.Fatalf("4.x should refuse the export as it is, and said %v", err)
	}
	fresh.delete(apiPath("vhosts", vhost))
	w := newWarren(t)
	w.Stdin = string(export)
	converted := w.ok("convert", "-", "--target", v4).requireOutput("4 queues converted").Stdout
	fresh.post("definitions", json.RawMessage(converted))

	v := fresh.vhostNamed(vhost)
	eventually(t, "every queue to have its old settings", func() error {
		after, err := v.auditApplied("queues")
		for name, kind := range types {
			if got, want := auditSettings(after[name]), auditSettings(before[name]); after[name].Type != kind || got != want {
				return fmt.Errorf("%s is %s with %s; want %s with %s", name, after[name].Type, got, kind, want)
			}
		}
		return err
	})
	if got := v.auditBindings(); !slices.Equal(got, bindings) {
		t.Errorf("bindings are %q, want %q", got, bindings)
	}
	exchanges, err := v.auditApplied("exchanges")
	if err != nil || exchanges["mailer"].Policy != "ha-bare" || exchanges["shop"].Policy != "fallback" {
		t.Errorf("an exchange has another policy: %+v, %v", exchanges, err)
	}
	w.Stdin = converted
	if again := w.ok("convert", "-", "--target", v4).requireOutput("Nothing to change"); again.Stdout != converted {
		t.Errorf("converting twice changed the file:\n%s", again.Stdout)
	}
	w.ok("audit", "-", "--target", v4)
}
