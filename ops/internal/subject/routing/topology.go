// Package routing shows where messages go: exchanges, bindings, the route of a key and the path through a queue.
package routing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// topology is one reading of the cluster with its router.
type topology struct {
	*cluster.Digest
	router *cluster.Router
}

func newTopology(d *cluster.Digest) *topology { return &topology{d, cluster.NewRouter(d.Snapshot)} }

const needsPermission = "The broker shows exchanges and bindings only to a user with permissions in their vhost."

// checkVisible keeps a vhost that is hidden from passing for one without the exchange. Each has the default one.
func (t *topology) checkVisible(vhost string) error {
	if !slices.ContainsFunc(t.Exchanges, func(x cluster.Exchange) bool { return x.Vhost == vhost }) {
		return fmt.Errorf("no exchange of the vhost %s was read. %s", vhost, needsPermission)
	}
	return nil
}

// rate is 0 for a counter that the broker left out because it has never moved.
func (t *topology) rate(c cluster.Counter) cluster.Opt[float64] {
	return cluster.Opt[float64]{Value: max(c.Rate.Value, 0), Known: c.Rate.Known || t.Overview.KeepsRates()}
}

// unroutable is the messages a second that an exchange is likely to be losing.
func (t *topology) unroutable(x *cluster.RoutingTable) cluster.Opt[float64] {
	u, leak, _ := t.UnroutableAt(x.Vhost, x.Name)
	known := t.Has(cluster.PartUnroutable) && t.Overview.KeepsRates()
	return cluster.Opt[float64]{Value: u.Rate() * leak.Share, Known: known}
}

// leak is that rate with some words after it, or blank.
func (t *topology) leak(vhost, exchange, words string) text.Line {
	u, leak, leaks := t.UnroutableAt(vhost, exchange)
	if leak.Expected() {
		return text.Dim.Text(text.PerSecond(u.Rate()*leak.Share) + words)
	}
	return text.Warn.If(leaks, text.PerSecond(u.Rate()*leak.Share)+words)
}

// withRates reads some queues' rates for a command. The console polls those on screen.
func (t *topology) withRates(ctx context.Context, env *catalogue.Env, vhost string, queues []cluster.QueueID) error {
	const mostSingly = 200
	if env.Watched != nil || len(queues) == 0 {
		return nil
	}
	want := cluster.Want{Vhost: vhost, Rates: queues}
	if len(queues) > mostSingly {
		want = cluster.Want{Vhost: vhost, Parts: []cluster.Part{cluster.PartRates}}
	}
	s, err := env.Extend(ctx, "", t.Snapshot, want)
	if err == nil {
		t.Digest = t.Next(s)
	}
	return err
}

// figures are an exchange's or a queue's. Anything else has none.
type figures struct {
	In        cluster.Opt[float64] `json:"in"`
	Out       cluster.Opt[float64] `json:"out"`
	Messages  cluster.Opt[int64]   `json:"messages"`
	Consumers cluster.Opt[int64]   `json:"consumers"`
}

func (t *topology) figures(of resource.Ref) figures {
	if q, ok := of.Queue(t.Snapshot); ok {
		rates := t.Rates[q.QueueID]
		return figures{rates.In, rates.Out, q.Messages, rates.Consumers}
	}
	if x, ok := t.exchangeAt(of); ok {
		return figures{In: t.rate(x.PublishIn), Out: t.rate(x.PublishOut)}
	}
	return figures{}
}

// addFigures gives a list the figures of what each row is about, and has the rates of its queues polled.
func (t *topology) addFigures(list *resource.List) *resource.List {
	type rate = cluster.Opt[float64]
	type count = cluster.Opt[int64]
	of := make([]figures, list.Len)
	for row := range of {
		of[row] = t.figures(list.Ref(row))
	}
	columns := []resource.Column[int]{
		resource.Figures("IN", text.PerSecond, func(row int) rate { return of[row].In }),
		resource.Figures("OUT", text.PerSecond, func(row int) rate { return of[row].Out }),
		resource.Figures("BACKLOG", text.Number, func(row int) count { return of[row].Messages }).Drops(1),
		resource.Figures("CONSUMERS", text.Number, func(row int) count { return of[row].Consumers }).Drops(2),
	}
	for i, column := range columns {
		if column.Title != "BACKLOG" {
			column.Needs = cluster.PartRates
		}
		list.Columns = append(list.Columns, column.Shows(func(row int) text.Line {
			at := list.Ref(row)
			// An exchange counts only what clients publish to it, so a 0 would deny what it gets in other ways.
			x, listed := t.exchangeAt(at)
			if at.Kind == resource.Queue || i < 2 && listed && x.PublishIn.Rate.Known {
				return column.Cell(row)
			}
			return nil
		}))
	}
	list.Want = func(_ int, visible []int) (want cluster.Want) {
		for _, row := range visible {
			if at := list.Ref(row); at.Kind == resource.Queue {
				want.Rates = append(want.Rates, at.QueueID())
			}
		}
		return want
	}
	return list
}

// ref is about a destination; kind is cluster.ToQueue or cluster.ToExchange.
func ref(vhost, kind, name string) resource.Ref {
	if kind == cluster.ToExchange {
		name = cmp.Or(name, cluster.DefaultExchange)
	}
	return resource.Ref{Kind: resource.Kind(kind), Vhost: vhost, Name: name}
}

func (t *topology) exchangeAt(at resource.Ref) (*cluster.RoutingTable, bool) {
	x, listed := t.router.Table(at.Vhost, cluster.ExchangeName(at.Name))
	return x, listed && at.Kind == resource.Exchange
}

func shown(exchange string) string { return cmp.Or(exchange, "(default)") }

// exchangeArg is the exchange that a command is about.
type exchangeArg struct{ vhost, typed string }

func (x *exchangeArg) params(more ...command.Param) []command.Param {
	return ExchangeParams(&x.vhost, &x.typed, more...)
}

// ExchangeParams are those of a command about one exchange. cluster.ExchangeName reads what was typed.
func ExchangeParams(vhost, typed *string, more ...command.Param) []command.Param {
	return append([]command.Param{
		{
			Name: "exchange", Into: typed, Kind: command.Exchange, Positional: true, Required: true, MayBeEmpty: true,
			Default: cluster.DefaultExchange, Help: `the exchange; the default one is "" or ` + cluster.DefaultExchange,
		},
	}, append(more, command.Param{
		Name: "vhost", Short: "p", Into: vhost, Kind: command.Vhost, Default: "/", Help: "the exchange's vhost",
	})...)
}

func (x *exchangeArg) name() string { return cluster.ExchangeName(x.typed) }

func tryKey(vhost, exchange string) resource.Link {
	request := command.Request("route", "exchange", cmp.Or(exchange, cluster.DefaultExchange), "vhost", vhost)
	return resource.Link{Key: "route", Label: "try a key", Request: request, Ask: true}
}

// condition is what a binding asks of a message.
func condition(from *cluster.RoutingTable, b *cluster.Binding) text.Line {
	switch from.RoutesAs {
	case cluster.FanoutExchange:
		return text.Dim.Text("any key")
	case cluster.HeadersExchange:
		return resource.Pairs(b.Arguments).Or("any headers")
	}
	return text.JoinWith("  ", text.Plain(b.RoutingKey).Or(`""`), resource.Pairs(b.Arguments))
}
