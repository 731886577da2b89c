package inventory

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type exchange struct {
	Vhost      string               `json:"vhost"`
	Name       string               `json:"name"`
	Type       string               `json:"type"`
	Durable    bool                 `json:"durable"`
	AutoDelete bool                 `json:"auto_delete"`
	Internal   bool                 `json:"internal"`
	Arguments  cluster.Table        `json:"arguments,omitempty"`
	In         cluster.Opt[float64] `json:"in"`
	Out        cluster.Opt[float64] `json:"out"`
}

func init() {
	catalogue.List(resource.Resource[exchange]{
		Name: "exchanges", Summary: "List the exchanges, and the messages a second that go in and out of each",
		Parts: []cluster.Part{cluster.PartExchanges},
		Rows: func(d *cluster.Digest) (rows []exchange) {
			for _, x := range d.Exchanges {
				rows = append(rows, exchange{
					x.Vhost, x.Name, x.Type, x.Durable, x.AutoDelete, x.Internal, x.Arguments,
					x.PublishIn.Rate, x.PublishOut.Rate,
				})
			}
			slices.SortStableFunc(rows, func(a, b exchange) int { return cmp.Compare(b.In.Value, a.In.Value) })
			return rows
		},
		Table: resource.Table[exchange]{
			Ref: func(x exchange) resource.Ref {
				return resource.Ref{Kind: resource.Exchange, Vhost: x.Vhost, Name: x.Name}
			},
			Empty: "There are no exchanges here.", Order: "traffic",
			Columns: []resource.Column[exchange]{
				resource.Text("VHOST", text.Dim, func(x exchange) string { return x.Vhost }).Shrinks(6),
				resource.Name("EXCHANGE", func(x exchange) string { return cmp.Or(x.Name, "(default)") }),
				resource.Text("TYPE", text.Normal, func(x exchange) string { return x.Type }),
				resource.Figures("IN", text.PerSecond, func(x exchange) cluster.Opt[float64] { return x.In }),
				resource.Figures("OUT", text.PerSecond, func(x exchange) cluster.Opt[float64] { return x.Out }),
				{Title: "FEATURES", Shrink: 12, Drop: 1, Cell: func(x exchange) text.Line {
					return text.Facts(text.Dim.If(!x.Durable, "transient"), text.Dim.If(x.AutoDelete, "auto-delete"),
						text.Dim.If(x.Internal, "internal"), resource.Pairs(x.Arguments))
				}},
			},
		},
	})
}
