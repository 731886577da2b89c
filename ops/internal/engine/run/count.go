package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	countPause = 250 * time.Millisecond
	// askLimit is for AMQP's part of a count. It allows for the first proof of a tunnel.
	askLimit = 20 * time.Second
)

// Count is the one fresh count of what queues hold. A queue that does not exist is left out, and what
// cannot be counted is unknown. Without AMQP it is slower, and does not know the consumers.
func (c *Conn) Count(ctx context.Context, counting cluster.Counting) (map[cluster.QueueID]cluster.Holdings, error) {
	byVhost := map[string][]string{}
	for _, id := range counting.Queues {
		byVhost[id.Vhost] = append(byVhost[id.Vhost], id.Name)
	}
	var mu sync.Mutex
	counts := make(map[cluster.QueueID]cluster.Holdings, len(counting.Queues))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(broker.Concurrency)
	for vhost, names := range byVhost {
		group.Go(func() error {
			counted, err := (&counter{Conn: c, Counting: counting, vhost: vhost}).count(ctx, names)
			mu.Lock()
			defer mu.Unlock()
			for name, h := range counted {
				counts[cluster.QueueID{Vhost: vhost, Name: name}] = h
			}
			return err
		})
	}
	return counts, group.Wait()
}

// Extend reads what is wanted on top of base, counts included. A count that fails leaves the statistics in place,
// and sets the AMQPFault if it met another cluster.
func (c *Conn) Extend(ctx context.Context, base *cluster.Snapshot, want cluster.Want) (*cluster.Snapshot, error) {
	snapshot, err := c.extendParts(ctx, base, want)
	if err != nil || len(want.Count.Queues) == 0 {
		return snapshot, err
	}
	counts, err := c.Count(ctx, want.Count)
	if errors.Is(err, broker.ErrOtherCluster) {
		snapshot.AMQPFault = text.Error(err)
	}
	for _, id := range want.Count.Queues {
		if _, exists := counts[id]; !exists && err == nil { // it has gone since it was listed
			none := cluster.Known[int64](0)
			counts[id] = cluster.Holdings{Ready: none, Unacked: none, Held: none, Transient: none, Consumers: none}
		}
	}
	return snapshot.WithHoldings(counts), ctx.Err()
}

// Holdings is Count for one queue. One that does not exist is broker.ErrNotFound, and one whose leader is silent
// amqp.ErrNoCount.
func (c *Conn) Holdings(ctx context.Context, id cluster.QueueID) (cluster.Holdings, error) {
	return c.countOne(ctx, id, false)
}

// Glance is Holdings without the wait; see Counting.Quick.
func (c *Conn) Glance(ctx context.Context, id cluster.QueueID) (cluster.Holdings, error) {
	return c.countOne(ctx, id, true)
}

func (c *Conn) countOne(ctx context.Context, id cluster.QueueID, quick bool) (cluster.Holdings, error) {
	one := &counter{Conn: c, Counting: cluster.Counting{Quick: quick}, vhost: id.Vhost}
	counts, err := one.count(ctx, []string{id.Name})
	h, exists := counts[id.Name]
	if err == nil && !exists {
		err = text.Fail(broker.ErrNotFound, "%s has no queue %s", c.Access.Name, id)
	}
	return h, cmp.Or(err, one.silence)
}

// counter counts in one vhost. No one source says all:
//   - A passive declare gives the ready messages and the consumers of this moment.
//   - A classic queue's totals are of this moment too.
//   - A quorum queue counts whoever holds a message as a consumer, so without one nothing is unacknowledged.
//     The rest is in its next report.
//   - A stream's length, and what is persistent, are only in the statistics.
type counter struct {
	*Conn
	cluster.Counting
	vhost string
	// queues are the latest totals, by name.
	queues map[string]cluster.Queue
	// silence is why a queue that is said to run was left uncounted.
	silence error
	// settings has the overview and the policies, once they have been asked for.
	settings *cluster.Snapshot
	policies *cluster.PolicySet
}

