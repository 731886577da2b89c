package streams

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

//go:embed offsets.erl
var offsetsFunction string

// offset is where the nodes say that a reader is.
type offset struct {
	Tag                 []byte
	Name                string
	Offset, Lag, Length cluster.Opt[int64]
}

func (s *stream) needsNodes() bool { return len(s.open) > 0 || s.Unread != "" }

// askNodes gets the lag that the management API does not have, with one command for all the streams.
func askNodes(ctx context.Context, c *run.Conn, node string, streams []*stream) {
	ids := slice.Map(streams, func(s *stream) cluster.QueueID { return s.QueueID })
	answers, err := run.AskQueues[[]offset](ctx, c, node, ids, offsetsFunction)
	for _, s := range streams {
		if offsets, answered := answers[s.QueueID]; answered {
			s.place(offsets)
			continue
		}
		if s.Unread != "" {
			s.Unread += ", and to ask the nodes failed: " + text.Error(err)
		}
		for _, i := range s.open {
			if r := &s.Readers[i]; !r.Lag.Known && r.Protocol == streamProtocol {
				r.Note = "rabbitmq_stream_management does not list it; otherwise " + text.Error(err)
			} else if !r.Lag.Known {
				r.Note = text.Error(err)
			}
		}
	}
}

// place gives the open readers their offsets. Without statistics, the offsets are all that is known of the readers.
func (s *stream) place(offsets []offset) {
	slices.SortStableFunc(offsets, func(a, b offset) int { return cmp.Compare(b.Lag.Value, a.Lag.Value) })
	if s.Unread != "" {
		s.Unread = ""
		for i, o := range offsets {
			r := cluster.StreamReader{Name: string(o.Tag), Tag: string(o.Tag), Protocol: "AMQP", Channel: o.Name, At: s.at}
			if strings.HasPrefix(r.Tag, subscriptionTag) {
				r.Protocol, r.Connection, r.Channel = streamProtocol, o.Name, ""
			}
			s.Readers, s.open = append(s.Readers, r), append(s.open, i)
		}
	}
	left := slice.GroupBy(offsets, func(o offset) readerKey { return readerKey{s.QueueID, string(o.Tag), o.Name} })
	for _, i := range s.open {
		r := &s.Readers[i]
		key := s.keyOf(r)
		if len(left[key]) == 0 {
			key.name = ""
		}
		var o offset
		if len(left[key]) > 0 {
			o, left[key] = left[key][0], left[key][1:]
		}
		if r.AskedAt = s.at; o.Lag.Known {
			r.Lag, r.AtLeast, r.Read = cluster.Known(o.Lag.Value+r.Held), false, cmp.Or(r.Read, o.Offset)
			r.Passed = o.Length.Value - r.Lag.Value
		} else if !r.Lag.Known {
			r.Note = "the nodes have no offset for it, as when it has been sent nothing"
		}
	}
}
