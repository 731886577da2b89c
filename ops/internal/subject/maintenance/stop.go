// Package maintenance judges whether nodes can stop, and takes them out of service and back.
package maintenance

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// StopParts are what StopChecks reads, beside the StopWant.
func StopParts() []cluster.Part {
	return []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartFeatureFlags}
}

// RaftQueues lists the quorum queues with a member on any of the nodes whose Raft state can be read.
func RaftQueues(s *cluster.Snapshot, nodes ...string) []cluster.QueueID {
	var ids []cluster.QueueID
	for i := range s.Queues {
		if q := &s.Queues[i]; q.Type == cluster.Quorum && slices.ContainsFunc(nodes, q.HasMember) && membership.RaftReadable(s, q) {
			ids = append(ids, q.QueueID)
		}
	}
	return ids
}

// RaftWant asks for the Raft state of the RaftQueues.
func RaftWant(s *cluster.Snapshot, nodes ...string) cluster.Want {
	return cluster.Want{Raft: RaftQueues(s, nodes...)}
}

// stopping sorts the queues on a set of nodes by what stopping those would do to them.
type stopping struct {
	*cluster.Snapshot
	nodes []string

	waitMajority, neverMajority, neverReplicated, unknown, waitMirror, neverMirror, classic []plan.Object
	safe                                                                                    int
}