func (c *counter) count(ctx context.Context, names []string) (_ map[string]cluster.Holdings, err error) {
	if c.queues, err = c.Broker.Totals(ctx, c.vhost, names); err != nil {
		return nil, err
	}
	names = slice.Filter(names, func(name string) bool { _, exists := c.queues[name]; return exists })
	depths, err := c.depths(ctx, names)
	if err != nil {
		return nil, err
	}
	awaited := c.unreported(ctx, names, depths)
	if err := c.awaitReports(ctx, awaited); err != nil {
		return nil, err
	}
	if err := c.askAgain(ctx, awaited, depths); err != nil {
		return nil, err
	}
	counts := make(map[string]cluster.Holdings, len(names))
	for _, name := range names {
		q := c.queues[name]
		depth, asked := depths[name]
		counts[name] = combine(&q, depth, asked)
	}
	for _, name := range awaited {
		// What has left the ready or the unacknowledged since the report may be held now, which AMQP does not show.
		if q, h := c.queues[name], counts[name]; h.Total().Value < q.Messages.Value && c.mayHold(ctx, &q) {
			q.Consumers = h.Consumers
			counts[name] = q.Holdings()
		}
	}
	return counts, c.addStatistics(ctx, counts)
}

// askAgain renews the depths of the awaited queues, and of quorum queues that may have lost their leader just before
// they answered. The totals tell whether they have one now.
func (c *counter) askAgain(ctx context.Context, awaited []string, depths map[string]amqp.Depth) error {
	for _, name := range awaited {
		delete(depths, name)
	}
	var doubted []string
	for name, depth := range depths {
		if q := c.queues[name]; q.Type == cluster.Quorum && depth.Blank() && (!c.Quick || q.Messages.Value > 0) {
			doubted = append(doubted, name)
			delete(depths, name)
		}
	}
	now, err := c.Broker.Totals(ctx, c.vhost, doubted)
	if err != nil {
		return err
	}
	for _, name := range doubted {
		c.queues[name] = now[name]
	}
	later, err := c.depths(ctx, append(doubted, awaited...))
	maps.Copy(depths, later)
	return err
}

func combine(q *cluster.Queue, depth amqp.Depth, asked bool) cluster.Holdings {
	h := q.Holdings()
	if !asked {
		return h
	}
	if h.Consumers = cluster.Known(depth.Consumers); q.Type == cluster.Quorum {
		if h.Ready = cluster.Known(depth.Ready); depth.Consumers == 0 {
			h.Unacked = cluster.Known[int64](0)
		}
	}
	return h
}

// depths fails only for a connection that reaches another cluster.
func (c *counter) depths(ctx context.Context, names []string) (map[string]amqp.Depth, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		q := c.queues[name]
		return q.Exclusive || q.Type == cluster.Stream || !q.Messages.Known || c.SkipConsumers && q.Type == cluster.Classic
	})
	depths := map[string]amqp.Depth{}
	if len(names) == 0 {
		return depths, nil
	}
	asking, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	counter, release := c.Counter(c.vhost)
	defer release()
	asked, err := counter.CountAll(asking, names...)
	if maps.Copy(depths, asked); errors.Is(err, broker.ErrOtherCluster) {
		return nil, err
	}
	silent := errors.Is(err, amqp.ErrNoCount)
	if silent {
		c.silence = err
	}
	for _, name := range names {
		q := c.queues[name]
		depth, answered := depths[name]
		// The last report of a leader that is silent or gone may be of any age.
		if q.Type == cluster.Quorum && depth.Blank() && (!q.Reports() || silent && !answered) {
			q.Messages.Known, q.Ready.Known, q.Unacked.Known = false, false, false
			c.queues[name] = q
			delete(depths, name)
		}
	}
	return depths, ctx.Err()
}

// mayHold reports whether a quorum queue can have messages that are neither ready nor unacknowledged.
// From 4.3 any can, since a consumer of AMQP 1.0 may ask for a delay.
func (c *counter) mayHold(ctx context.Context, q *cluster.Queue) bool {
	if c.settings == nil {
		s, _ := c.Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartOverview, cluster.PartPolicies}})
		c.settings, c.policies = s, s.CompilePolicies()
	}
	return !c.settings.Has(cluster.PartOverview, cluster.PartPolicies) ||
		c.settings.Overview.Version.AtLeast(4, 3, 0) || c.policies.Settings(q).AtLeastOnce
}

