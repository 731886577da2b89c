package kafka

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func sceneOf(s *cluster.Snapshot, vhost, exchange string) (*scene, error) {
	return newScene(plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}}, Request{Vhost: vhost, Exchanges: []string{exchange}})
}

// BridgeRunning reports whether a bridge reads an exchange's tap. The snapshot holds what Want asks for.
func BridgeRunning(s *cluster.Snapshot, vhost, exchange string) (bool, error) {
	c, err := sceneOf(s, vhost, exchange)
	return err == nil && slices.ContainsFunc(s.Consumers, func(consumer cluster.Consumer) bool { return consumer.Queue == c.units[0].tap() }), err
}

// RemainingClients lists what still publishes to an exchange, or consumes from a queue that would retire with it.
func RemainingClients(s *cluster.Snapshot, vhost, exchange string) ([]plan.Object, error) {
	c, err := sceneOf(s, vhost, exchange)
	if err != nil {
		return nil, err
	}
	remaining := busyExchanges(c.units[0])
	for _, q := range c.doomedQueues(c.units[0]) {
		if g, _ := c.layout.Group(q.QueueID); g.Consumers.Value > 0 {
			remaining = append(remaining, plan.About(q.QueueID, "%s", cluster.Amount(g.Consumers, "consumer")))
		}
	}
	return remaining, nil
}

func busyExchanges(u *unit) (busy []plan.Object) {
	for _, x := range u.members {
		if x.Name != "" && x.Rate.Value > 0 {
			busy = append(busy, aboutExchange(x, fmt.Sprintf("%.1f messages a second; publishers: %s", x.Rate.Value, Clients(x.Publishers, 3))))
		}
	}
	return busy
}