// StopChecks judges stopping all the nodes at once. A block is Transient if
// waiting can clear it; any other can never be safe as the queues are laid out.
func StopChecks(s *cluster.Snapshot, nodes ...string) []plan.Check {
	var p plan.Plan
	if !p.Require(s, cluster.PartNodes, cluster.PartQueues) {
		return p.Checks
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
	st.checkCluster(&p, streams)
	membership.CheckAlarms(&p, s)
	return p.Checks
}

// counts reports whether q would miss its member on node.
func (st *stopping) counts(q *cluster.Queue, node string) bool {
	state := st.MemberState(q, node)
	return state != cluster.NotMember && state != cluster.Down
}

func (st *stopping) judge(q *cluster.Queue) {
	before, after := st.Health(q), st.Health(q, st.nodes...)
	elsewhere := len(slices.DeleteFunc(slices.Clone(q.Members), func(node string) bool { return slices.Contains(st.nodes, node) }))
	about := plan.About(q.QueueID, "%d of %d live → %d of %d", before.Live, before.Members, after.Live, after.Members)
	var list *[]plan.Object
	switch {
	case q.Exclusive:
		return // it goes with its connection, wherever that is
	case !q.NeedsMajority() && !q.Mirrored():
		if list, about.Detail = &st.classic, ""; !q.Durable {
			about.Detail = "not durable, so it does not come back"
		}
	case after.Available() && q.Type == cluster.Quorum && st.Overview.Version.AtLeast(3, 13, 7) && !membership.RaftReadable(st.Snapshot, q):
		list = &st.unknown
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
	add := func(check plan.Check, objects []plan.Object, one, many string) {
		if check.Objects = objects; len(objects) > 0 {
			check.Summary = text.Count(len(objects), "queue") + " " + text.Agree(len(objects), one, many) + check.Summary
			p.Check(check)
		}
	}
	wait := plan.Check{ID: "loses-majority", Verdict: plan.Block, Transient: true, Summary: ", because members are stopped or catching up", Remedy: "wait until they have caught up"}
	if absent := slices.DeleteFunc(st.Absent(), func(n cluster.Node) bool { return slices.Contains(st.nodes, n.Name) }); len(absent) > 0 {
		wait.Summary, wait.Fix = ", because "+membership.Because(absent), membership.Remedy(absent[0])
		if wait.Remedy = "revive " + absent[0].Name + " first"; !absent[0].Running {
			wait.Remedy = "start " + absent[0].Name + ", or replace its members"
		}
	}
	add(wait, st.waitMajority, "would lose its majority", "would lose their majority")

	grow := &plan.Request{Action: "reconcile", Args: map[string][]string{"target-group-size": {"3"}}}
	never := plan.Check{ID: "loses-majority", Verdict: plan.Block, Summary: ", and waiting will not help", Remedy: "give them more members on other nodes"}
	if len(st.nodes) > 1 {
		never.Remedy = "stop fewer nodes at once, or " + never.Remedy
	} else {
		never.Fix = grow
	}
	add(never, st.neverMajority, "would lose its majority", "would lose their majority")
	add(plan.Check{ID: "never-replicated", Verdict: plan.Block, Summary: ", and waiting will not help", Remedy: "add members on other nodes, or accept the outage", Fix: grow},
		st.neverReplicated, "was never replicated", "were never replicated")
	add(plan.Check{ID: "catch-up-unknown", Verdict: plan.Block, Transient: true, Summary: "; the broker cannot tell while a member's node is down", Remedy: wait.Remedy, Fix: wait.Fix},
		st.unknown, "may have a member that is still catching up", "may have members that are still catching up")
	add(plan.Check{ID: "unsynchronised-mirrors", Verdict: plan.Block, Transient: true, Remedy: "synchronise the mirrors first (rabbitmqctl sync_queue, or warren fix)"},
		st.waitMirror, "would lose its last synchronised copy", "would lose their last synchronised copy")
	add(plan.Check{ID: "unsynchronised-mirrors", Verdict: plan.Block, Summary: ", and waiting will not help", Remedy: "stop fewer nodes at once"},
		st.neverMirror, "would lose all its mirrors", "would lose all their mirrors")

	if n := len(st.classic); n > 0 {
		p.Check(plan.Check{ID: "classic-queues", Verdict: plan.Warn, Objects: st.classic, Summary: fmt.Sprintf("%s %s only there, and %s away while the node is stopped",
			text.Count(n, "classic queue"), text.Agree(n, "lives", "live"), text.Agree(n, "is", "are"))})
	}
	if !p.Blocked() && st.safe > 0 {
		p.Pass("loses-majority", "%s there %s enough copies elsewhere", text.Count(st.safe, "replicated queue"), text.Agree(st.safe, "keeps", "keep"))
	}
	if v := st.Overview.Version; v.Known() && !v.AtLeast(3, 13, 7) && st.safe > 0 {
		p.Check(plan.Check{ID: "catch-up-unseen", Verdict: plan.Warn, Summary: "RabbitMQ " + v.String() + " does not report whether members have caught up"})
	}
}

// checkCluster judges what spans all nodes. A drained node counts as gone: it is about to stop.
func (st *stopping) checkCluster(p *plan.Plan, streams bool) {
	total, left, others := len(st.Nodes), 0, 0
	for _, node := range st.Nodes {
		if !slices.Contains(st.nodes, node.Name) {
			others++
			if node.Serving() {
				left++
			}
		}
	}
	needed := cluster.Majority(total)
	if !slices.ContainsFunc(st.nodes, func(name string) bool { n, _ := st.Node(name); return n.Running }) || left >= needed {
		return
	}
	count := fmt.Sprintf("%d of %d nodes would be left", left, total)
	check := plan.Check{ID: "metadata-store", Verdict: plan.Block, Transient: others >= needed, Remedy: "bring the other nodes back first"}
	if !check.Transient {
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

// Lagging lists the queues whose member on node is stopped, catching up or unsynchronised.
func Lagging(s *cluster.Snapshot, node string) []plan.Object {
	var lagging []plan.Object
	for i := range s.Queues {
		switch q := &s.Queues[i]; {
		case !q.NeedsMajority() && !q.Mirrored():
		case s.MemberState(q, node) == cluster.Down:
			lagging = append(lagging, plan.About(q.QueueID, "its member is not running"))
		case s.MemberState(q, node) == cluster.CatchingUp:
			lagging = append(lagging, plan.About(q.QueueID, "its member is catching up"))
		}
	}
	return lagging
}

// Reason is the words that go before one object's detail, for the id of a blocking check.
func Reason(id string) string {
	return map[string]string{
		"loses-majority":         "would lose its majority: ",
		"never-replicated":       "was never replicated: ",
		"catch-up-unknown":       "a member may still be catching up: ",
		"unsynchronised-mirrors": "would lose its last synchronised copy: ",
		CheckLosses:              "would lose ",
		CheckUncounted:           "may lose messages: it ",
		"metadata-store":         "would lose its majority: ",
	}[id]
}
