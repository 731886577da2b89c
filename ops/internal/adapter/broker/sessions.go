package broker

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

type sessionRow struct {
	Number    int                `json:"channel_number"`
	Unsettled cluster.Opt[int64] `json:"outgoing_unsettled_deliveries"`
	Senders   []struct {
		Target      cluster.Opt[string] `json:"target_address"`
		Unconfirmed cluster.Opt[int64]  `json:"unconfirmed_messages"`
	} `json:"incoming_links"`
	Receivers []struct {
		Handle int                 `json:"handle"`
		Queue  cluster.Opt[string] `json:"queue_name"`
	} `json:"outgoing_links"`
}

func (r *sessionRow) session(of cluster.Connection) cluster.Session {
	s := cluster.Session{Channel: cluster.Channel{
		Name: fmt.Sprintf("%s (%d)", of.Name, r.Number), Connection: of.Name, Vhost: of.Vhost, User: of.User, Node: of.Node,
		State: of.State, Unacked: r.Unsettled, ConsumerCount: cluster.Known(int64(len(r.Receivers))),
	}}
	for _, link := range r.Senders {
		s.Targets = append(s.Targets, cmp.Or(link.Target.Value, "each message's own address"))
		s.Unconfirmed = sum(s.Unconfirmed, link.Unconfirmed)
	}
	for _, link := range r.Receivers {
		s.Consumers = append(s.Consumers, cluster.Consumer{
			Queue: cluster.QueueID{Vhost: of.Vhost, Name: link.Queue.Value}, Tag: strconv.Itoa(link.Handle),
			Channel: s.Name, Connection: of.Name, User: of.User, Node: of.Node, PeerHost: of.PeerHost,
		})
	}
	return s
}

// Sessions asks about each AMQP 1.0 connection. One that has closed, or whose broker cannot say, gets no entry.
func (c clientsAPI) Sessions(ctx context.Context, of []cluster.Connection) (map[string][]cluster.Session, error) {
	type answer struct {
		connection string
		sessions   []cluster.Session
	}
	answers, err := gather(ctx, slice.Filter(of, cluster.Connection.HasSessions),
		func(ctx context.Context, connection cluster.Connection) ([]answer, error) {
			var rows []sessionRow
			if err := c.Get(ctx, Path("connections", connection.Name, "sessions"), &rows); Lost(err) {
				return nil, err
			} else if err != nil {
				return nil, ctx.Err()
			}
			convert := func(r sessionRow) cluster.Session { return r.session(connection) }
			return []answer{{connection.Name, slice.Map(rows, convert)}}, nil
		})
	sessions := make(map[string][]cluster.Session, len(answers))
	for _, a := range answers {
		sessions[a.connection] = a.sessions
	}
	return sessions, err
}
