package routing

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[exchangeDetails](command.Spec{
		Name: "exchange", Summary: "Show where an exchange sends messages, and who publishes some that go nowhere",
		Takes: []resource.Kind{resource.Exchange}, Key: resource.Open, Hint: "bindings",
		Example: "  warren exchange orders --vhost shop", OneOf: []string{"exchange"},
	})
}

type exchangeDetails struct {
	exchangeArg
	catalogue.Memo
}

func (r *exchangeDetails) Params() []command.Param { return r.params() }

func (r *exchangeDetails) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	want := cluster.Want{Vhost: r.vhost, Parts: []cluster.Part{cluster.PartExchanges, cluster.PartBindings}}
	build := func(d *cluster.Digest) (*resource.Report, error) { return r.report(ctx, env, newTopology(d)) }
	return r.Look(ctx, env, want, build, cluster.PartQueues, cluster.PartBacklog, cluster.PartPolicies,
		cluster.PartUnroutable, cluster.PartShownRates, cluster.PartOverview)
}

func (r *exchangeDetails) report(ctx context.Context, env *catalogue.Env, t *topology) (*resource.Report, error) {
	table, exists := t.router.Table(r.vhost, r.name())
	if !exists {
		return nil, cmp.Or(t.checkVisible(r.vhost), plan.BadInput("%s", t.noExchange(r.vhost, r.name()).Detail))
	}
	rows := t.outlets(table)
	var queues []cluster.QueueID
	for _, row := range rows {
		if row.DestinationType == cluster.ToQueue {
			queues = append(queues, row.destination().QueueID())
		}
	}
	if env.Format != resource.AsJSON {
		if err := t.withRates(ctx, env, r.vhost, queues); err != nil {
			return nil, err
		}
	}
	x := t.exchange(table)
	report := &resource.Report{
		Title: x.title(), About: ref(x.Vhost, cluster.ToExchange, x.Name), Links: []resource.Link{tryKey(x.Vhost, x.Name)},
	}
	report.Say(x.summary()).Field("Fed by", x.sources())
	u, leak, leaks := t.UnroutableAt(x.Vhost, x.Name)
	if leaks {
		t.explainLeak(report, u, leak, env.KeyFor)
	}
	report.JSON = struct {
		*exchange
		Destinations []binding                  `json:"destinations"`
		Clients      []cluster.UnroutableClient `json:"unroutable_clients,omitempty"`
	}{x, slices.DeleteFunc(slices.Clone(rows), isAlternate), u.Clients}
	report.List = t.addFigures(t.outletTable(table).Of(rows))
	return report, nil
}

func (x *exchange) title() string {
	return cluster.QueueID{Vhost: x.Vhost, Name: shown(x.Name)}.String()
}

func (x *exchange) summary() text.Line {
	return text.Facts(text.Plain(x.Type+" exchange"), text.Labelled("in", resource.Figure(x.In, text.PerSecond)),
		text.Labelled("out", resource.Figure(x.Out, text.PerSecond)), x.features(),
		text.Dim.If(!x.In.Known, "the broker keeps no rates"))
}

// sources are the exchanges that are bound to it.
func (x *exchange) sources() text.Line {
	var names []string
	into := x.of.router.Into(x.Vhost, cluster.ToExchange, x.Name)
	for _, b := range into[:min(len(into), resource.Printed)] {
		names = append(names, b.Source)
	}
	return text.Join(text.Plain(text.List(slices.Compact(names), 4)), text.Dim.If(len(into) > resource.Printed, ", …"))
}

// brief is for the pane beside or under the list.
func (x *exchange) brief() *resource.Report {
	r := &resource.Report{Title: x.title()}
	r.Say(text.Facts(x.of.leak(x.Vhost, x.Name, " reach no queue"), x.summary()))
	return x.addBindings(r)
}

