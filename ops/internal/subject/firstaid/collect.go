package firstaid

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
)

// depth is how much may be read about some queues.
type depth int

const (
	// glance is for the console's rounds, and reads the clients of busy queues only while they are few.
	glance depth = iota
	// thorough reads all that could show a risk.
	thorough
	// complete also reads what only describes a queue.
	complete
)

// collect reads the figures of some queues, and then what those leave open: their clients, the way of their dead
// letters, and how old their messages are. It gives a copy of base, in whose Readings a failure is marked.
func collect(ctx context.Context, c *run.Conn, base *cluster.Snapshot, ids []cluster.QueueID,
	d depth) *cluster.Snapshot {
	s := new(*base)
	s.Details, s.Channels, s.Connections, s.Exchanges, s.Bindings = nil, nil, nil, nil, nil
	s.Readings = maps.Clone(s.Readings)
	for _, part := range []cluster.Part{cluster.PartChannels, cluster.PartExchanges, cluster.PartBindings} {
		delete(s.Readings, part)
	}
	r := &collector{c, s, ids, d, figuresLimit + time.Duration(len(ids))*10*time.Millisecond}
	if r.read(ctx, cluster.PartDetails, r.queues); s.Readings[cluster.PartDetails].Error == "" {
		r.read(ctx, cluster.PartChannels, r.clients)
		r.routes(ctx)
		r.ages(ctx)
	}
	return s
}

type collector struct {
	*run.Conn
	s     *cluster.Snapshot
	ids   []cluster.QueueID
	depth depth
	limit time.Duration
}

func (r *collector) read(ctx context.Context, part cluster.Part, read func(context.Context) error) {
	r.s.Readings[part] = timed(ctx, r.limit, read)
}

// those are the wanted queues that pass a test, by what has been read so far.
func (r *collector) those(test func(*diagnoser) bool) (found []*diagnoser) {
	e := newEvidence(r.s)
	for _, id := range r.ids {
		if p, ok := e.examine(id); ok && test(p) {
			found = append(found, p)
		}
	}
	return found
}

func (r *collector) queues(ctx context.Context) (err error) {
	r.s.Details, err = r.Broker.DetailsWithHistory(ctx, r.ids, len(r.s.Queues))
	return err
}

// clients are read for a queue that has a cause, and for one in which a consumer could be stuck among working ones.
func (r *collector) clients(ctx context.Context) error {
	spare := 40
	wanted := r.those(func(p *diagnoser) bool {
		if r.depth == complete || len(p.clientCauses()) > 0 {
			return true
		}
		if !p.alwaysHolding() || r.depth == glance && len(p.Consumers) > spare {
			return false
		}
		spare -= len(p.Consumers)
		return true
	})
	for vhost, queues := range slice.GroupBy(wanted, func(p *diagnoser) string { return p.Vhost }) {
		consumers := slice.FlatMap(queues, func(p *diagnoser) []cluster.Consumer { return p.Consumers })
		var channels []cluster.Channel
		var connections []cluster.Connection
		var err error
		if slices.ContainsFunc(queues, (*diagnoser).mayBeHeldByGet) { // no consumer leads to such a client
			channels, connections, err = r.Broker.AllClients(ctx, vhost)
		} else {
			channels, connections, err = r.Broker.ClientsOf(ctx, vhost, consumers)
		}
		if err != nil {
			return err
		}
		r.s.Channels, r.s.Connections = append(r.s.Channels, channels...), append(r.s.Connections, connections...)
	}
	return r.earlier(ctx)
}

// earlier looks an hour back wherever messages have been held for all of the last minute.
func (r *collector) earlier(ctx context.Context) error {
	var queues []*cluster.QueueDetail
	var channels []*cluster.Channel
	long := func(h *cluster.History, unacked cluster.Opt[int64]) bool {
		samples, _ := samplesOf(h)
		return samples.heldFor(unacked.Value) >= cluster.HistorySpan-2*step
	}
	for i := range r.s.Details {
		if d := &r.s.Details[i]; long(d.History, d.Unacked) {
			queues = append(queues, d)
		}
	}
	for i := range r.s.Channels {
		if c := &r.s.Channels[i]; long(c.History, c.Unacked) {
			channels = append(channels, c)
		}
	}
	const most = 200
	return r.Broker.ReadEarlier(ctx, queues[:min(len(queues), most)], channels[:min(len(channels), most)])
}

// routes are costly, so they are read only where a queue's purpose or its dead letters decide on a risk.
func (r *collector) routes(ctx context.Context) {
	open := func(p *diagnoser) bool {
		return p.DeadLetters.Value > 0 || p.lengthLimit() != nil || p.rejects() ||
			!p.hasReaders() && (r.depth == complete && p.Ready.Value > 0 || p.growing() || p.expires() || p.mayWait())
	}
	wanted := r.those(open)
	if len(wanted) == 0 {
		return
	}
	var want cluster.Want
	if !slices.ContainsFunc(wanted, func(p *diagnoser) bool { return p.Vhost != wanted[0].Vhost }) {
		want.Vhost = wanted[0].Vhost
	}
	for _, part := range []cluster.Part{cluster.PartExchanges, cluster.PartBindings} {
		r.read(ctx, part, func(ctx context.Context) error { return readInto(ctx, r.Conn, r.s, part, want) })
	}
	neighbours := map[cluster.QueueID]bool{}
	for _, p := range r.those(open) {
		for _, id := range append(p.targets(), p.sources()...) {
			if _, read := r.s.Detail(id); !read && !celeryLevel.MatchString(id.Name) {
				neighbours[id] = true
			}
		}
	}
	_ = timed(ctx, r.limit, func(ctx context.Context) error { // without them their names decide
		more, err := r.Broker.DetailsWithHistory(ctx, slices.Collect(maps.Keys(neighbours)), len(r.s.Queues))
		r.s.Details = append(r.s.Details, more...)
		slices.SortFunc(r.s.Details, func(a, b cluster.QueueDetail) int { return a.Compare(b.QueueID) })
		return err
	})
}

// ages take the node command, so they are read only where a queue may be waiting and nothing leaves it,
// and in the console only once in a while.
func (r *collector) ages(ctx context.Context) {
	waiting := r.those(func(p *diagnoser) bool {
		if last := r.s.Verdict(p.QueueID); r.depth == glance && last.Ages != nil && last.Ages.Expired.Value == 0 &&
			time.Since(last.AgesAt) < restingFor {
			p.Ages = last.Ages
			return false
		}
		return p.mayWait() && p.standing() && (r.depth == complete || !p.settings.MessageTTL.Known) && p.couldWait()
	})
	if len(waiting) == 0 || !r.Tools.Available() {
		return
	}
	const most = 32
	waiting = waiting[:min(len(waiting), most)]
	ids := slice.Map(waiting, func(p *diagnoser) cluster.QueueID { return p.QueueID })
	ages, _ := r.Expiries(ctx, r.s, ids) // the diagnosis says what is not known
	for _, p := range waiting {
		p.Ages = new(ages[p.QueueID])
	}
}
