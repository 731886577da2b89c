package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/plan"
)

const (
	// statisticsLag is how old a stock broker's figures can be, with a margin.
	statisticsLag = 12 * time.Second
	// figuresLimit bounds a read of statistics, which hangs for a minute beside a frozen node.
	figuresLimit = 15 * time.Second
)

var errNoFigures = errors.New("the statistics did not come in 15s; a node may be frozen")

// Why diagnoses a queue of the main cluster. It watches until the figures are
// newer than the question and settle it, or for limit, and tells interim what it has meanwhile.
func (s *Session) Why(ctx context.Context, id cluster.QueueID, limit time.Duration, interim func(firstaid.Diagnosis)) (firstaid.Diagnosis, error) {
	const every = 2 * time.Second
	started := time.Now()
	for {
		base, err := s.findQueue(ctx, id)
		if err != nil {
			return firstaid.Diagnosis{}, err
		}
		d := s.Diagnose(ctx, base, id)
		waited := time.Since(started)
		if s.Recorded() || d.Has(firstaid.NoMajority) || waited >= limit || d.Settled && waited >= statisticsLag {
			return d, ctx.Err()
		}
		interim(d)
		if err := run.Pause(ctx, min(every, limit-waited)); err != nil {
			return d, err
		}
	}
}

// findQueue reads one queue's members, and what they are judged by.
func (s *Session) findQueue(ctx context.Context, id cluster.QueueID) (*cluster.Snapshot, error) {
	base, err := s.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartPolicies}})
	if err != nil {
		return nil, err
	}
	if !s.Recorded() {
		q, err := s.main.Broker.Queue(ctx, id)
		if err == nil {
			base.Queues = []cluster.Queue{q}
			return base, nil
		}
		if !errors.Is(err, broker.ErrNotFound) {
			return nil, err
		}
		if base.Queues, err = s.main.Broker.Queues(ctx, ""); err != nil { // to say where else it is
			return nil, err
		}
	}
	_, err = plan.Side{Snapshot: base}.FindQueue(id)
	return base, err
}

// Diagnose reads one queue's figures and clients once. Base gives the queue's members, the nodes and the policies.
func (s *Session) Diagnose(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) firstaid.Diagnosis {
	if d := firstaid.Diagnose(base, id); d.Has(firstaid.NoMajority, firstaid.NoLeader) {
		return firstaid.Diagnose(s.withFlags(ctx, base), id)
	}
	return firstaid.Diagnose(s.withClients(ctx, s.withFigures(ctx, base, id), id), id)
}

// Triage diagnoses the few queues of base that look worst. It reads the clients only of those that have a cause.
func (s *Session) Triage(ctx context.Context, base *cluster.Snapshot) []firstaid.Diagnosis {
	suspects := firstaid.Suspects(base)
	diagnoses := make([]firstaid.Diagnosis, len(suspects))
	var wg sync.WaitGroup
	for i, id := range suspects {
		wg.Go(func() {
			read := s.withFigures(ctx, base, id)
			if diagnoses[i] = firstaid.Diagnose(read, id); len(diagnoses[i].Causes) > 0 {
				diagnoses[i] = firstaid.Diagnose(s.withClients(ctx, read, id), id)
			}
		})
	}
	wg.Wait()
	return diagnoses
}

