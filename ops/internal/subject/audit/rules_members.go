package audit

import (
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func memberRules() []Rule {
	return []Rule{{
		ID: "M1", Title: "majorities", Severity: "block; warn", Versions: "all",
		When: "A quorum queue or stream has no majority or no leader (block), " +
			"or has lost members and can lose no more (warn).",
		Fix:   "Bring its nodes back first. Change no members while it has no leader.",
		needs: reads(cluster.PartNodes, cluster.PartQueues), queue: lostMajority,
	}, {
		ID: "M2", Title: "group sizes", Severity: "warn", Versions: "all",
		When: "A quorum queue has fewer than 3 members on a cluster of 3 or more, an even number, " +
			"or more than its `target-group-size`. In a file, `x-quorum-initial-group-size` is judged.",
		Fix:   "Change the members one at a time: `warren reconcile --target-group-size 3`.",
		needs: reads(cluster.PartQueues), queue: groupSize,
		cluster: func(a *auditor) { a.needs("the members that queues have now", cluster.PartNodes) },
	}, {
		ID: "M3", Title: "placement", Severity: "warn; info", Versions: "all",
		When: "A member is on a node that has left the cluster (warn); a node has no members, " +
			"or leads far more than its share (info).",
		Fix:   "Delete that member and add a replacement: `warren delete-member`, then `warren add-member`.",
		needs: reads(cluster.PartNodes, cluster.PartQueues), queue: strandedMember, cluster: unevenNodes,
	}, {
		ID: "M4", Title: "x-quorum-target-group-size", Severity: "warn", Versions: "all",
		When: "A queue has the argument `x-quorum-target-group-size`, with which the broker's reconciliation grows it " +
			"past its target (#17307).",
		Fix:   "Use the policy key target-group-size instead.",
		needs: reads(cluster.PartQueues), queue: targetSizeArgument,
	}, {
		ID: "M5", Title: "unsynchronised mirrors", Severity: "warn", Versions: "running up to 3.13",
		When:    "A mirror lacks part of its queue, so stopping the leader's node can lose messages.",
		Fix:     "Synchronise the mirrors with `warren fix M5`. The queue is blocked while that runs.",
		applies: runsBefore4, needs: reads(cluster.PartNodes, cluster.PartQueues), queue: unsyncedMirrors,
	}}
}

func lostMajority(a *auditor, q *queueFacts) {
	if !q.NeedsMajority() {
		return
	}
	h := a.Health(q.Queue)
	i := issue{severity: Block}
	switch {
	case !h.Available():
		i.summary = "Has lost its majority, so it takes and delivers nothing"
	case !h.HasLeader:
		i.summary = "Has no leader"
	case h.Spare() == 0 && h.Live < h.Members:
		i.severity, i.summary = Warn, "One more lost member breaks its majority"
	default:
		return
	}
	a.onQueue(q, i.about(fmt.Sprintf("%d of %d live", h.Live, h.Members)))
}

func groupSize(a *auditor, q *queueFacts) {
	if q.Type != cluster.Quorum {
		return
	}
	size, room := int64(len(q.Members)), len(a.Nodes) >= 3
	i := issue{severity: Warn}
	if !a.Has(cluster.PartNodes) {
		size, room = q.Arguments.Int("x-quorum-initial-group-size").Or(3), true
		i.fix = "Set x-quorum-initial-group-size to 3 or 5, or leave it out."
	}
	switch target := q.definition.Int("target-group-size"); {
	case size == 0: // a queue that is down may not say
		return
	case size < 3 && room:
		i.summary = "Has fewer than 3 members, so it cannot lose any"
	case target.Known && size > target.Value:
		i.summary = "Has more members than its target-group-size"
	case size%2 == 0:
		i.summary = "Has an even number of members, which survives no more failures than one fewer"
	default:
		return
	}
	a.onQueue(q, i.about(text.Count(size, "member")))
}

func strandedMember(a *auditor, q *queueFacts) {
	for _, member := range q.Members {
		if _, known := a.Node(member); !known && q.NeedsMajority() {
			a.onQueue(q, Warn.issue("Has a member on a node that is not in the cluster").about(member))
		}
	}
}

func unevenNodes(a *auditor) {
	quorum := func(q *cluster.Queue) bool { return q.Type == cluster.Quorum && a.inScope(q.Vhost) }
	loads, total := a.Loads(quorum), 0
	for _, load := range loads {
		total += load.Leaders
	}
	serving := slice.Filter(a.Nodes, cluster.Node.Serving)
	if len(serving) < 2 || total < len(serving) {
		return
	}
	share := (total + len(serving) - 1) / len(serving)
	for _, node := range serving {
		switch load := loads[node.Name]; {
		case load.Members == 0:
			a.add(AboutNode, "", node.Name, Info.issue("Holds no quorum queue's member").
				fixedBy("Give it members with `warren grow`."))
		case load.Leaders > share+max(share/2, 1):
			a.add(AboutNode, "", node.Name, Info.issue("Leads far more than its share of the quorum queues").
				about(fmt.Sprintf("%d of %d", load.Leaders, total)).
				fixedBy("Spread the leaders with `warren rebalance`; members stay where they are."))
		}
	}
}

func targetSizeArgument(a *auditor, q *queueFacts) {
	if q.quorumOrCandidate() && q.Arguments.Has("x-quorum-target-group-size") {
		a.onQueue(q, Warn.issue("Has x-quorum-target-group-size, with which reconciliation grows it past its target"))
	}
}

func unsyncedMirrors(a *auditor, q *queueFacts) {
	if q.Type == cluster.Classic && len(q.Unsynced) > 0 {
		a.onQueue(q, Warn.issue("Has mirrors that are not synchronised, so stopping its leader can lose messages").
			about(list(q.Unsynced)))
	}
}
