package maintenance

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	losesMessages   = "stop-loses-messages"
	mayLoseMessages = "stop-may-lose-messages"
)

// LossWant is what stopChecks needs read, after the StopParts, to count what stopping the nodes would lose.
func LossWant(s *cluster.Snapshot, nodes ...string) cluster.Want {
	want := cluster.Want{Count: cluster.Counting{Transient: true, SkipConsumers: true}}
	policies := s.CompilePolicies()
	for i := range s.Queues {
		q := &s.Queues[i]
		settings := policies.Settings(q)
		if q.Type != cluster.Stream && settings.DropsHead() {
			want.Parts = []cluster.Part{cluster.PartConsumers, cluster.PartBacklog}
		} else if endsWithConsumers(q) && want.Parts == nil {
			want.Parts = []cluster.Part{cluster.PartConsumers}
		}
		if endsWithConsumers(q) || stopsWith(s, q, nodes) {
			want.Count.Queues = append(want.Count.Queues, q.QueueID)
		}
		if stopsWith(s, q, nodes) && settings.MaxBytes.Known {
			want.Details = append(want.Details, q.QueueID)
		}
	}
	return want
}

// LossNeedsStatistics reports whether, without LossWant's counts, what a stop would lose rests on the statistics of
// some queue. They are costly to read.
func LossNeedsStatistics(s *cluster.Snapshot) bool {
	policies := s.CompilePolicies()
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Type != cluster.Stream && q.Messages != cluster.Known[int64](0) &&
			(q.Type == cluster.Classic || policies.Settings(q).MaxBytes.Known) {
			return true
		}
	}
	return false
}

func stopWant(s *cluster.Snapshot, nodes ...string) cluster.Want {
	want := LossWant(s, nodes...)
	want.Raft = RaftQueues(s, nodes...)
	return want
}

func endsWithConsumers(q *cluster.Queue) bool { return q.AutoDelete && !q.Exclusive }

// stopsWith reports whether q is a classic queue that runs now, and has no whole copy beyond the nodes.
func stopsWith(s *cluster.Snapshot, q *cluster.Queue, nodes []string) bool {
	return q.Type == cluster.Classic && slices.Contains(nodes, q.Leader) && runs(s, q) &&
		!s.Health(q, nodes...).Available()
}

func runs(s *cluster.Snapshot, q *cluster.Queue) bool {
	return s.MemberState(q, q.Leader).Live() && !q.Stopped()
}

// abandoned are the queues whose every consumer is connected to one of the nodes.
func (st *stopping) abandoned() map[cluster.QueueID]bool {
	all := map[cluster.QueueID]bool{}
	for _, c := range st.Consumers {
		soFar, seen := all[c.Queue]
		all[c.Queue] = (soFar || !seen) && (c.Node == "" || st.stops(c.Node))
	}
	return all
}

// loss is how many of q's messages the stop would destroy, and why.
func (st *stopping) loss(q *cluster.Queue, settings cluster.Settings, abandoned, disturbed bool) (n cluster.Opt[int64],
	why string) {
	none := cluster.Known[int64](0)
	detail, _ := st.Detail(q.QueueID)
	switch stops := stopsWith(st.Snapshot, q, st.nodes); {
	case q.Messages == none:
	case endsWithConsumers(q) && abandoned && runs(st.Snapshot, q):
		return q.Messages, "auto-delete, and its consumers are connected there"
	case endsWithConsumers(q) && !st.Has(cluster.PartConsumers) && runs(st.Snapshot, q):
		return cluster.Opt[int64]{}, ""
	case stops && q.Exclusive:
		return q.Ready, "exclusive" // its one client has the unacknowledged ones already
	case stops && !q.Durable:
		return q.Messages, "the queue is not durable"
	case stops:
		n = q.Transient
		if detail != nil && !n.Known { // the console and a recording have only the statistics
			n = detail.Transient()
		}
		// It starts with all of them ready, and is cut to its limit whatever its overflow.
		switch over := settings.Excess(q.Messages.Value-n.Value, detail); {
		case over <= 0 || !n.Known:
			return n, "not persistent"
		case n.Value > 0:
			return cluster.Known(n.Value + over), "not persistent, or over its length limit"
		default:
			return cluster.Known(over), "over its length limit, to which it is cut as it starts"
		}
	case disturbed && settings.DropsHead() && !settings.DeadLetterExchange.Known:
		over := min(settings.Excess(q.Messages.Value, detail), q.Unacked.Value)
		return cluster.Known(over), "over its length limit, once its consumers there give back what they hold"
	}
	return none, ""
}

func (st *stopping) checkLosses(p *plan.Plan) {
	lost := plan.Check{ID: losesMessages, Verdict: plan.Block, Remedy: "let their consumers finish, or accept the loss"}
	var uncounted []plan.Object
	var total int64
	abandoned, policies := st.abandoned(), st.CompilePolicies()
	disturbed := map[cluster.QueueID]bool{}
	for _, c := range st.Consumers {
		disturbed[c.Queue] = disturbed[c.Queue] || c.Node == "" || st.stops(c.Node)
	}
	for i := range st.Queues {
		q := &st.Queues[i]
		var settings cluster.Settings
		if q.Type != cluster.Stream && q.Messages.Value > 0 {
			settings = policies.Settings(q)
		}
		switch n, why := st.loss(q, settings, abandoned[q.QueueID], disturbed[q.QueueID]); {
		case !n.Known:
			uncounted = append(uncounted, plan.About(q.QueueID, "holds %s", cluster.Amount(q.Messages, "message")))
		case n.Value > 0:
			total += n.Value
			lost.Objects = append(lost.Objects, plan.About(q.QueueID, "%s: %s", text.Count(n.Value, "message"), why))
			if lost.Fix == nil && transfer.Unmovable(q) == "" {
				offerAside(&lost, q)
			}
		}
	}
	lost.Summary = "Stopping would lose " + text.Count(total, "message") + " in " + text.Count(len(lost.Objects), "queue")
	p.Flag(lost, lost.Objects)
	p.Flag(plan.Check{
		ID: mayLoseMessages, Verdict: plan.Block,
		Summary: "It is not known whether the messages in " + text.Count(len(uncounted), "classic queue") +
			" would outlive a stop",
		Remedy: "ok-to-stop counts them from the broker's statistics, which hang beside a frozen node; " +
			"if they are off, accept this",
	}, uncounted)
}

// offerAside names the way to keep q's messages: a quorum queue stores every message, persistent or not.
func offerAside(check *plan.Check, q *cluster.Queue) {
	aside := steps.AsideName(q.Name)
	check.Remedy = "let their consumers finish, accept the loss, or first move them to a quorum queue, as with " +
		text.Command("warren", "purge", q.Name, "--vhost", q.Vhost, "--aside", aside)
	check.FixLabel = "move aside"
	check.Fix = new(command.Request("purge", "queue", q.Name, "vhost", q.Vhost, "aside", aside))
}
