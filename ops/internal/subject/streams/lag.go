package streams

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/slice"
)

const (
	// A reader lags if it is behind by leastLag messages, and by more than it reads in lagTime.
	leastLag = 1000
	lagTime  = 10 * time.Second
	// answerLifetime is how long the nodes' answer stands for a reader that was level, or has read nothing since.
	answerLifetime = time.Minute

	streamProtocol, amqp091, amqp10 = "stream", "AMQP 0-9-1", "AMQP 1.0"
	subscriptionTag                 = "stream.subid-"
)

func protocolOf(c cluster.Consumer) string {
	switch {
	case strings.HasPrefix(c.Tag, subscriptionTag):
		return streamProtocol
	case c.Channel == "" && c.Prefetch.Value == 0: // a stream refuses a 0-9-1 reader without a prefetch limit
		return amqp10
	}
	return amqp091
}

// readerKey has the name of the channel, or else of the connection. Readers in AMQP 1.0 have neither, and can share a
// key.
type readerKey struct {
	stream    cluster.QueueID
	tag, name string
}

func (s *stream) keyOf(r *cluster.StreamReader) readerKey {
	return readerKey{s.QueueID, r.Tag, cmp.Or(r.Channel, r.Connection)}
}

// stream is one stream during a look.
type stream struct {
	cluster.StreamState
	at time.Time
	// grown is by how many messages, since the last look.
	grown int64
	// before has the readers of the last look, the furthest behind first.
	before map[readerKey][]cluster.StreamReader
	// open are the indexes of the readers whose lag only the nodes know.
	open []int
}

func farBehind(r cluster.StreamReader) bool { return r.Lag.Value >= leastLag }

func newStream(f broker.StreamFigures, before *cluster.StreamState, told evidence) *stream {
	s := &stream{StreamState: cluster.StreamState{QueueID: f.QueueID, Messages: f.Messages, Segments: f.Segments},
		at: told.at}
	s.before = slice.GroupBy(before.Readers, func(r cluster.StreamReader) readerKey { return s.keyOf(&r) })
	if !f.Consumers.Known {
		s.Unread = "the broker's statistics do not have them"
	}
	if f.Messages.Known && before.Messages.Known {
		s.grown = max(f.Messages.Value-before.Messages.Value, 0)
	}
	earlier := s.earlier()
	for i, c := range f.Consumers.Value {
		r := cluster.StreamReader{
			Name: c.Tag, Tag: c.Tag, Protocol: protocolOf(c), Connection: c.Connection, Channel: c.Channel, User: c.User,
			PeerHost: c.PeerHost, At: told.at,
		}
		if r.PeerHost == "undefined" { // a shovel or federation link within the node
			r.User, r.PeerHost = "", ""
		}
		last := earlier(&r)
		switch r.Protocol {
		case streamProtocol:
			r.Name = cmp.Or(c.Arguments.Text("name"), c.Tag)
			fromSubscription(&r, c, told.subscriptions[s.keyOf(&r)])
		case amqp091:
			if channel := told.channels[c.Channel]; channel.Unacked.Known {
				fromChannel(&r, c, channel, f.Messages)
			} else {
				r.Note = told.noChannel
			}
		default:
			r.Name = "link " + c.Tag
		}
		if (!r.Lag.Known || r.AtLeast) && !s.carryOver(&r, last) {
			s.open = append(s.open, i)
		}
		s.Readers = append(s.Readers, r)
	}
	return s
}

// earlier gives a function that finds each reader of the last look once.
func (s *stream) earlier() func(*cluster.StreamReader) cluster.StreamReader {
	taken := map[readerKey]int{}
	return func(r *cluster.StreamReader) (last cluster.StreamReader) {
		key := s.keyOf(r)
		if same := s.before[key]; taken[key] < len(same) {
			last = same[taken[key]]
		}
		taken[key]++
		return last
	}
}

func fromSubscription(r *cluster.StreamReader, c cluster.Consumer, told broker.StreamConsumer) {
	r.Lag, r.Read, r.Standby = told.Lag, told.Consumed, !c.Active
	// A reader's offset stays behind while its filter passes chunks over, or while it has not been sent any.
	filters := slices.ContainsFunc(slice.Keys(c.Arguments), func(key string) bool {
		return strings.HasPrefix(key, "filter.")
	})
	if r.Standby || told.Credits.Value > 0 && (filters || told.Consumed.Value == 0) {
		r.Lag = cluster.Known[int64](0)
	}
}

