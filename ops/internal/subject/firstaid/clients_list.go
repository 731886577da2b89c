package firstaid

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func (of *clientsRequest) Params() []command.Param {
	return []command.Param{
		command.VhostFilter(&of.Vhost),
		{Name: "queue", Into: &of.Queue, Kind: command.Queue, Help: "only the consumers of this queue"},
		{Name: "node", Into: &of.Node, Kind: command.Node, Help: "only those connected to this node"},
	}
}

// Read takes a part of a name for the node.
func (of *clientsRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	s, err := of.observe(ctx, env)
	if err == nil && of.Node != "" {
		if err = s.Missing(cluster.PartNodes); err == nil {
			var node cluster.Node
			node, err = plan.Side{Snapshot: s}.FindNode(of.Node)
			of.Node = cmp.Or(node.Name, of.Node)
		}
	}
	if err != nil {
		return nil, err
	}
	clients := of.clients(s)
	for i, c := range clients {
		clients[i].search = strings.ToLower(fmt.Sprintln(c.State, c.Name, c.Connection, c.User, c.Library, c.Vhost, c.Queues))
	}
	r := &resource.Report{List: of.table().Of(clients), JSON: clients, Every: step}
	shared := slices.ContainsFunc(clients, func(c Client) bool { return c.Shared })
	r.Say(text.Dim.If(shared && env.Format != resource.OnScreen, sharedNote)) // a screen has it in the details
	if of.Queue != "" {
		r.Title = "Clients of " + plan.Object{Vhost: of.Vhost, Name: of.Queue}.String()
	} else if about := cmp.Or(of.Node, of.Vhost); about != "" {
		r.Title = "Clients of " + about
	}
	if of.Queue == "" { // the broker lists every node's channels for it
		r.Every = max(2*step, time.Duration(len(s.Channels))*10*time.Millisecond)
	}
	return r, nil
}

func (of *clientsRequest) observe(ctx context.Context, env *catalogue.Env) (*cluster.Snapshot, error) {
	f := figures{env.Clusters}
	if of.Queue != "" {
		of.Vhost = cmp.Or(of.Vhost, "/")
		id := cluster.QueueID{Vhost: of.Vhost, Name: of.Queue}
		s, err := findQueue(ctx, env, &id)
		if err != nil {
			return nil, err
		}
		of.Vhost, of.Queue = id.Vhost, id.Name
		if s.Overview.StatisticsOff {
			return nil, fmt.Errorf("the clients of %s are not known: %w", id, broker.ErrNoStatistics)
		}
		s = f.ofQueue(ctx, s, id)
		return s, s.Missing(cluster.PartDetails, cluster.PartChannels)
	}
	parts := []cluster.Part{cluster.PartConnections, cluster.PartConsumers, cluster.PartNodes, cluster.PartVhosts}
	s, err := env.Observe(ctx, "", cluster.Want{Parts: parts, Vhost: of.Vhost})
	if err != nil {
		return nil, err
	}
	s = f.ofChannels(ctx, s, of.Vhost)
	return s, cmp.Or(plan.CheckVhost(s, of.Vhost), s.Missing(parts[0], parts[1], cluster.PartChannels))
}

const sharedNote = "A figure with * covers other queues too, since the broker counts by channel."

func (of *clientsRequest) table() resource.Table[Client] {
	words := func(title string, shrink, drop int, value func(Client) string) resource.Column[Client] {
		cell := func(c Client) text.Line { return text.Plain(value(c)).Or("-") }
		return resource.Column[Client]{Title: title, Shrink: shrink, Drop: drop, Cell: cell}
	}
	name := words("NAME", 12, 0, func(c Client) string { return c.Name })
	name.Name = true
	t := resource.Table[Client]{
		Empty: "There are no clients. The broker lists a new one within 10 s.", Order: "trouble",
		Ref: Client.ref, Details: Client.details,
		Search: func(c Client) string { return c.search },
		Columns: []resource.Column[Client]{
			{Title: "STATE", Cell: Client.state, Rank: func(c Client) int { return slices.Index(worstFirst, c.State) }},
			name,
			words("HOST", 9, 0, func(c Client) string { return c.Host }),
			words("USER", 8, 2, func(c Client) string { return c.User }),
			words("LIBRARY", 10, 3, func(c Client) string { return c.Library }),
			resource.Figures("PREFETCH", text.Number, func(c Client) cluster.Opt[int64] { return c.Prefetch }).
				Shows(Client.prefetch),
			byChannel(resource.Figures("UNACKED", text.Number, func(c Client) cluster.Opt[int64] { return c.Unacked })),
			byChannel(resource.Figures("ACKS", text.PerSecond, func(c Client) cluster.Opt[float64] { return c.AckRate })),
			words("CONNECTION", 0, 4, func(c Client) string { return c.Connection }),
		},
	}
	if of.Queue == "" {
		t.Columns = slices.Insert(t.Columns, 2, words("QUEUES", 10, 1, func(c Client) string {
			if len(c.Queues) == 0 {
				return ""
			}
			return cluster.QueueID{Vhost: c.Vhost, Name: text.List(c.Queues, 2)}.String()
		}))
	}
	return t
}

// byChannel marks a figure that covers other queues too, and has a dash for one that does not apply.
func byChannel(column resource.Column[Client]) resource.Column[Client] {
	return column.Shows(func(c Client) text.Line {
		if !column.Value(c).Known && len(c.Queues) == 0 {
			return text.Dim.Text("-")
		}
		return text.Join(column.Cell(c), text.Dim.If(c.Shared, "*"))
	})
}

// ref has no kind for a consumer without a connection, which cannot be closed.
func (c Client) ref() resource.Ref {
	if c.Connection == "" {
		return resource.Ref{Vhost: c.Vhost, Row: c.Channel}
	}
	return resource.Ref{Kind: resource.Connection, Vhost: c.Vhost, Name: c.Connection, Row: c.Channel}
}

var stateTones = map[State]text.Tone{
	Stuck: text.Bad, Blocked: text.Bad, Looping: text.Bad, Full: text.Warn, Working: text.Good,
	Unmeasured: text.Dim, Waiting: text.Dim, Idle: text.Dim,
}

func (c Client) state() text.Line { return stateTones[c.State].Text(string(c.State)) }

func (c Client) prefetch() text.Line {
	switch {
	case !c.Prefetch.Known:
		return text.Dim.Text("-")
	case c.AutoAck:
		return text.Plain("auto-ack")
	case c.Prefetch.Value == 0:
		return text.Plain("no limit")
	}
	return text.Plain(text.Number(c.Prefetch.Value))
}

func (c Client) line() text.Line {
	return text.Facts(text.Strong.Text(c.Name), text.Plain(c.Connection), text.Labelled("user", text.Plain(c.User)),
		text.Dim.Text(c.Library))
}

func (c Client) details() *resource.Report {
	silence := "It holds messages, and has acknowledged none for " + roughly(time.Duration(c.Silent)*time.Second) + "."
	return (&resource.Report{Title: cmp.Or(c.Name, c.Connection), About: c.ref()}).
		Field("Stuck", text.Bad.If(c.State == Stuck, silence)).
		Field("Connection", text.Facts(text.Plain(c.Connection), text.Dim.Text(c.Node))).
		Field("Client", text.Facts(text.Plain(c.Library), text.Labelled("user", text.Plain(c.User)),
			text.Labelled("vhost", text.Plain(c.Vhost)))).
		Field("Queues", text.Plain(text.List(c.Queues, 6))).
		Say(text.Dim.If(c.Shared, sharedNote))
}
