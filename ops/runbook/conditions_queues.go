package runbook

import (
	"fmt"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func queueConditions() []condition {
	vhost := actions.Param{Name: "vhost", Kind: actions.Vhost, Default: "/", Help: "the vhost"}
	queue := []actions.Param{{Name: "queue", Kind: actions.Queue, Required: true, Help: "the queue"}, vhost}
	inVhost := func(parts ...cluster.Part) func(actions.Args) cluster.Want {
		return func(args actions.Args) cluster.Want { return cluster.Want{Parts: parts, Vhost: args.Text("vhost")} }
	}
	consumers, connections := inVhost(cluster.PartQueues, cluster.PartConsumers), inVhost(cluster.PartVhosts, cluster.PartConnections)
	return []condition{
		{Name: "queue-empty", Summary: "{queue} is empty", Params: queue, want: inVhost(cluster.PartQueues, cluster.PartBacklog), judge: aboutQueue(queueEmpty)},
		{Name: "consumers", Summary: "{queue} has a consumer", Params: queue, want: consumers, judge: aboutQueue(consumed(true))},
		{Name: "no-consumers", Summary: "{queue} has no consumer", Params: queue, want: consumers, judge: aboutQueue(consumed(false))},
		{Name: "connections", Summary: "a client is connected to {vhost}", Params: []actions.Param{vhost}, want: connections, judge: connected(true)},
		{Name: "no-connections", Summary: "no client is connected to {vhost}", Params: []actions.Param{vhost}, want: connections, judge: connected(false)},
	}
}

// aboutQueue keeps a misspelt queue from passing as empty or unused.
func aboutQueue(judge func(*cluster.Snapshot, *cluster.Queue) []plan.Check) func(*cluster.Snapshot, actions.Args) []plan.Check {
	return func(s *cluster.Snapshot, args actions.Args) []plan.Check {
		id := cluster.QueueID{Vhost: args.Text("vhost"), Name: args.Text("queue")}
		q, ok := s.Queue(id)
		if !ok {
			return holds("no-such-queue", false, "", "There is no queue "+id.String())
		}
		return judge(s, q)
	}
}

func queueEmpty(s *cluster.Snapshot, q *cluster.Queue) []plan.Check {
	// A queue without its majority can report a false zero.
	if !q.Messages.Known || !s.Health(q).Available() {
		return holds("queue-empty", false, "", "The broker does not say what "+q.String()+" holds")
	}
	return holds("queue-empty", q.Messages.Value == 0, q.String()+" is empty", q.String()+" holds "+text.Count(q.Messages.Value, "message"))
}

func consumed(wanted bool) func(*cluster.Snapshot, *cluster.Queue) []plan.Check {
	return func(s *cluster.Snapshot, q *cluster.Queue) []plan.Check {
		var found []plan.Object
		for _, c := range s.Consumers {
			if c.Queue == q.QueueID {
				found = append(found, plan.Object{Name: c.Connection, Detail: "user " + c.User})
			}
		}
		state := fmt.Sprintf("%s has %s", q.QueueID, text.Count(len(found), "consumer"))
		return holds("consumers", wanted == (len(found) > 0), state, state, found...)
	}
}

func connected(wanted bool) func(*cluster.Snapshot, actions.Args) []plan.Check {
	return func(s *cluster.Snapshot, args actions.Args) []plan.Check {
		vhost := args.Text("vhost")
		if !s.HasVhost(vhost) {
			return holds("no-such-vhost", false, "", "There is no vhost "+vhost)
		}
		var found []plan.Object
		for _, c := range s.Connections {
			if c.Vhost == vhost && !c.Own() {
				found = append(found, plan.Object{Name: c.Name, Detail: "user " + c.User})
			}
		}
		state := fmt.Sprintf("Vhost %s has %s", vhost, text.Count(len(found), "connection"))
		return holds("connections", wanted == (len(found) > 0), state, state, found...)
	}
}