// fromChannel takes what the statistics prove. A reader with room in its prefetch window has been sent everything.
// One that began at a known offset is behind by at least what the stream holds beyond its channel's deliveries.
func fromChannel(r *cluster.StreamReader, c cluster.Consumer, channel cluster.Channel, messages cluster.Opt[int64]) {
	delivered := channel.Flow.Deliver.Total
	r.Read = cluster.Opt[int64]{Value: channel.Flow.Ack.Total.Value, Known: delivered.Known}
	r.Stuck = channel.Unacked.Value >= c.Prefetch.Value && channel.Flow.Ack.Rate.Value == 0
	if channel.ConsumerCount.Value == 1 {
		r.Held = channel.Unacked.Value
	}
	start := c.Arguments.Int("x-stream-offset")
	switch {
	case channel.Unacked.Value < c.Prefetch.Value:
		r.Lag = cluster.Known[int64](0)
	case (start.Known || c.Arguments.Text("x-stream-offset") == "first") && r.Read.Known &&
		!c.Arguments.Has("x-stream-filter"):
		unreported := int64(channel.Flow.Deliver.Rate.Value * cluster.GhostAge.Seconds())
		if least := messages.Value - start.Value - delivered.Value - unreported + r.Held; least > 0 {
			r.Lag, r.AtLeast = cluster.Known(least), true
		}
	}
}

// lostGround is the most by which a stream has outgrown a reader's deliveries, since any time at which the reader was
// there. Each figure can trail the other, so deliveries count from earlier, and growth only until earlier.
func lostGround(length, delivered cluster.Trend) (most int64) {
	const trail = 2 // samples
	if len(length) != len(delivered) {
		return 0
	}
	last := len(length) - 1
	for i := trail; i < last-trail; i++ {
		if since := delivered[i-trail].Value; since > 0 && length[i].Value > 0 {
			most = max(most, length[last-trail].Value-length[i].Value-(delivered[last].Value-since))
		}
	}
	return most
}

// carryOver takes what the last look still says of a reader, and reports whether that spares asking the nodes.
func (s *stream) carryOver(r *cluster.StreamReader, last cluster.StreamReader) bool {
	fresh := r.At.Sub(last.AskedAt) < answerLifetime
	stalled := r.Read.Known && r.Read == last.Read && (r.At.Sub(last.At) >= cluster.StatisticsLag || last.Lag.Known)
	switch {
	case r.Note != "": // too new to be far behind, or not this user's to see
		return true
	case stalled && fresh && last.Lag.Known:
		// The statistics trail the nodes' answer, so some of their growth can be in it already.
		r.Lag, r.AtLeast = cluster.Known(max(last.Lag.Value, s.Messages.Value-last.Passed)), false
		r.AskedAt, r.Passed = last.AskedAt, last.Passed
		return true
	case stalled && last.AskedAt.IsZero() && last.Lag.Value+s.grown > r.Lag.Value:
		r.Lag, r.AtLeast = cluster.Known(last.Lag.Value+s.grown), true
	case fresh && !farBehind(last) && !farBehind(*r):
		r.Lag, r.AtLeast, r.Note, r.AskedAt = last.Lag, false, last.Note, last.AskedAt
		r.Passed = last.Passed
		return true
	}
	return false
}

// judged compares each reader with the last look at it.
func (s *stream) judged() cluster.StreamState {
	slices.SortStableFunc(s.Readers, func(a, b cluster.StreamReader) int {
		return cmp.Or(cmp.Compare(b.Lag.Value, a.Lag.Value), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Connection, b.Connection))
	})
	earlier := s.earlier()
	for i := range s.Readers {
		judge(&s.Readers[i], earlier(&s.Readers[i]), s.grown)
	}
	return s.StreamState
}

func judge(r *cluster.StreamReader, last cluster.StreamReader, grown int64) {
	gap := r.At.Sub(last.At)
	switch {
	case last.At.IsZero():
		return
	case gap < cluster.StatisticsLag: // the figures may be the same ones, so the last judgement stands
		r.Rate, r.Read, r.At = last.Rate, last.Read, last.At
		r.Lagging, r.CatchingUp = last.Lagging && farBehind(*r), last.CatchingUp && farBehind(*r)
		return
	case r.Read.Known && last.Read.Known && r.Read.Value >= last.Read.Value:
		r.Rate = cluster.Known(float64(r.Read.Value-last.Read.Value) / gap.Seconds())
	}
	if !farBehind(*r) || !farBehind(last) {
		return
	}
	// A lag falls a chunk at a time, so a slow reader of a quiet stream can read and show the same.
	r.CatchingUp = r.Rate != cluster.Known(0.0) && (r.Lag.Value < last.Lag.Value || r.Lag == last.Lag && r.Rate.Value > 0)
	if r.AtLeast { // a bound also moves with the figures that it rests on
		r.CatchingUp = r.Read.Value-last.Read.Value > grown
	}
	r.Lagging = !r.CatchingUp && float64(r.Lag.Value) > r.Rate.Value*lagTime.Seconds()
}
