package clients

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type connectionList struct{ filter }

type connectionRow struct {
	*cluster.Connection
	search string
}

func (r connectionRow) owner() *cluster.Connection { return r.Connection }

type connectionDocument struct {
	Name        string               `json:"name"`
	Vhost       string               `json:"vhost"`
	ClientName  string               `json:"client_name"`
	User        string               `json:"user"`
	Host        string               `json:"host"`
	Node        string               `json:"node"`
	Protocol    cluster.Opt[string]  `json:"protocol"`
	Library     string               `json:"library"`
	State       cluster.Opt[string]  `json:"state"`
	TLS         cluster.Opt[bool]    `json:"tls"`
	ConnectedAt any                  `json:"connected_at"`
	Heartbeat   cluster.Opt[int64]   `json:"heartbeat"`
	Channels    cluster.Opt[int64]   `json:"channels"`
	BytesIn     cluster.Opt[float64] `json:"bytes_in"`
	BytesOut    cluster.Opt[float64] `json:"bytes_out"`
}

func told(value string) cluster.Opt[string] {
	return cluster.Opt[string]{Value: value, Known: value != ""}
}

func describeConnection(c *cluster.Connection) connectionDocument {
	d := connectionDocument{
		Name: c.Name, Vhost: c.Vhost, ClientName: c.ClientName, User: c.User, Host: hostOf(c), Node: c.Node,
		Protocol: told(protocol(c)), Library: c.Library, State: told(c.State), Heartbeat: c.Heartbeat,
		TLS: cluster.Opt[bool]{Value: c.TLS, Known: c.Protocol != ""}, Channels: c.Channels,
		BytesIn: c.BytesIn, BytesOut: c.BytesOut,
	}
	if !c.ConnectedAt.IsZero() {
		d.ConnectedAt = c.ConnectedAt
	}
	return d
}

func (l *connectionList) Params() []command.Param { return l.params() }

func (l *connectionList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	return l.look(ctx, env, cluster.PartConnections, func(v view) (*resource.Report, error) {
		var rows []connectionRow
		for i := range v.Connections {
			if c := &v.Connections[i]; l.keeps(c) {
				rows = append(rows, connectionRow{c, searchable(c, c.State)})
			}
		}
		slices.SortStableFunc(rows, func(a, b connectionRow) int {
			return cmp.Or(stateRank(a.State)-stateRank(b.State), cmp.Compare(a.User, b.User),
				cmp.Compare(label(a.Connection), label(b.Connection)))
		})
		r := &resource.Report{Title: l.title("Connections", ""), List: v.connectionTable().Of(rows)}
		if env.Format == resource.AsJSON {
			r.JSON = slice.Map(rows, func(row connectionRow) connectionDocument { return describeConnection(row.Connection) })
		}
		return r, nil
	})
}

func (v view) connectionTable() resource.Table[connectionRow] {
	type row = connectionRow
	return resource.Table[row]{
		Order: "trouble", Empty: "There are no connections.", Together: closeOwners[row],
		Ref:     func(r row) resource.Ref { return connectionRef(r.Connection, "") },
		Search:  func(r row) string { return r.search },
		Details: func(r row) *resource.Report { return v.connectionFacts(r.Connection) },
		Columns: []resource.Column[row]{
			ownerColumn[row]("VHOST", text.Dim, vhostOf).Shrinks(6).Drops(3),
			resource.Name("CLIENT", func(r row) string { return label(r.Connection) }),
			ownerColumn[row]("USER", text.Normal, userOf).Shrinks(8),
			ownerColumn[row]("HOST", text.Normal, hostOf).Shrinks(9),
			ownerColumn[row]("PROTOCOL", text.Dim, protocol).Drops(1),
			{
				Title: "STATE", Cell: func(r row) text.Line { return stateCell(r.State) },
				Rank: func(r row) int { return stateRank(r.State) },
			},
			words("NODE", text.Dim, func(r row) string { return v.read.Short(r.Node) }).Drops(6),
			figures("CHANNELS", text.Number, func(r row) cluster.Opt[int64] { return r.Channels }).Drops(4),
			figures("IN", bytesPerSecond, func(r row) cluster.Opt[float64] { return r.BytesIn }).Drops(5),
			figures("OUT", bytesPerSecond, func(r row) cluster.Opt[float64] { return r.BytesOut }).Drops(5),
			figures("AGE", seconds, func(r row) cluster.Opt[int64] { return v.age(r.Connection) }).Drops(2),
		},
	}
}

func (v view) connectionFacts(c *cluster.Connection) *resource.Report {
	heartbeat := known("heartbeat", c.Heartbeat, seconds)
	if c.Heartbeat == cluster.Known[int64](0) {
		heartbeat = text.Plain("no heartbeat")
	}
	r := &resource.Report{Title: label(c), About: connectionRef(c, "")}
	r.Flag(text.Warn, "Held back", text.Plain(stateMeanings[c.State]))
	r.Field("Connection", text.Facts(text.Plain(c.Name), text.Dim.Text(c.Node)))
	r.Field("Client", text.Facts(text.Plain(c.Library), text.Labelled("user", text.Plain(c.User)),
		text.Labelled("vhost", text.Plain(c.Vhost))))
	r.Field("Protocol", text.Facts(text.Plain(protocol(c)), text.Normal.If(c.TLS, "TLS"), heartbeat,
		known("open for", v.age(c), seconds)).
		Or("The broker's statistics do not have it, as in its first 10 s or when it has closed."))
	return r.Field("Traffic", text.Facts(known("in", c.BytesIn, bytesPerSecond), known("out", c.BytesOut, bytesPerSecond)))
}