// unreported lists the quorum queues that may hold more than AMQP tells.
func (c *counter) unreported(ctx context.Context, names []string, depths map[string]amqp.Depth) (awaited []string) {
	for _, name := range names {
		q := c.queues[name]
		depth, asked := depths[name]
		if !c.Quick && q.Type == cluster.Quorum && q.Messages.Known &&
			(!asked || depth.Consumers > 0 || q.Holdings().Held.Value > 0 || c.mayHold(ctx, &q)) {
			awaited = append(awaited, name)
		}
	}
	return awaited
}

// awaitReports returns when each of the queues has reported anew: its figures have changed, or have had the time to.
func (c *counter) awaitReports(ctx context.Context, names []string) error {
	for began := time.Now(); len(names) > 0; {
		last := time.Since(began) >= cluster.StatisticsLag
		now, err := c.Broker.Totals(ctx, c.vhost, names)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			was, is := c.queues[name], now[name]
			c.queues[name] = is
			return last || was.Holdings() != is.Holdings()
		})
		if len(names) > 0 {
			if err := Pause(ctx, max(countPause, time.Since(began)/8)); err != nil {
				return err
			}
		}
	}
	return nil
}

// addStatistics counts streams, and on request the transient messages, once the statistics have caught up.
func (c *counter) addStatistics(ctx context.Context, counts map[string]cluster.Holdings) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(broker.Concurrency)
	deadline := time.Now().Add(2 * cluster.StatisticsLag)
	for name, h := range maps.Clone(counts) {
		q := c.queues[name]
		group.Go(func() (err error) {
			switch total := h.Total(); {
			case q.Type == cluster.Stream:
				h, err = c.streamHoldings(ctx, q.QueueID, deadline.Add(-cluster.StatisticsLag))
			case !c.Transient:
			case q.Type == cluster.Quorum || h.Empty():
				h.Transient = cluster.Known[int64](0)
			case !q.Durable || q.Exclusive:
				h.Transient = total
			case total.Known:
				h.Transient, err = c.transient(ctx, q.QueueID, total.Value, deadline)
			}
			mu.Lock()
			defer mu.Unlock()
			counts[name] = h
			return err
		})
	}
	return group.Wait()
}

func (c *counter) streamHoldings(ctx context.Context, id cluster.QueueID, fresh time.Time) (cluster.Holdings, error) {
	for {
		last := c.Quick || time.Now().After(fresh)
		detail, err := c.Broker.Detail(ctx, id)
		if none := cluster.Known[int64](0); last || err != nil || detail.Messages.Value > 0 {
			_, err = broker.Found(err)
			return cluster.Holdings{Ready: detail.Messages, Unacked: none, Held: none, Transient: none}, err
		}
		if err := Pause(ctx, countPause); err != nil {
			return cluster.Holdings{}, err
		}
	}
}

// transient waits for statistics that agree with the count, and with each other. Those of a busy queue never
// do, and are taken as they are at the deadline.
func (c *counter) transient(
	ctx context.Context, id cluster.QueueID, total int64, deadline time.Time,
) (cluster.Opt[int64], error) {
	for steady := true; ; {
		detail, err := c.Broker.Detail(ctx, id)
		n, byCount := detail.Transient(), detail.Messages.Value-detail.Persistent.Value
		current := n.Known && detail.Messages.Value == total
		if late := time.Now().After(deadline); err != nil || late || current && n.Value == byCount {
			if late && steady && current { // no size shows a message without a body
				n.Value = max(n.Value, byCount)
			}
			_, err = broker.Found(err)
			return n, err
		}
		steady = steady && (current || time.Until(deadline) > cluster.StatisticsLag)
		if err := Pause(ctx, countPause); err != nil {
			return cluster.Opt[int64]{}, err
		}
	}
}
