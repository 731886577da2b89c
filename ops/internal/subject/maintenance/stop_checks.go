// Package maintenance judges whether nodes can stop, and takes them out of service and back.
package maintenance

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// StopParts are what stopChecks reads, beside the stopWant.
func StopParts() []cluster.Part {
	return []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartFeatureFlags,
		cluster.PartPolicies}
}

// RaftQueues lists the quorum queues with a member on any of the nodes whose Raft state can be read.
func RaftQueues(s *cluster.Snapshot, nodes ...string) []cluster.QueueID {
	return cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool {
		return q.Type == cluster.Quorum && slices.ContainsFunc(nodes, q.HasMember) && membership.RaftReadable(s, q)
	})
}

func raftWant(s *cluster.Snapshot, nodes ...string) cluster.Want {
	return cluster.Want{Raft: RaftQueues(s, nodes...)}
}

// stopping sorts the queues on a set of nodes by what stopping those would do to them.
type stopping struct {
	*cluster.Snapshot
	nodes []string

	waitMajority, neverMajority, neverReplicated, unknown, unread, waitMirror, neverMirror, classic []plan.Object

	safe int
}

// stopChecks judges stopping all the nodes at once. A block is Transient if
// waiting can clear it; any other can never be safe as the queues are laid out.
func stopChecks(s *cluster.Snapshot, nodes ...string) []plan.Check {
	var p plan.Plan
	if !p.Require(s, cluster.PartNodes, cluster.PartQueues) {
		return p.Checks
	}
	if hidden := s.Unlisted(); hidden != "" {
		vhost := append(slices.Clip(s.Reach.Closed), "VHOST")[0]
		p.Block("vhosts-unseen", "permissions that match nothing are enough: "+cluster.GrantToSee(vhost, s.User),
			"Not every queue could be checked: %s", hidden)
	}
	st := stopping{Snapshot: s, nodes: nodes}
	streams := false
	for i := range s.Queues {
		q := &s.Queues[i]
		streams = streams || q.Type == cluster.Stream
		if slices.ContainsFunc(nodes, func(node string) bool { return st.counts(q, node) }) {
			st.judge(q)
		}
	}
	st.report(&p)
	st.checkLosses(&p)
	st.checkPods(&p)
	st.checkCluster(&p, streams)
	membership.CheckAlarms(&p, s)
	return p.Checks
}

func (st *stopping) stops(node string) bool { return slices.Contains(st.nodes, node) }

// counts reports whether q would miss its member on node.
func (st *stopping) counts(q *cluster.Queue, node string) bool {
	state := st.MemberState(q, node)
	return state != cluster.NotMember && state != cluster.Down
}

func (st *stopping) judge(q *cluster.Queue) {
	before, after := st.Health(q), st.Health(q, st.nodes...)
	elsewhere := len(q.Members) - slice.Count(q.Members, st.stops)
	about := plan.About(q.QueueID, "%d of %d live → %d of %d", before.Live, before.Members, after.Live, after.Members)
	var list *[]plan.Object
	switch {
	case q.Exclusive:
		return // it goes with its connection, wherever that is
	case !q.NeedsMajority() && !q.Mirrored():
		if list, about.Detail = &st.classic, ""; !q.Durable {
			about.Detail = "not durable, so it does not come back"
		}
	case after.Available() && q.Type == cluster.Quorum && st.Overview.Version.AtLeast(3, 13, 7) &&
		!membership.RaftReadable(st.Snapshot, q):
		list = &st.unknown
		down := func(n cluster.Node) bool { return !n.Running && q.HasMember(n.Name) }
		if detail, read := st.Detail(q.QueueID); read && !slices.ContainsFunc(st.Nodes, down) {
			list, about.Detail = &st.unread, detail.RaftError
		}
	case after.Available():
		st.safe++
		return
	case q.Mirrored() && elsewhere == 0:
		list, about.Detail = &st.neverMirror, "all its copies are on these nodes"
	case q.Mirrored():
		list, about.Detail = &st.waitMirror, "no synchronised mirror elsewhere"
	case len(q.Members) == 1:
		list, about.Detail = &st.neverReplicated, "its only member is on "+q.Members[0]
	case elsewhere < after.Needed:
		list = &st.neverMajority
	default:
		list = &st.waitMajority
	}
	*list = append(*list, about)
}

