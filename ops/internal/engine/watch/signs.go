package watch

import (
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// alarming reports whether a node came or went, or the cluster came back. Queues
// are then read at once, however long their interval has become.
func alarming(previous, next *cluster.Snapshot) bool {
	sameState := func(a, b cluster.Node) bool { return a.Name == b.Name && a.State() == b.State() }
	return !previous.Reachable() && next.Reachable() ||
		len(previous.Nodes) > 0 && !slices.EqualFunc(previous.Nodes, next.Nodes, sameState)
}

// outdated are the costly listings that a new reading of a cheap part shows to have changed.
func outdated(part cluster.Part, previous, next *cluster.Snapshot) (parts []cluster.Part) {
	if !previous.Has(part) {
		return nil
	}
	when := func(changed bool, outdated ...cluster.Part) {
		if changed {
			parts = append(parts, outdated...)
		}
	}
	before, now := previous.Overview, next.Overview
	when(before.Totals.Queues != now.Totals.Queues, cluster.PartQueues, cluster.PartBindings)
	when(before.Totals.Exchanges != now.Totals.Exchanges, cluster.PartExchanges, cluster.PartBindings)
	when(before.Traffic.Consumers != now.Traffic.Consumers, cluster.PartConsumers)
	// Each of these can stop queues while every node runs.
	samePeers := func(a, b cluster.Node) bool { return slices.Equal(a.Partitions, b.Partitions) }
	when(!maps.EqualFunc(previous.VhostStates, next.VhostStates, maps.Equal) ||
		!slices.EqualFunc(previous.Nodes, next.Nodes, samePeers) ||
		len(previous.FailedChecks) != len(next.FailedChecks), cluster.PartQueues)
	return parts
}

// replicasMoved reports whether a queue has stopped or started, or has other replicas. More is then likely to follow.
func replicasMoved(previous, next *cluster.Snapshot) bool {
	for i := range next.Queues {
		q := &next.Queues[i]
		if was, ok := previous.Queue(q.QueueID); ok && (was.Stopped() != q.Stopped() || q.Replicated() &&
			(was.Leader != q.Leader || !slices.Equal(was.Members, q.Members) || !slices.Equal(was.Offline, q.Offline))) {
			return true
		}
	}
	return false
}
