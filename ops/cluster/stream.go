package cluster

import (
	"cmp"
	"time"

	"github.com/warren/warren/ops/text"
)

// StreamState is what PartStreams knows of one stream.
type StreamState struct {
	QueueID
	Messages Opt[int64] `json:"messages"`
	Segments Opt[int64] `json:"segments"`
	// Readers has the one that is furthest behind first. Unread says why they are not known, if they are not.
	Readers []StreamReader `json:"readers,omitempty"`
	Unread  string         `json:"unread,omitempty"`
}

// StreamReader is a consumer of a stream, in any protocol.
type StreamReader struct {
	// Name is the one that a stream-protocol reader gave itself, or else the consumer tag.
	Name       string `json:"name"`
	Tag        string `json:"tag"`
	Protocol   string `json:"protocol"` // "stream", "AMQP 0-9-1" or "AMQP 1.0"
	Connection string `json:"connection,omitempty"`
	Channel    string `json:"channel,omitempty"`
	User       string `json:"user,omitempty"`
	PeerHost   string `json:"peer_host,omitempty"`

	// Lag is how many messages it has yet to handle. With AtLeast it is a lower bound. Note says why it is unknown.
	Lag     Opt[int64] `json:"lag"`
	AtLeast bool       `json:"lag_at_least,omitzero"`
	Note    string     `json:"note,omitempty"`
	// Rate is how many messages it read a second, between the last two looks.
	Rate Opt[float64] `json:"rate"`
	// Lagging is true for a reader that was far behind at two looks, and CatchingUp if it gained between them.
	Lagging    bool `json:"lagging"`
	CatchingUp bool `json:"catching_up"`
	// Stuck is true for an AMQP 0-9-1 reader that holds all that its prefetch allows, and acknowledges nothing.
	Stuck bool `json:"stuck,omitzero"`
	// Standby is true for one that waits behind a single active consumer.
	Standby bool `json:"standby,omitzero"`

	// Held is the part of its Lag that it has been sent, which on 3.13 can be far more than its prefetch.
	Held int64 `json:"-"`
	// Passed is the stream's length less its Lag, both as the node command gave them.
	Passed int64 `json:"-"`
	// Read is a count that rises as it reads, as of At. AskedAt is when the node command last gave its Lag.
	Read        Opt[int64] `json:"-"`
	At, AskedAt time.Time  `json:"-"`
}

// StreamReaders lists a stream's readers, the one that is furthest behind first.
func (s *Snapshot) StreamReaders(id QueueID) []StreamReader {
	if stream, ok := FindByQueue(s.Streams, id); ok {
		return stream.Readers
	}
	return nil
}

// Who is "billing (app at 10.0.0.7)".
func (r StreamReader) Who() string {
	switch {
	case r.User != "" && r.PeerHost != "":
		return r.Name + " (" + r.User + " at " + r.PeerHost + ")"
	case r.Connection == "":
		return r.Name + " (" + r.Protocol + ")"
	}
	return r.Name
}

// Behind is "4,000 messages behind", for a known Lag.
func (r StreamReader) Behind() string {
	if r.AtLeast {
		return "at least " + text.Count(r.Lag.Value, "message") + " behind"
	}
	return text.Count(r.Lag.Value, "message") + " behind"
}

// Retention is how much a stream keeps. The broker deletes whole segments, and never the last.
type Retention struct {
	MaxBytes     Opt[int64] `json:"max_length_bytes"`
	MaxAge       string     `json:"max_age"` // such as "7D"
	SegmentBytes int64      `json:"segment_bytes"`
	// Policy is the one that sets a limit, if any does.
	Policy string `json:"policy,omitempty"`
}

func (r Retention) Bounded() bool { return r.MaxBytes.Known || r.MaxAge != "" }

// Retention combines a stream's arguments with its policies, which win.
func (s *PolicySet) Retention(q *Queue) Retention {
	const defaultSegment = 500_000_000
	applied := s.ForQueue(q.QueueID, Stream)
	policy := applied.Definition
	segment := cmp.Or(policy.Int("stream-max-segment-size-bytes"), q.Arguments.Int("x-stream-max-segment-size-bytes"))
	r := Retention{
		MaxBytes: SettingsOf(Stream, q.Arguments, policy, s.version).MaxBytes,
		MaxAge:   cmp.Or(policy.Text("max-age"), q.Arguments.Text("x-max-age")), SegmentBytes: segment.Or(defaultSegment),
	}
	for _, p := range []*Policy{applied.Operator, applied.Policy} {
		if p != nil && (p.Definition.Has("max-age") || p.Definition.Has("max-length-bytes")) {
			r.Policy = p.Name
		}
	}
	return r
}
