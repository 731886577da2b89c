package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// binding holds a copy, so that a sort by a column finds its rows side by side in memory.
type binding struct {
	cluster.Binding
	search string
}

func newBinding(b *cluster.Binding) binding {
	words := []string{b.Vhost, b.Source, b.RoutingKey, b.DestinationType, b.Destination}
	if len(b.Arguments) > 0 {
		words = append(words, resource.Pairs(b.Arguments).String())
	}
	return binding{*b, strings.ToLower(strings.Join(words, " "))}
}

// destination is what the row is about, so that enter follows the binding.
func (b binding) destination() resource.Ref {
	to := ref(b.Vhost, b.DestinationType, b.Destination)
	to.Row = b.Source + "\x00" + cmp.Or(b.PropertiesKey, b.RoutingKey)
	return to
}

func (b binding) details() *resource.Report {
	r := &resource.Report{Title: b.Source + " → " + b.Destination}
	r.Field("Key", text.Plain(b.RoutingKey).Or(`""`)).Field("Arguments", resource.Pairs(b.Arguments))
	return r.Field("From", text.Plain(cluster.ExchangeWords(b.Source))).
		Field("To", text.Plain(b.DestinationType+" "+b.Destination)).Field("Vhost", text.Plain(b.Vhost))
}

func (b binding) links() []resource.Link {
	source := command.Request("exchange", "exchange", b.Source, "vhost", b.Vhost)
	return []resource.Link{{Key: "source-exchange", Label: "exchange", Request: source}, tryKey(b.Vhost, b.Source)}
}

func init() {
	catalogue.List(resource.Resource[binding]{
		Name: "bindings", Summary: "List the bindings from exchanges to queues and to other exchanges",
		Parts: []cluster.Part{cluster.PartBindings},
		Rows: func(d *cluster.Digest) []binding {
			rows := make([]binding, len(d.Bindings))
			for i := range rows {
				rows[i] = newBinding(&d.Bindings[i])
			}
			slices.SortFunc(rows, func(a, b binding) int { return strings.Compare(a.search, b.search) })
			return rows
		},
		Table: resource.Table[binding]{
			Empty: "There are no bindings here but the default exchange's, one to each queue. " + needsPermission,
			Order: "exchange", Ref: binding.destination, Details: binding.details, Links: binding.links,
			Search: func(b binding) string { return b.search },
			Columns: []resource.Column[binding]{
				resource.Text("VHOST", text.Dim, func(b binding) string { return b.Vhost }).Shrinks(6),
				resource.Name("EXCHANGE", func(b binding) string { return b.Source }),
				resource.Text("KEY", text.Normal, func(b binding) string { return b.RoutingKey }).Shrinks(14),
				resource.Text("TO", text.Dim, func(b binding) string { return b.DestinationType }).Drops(2),
				resource.Name("DESTINATION", func(b binding) string { return b.Destination }),
				{Title: "ARGUMENTS", Shrink: 12, Drop: 1, Cell: func(b binding) text.Line { return resource.Pairs(b.Arguments) }},
			},
		},
	})
}
