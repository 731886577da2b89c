// Package streams shows streams: what they keep, and how far behind their readers are.
package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() { run.RegisterPart(cluster.PartStreams, read) }

// mostSingly is the number of streams past which one listing of all consumers costs less than a request for each.
const mostSingly = 32

// read looks twice if it has no earlier reading and a reader is far behind: one look cannot tell if it is catching up.
func read(ctx context.Context, c *run.Conn, _ cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
	if err := cmp.Or(known.Missing(cluster.PartQueues), known.CountsHung()); err != nil {
		return nil, err
	}
	streams, err := look(ctx, c, known, known.Streams)
	behind := func(s cluster.StreamState) bool { return slices.ContainsFunc(s.Readers, farBehind) }
	if err == nil && !known.Has(cluster.PartStreams) && slices.ContainsFunc(streams, behind) {
		if err = run.Pause(ctx, cluster.StatisticsLag); err == nil {
			streams, err = look(ctx, c, known, streams)
		}
	}
	return func(s *cluster.Snapshot) { s.Streams = streams }, err
}

func look(ctx context.Context, c *run.Conn, known *cluster.Snapshot,
	earlier []cluster.StreamState) ([]cluster.StreamState, error) {
	figures, err := readFigures(ctx, c, known)
	if err != nil || len(figures) == 0 {
		return nil, err
	}
	told, err := readEvidence(ctx, c, figures)
	if err != nil {
		return nil, err
	}
	streams := slice.Map(figures, func(f broker.StreamFigures) *stream {
		before, _ := cluster.FindByQueue(earlier, f.QueueID)
		return newStream(f, cmp.Or(before, &cluster.StreamState{}), told)
	})
	askNodes(ctx, c, known.Overview.Node, slice.Filter(streams, (*stream).needsNodes))
	boundBySamples(ctx, c, streams, told)
	return slice.Map(streams, (*stream).judged), nil
}

// readFigures lists the streams in order, with their consumers.
func readFigures(ctx context.Context, c *run.Conn, known *cluster.Snapshot) ([]broker.StreamFigures, error) {
	ids := cluster.QueueIDs(known.Queues, func(q *cluster.Queue) bool { return q.Type == cluster.Stream && q.Reports() })
	var read []broker.StreamFigures
	consumers, listed := map[cluster.QueueID][]cluster.Consumer{}, false
	if len(ids) > mostSingly {
		var all cluster.Snapshot
		patch, err := c.Broker.Read(ctx, cluster.PartConsumers, cluster.Want{}, known)
		if listed = err == nil; listed {
			patch(&all)
		} else if broker.Lost(err) {
			return nil, err
		}
		consumers = slice.GroupBy(all.Consumers, func(c cluster.Consumer) cluster.QueueID { return c.Queue })
	} else {
		var err error
		// A vhost that is closed to this user leaves its streams' readers unknown.
		if read, err = c.Broker.Streams(ctx, ids); err != nil && !errors.Is(err, broker.ErrDenied) {
			return nil, err
		}
	}
	return slice.Map(ids, func(id cluster.QueueID) broker.StreamFigures {
		if i := slices.IndexFunc(read, func(f broker.StreamFigures) bool { return f.QueueID == id }); i >= 0 {
			return read[i]
		}
		q, _ := known.Queue(id)
		return broker.StreamFigures{
			QueueID: id, Messages: q.Messages, Consumers: cluster.Opt[[]cluster.Consumer]{Value: consumers[id], Known: listed},
		}
	}), nil
}

// boundBySamples is the last resort, for a few readers that began at an unknown offset and have a channel to
// themselves.
func boundBySamples(ctx context.Context, c *run.Conn, streams []*stream, told evidence) {
	asked := 0
	for _, s := range streams {
		for _, i := range s.open {
			r := &s.Readers[i]
			if asked == mostSingly || r.Lag.Known && !r.AtLeast || told.channels[r.Channel].ConsumerCount.Value != 1 {
				continue
			}
			asked++
			length, delivered, err := c.Broker.StreamSamples(ctx, s.QueueID, r.Channel)
			if least := lostGround(length, delivered); err == nil && least > r.Lag.Value {
				r.Lag, r.AtLeast, r.Note = cluster.Known(least), true, ""
			}
		}
	}
}

// evidence is what the management API tells of readers.
type evidence struct {
	at       time.Time
	channels map[string]cluster.Channel
	// noChannel says why one is not among them.
	noChannel string
	// subscriptions are those of the stream protocol. They are nil without the plugin that lists them.
	subscriptions map[readerKey]broker.StreamConsumer
}

func readEvidence(ctx context.Context, c *run.Conn, figures []broker.StreamFigures) (evidence, error) {
	e := evidence{at: time.Now(), channels: map[string]cluster.Channel{}}
	var names []string
	subscribed := false
	for _, f := range figures {
		for _, consumer := range f.Consumers.Value {
			if subscribed = subscribed || protocolOf(consumer) == streamProtocol; consumer.Channel != "" {
				names = append(names, consumer.Channel)
			}
		}
	}
	channels, err := c.Broker.Channels(ctx, slice.Distinct(names))
	if broker.Lost(err) {
		return e, err
	}
	e.noChannel = cmp.Or(text.Error(err), "its channel has no statistics yet")
	for _, channel := range channels {
		e.channels[channel.Name] = channel
	}
	if !subscribed {
		return e, ctx.Err()
	}
	if subscriptions, err := c.Broker.StreamConsumers(ctx); err == nil {
		e.subscriptions = map[readerKey]broker.StreamConsumer{}
		for _, s := range subscriptions {
			e.subscriptions[readerKey{s.Queue, fmt.Sprint(subscriptionTag, s.Subscription), s.Connection.Value.Name}] = s
		}
	}
	return e, ctx.Err()
}
