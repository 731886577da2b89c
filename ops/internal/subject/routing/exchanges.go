package routing

import (
	"cmp"
	"slices"
	"strings"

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
	Unroutable cluster.Opt[float64] `json:"unroutable"`
	Bindings   cluster.Opt[int]     `json:"bindings"`
	Alternate  string               `json:"alternate_exchange,omitempty"`

	of     *topology
	search string
}

func (t *topology) exchange(x *cluster.RoutingTable) *exchange {
	row := &exchange{
		Vhost: x.Vhost, Name: x.Name, Type: x.Type, Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal,
		Arguments: x.Arguments, In: t.rate(x.PublishIn), Out: t.rate(x.PublishOut), Unroutable: t.unroutable(x),
		Bindings:  cluster.Opt[int]{Value: len(x.Bindings), Known: t.Covers(x.Vhost, cluster.PartBindings)},
		Alternate: x.Alternate, of: t,
	}
	if x.Name == "" { // it is bound to every queue
		row.Bindings = cluster.Opt[int]{Value: len(t.QueuesOf(x.Vhost)), Known: t.Has(cluster.PartQueues)}
	}
	row.search = strings.ToLower(x.Vhost + " " + shown(x.Name) + " " + x.Type + " " + row.features().String())
	return row
}

func (x *exchange) features() text.Line {
	return text.Facts(text.Dim.If(!x.Durable, "transient"), text.Dim.If(x.AutoDelete, "auto-delete"),
		text.Dim.If(x.Internal, "internal"), text.Labelled("alternate", text.Plain(x.Alternate)),
		resource.Pairs(x.Arguments.Without("alternate-exchange")))
}

func init() {
	type rate = cluster.Opt[float64]
	catalogue.List(resource.Resource[*exchange]{
		Name: "exchanges", Summary: "List the exchanges, and the messages a second that go in and out of each",
		Parts: []cluster.Part{cluster.PartExchanges},
		Optional: []cluster.Part{
			cluster.PartBindings, cluster.PartPolicies, cluster.PartQueues, cluster.PartUnroutable, cluster.PartOverview,
		},
		Rows: func(d *cluster.Digest) (rows []*exchange) {
			t := newTopology(d)
			for _, x := range t.router.Tables() {
				rows = append(rows, t.exchange(x))
			}
			slices.SortStableFunc(rows, func(a, b *exchange) int {
				return cmp.Or(cmp.Compare(b.Unroutable.Value, a.Unroutable.Value), cmp.Compare(b.In.Value, a.In.Value),
					min(b.Bindings.Value, 1)-min(a.Bindings.Value, 1)) // the unused ones of every vhost go last
			})
			return rows
		},
		Table: resource.Table[*exchange]{
			Empty: "There are no exchanges here. " + needsPermission, Order: "traffic",
			Ref:     func(x *exchange) resource.Ref { return ref(x.Vhost, cluster.ToExchange, x.Name) },
			Search:  func(x *exchange) string { return x.search },
			Details: (*exchange).brief,
			Links:   func(x *exchange) []resource.Link { return []resource.Link{tryKey(x.Vhost, x.Name)} },
			Columns: []resource.Column[*exchange]{
				resource.Text("VHOST", text.Dim, func(x *exchange) string { return x.Vhost }).Shrinks(6),
				resource.Name("EXCHANGE", func(x *exchange) string { return shown(x.Name) }),
				resource.Text("TYPE", text.Normal, func(x *exchange) string { return x.Type }).Shrinks(9),
				resource.Figures("IN", text.PerSecond, func(x *exchange) rate { return x.In }),
				resource.Figures("OUT", text.PerSecond, func(x *exchange) rate { return x.Out }),
				resource.Figures("UNROUTABLE", text.PerSecond, func(x *exchange) rate { return x.Unroutable }).
					Shows(func(x *exchange) text.Line { return x.of.leak(x.Vhost, x.Name, "") }),
				resource.Figures("BINDINGS", text.Number, func(x *exchange) cluster.Opt[int] { return x.Bindings }).Drops(1),
				{Title: "FEATURES", Shrink: 12, Drop: 2, Cell: (*exchange).features},
			},
		},
	})
}
