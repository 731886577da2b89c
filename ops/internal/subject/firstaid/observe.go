package firstaid

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
)

// figuresLimit bounds a read of statistics, which hangs for a minute beside a frozen node.
const figuresLimit = 15 * time.Second

var errNoFigures = errors.New("the statistics did not come in 15s; a node may be frozen")

// figures adds the broker's statistics to a Snapshot of the main cluster. Each method returns a
// copy, in whose Readings a failure is marked. A recording stays as it is.
type figures struct{ *observe.Clusters }

func (f figures) amend(
	ctx context.Context, base *cluster.Snapshot, part cluster.Part, read func(context.Context, *cluster.Snapshot) error,
) *cluster.Snapshot {
	if f.Recorded() {
		return base
	}
	ctx, cancel := context.WithTimeoutCause(ctx, figuresLimit, errNoFigures)
	defer cancel()
	next, started := *base, time.Now()
	next.Readings = maps.Clone(base.Readings)
	next.Readings[part] = broker.Recorded(cluster.Reading{}, started, read(ctx, &next))
	return &next
}

func (f figures) ofQueue(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) *cluster.Snapshot {
	return f.amend(ctx, base, cluster.PartDetails, func(ctx context.Context, next *cluster.Snapshot) error {
		next.Details, next.Channels, next.Connections = nil, nil, nil
		delete(next.Readings, cluster.PartChannels)
		detail, err := f.MainConn().Broker.DetailWithHistory(ctx, id)
		if err == nil {
			next.Details = []cluster.QueueDetail{detail}
		}
		return err
	})
}

// ofConsumers goes on top of ofQueue.
func (f figures) ofConsumers(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) *cluster.Snapshot {
	return f.amend(ctx, base, cluster.PartChannels, func(ctx context.Context, next *cluster.Snapshot) (err error) {
		if detail, ok := base.Detail(id); ok {
			next.Channels, next.Connections, err = f.MainConn().Broker.ClientsOf(ctx, id.Vhost, detail.Consumers)
		}
		return err
	})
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
		patch, err := f.MainConn().Broker.Read(ctx, part, cluster.Want{}, base)
		if err == nil {
			patch(next)
		}
		return err
	})
}

// ofSuspects reads at once each of the few queues that look worst, and the consumers of those that are wanted.
func (f figures) ofSuspects(
	ctx context.Context, base *cluster.Snapshot, wanted func(*cluster.Snapshot, cluster.QueueID) bool,
) ([]cluster.QueueID, []*cluster.Snapshot) {
	ids := suspects(base)
	reads := make([]*cluster.Snapshot, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		wg.Go(func() {
			if reads[i] = f.ofQueue(ctx, base, id); wanted(reads[i], id) {
				reads[i] = f.ofConsumers(ctx, reads[i], id)
			}
		})
	}
	wg.Wait()
	return ids, reads
}

// Triage diagnoses the few queues of base that look worst. It reads the clients only of those that have a cause.
func Triage(ctx context.Context, clusters *observe.Clusters, base *cluster.Snapshot) (found []Diagnosis) {
	hasCause := func(s *cluster.Snapshot, id cluster.QueueID) bool { return len(diagnose(s, id).Causes) > 0 }
	ids, reads := figures{clusters}.ofSuspects(ctx, base, hasCause)
	for i, id := range ids {
		found = append(found, diagnose(reads[i], id))
	}
	return found
}

// RecordSamples adds to a recording the broker's last minute of the nodes, the suspects and their
// consumers' channels, since most causes show only over time. What cannot be read is left without.
func RecordSamples(ctx context.Context, clusters *observe.Clusters, recording *cluster.Snapshot) {
	f := figures{clusters}
	_, reads := f.ofSuspects(ctx, recording, func(*cluster.Snapshot, cluster.QueueID) bool { return true })
	recording.Nodes = f.ofNodes(ctx, recording).Nodes
	sampled := map[string]cluster.Channel{}
	for _, read := range reads {
		for _, fresh := range read.Details {
			if d, ok := recording.Detail(fresh.QueueID); ok {
				fresh.Bindings, fresh.Raft, fresh.RaftError = d.Bindings, d.Raft, d.RaftError
				*d = fresh
			}
		}
		for _, channel := range read.Channels {
			sampled[channel.Name] = channel
		}
	}
	for i, channel := range recording.Channels {
		if fresh, ok := sampled[channel.Name]; ok {
			recording.Channels[i] = fresh
		}
	}
}

// findQueue gives one queue's members, and what they are judged by.
// Only a command reads them, and not the other queues.
func findQueue(ctx context.Context, env *catalogue.Env, id cluster.QueueID) (base *cluster.Snapshot, err error) {
	if env.Watched != nil {
		_, err = env.Look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}})
		base = env.Watched.Snapshot
	} else {
		base, err = env.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartPolicies}})
	}
	if err == nil && env.Watched == nil && !env.Recorded() {
		base.Queues = make([]cluster.Queue, 1)
		if base.Queues[0], err = env.MainConn().Broker.Queue(ctx, id); errors.Is(err, broker.ErrNotFound) {
			base.Queues, err = env.MainConn().Broker.Queues(ctx, "") // to say where else it is
		}
	}
	if err == nil {
		_, err = plan.Side{Snapshot: base}.FindQueue(id)
	}
	return base, err
}
