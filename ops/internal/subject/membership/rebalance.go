package membership

import (
	"context"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type rebalanceRequest struct{ selection }

func (r *rebalanceRequest) Params() []command.Param { return r.params() }

func (*rebalanceRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, false)
}

// Plan spreads the leaders evenly: exactly with a node command, else by the broker's own rebalance.
func (r *rebalanceRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: "Rebalance leaders on " + side.Context}
	if !p.Require(side.Snapshot, cluster.PartNodes, cluster.PartQueues) {
		return p, nil
	}
	observe.CheckSilence(&p, side.Snapshot, plan.Block) // even with nothing to do: the node may yet lead queues
	queues, err := r.queues(side.Snapshot)
	if err != nil {
		return p, err
	}
	switch {
	case side.NodeCommand:
		placeLeaders(&p, side.Snapshot, queues, r.all())
	case !r.all():
		p.Refuse("needs-node-command", "set --node-command, or drop the patterns",
			"The broker's own rebalance takes no pattern, and would move other queues' leaders too")
	default:
		askBroker(&p, side.Snapshot)
	}
	if len(p.Stages) > 0 {
		CheckAlarms(&p, side.Snapshot)
		if absent := side.Absent(); len(absent) > 0 {
			p.Warn("nodes-absent", "", "The spread will be uneven later, because %s", Because(absent))
		}
		p.Note("A queue pauses for a moment as its leader moves; clients stay connected.")
	}
	return p, nil
}

func placeLeaders(p *plan.Plan, s *cluster.Snapshot, queues []*cluster.Queue, wholeCluster bool) {
	nodes := s.NodeNames()
	index := func(node string) int { return slices.Index(nodes, node) }
	var leaders []leadership
	var movable []*cluster.Queue
	var unwell []plan.Object
	others := 0
	for _, q := range queues {
		if !isQuorum(q) {
			others++
			continue
		}
		g := groupOf(s, q)
		if o, detail := g.objectToChange(); o != nil {
			unwell = append(unwell, plan.About(q.QueueID, "%s", detail))
			continue
		}
		leaders = append(leaders, leadership{index(q.Leader), slice.Map(g.live, index)})
		movable = append(movable, q)
	}

	before, after := map[string]int{}, map[string]int{}
	var moves []leaderMove
	short := cluster.ShortNodes(nodes)
	for i, placed := range spread(leaders, len(nodes)) {
		q, to := movable[i], nodes[placed]
		before[q.Leader]++
		if after[to]++; to != q.Leader {
			moves = append(moves, leaderMove{q.QueueID, q.Leader, to})
			p.Change(q.String(), short[q.Leader], short[to])
		}
	}
	stuck := text.Count(len(unwell), "queue") + " without a leader or a majority cannot move"
	p.Flag(plan.Check{ID: noLeader.id, Verdict: plan.Warn, Summary: stuck}, unwell)
	if len(leaders) > 0 {
		p.Bars = []plan.Bars{bars("Leaders", nodes, before, after)}
	}
	explainSpread(p, s, len(movable), len(moves), others)
	p.Add("Move leaders", 1, leaderLanes(moves, wholeCluster)...)
}

func explainSpread(p *plan.Plan, s *cluster.Snapshot, movable, moves, others int) {
	switch {
	case movable == 0:
		p.Note("No quorum queue is selected that could move.")
	case moves == 0:
		p.Note("The leaders are as even as the queues' members allow.")
	default:
		p.Pass("spread", "%s the best spread that the members allow", text.CountVerb(moves, "move", "gives", "give"))
		p.WayBack = "warren rollback, which moves them back"
	}
	if others > 0 {
		p.Note("Only quorum queues move; %s.", text.CountVerb(others, "queue", "of other types stays", "of other types stay"))
	}
	loads := s.Loads(isQuorum)
	for _, node := range s.Nodes {
		if movable > 0 && node.Serving() && loads[node.Name].Members == 0 {
			p.Note("%s holds no members, so it can lead nothing; grow onto it first.", node.Name)
		}
	}
}

// leaderCounts counts what the broker's rebalance counts, and gives the share above which it unloads a node.
func leaderCounts(s *cluster.Snapshot) (counts map[string]int, share int) {
	counts, total := map[string]int{}, 0
	for node, load := range s.Loads((*cluster.Queue).Replicated) {
		counts[node], total = load.Leaders, total+load.Leaders
	}
	serving := max(len(s.Nodes)-len(s.Absent()), 1)
	return counts, (total + serving - 1) / serving
}

// askBroker estimates the broker's rebalance, which only unloads nodes that are above their share.
func askBroker(p *plan.Plan, s *cluster.Snapshot) {
	before, share := leaderCounts(s)
	after, moves := maps.Clone(before), 0
	for i := range s.Queues {
		q := &s.Queues[i]
		if !q.Replicated() || after[q.Leader] <= share {
			continue
		}
		if to, ok := leastLoaded(s.LiveMembers(q), q.Leader, after); ok && after[to]+1 < after[q.Leader] {
			after[q.Leader]--
			after[to]++
			moves++
		}
	}
	if share == 0 {
		p.Note("No queue is replicated, so no leader can move.")
		return
	}
	estimate := bars("Leaders", s.NodeNames(), before, after)
	estimate.Estimate = moves > 0
	p.Bars = []plan.Bars{estimate}
	p.Note("The broker only unloads nodes that lead more than their share of %d. "+
		"With --node-command, warren places leaders exactly.", share)
	if moves > 0 {
		summary := "Have the broker move about " + text.Count(moves, "leader")
		p.Then("Rebalance", "leaders", plan.NewStep(plan.Main, summary, brokerRebalance{}))
	}
}

func leastLoaded(nodes []string, except string, loads map[string]int) (least string, ok bool) {
	for _, node := range nodes {
		if node != except && (!ok || loads[node] < loads[least]) {
			least, ok = node, true
		}
	}
	return least, ok
}

// LeadersAfterDrain estimates where node's quorum leaders go: evenly to each queue's other live members.
func LeadersAfterDrain(s *cluster.Snapshot, node string) plan.Bars {
	before := map[string]int{}
	for name, load := range s.Loads(isQuorum) {
		before[name] = load.Leaders
	}
	after := maps.Clone(before)
	for i := range s.Queues {
		if q := &s.Queues[i]; isQuorum(q) && q.Leader == node {
			if to, ok := leastLoaded(s.LiveMembers(q), node, after); ok {
				after[node]--
				after[to]++
			}
		}
	}
	estimate := bars("Leaders", s.NodeNames(), before, after)
	estimate.Estimate = true
	return estimate
}
