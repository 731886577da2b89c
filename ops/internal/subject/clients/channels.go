package clients

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type channelList struct{ filter }

type channelRow struct {
	*cluster.Channel
	of     *cluster.Connection
	search string
	// counted is true where a rate that the broker leaves out is 0.
	counted bool
}

func (r channelRow) owner() *cluster.Connection { return r.of }

// number is the channel's within its connection.
func (r channelRow) number() string {
	return strings.Trim(strings.TrimPrefix(r.Name, r.Connection), " ()")
}

func (r channelRow) rate(c cluster.Counter) cluster.Opt[float64] {
	return cluster.Opt[float64]{Value: c.Rate.Value, Known: c.Rate.Known || r.counted}
}

func (r channelRow) in() cluster.Opt[float64]    { return r.rate(r.Flow.Publish) }
func (r channelRow) out() cluster.Opt[float64]   { return r.rate(r.Flow.Deliver) }
func (r channelRow) acks() cluster.Opt[float64]  { return r.rate(r.Flow.Ack) }
func (r channelRow) unacked() cluster.Opt[int64] { return r.Unacked }

func (r channelRow) mode() text.Line {
	return text.Facts(text.Normal.If(r.Confirms, "confirms"), text.Normal.If(r.Transactional, "transactions"))
}

type channelDocument struct {
	Name          string               `json:"name"`
	Vhost         string               `json:"vhost"`
	Connection    string               `json:"connection"`
	ClientName    string               `json:"client_name"`
	User          string               `json:"user"`
	Host          string               `json:"host"`
	Node          string               `json:"node"`
	State         cluster.Opt[string]  `json:"state"`
	Confirms      bool                 `json:"confirms"`
	Transactional bool                 `json:"transactional"`
	Consumers     cluster.Opt[int64]   `json:"consumers"`
	Prefetch      cluster.Opt[int64]   `json:"prefetch"`
	Unacked       cluster.Opt[int64]   `json:"unacked"`
	Unconfirmed   cluster.Opt[int64]   `json:"unconfirmed"`
	In            cluster.Opt[float64] `json:"in"`
	Out           cluster.Opt[float64] `json:"out"`
	Acks          cluster.Opt[float64] `json:"acks"`
	Targets       []string             `json:"targets,omitempty"`
}

func (r channelRow) document() channelDocument {
	return channelDocument{
		r.Name, r.Vhost, r.Connection, r.of.ClientName, r.User, hostOf(r.of), r.Node, told(r.State), r.Confirms,
		r.Transactional, r.ConsumerCount, r.Prefetch, r.Unacked, r.Unconfirmed, r.in(), r.out(), r.acks(), r.Targets,
	}
}

func (l *channelList) Params() []command.Param { return l.params(l.connectionParam()) }

func (l *channelList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	return l.look(ctx, env, cluster.PartChannels, func(v view) (*resource.Report, error) {
		rows := v.channels(&l.filter)
		slices.SortFunc(rows, func(a, b channelRow) int {
			return cmp.Or(stateRank(a.State)-stateRank(b.State), cmp.Compare(b.Unacked.Value, a.Unacked.Value),
				cmp.Compare(a.Name, b.Name))
		})
		r := &resource.Report{Title: l.title("Channels", ""), List: v.channelTable().Of(rows)}
		if env.Format == resource.AsJSON {
			r.JSON = slice.Map(rows, channelRow.document)
		}
		return r, nil
	}, cluster.PartConnections, cluster.PartSessions)
}

func (v view) channels(f *filter) (rows []channelRow) {
	for i := range v.Channels {
		ch := &v.Channels[i]
		of := v.owner(cluster.Connection{Name: ch.Connection, Vhost: ch.Vhost, User: ch.User, Node: ch.Node})
		if f.keeps(of) {
			counted := ch.Unacked.Known && v.Overview.KeepsRates() && !of.HasSessions()
			rows = append(rows, channelRow{ch, of, searchable(of, ch.State), counted})
		}
	}
	return rows
}

func (v view) channelTable() resource.Table[channelRow] {
	type row = channelRow
	return resource.Table[row]{
		Order: "unacked", Together: closeOwners[row],
		Empty:  "There are no channels. MQTT and stream clients have none, and the broker lists a new one within 10 s.",
		Ref:    func(r row) resource.Ref { return connectionRef(r.of, r.Name) },
		Search: func(r row) string { return r.search },
		Details: func(r row) *resource.Report {
			report := &resource.Report{Title: label(r.of) + ", channel " + r.number()}
			return report.Field("Channel", r.facts()).Field("Sends to", text.Plain(text.List(r.Targets, 6))).
				Add(v.connectionFacts(r.of).Sections[0].Blocks...)
		},
		Columns: []resource.Column[row]{
			ownerColumn[row]("VHOST", text.Dim, vhostOf).Shrinks(6).Drops(3),
			resource.Name("CLIENT", func(r row) string { return label(r.of) }),
			{Title: "#", Word: "number", Cell: func(r row) text.Line { return text.Dim.Text(r.number()) }},
			ownerColumn[row]("USER", text.Normal, userOf).Shrinks(8).Drops(2),
			{
				Title: "STATE", Drop: 1, Cell: func(r row) text.Line { return stateCell(r.State) },
				Rank: func(r row) int { return stateRank(r.State) },
			},
			figures("CONSUMERS", text.Number, func(r row) cluster.Opt[int64] { return r.ConsumerCount }).Drops(4),
			figures("PREFETCH", text.Number, func(r row) cluster.Opt[int64] { return r.Prefetch }).Drops(5),
			figures("UNACKED", text.Number, row.unacked),
			figures("UNCONFIRMED", text.Number, func(r row) cluster.Opt[int64] { return r.Unconfirmed }).Drops(7),
			figures("IN", text.PerSecond, row.in), figures("OUT", text.PerSecond, row.out),
			figures("ACKS", text.PerSecond, row.acks).Drops(6),
		},
	}
}

func (r channelRow) facts() text.Line {
	count := func(n cluster.Opt[int64], word string) text.Line {
		return text.Normal.If(n.Value > 0, text.Number(n.Value)+" "+word)
	}
	moving := func(label string, c cluster.Counter) text.Line {
		return text.Labelled(label, text.Normal.If(c.Rate.Value > 0, text.PerSecond(c.Rate.Value)))
	}
	return text.Facts(resource.Count(r.ConsumerCount, "consumer"), r.mode(), count(r.Unacked, "unacked"),
		count(r.Unconfirmed, "unconfirmed"), count(r.GlobalPrefetch, "global prefetch"),
		moving("redelivered", r.Flow.Redeliver), moving("polls", r.Flow.Polls))
}
