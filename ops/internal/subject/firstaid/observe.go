package firstaid

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// figuresLimit bounds a read of statistics, which hangs for a minute beside a frozen node.
const figuresLimit = 15 * time.Second

// timed is the Reading of a read that may take at most limit.
func timed(ctx context.Context, limit time.Duration, read func(context.Context) error) cluster.Reading {
	late := fmt.Errorf("the statistics did not come in %s; a node may be frozen", text.Duration(limit))
	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	started := time.Now()
	return broker.Recorded(cluster.Reading{}, started, read(ctx))
}

// figures adds the broker's statistics to a Snapshot of the main cluster. Each method returns a
// copy, in whose Readings a failure is marked. A recording stays as it is.
type figures struct{ *observe.Clusters }

func (f figures) amend(
	ctx context.Context, base *cluster.Snapshot, part cluster.Part, read func(context.Context, *cluster.Snapshot) error,
) *cluster.Snapshot {
	if f.Recorded() {
		return base
	}
	next := *base
	next.Readings = maps.Clone(base.Readings)
	next.Readings[part] = timed(ctx, figuresLimit, func(ctx context.Context) error { return read(ctx, &next) })
	return &next
}

// ofQueue has all that there is to know about one queue.
func (f figures) ofQueue(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) *cluster.Snapshot {
	if f.Recorded() {
		return base
	}
	return collect(ctx, f.MainConn(), base, []cluster.QueueID{id}, complete)
}

func (f figures) ofChannels(ctx context.Context, base *cluster.Snapshot, vhost string) *cluster.Snapshot {
	return f.amend(ctx, base, cluster.PartChannels, func(ctx context.Context, next *cluster.Snapshot) (err error) {
		next.Channels, err = f.MainConn().Broker.ChannelsWithHistory(ctx, vhost)
		return err
	})
}

func (f figures) ofNodes(ctx context.Context, base *cluster.Snapshot) *cluster.Snapshot {
	return f.amend(ctx, base, "samples", func(ctx context.Context, next *cluster.Snapshot) (err error) {
		next.Nodes, err = f.MainConn().Broker.NodeTrends(ctx, base.Nodes)
		return err
	})
}

func (f figures) part(ctx context.Context, base *cluster.Snapshot, part cluster.Part) *cluster.Snapshot {
	return f.amend(ctx, base, part, func(ctx context.Context, next *cluster.Snapshot) error {
		return readInto(ctx, f.MainConn(), next, part, cluster.Want{})
	})
}

func readInto(ctx context.Context, c *run.Conn, s *cluster.Snapshot, part cluster.Part, want cluster.Want) error {
	patch, err := c.Broker.Read(ctx, part, want, s)
	if err == nil {
		patch(s)
	}
	return err
}

// RecordSamples adds to a recording the broker's last minute of the nodes, the suspects and their
// consumers' channels, since most causes show only over time. What cannot be read is left without.
func RecordSamples(ctx context.Context, clusters *observe.Clusters, recording *cluster.Snapshot) {
	read := collect(ctx, clusters.MainConn(), recording, suspectIDs(suspects(recording)), complete)
	recording.Nodes = figures{clusters}.ofNodes(ctx, recording).Nodes
	for _, fresh := range read.Details {
		if d, ok := recording.Detail(fresh.QueueID); ok {
			fresh.Bindings, fresh.Raft, fresh.RaftError = d.Bindings, d.Raft, d.RaftError
			*d = fresh
		}
	}
	sampled := indexClients(read).channels
	for i, channel := range recording.Channels {
		if fresh, ok := sampled[channel.Name]; ok {
			recording.Channels[i] = fresh[0]
		}
	}
}

// ofOutages adds what the last resorts rest on.
func (f figures) ofOutages(ctx context.Context, base *cluster.Snapshot) *cluster.Snapshot {
	return f.extend(ctx, f.part(ctx, base, cluster.PartFeatureFlags),
		cluster.Want{Parts: []cluster.Part{cluster.PartLogEnds}})
}

// extend leaves a failure in the Readings.
func (f figures) extend(ctx context.Context, base *cluster.Snapshot, want cluster.Want) *cluster.Snapshot {
	if s, err := f.Extend(ctx, "", base, want); err == nil {
		return s
	}
	return base
}
