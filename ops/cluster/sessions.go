package cluster

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
)

// Session is AMQP 1.0's channel. From 4.0 the broker lists none among the channels, and names
// no connection for its consumers; from 4.1 it describes them when asked about one connection.
type Session struct {
	Channel
	Consumers []Consumer `json:"consumers,omitempty"` // with only their queue, tag and owner
}

// HasSessions reports whether the connection speaks AMQP 1.0 without the plugin of 3.x, which calls it "AMQP 1.0".
func (c Connection) HasSessions() bool { return strings.HasSuffix(c.Protocol, "AMQP 1-0") }

// WithSessions gives a copy that has the sessions among its channels, and their consumers tied to them.
func (s *Snapshot) WithSessions() *Snapshot {
	if len(s.Sessions) == 0 {
		return s
	}
	type key struct {
		queue QueueID
		tag   string
	}
	joined, owners := *s, map[key][]Consumer{}
	joined.Sessions, joined.Channels, joined.Consumers = nil, slices.Clone(s.Channels), slices.Clone(s.Consumers)
	for _, connection := range slice.Keys(s.Sessions) {
		for _, session := range s.Sessions[connection] {
			joined.Channels = append(joined.Channels, session.Channel)
			for _, c := range session.Consumers {
				owners[key{c.Queue, c.Tag}] = append(owners[key{c.Queue, c.Tag}], c)
			}
		}
	}
	for i := range joined.Consumers {
		c := &joined.Consumers[i]
		if found := owners[key{c.Queue, c.Tag}]; c.Connection == "" && len(found) > 0 {
			o := found[0]
			c.Connection, c.Channel, c.User, c.Node, c.PeerHost = o.Connection, o.Channel, o.User, o.Node, o.PeerHost
			owners[key{c.Queue, c.Tag}] = found[1:]
		}
	}
	return &joined
}
