package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/maintenance"
)

// recordedRaft bounds the requests for Raft state, one a queue, that a recording costs the cluster.
const recordedRaft = 2000

// Record reads all that the console and the planners can use, of one vhost or of all.
func (s *Session) Record(ctx context.Context, vhost string) (*cluster.Snapshot, error) {
	want := cluster.Want{Vhost: vhost, Parts: []cluster.Part{
		cluster.PartEndpoints, cluster.PartNodes, cluster.PartBacklog, cluster.PartQueueStats, cluster.PartPolicies, cluster.PartVhosts,
		cluster.PartExchanges, cluster.PartBindings, cluster.PartConsumers, cluster.PartChannels, cluster.PartConnections,
		cluster.PartUsers, cluster.PartLimits, cluster.PartFeatureFlags, cluster.PartShovels, cluster.PartRecords,
		cluster.PartTraffic,
	}}
	snapshot, err := s.Observe(ctx, "", want)
	if err != nil || s.Recorded() {
		return snapshot, err
	}
	ids := maintenance.RaftQueues(snapshot, snapshot.NodeNames()...)
	raft, err := s.main.Broker.Observe(ctx, cluster.Want{Raft: ids[:min(len(ids), recordedRaft)]})
	for _, read := range raft.Details {
		if d, ok := snapshot.Detail(read.QueueID); ok {
			d.Raft, d.RaftError = read.Raft, read.RaftError
		}
	}
	for _, consumer := range snapshot.Consumers {
		if d, ok := snapshot.Detail(consumer.Queue); ok {
			d.Consumers = append(d.Consumers, consumer)
		}
	}
	for _, b := range snapshot.Bindings {
		if d, ok := snapshot.Detail(cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}); ok && b.DestinationType == cluster.ToQueue {
			d.Bindings = append(d.Bindings, b)
		}
	}
	snapshot.Readings[cluster.PartDetails] = snapshot.Readings[cluster.PartQueueStats]
	s.recordSamples(ctx, snapshot)
	return snapshot, err
}
