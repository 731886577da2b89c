package inventory

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Condition("queue-empty", "{queue} is empty", queueCondition{part: cluster.PartBacklog, judge: queueEmpty})
	catalogue.Condition("consumers", "{queue} has a consumer", consumed(true))
	catalogue.Condition("no-consumers", "{queue} has no consumer", consumed(false))
	catalogue.Condition("connections", "a client is connected to {vhost}", connectedCondition{wanted: true})
	catalogue.Condition("no-connections", "no client is connected to {vhost}", connectedCondition{})
}

// queueCondition is a runbook's question about a queue, for which part is read.
type queueCondition struct {
	queue cluster.QueueID
	part  cluster.Part
	judge func(*cluster.Snapshot, *cluster.Queue) []plan.Check
}

func (c *queueCondition) Params() []command.Param { return command.QueueArg(&c.queue) }

func (c *queueCondition) Want() cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartQueues, c.part}, Vhost: c.queue.Vhost}
}

// Judge keeps a misspelt queue from passing as empty or unused.
func (c *queueCondition) Judge(s *cluster.Snapshot) []plan.Check {
	if q, ok := s.Queue(c.queue); ok {
		return c.judge(s, q)
	}
	return catalogue.Holds("no-such-queue", false, "", "There is no queue "+c.queue.String())
}

func queueEmpty(s *cluster.Snapshot, q *cluster.Queue) []plan.Check {
	name, held := q.String(), q.Messages.Value
	// A queue without its majority can report a false zero.
	if !q.Messages.Known || !s.Health(q).Available() {
		return catalogue.Holds("queue-empty", false, "", "The broker does not say what "+name+" holds")
	}
	return catalogue.Holds("queue-empty", held == 0, name+" is empty", name+" holds "+text.Count(held, "message"))
}

func consumed(wanted bool) queueCondition {
	return queueCondition{part: cluster.PartConsumers, judge: func(s *cluster.Snapshot, q *cluster.Queue) []plan.Check {
		var found []plan.Object
		for _, c := range s.Consumers {
			if c.Queue == q.QueueID {
				found = append(found, plan.Object{Name: c.Connection, Detail: "user " + c.User})
			}
		}
		state := q.String() + " has " + text.Count(len(found), "consumer")
		return catalogue.Holds("consumers", wanted == (len(found) > 0), state, state, found...)
	}}
}

type connectedCondition struct {
	vhost  string
	wanted bool
}

func (c *connectedCondition) Params() []command.Param {
	return []command.Param{{Name: "vhost", Into: &c.vhost, Kind: command.Vhost, Default: "/", Help: "the vhost"}}
}

func (c *connectedCondition) Want() cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartVhosts, cluster.PartConnections}, Vhost: c.vhost}
}

func (c *connectedCondition) Judge(s *cluster.Snapshot) []plan.Check {
	if !s.HasVhost(c.vhost) {
		return catalogue.Holds("no-such-vhost", false, "", "There is no vhost "+c.vhost)
	}
	var found []plan.Object
	for _, client := range s.Connections {
		if client.Vhost == c.vhost && !client.Own() {
			found = append(found, plan.Object{Name: client.Name, Detail: "user " + client.User})
		}
	}
	state := "Vhost " + c.vhost + " has " + text.Count(len(found), "connection")
	return catalogue.Holds("connections", c.wanted == (len(found) > 0), state, state, found...)
}
