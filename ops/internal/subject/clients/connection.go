package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type connectionDetails struct {
	name, vhost string
	memo        catalogue.Memo
}

func (r *connectionDetails) Params() []command.Param {
	return []command.Param{
		{Name: "name", Into: &r.name, Kind: command.Kind(resource.Connection), Positional: true, Required: true,
			Help: "the connection"},
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Help: "look only in this vhost"},
	}
}

func (r *connectionDetails) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	want := cluster.Want{Parts: []cluster.Part{cluster.PartConnections}, Vhost: r.vhost}
	if env.Watched != nil && env.Watched.Has(cluster.PartConnections) { // the list behind this screen keeps its rows
		want.Vhost = ""
	}
	return r.memo.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		found := d.FindConnections(r.vhost, r.name)
		switch {
		case len(found) == 1:
			return describe(withSessionsOf(ctx, env, d, found[0]), &found[0]), nil
		case len(found) > 1:
			return nil, plan.BadInput("%d connections call themselves %q; give one by the broker's name for it, such as %q",
				len(found), r.name, found[0].Name)
		case env.Format == resource.OnScreen:
			return (&resource.Report{Title: r.name}).Say(text.Warn.Text("This connection is not open now.")), nil
		}
		return nil, plan.BadInput("no open connection is named %q; `warren connections` lists them", r.name)
	}, cluster.PartChannels, cluster.PartConsumers)
}

// withSessionsOf asks about this one connection, however many there are.
func withSessionsOf(ctx context.Context, env *catalogue.Env, d *cluster.Digest, c cluster.Connection) view {
	if c.HasSessions() && !env.Recorded() {
		own := *d
		own.Snapshot = new(*d.Snapshot)
		own.Sessions, _ = env.MainConn().Broker.Sessions(ctx, []cluster.Connection{c}) // the report says if they are missing
		d = &own
	}
	return newView(d)
}

// use is a consumer, or a channel that has none. A channel's figures are on its first row.
type use struct {
	channel  channelRow
	consumer consumerRow
	first    bool
	search   string
}

func describe(v view, c *cluster.Connection) *resource.Report {
	f := &filter{connection: c.Name}
	channels, consumers := v.channels(f), v.consumers(f, "")
	slices.SortFunc(channels, func(a, b channelRow) int {
		return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
	var uses []use
	byChannel := slice.GroupBy(consumers, func(c consumerRow) string { return c.Channel })
	for _, channel := range channels {
		for i, consumer := range byChannel[channel.Name] {
			uses = append(uses, use{channel: channel, consumer: consumer, first: i == 0})
		}
		if byChannel[channel.Name] == nil {
			uses = append(uses, use{channel: channel, first: true})
		}
		delete(byChannel, channel.Name)
	}
	for _, name := range slice.Keys(byChannel) {
		uses = append(uses, slice.Map(byChannel[name], func(c consumerRow) use { return use{consumer: c} })...)
	}

	for i, u := range uses {
		uses[i].search = u.words()
	}
	r := v.connectionFacts(c)
	r.List, r.Links = useTable(c).Of(uses), closeLinks([]*cluster.Connection{c})
	document := struct {
		connectionDocument
		Channels  []channelDocument  `json:"channels"`
		Consumers []consumerDocument `json:"consumers"`
	}{describeConnection(c), slice.Map(channels, channelRow.document), slice.Map(consumers, consumerRow.document)}
	_, asked := v.read.Sessions[c.Name]
	if err := v.Missing(cluster.PartChannels, cluster.PartConsumers); err != nil {
		r.List.Empty = cmp.Or(v.Readings[cluster.PartChannels].Error, v.Readings[cluster.PartConsumers].Error,
			"Not read yet.")
		document.Channels, document.Consumers = nil, nil
	} else if c.HasSessions() && !asked {
		r.List.Empty = "The broker did not describe its sessions, as it does from 4.1 on."
		document.Channels, document.Consumers = nil, nil
	}
	r.JSON = document
	return r
}

func useTable(c *cluster.Connection) resource.Table[use] {
	t := resource.Table[use]{
		Title: "Channels and consumers", Empty: "It has no channel or consumer. The broker lists a new one within 10 s.",
		Order: "channel", Search: func(u use) string { return u.search },
		Ref: func(u use) resource.Ref {
			if u.consumer.Consumer == nil {
				return connectionRef(c, u.channel.Name)
			}
			return resource.Ref{Kind: resource.Queue, Vhost: c.Vhost, Name: u.consumer.Queue.Name, Row: u.consumer.id()}
		},
		Columns: []resource.Column[use]{
			{Title: "#", Word: "number", Cell: use.number},
			{Title: "DOES", Shrink: 24, Cell: use.does},
			ofConsumer("STATE", consumerRow.stateCell).Drops(3), ofConsumer("PREFETCH", consumerRow.prefetchCell).Drops(1),
			ofChannel("UNACKED", text.Number, channelRow.unacked), ofChannel("IN", text.PerSecond, channelRow.in),
			ofChannel("OUT", text.PerSecond, channelRow.out), ofChannel("ACKS", text.PerSecond, channelRow.acks).Drops(2),
			ofConsumer("CONSUMER", consumerRow.facts).Shrinks(12).Drops(4),
		},
	}
	if c.HasSessions() {
		t.Title = "Sessions and links"
	}
	return t
}

func (u use) words() string {
	line := text.JoinWith(" ", u.number(), u.does())
	if c := u.consumer; c.Consumer != nil {
		line = text.JoinWith(" ", line, c.stateCell(), c.prefetchCell(), c.facts())
	}
	return strings.ToLower(line.String())
}

func (u use) number() text.Line {
	if u.channel.Channel == nil {
		return text.Dim.Text("-")
	}
	return text.Dim.Text(u.channel.number())
}

func (u use) does() (line text.Line) {
	if u.consumer.Consumer != nil {
		line = text.Labelled("consumes", text.Strong.Text(u.consumer.Queue.Name))
	}
	if ch := u.channel; u.first {
		line = text.Facts(line, text.Labelled("sends to", text.Plain(text.List(ch.Targets, 3))),
			text.Normal.If(ch.Flow.Publish.Total.Value > 0, "publishes"), text.Normal.If(ch.Flow.Polls.Total.Value > 0, "polls"),
			ch.mode().In(text.Dim))
	}
	return line.Or("nothing yet")
}

func ofConsumer(title string, cell func(consumerRow) text.Line) resource.Column[use] {
	return resource.Column[use]{Title: title, Cell: func(u use) text.Line {
		if u.consumer.Consumer == nil {
			return nil
		}
		return cell(u.consumer)
	}}
}

func ofChannel[N int64 | float64](title string, word func(N) string,
	of func(channelRow) cluster.Opt[N]) resource.Column[use] {
	return figures(title, word, func(u use) cluster.Opt[N] {
		if !u.first {
			return cluster.Opt[N]{}
		}
		return of(u.channel)
	})
}