// recordSamples adds to a recording the broker's last minute of the nodes, the suspects and their
// consumers' channels, since most causes show only over time. What cannot be read is left without.
func (s *Session) recordSamples(ctx context.Context, recording *cluster.Snapshot) {
	suspects := firstaid.Suspects(recording)
	reads := make([]*cluster.Snapshot, len(suspects))
	var wg sync.WaitGroup
	for i, id := range suspects {
		wg.Go(func() { reads[i] = s.withClients(ctx, s.withFigures(ctx, recording, id), id) })
	}
	nodes := s.withNodeTrends(ctx, recording).Nodes
	wg.Wait()
	recording.Nodes = nodes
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

// amend returns a copy of base with one part as read fills it in. A recording stays as it is.
func (s *Session) amend(ctx context.Context, base *cluster.Snapshot, part cluster.Part, read func(context.Context, *cluster.Snapshot) error) *cluster.Snapshot {
	if s.Recorded() {
		return base
	}
	ctx, cancel := context.WithTimeoutCause(ctx, figuresLimit, errNoFigures)
	defer cancel()
	next, started := *base, time.Now()
	next.Readings = maps.Clone(base.Readings)
	next.Readings[part] = broker.Recorded(cluster.Reading{}, started, read(ctx, &next))
	return &next
}

func (s *Session) withFigures(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) *cluster.Snapshot {
	return s.amend(ctx, base, cluster.PartDetails, func(ctx context.Context, next *cluster.Snapshot) error {
		next.Details, next.Channels, next.Connections = nil, nil, nil
		delete(next.Readings, cluster.PartChannels)
		detail, err := s.main.Broker.DetailWithHistory(ctx, id)
		if err == nil {
			next.Details = []cluster.QueueDetail{detail}
		}
		return err
	})
}

func (s *Session) withClients(ctx context.Context, base *cluster.Snapshot, id cluster.QueueID) *cluster.Snapshot {
	return s.amend(ctx, base, cluster.PartChannels, func(ctx context.Context, next *cluster.Snapshot) (err error) {
		if detail, ok := base.Detail(id); ok {
			next.Channels, next.Connections, err = s.main.Broker.ClientsOf(ctx, id.Vhost, detail.Consumers)
		}
		return err
	})
}

func (s *Session) withNodeTrends(ctx context.Context, base *cluster.Snapshot) *cluster.Snapshot {
	return s.amend(ctx, base, "samples", func(ctx context.Context, next *cluster.Snapshot) (err error) {
		next.Nodes, err = s.main.Broker.NodeTrends(ctx, base.Nodes)
		return err
	})
}

// withFlags tells whether the metadata store needs a majority too.
func (s *Session) withFlags(ctx context.Context, base *cluster.Snapshot) *cluster.Snapshot {
	return s.withPart(ctx, base, cluster.PartFeatureFlags)
}

func (s *Session) withPart(ctx context.Context, base *cluster.Snapshot, part cluster.Part) *cluster.Snapshot {
	return s.amend(ctx, base, part, func(ctx context.Context, next *cluster.Snapshot) error {
		patch, err := s.main.Broker.Read(ctx, part, cluster.Want{}, base)
		if err == nil {
			patch(next)
		}
		return err
	})
}

// Clients lists the main cluster's selected clients, worst first. The node may be a part of a name.
func (s *Session) Clients(ctx context.Context, of firstaid.Selection) ([]firstaid.Client, error) {
	read, needed, err := s.readClients(ctx, of)
	if err != nil {
		return nil, err
	}
	if of.Node != "" {
		needed = append(needed, cluster.PartNodes)
	}
	for _, part := range needed {
		if !read.Has(part) {
			return nil, fmt.Errorf("the %s of %s could not be read: %s", part, read.Context, cmp.Or(read.Readings[part].Error, "they are not in the recording"))
		}
	}
	if of.Node != "" {
		node, err := plan.Side{Snapshot: read}.FindNode(of.Node)
		if err != nil {
			return nil, err
		}
		of.Node = node.Name
	}
	return firstaid.Clients(read, of), nil
}

func (s *Session) readClients(ctx context.Context, of firstaid.Selection) (read *cluster.Snapshot, needed []cluster.Part, err error) {
	if id := (cluster.QueueID{Vhost: of.Vhost, Name: of.Queue}); of.Queue != "" {
		if read, err = s.findQueue(ctx, id); err != nil {
			return nil, nil, err
		}
		return s.withClients(ctx, s.withFigures(ctx, read, id), id), []cluster.Part{cluster.PartDetails, cluster.PartChannels}, nil
	}
	needed = []cluster.Part{cluster.PartConnections, cluster.PartConsumers}
	if read, err = s.Observe(ctx, "", cluster.Want{Parts: append(slices.Clip(needed), cluster.PartNodes), Vhost: of.Vhost}); err != nil {
		return nil, nil, err
	}
	return s.amend(ctx, read, cluster.PartChannels, func(ctx context.Context, next *cluster.Snapshot) (err error) {
		next.Channels, err = s.main.Broker.ChannelsWithHistory(ctx, of.Vhost)
		return err
	}), append(needed, cluster.PartChannels), nil
}

// Advise is first aid for the main cluster as a whole. Base gives its nodes and
// queues; what is costly to read is added only when there is something to explain.
func (s *Session) Advise(ctx context.Context, base *cluster.Snapshot) firstaid.Advice {
	read := s.withNodeTrends(ctx, base)
	advice := firstaid.Advise(read)
	if len(advice.Outages) > 0 {
		read = s.withFlags(ctx, read)
	}
	if len(advice.Pressures) > 0 {
		read = s.withPart(ctx, read, cluster.PartQueueStats)
	}
	if advice.Alarmed() || advice.Partition != nil {
		read = s.withPart(ctx, read, cluster.PartConnections)
	}
	return firstaid.Advise(read)
}
