package membership

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Selection picks queues by the broker's kind of pattern. An empty one matches all.
type Selection struct{ Vhosts, Queues string }

func (sel Selection) all() bool { return sel == Selection{} }

func (sel Selection) queues(s *cluster.Snapshot) ([]*cluster.Queue, error) {
	vhosts, vhostErr := cluster.CompilePattern(sel.Vhosts)
	names, nameErr := cluster.CompilePattern(sel.Queues)
	if err := cmp.Or(vhostErr, nameErr); err != nil {
		return nil, plan.BadInput("%w", err)
	}
	var picked []*cluster.Queue
	for i := range s.Queues {
		q := &s.Queues[i]
		inVhost, vhostErr := vhosts.Match(q.Vhost)
		named, nameErr := names.Match(q.Name)
		if err := cmp.Or(vhostErr, nameErr); err != nil {
			return nil, plan.BadInput("%w", err)
		}
		if inVhost && named {
			picked = append(picked, q)
		}
	}
	return picked, nil
}

func (sel Selection) quorumQueues(p *plan.Plan, s *cluster.Snapshot) ([]*cluster.Queue, error) {
	queues, err := sel.queues(s)
	if queues = slices.DeleteFunc(queues, func(q *cluster.Queue) bool { return !isQuorum(q) }); len(queues) == 0 {
		summary := "No quorum queue matches the patterns"
		if sel.all() {
			summary = "The cluster has no quorum queues"
		}
		p.Check(plan.Check{ID: "no-match", Verdict: plan.Warn, Summary: summary})
	}
	return queues, err
}

// Deepest lists the quorum queues whose backlog is worth weighing in bytes before members copy it.
func Deepest(s *cluster.Snapshot) []cluster.QueueID {
	const most = 100
	var deep []*cluster.Queue
	for i := range s.Queues {
		if q := &s.Queues[i]; isQuorum(q) && q.Messages.Value > 0 {
			deep = append(deep, q)
		}
	}
	slices.SortStableFunc(deep, func(a, b *cluster.Queue) int { return cmp.Compare(b.Messages.Value, a.Messages.Value) })
	var ids []cluster.QueueID
	for _, q := range deep[:min(len(deep), most)] {
		ids = append(ids, q.QueueID)
	}
	return ids
}

// findMember resolves a node that may have left the cluster and still be a member of queues.
func findMember(side plan.Side, part string) (string, error) {
	names := side.NodeNames()
	for i := range side.Queues {
		for _, node := range side.Queues[i].Members {
			if !slices.Contains(names, node) {
				names = append(names, node)
			}
		}
	}
	name, err := cluster.ResolveNode(names, part)
	if err != nil {
		return "", plan.BadInput("%w", err)
	}
	return name, nil
}

func findQuorumQueue(side plan.Side, id cluster.QueueID) (*cluster.Queue, error) {
	q, err := side.FindQueue(id)
	switch {
	case err != nil || isQuorum(q):
		return q, err
	case q.Type == cluster.Stream:
		return nil, plan.BadInput("%s is a stream, not a quorum queue; change its replicas with rabbitmq-streams", id)
	}
	return nil, plan.BadInput("%s is a %s queue, which has no members; make it a quorum queue with `warren migrate queue`", id, q.Type)
}
