package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const bridgeRunningID, clientsGoneID = "kafka-bridge-running", "kafka-clients-gone"

// moveCondition is a runbook's question about the move of one exchange.
type moveCondition struct {
	id, vhost, exchange string
	judge               func(*cluster.Snapshot, *move) []plan.Check
}

func (c *moveCondition) Params() []command.Param {
	return []command.Param{
		{Name: "exchange", Into: &c.exchange, Required: true, Help: "the exchange"},
		{Name: "vhost", Into: &c.vhost, Kind: command.Vhost, Default: "/", Help: "its vhost"},
	}
}

func (c *moveCondition) Want() cluster.Want { return wanted(c.vhost) }

func (c *moveCondition) Judge(s *cluster.Snapshot) []plan.Check {
	o := plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}}
	m, err := (&scope{vhost: c.vhost, exchanges: []string{c.exchange}}).selectMove(o)
	if err != nil {
		return catalogue.Never(c.id, text.Error(err))
	}
	return c.judge(s, m)
}

func judgeBridge(s *cluster.Snapshot, m *move) []plan.Check {
	running := slices.ContainsFunc(s.Consumers, func(c cluster.Consumer) bool { return c.Queue == m.tap.id })
	return catalogue.Holds(bridgeRunningID, running, "A bridge is running", "No bridge is running")
}

func judgeClients(_ *cluster.Snapshot, m *move) []plan.Check {
	remaining := m.busy()
	for _, q := range m.retiring() {
		if g := m.rabbit.layout.groups[q.QueueID]; g.Consumers.Value > 0 {
			remaining = append(remaining, counted(q.QueueID, g.Consumers, "consumer"))
		}
	}
	return catalogue.Holds(clientsGoneID, len(remaining) == 0,
		"No client is left on RabbitMQ", "Clients remain on RabbitMQ", remaining...)
}
