package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func moveOf(s *cluster.Snapshot, vhost, exchange string) (*move, error) {
	o := plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}}
	return selectMove(o, Request{Vhost: vhost, Exchanges: []string{exchange}}, "status")
}

// BridgeRunning reports whether a bridge reads an exchange's tap. The snapshot holds what Want asks for.
func BridgeRunning(s *cluster.Snapshot, vhost, exchange string) (bool, error) {
	m, err := moveOf(s, vhost, exchange)
	readsTap := func(c cluster.Consumer) bool { return c.Queue == m.tap.id }
	return err == nil && slices.ContainsFunc(s.Consumers, readsTap), err
}

// RemainingClients lists what still publishes to an exchange, or consumes from a queue that would retire with it.
func RemainingClients(s *cluster.Snapshot, vhost, exchange string) ([]plan.Object, error) {
	m, err := moveOf(s, vhost, exchange)
	if err != nil {
		return nil, err
	}
	remaining := m.busy()
	for _, q := range m.retiring() {
		if g, _ := m.rabbit.layout.Group(q.QueueID); g.Consumers.Value > 0 {
			remaining = append(remaining, counted(q.QueueID, g.Consumers, "consumer"))
		}
	}
	return remaining, nil
}