func (st *stopping) report(p *plan.Plan) {
	// Each summary here follows its subject and verb.
	add := func(objects []plan.Object, one, many string, check plan.Check) {
		check.Verdict, check.Summary = plan.Block, text.CountVerb(len(objects), "queue", one, many)+check.Summary
		p.Flag(check, objects)
	}
	wait := plan.Check{
		ID: "loses-majority", Transient: true,
		Summary: ", because members are stopped or catching up", Remedy: "wait until they have caught up",
	}
	if absent := slices.DeleteFunc(st.Absent(), func(n cluster.Node) bool { return st.stops(n.Name) }); len(absent) > 0 {
		wait.Summary, wait.Fix = ", because "+membership.Because(absent), membership.Remedy(absent[0])
		if wait.Remedy = "revive " + absent[0].Name + " first"; !absent[0].Running {
			wait.Remedy = "start " + absent[0].Name + ", or replace its members"
		}
	}
	add(st.waitMajority, "would lose its majority", "would lose their majority", wait)

	const forGood = ", and waiting will not help"
	grow := new(command.Request("reconcile", "target-group-size", "3"))
	never := plan.Check{ID: "loses-majority", Summary: forGood, Remedy: "give them more members on other nodes", Fix: grow}
	if len(st.nodes) > 1 {
		never.Remedy, never.Fix = "stop fewer nodes at once, or "+never.Remedy, nil
	}
	add(st.neverMajority, "would lose its majority", "would lose their majority", never)
	add(st.neverReplicated, "was never replicated", "were never replicated", plan.Check{
		ID: "never-replicated", Summary: forGood, Remedy: "add members on other nodes, or accept the outage", Fix: grow,
	})
	wait.ID, wait.Summary = "catch-up-unknown", "; the broker cannot tell while a member's node is down"
	add(st.unknown, "may have a member that is still catching up", "may have members that are still catching up", wait)
	add(st.unread, "may have a member that is still catching up", "may have members that are still catching up",
		plan.Check{
			ID: wait.ID, Summary: "; the Raft state could not be read", Transient: true,
			Remedy: "from RabbitMQ 4.2.6 that takes an administrator, or permissions in the queue's vhost; " +
				"after any other error, ask again",
		})
	add(st.waitMirror, "would lose its last synchronised copy", "would lose their last synchronised copy", plan.Check{
		ID: "unsynchronised-mirrors", Transient: true,
		Remedy: "synchronise the mirrors first (rabbitmqctl sync_queue, or warren fix)",
	})
	add(st.neverMirror, "would lose all its mirrors", "would lose all their mirrors",
		plan.Check{ID: "unsynchronised-mirrors", Summary: forGood, Remedy: "stop fewer nodes at once"})

	away := text.CountVerb(len(st.classic), "classic queue", "lives only there, and is", "live only there, and are") +
		" away while the node is stopped"
	p.Flag(plan.Check{ID: "classic-queues", Verdict: plan.Warn, Summary: away}, st.classic)
	if !p.Blocked() && st.safe > 0 {
		keep := text.CountVerb(st.safe, "replicated queue", "there keeps", "there keep")
		p.Pass("loses-majority", "%s enough copies elsewhere", keep)
	}
	if v := st.Overview.Version; v.Known() && !v.AtLeast(3, 13, 7) && st.safe > 0 {
		p.Warn("catch-up-unseen", "", "RabbitMQ %s does not report whether members have caught up", v.String())
	}
}

// checkCluster judges what spans all nodes. A drained node counts as gone: it is about to stop.
func (st *stopping) checkCluster(p *plan.Plan, streams bool) {
	others := slice.Filter(st.Nodes, func(n cluster.Node) bool { return !st.stops(n.Name) })
	total, left := len(st.Nodes), slice.Count(others, cluster.Node.Serving)
	needed := cluster.Majority(total)
	running := slices.ContainsFunc(st.Nodes, func(n cluster.Node) bool { return n.Running && st.stops(n.Name) })
	if !running || left >= needed {
		return
	}
	count := fmt.Sprintf("%d of %d nodes would be left", left, total)
	check := plan.Check{ID: "metadata-store", Verdict: plan.Block, Transient: len(others) >= needed}
	if check.Remedy = "bring the other nodes back first"; !check.Transient {
		check.Remedy = "stop fewer nodes at once, add nodes, or accept the outage"
	}
	// Without the right to read feature flags, assume the store that needs a majority.
	if st.FlagEnabled("khepri_db").Or(st.Overview.Version.AtLeast(4, 0, 0)) || left == 0 {
		check.Objects = append(check.Objects, plan.Object{Name: "metadata store", Detail: count})
	}
	if streams {
		check.Objects = append(check.Objects, plan.Object{Name: "stream coordinator", Detail: count})
	}
	check.Summary = "The cluster would lose the majority of its nodes"
	if len(check.Objects) == 0 {
		check.Verdict, check.Transient, check.Remedy = plan.Warn, false, ""
		check.Summary += "; with pause_minority, the rest would pause"
	}
	p.Check(check)
}

// reasons are the words that go before one object's detail, by the id of a blocking check.
var reasons = map[string]string{
	"loses-majority":         "would lose its majority: ",
	"never-replicated":       "was never replicated: ",
	"catch-up-unknown":       "a member may still be catching up: ",
	"unsynchronised-mirrors": "would lose its last synchronised copy: ",
	losesMessages:            "would lose ",
	mayLoseMessages:          "may lose messages: it ",
	"no-volume":              "would lose its copy: ",
	"metadata-store":         "would lose its majority: ",
}
