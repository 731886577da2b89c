package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

const (
	// act is the least time that each state of the outage lasts, so that a step through the past cannot miss one.
	act = 25 * time.Second
	// The mailer works a rush of receipts off at about the rate at which it came.
	rushPerSecond, rushSize = 50, 600
	// healLimit bounds the wait for queues whose nodes are back.
	healLimit = 2 * time.Minute
)

func capReceipts(c *lab.Cluster, length int) error {
	api, err := c.Nodes[0].Management()
	if err != nil {
		return err
	}
	return closed(api.PutPolicy(shopVhost, "cap-receipts", rabbithole.Policy{
		Pattern: "^" + receiptsQueue + "$", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": length},
	}))
}

// outage is the demo's past. Somebody changes a policy; mq3 dies, and the receipts' mailer with it, in a rush;
// mq2 dies too; and all come back.
func (d *Demo) outage(ctx context.Context, l *lab.Lab, recorded func(ctx context.Context, kind string)) error {
	second, third := d.Primary.Nodes[1], d.Primary.Nodes[2]
	l.Progress.Say("Making a history to look back on: a policy is changed, and two nodes crash")
	over := time.Now().Add(act)
	recorded(ctx, "policy-added")
	pause(ctx, time.Until(over))
	if err := capReceipts(d.Primary, 50_000); err != nil {
		return err
	}
	over = time.Now().Add(act / 2)
	recorded(ctx, "policy-changed")
	pause(ctx, time.Until(over))

	l.Progress.Say("Killing %s: receipts pile up", third.Name)
	over = time.Now().Add(act)
	d.mailer.leave()
	if err := third.Kill(ctx); err != nil {
		return err
	}
	err := withChannel(d.Primary.Nodes[0], shopVhost, func(ch *amqp.Channel) error { return rush(ctx, ch) })
	if err != nil {
		return fmt.Errorf("make a backlog: %w", err)
	}
	recorded(ctx, "node-down")
	// A mirror that is promoted before it has caught up loses the backlog.
	if err := awaitQueues(ctx, d.Primary, listedQueue.mirrored); err != nil {
		return err
	}
	pause(ctx, time.Until(over))

	l.Progress.Say("Killing %s: the queues lose their majority", second.Name)
	over = time.Now().Add(act)
	if err := second.Kill(ctx); err != nil {
		return err
	}
	recorded(ctx, "no-majority")
	pause(ctx, time.Until(over))
	l.Progress.Say("Starting both again")
	if err := lab.Each(ctx, []*lab.Node{second, third}, (*lab.Node).Start); err != nil {
		return err
	}
	d.mailer.join()
	l.Progress.Say("Waiting for the queues to recover")
	if err := awaitQueues(ctx, d.Primary, listedQueue.whole); err != nil {
		return err
	}
	d.displaced.leave() // so that every node has clients again
	d.displaced.join()
	return nil
}

func rush(ctx context.Context, ch *amqp.Channel) error {
	for n := 1; n <= rushSize && pause(ctx, time.Second/rushPerSecond); n++ {
		m := receipt(1000 + n)
		m.Expiration = ""
		if err := ch.PublishWithContext(ctx, billingExchange, m.Type, false, false, m); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// listedQueue stands in for rabbit-hole's, which knows nothing of mirrors.
type listedQueue struct {
	Name, State, Policy string
	Members, Online     []string
	Mirrors             []string `json:"synchronised_slave_nodes"`
}

func (q listedQueue) mirrored() bool { return q.Policy != mirrorPolicy || len(q.Mirrors) > 0 }

// whole is a queue that has no use for the node that joins next.
func (q listedQueue) whole() bool {
	return (q.State == "running" || q.State == "idle") && len(q.Online) >= len(q.Members) && q.mirrored()
}

func awaitQueues(ctx context.Context, c *lab.Cluster, well func(listedQueue) bool) error {
	for began := time.Now(); ; {
		all, err := listQueues(ctx, c.Nodes[0])
		if i := slices.IndexFunc(all, func(q listedQueue) bool { return !well(q) }); i >= 0 {
			err = fmt.Errorf("queue %s has not recovered from the demo's outage", all[i].Name)
		}
		if err == nil || time.Since(began) > healLimit {
			return err
		} else if !pause(ctx, 500*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func listQueues(ctx context.Context, n *lab.Node) (all []listedQueue, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/api/queues", nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&all)
	return all, err
}
