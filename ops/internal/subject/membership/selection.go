package membership

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// selection picks queues by the broker's kind of pattern. An empty one matches all.
type selection struct{ vhosts, names string }

func (sel *selection) params(before ...command.Param) []command.Param {
	return append(before,
		command.Param{Name: "vhost-pattern", Into: &sel.vhosts, Kind: command.Pattern, Help: "only vhosts that match"},
		command.Param{Name: "queue-pattern", Into: &sel.names, Kind: command.Pattern, Help: "only queues that match"})
}

func (sel selection) all() bool { return sel == selection{} }

func (sel selection) queues(s *cluster.Snapshot) ([]*cluster.Queue, error) {
	vhosts, vhostErr := cluster.CompilePattern(sel.vhosts)
	names, nameErr := cluster.CompilePattern(sel.names)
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

func (sel selection) quorumQueues(p *plan.Plan, s *cluster.Snapshot) ([]*cluster.Queue, error) {
	queues, err := sel.queues(s)
	if queues = slice.Filter(queues, isQuorum); len(queues) == 0 {
		summary := "No quorum queue matches the patterns"
		if sel.all() {
			summary = "The cluster has no quorum queues"
		}
		p.Warn("no-match", "", "%s", summary)
	}
	return queues, err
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