func (x *exchange) addBindings(r *resource.Report) *resource.Report {
	table, _ := x.of.router.Table(x.Vhost, x.Name)
	r.Field("Fed by", x.sources())
	kept, more := resource.Fold(table.Bindings, resource.Printed)
	r.Say(text.Dim.If(x.Name == "", "It takes a message to the queue that its key names."),
		text.Dim.If(x.Bindings == cluster.Known(0) && x.Name != "", "Nothing is bound to it."))
	return r.Add(resource.Rows(nil, slice.Map(kept, func(b *cluster.Binding) []text.Line {
		return []text.Line{condition(table, b), text.Join(text.Dim.Text("→ "), text.Plain(b.Destination))}
	}))...).Add(more...)
}

func (t *topology) explainLeak(r *resource.Report, u cluster.Unroutable, leak cluster.Leak,
	keyFor func(string) string) {
	rate := text.PerSecond(u.Rate() * leak.Share)
	if leak.Expected() {
		r.Field("Unroutable", text.Plainf("%s reach no queue. %s", rate, leak.Advice()))
		return
	}
	u, _ = u.Unexpected()
	r.Flag(text.Warn, "Unroutable", text.Join(text.Warn.Textf("%s reach no queue, likely here. ", rate),
		text.Plain(u.Fate())))
	r.Field("Note", text.Normal.If(u.MayBeReplies(t.Overview.Version), cluster.RepliesNote))
	try := "try it with `warren route`."
	if keyFor != nil {
		try = "press " + keyFor("route") + " to try it."
	}
	r.Field("Remedy", text.Join(text.Plain(leak.Advice()),
		text.Prose(" The broker does not keep what was sent: look in the publisher, and "+try)))
	if len(u.Clients) > 0 {
		open := command.Request("connection", "name", u.Clients[0].Connection, "vhost", u.Vhost)
		r.Links = append(r.Links, resource.Link{Key: "clients", Label: "the publisher", Request: open})
	}
}

// alternateMark stands in for the handle of a binding in the row of an alternate exchange.
const alternateMark = "\x00alternate"

func isAlternate(b binding) bool { return b.PropertiesKey == alternateMark }

// outlets are all the ways out of an exchange: its bindings, and last its alternate.
func (t *topology) outlets(x *cluster.RoutingTable) []binding {
	rows := slice.Map(x.Bindings, newBinding)
	if x.Name == "" {
		rows = slice.Map(t.QueuesOf(x.Vhost), func(q cluster.Queue) binding {
			return newBinding(&cluster.Binding{
				Vhost: q.Vhost, Destination: q.Name, DestinationType: cluster.ToQueue, RoutingKey: q.Name,
			})
		})
	}
	slices.SortFunc(rows, func(a, b binding) int { return cmp.Compare(a.search, b.search) })
	if x.Alternate != "" {
		rows = append(rows, newBinding(&cluster.Binding{
			Vhost: x.Vhost, Source: x.Name, Destination: x.Alternate, DestinationType: cluster.ToExchange,
			PropertiesKey: alternateMark,
		}))
	}
	return rows
}

func (t *topology) outletTable(x *cluster.RoutingTable) resource.Table[binding] {
	return resource.Table[binding]{
		Title: "Bindings", Empty: "Nothing is bound to it, so no message that it gets reaches a queue.",
		Ref: binding.destination, Search: func(b binding) string { return b.search },
		Columns: []resource.Column[binding]{
			{Title: "KEY", Shrink: 22, Cell: func(b binding) text.Line {
				if !isAlternate(b) {
					return condition(x, &b.Binding)
				}
				_, exists := t.router.Table(b.Vhost, b.Destination)
				return text.Join(text.Dim.Text("all the rest"), text.Warn.If(!exists, " (missing)"))
			}},
			{
				Title: "TO", Cell: func(b binding) text.Line { return text.Dim.Text(b.DestinationType) },
				Legend: text.Dim.Text("the figures are each destination's, from all its sources"),
			},
			resource.Name("DESTINATION", func(b binding) string { return b.Destination }),
		},
	}
}
