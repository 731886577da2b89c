package routing

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[route](command.Spec{
		Name: "route", Summary: "Show which queues a message would reach, or why none, without publishing it",
		Help: "It follows bindings between exchanges, alternate exchanges, and the CC and BCC headers. " +
			"It exits 1 if it cannot tell, as for a plugin's type of exchange.",
		Example: "  warren route orders order.created --vhost shop\n" +
			"  warren route documents '' --header format=pdf --header pages:=3",
		OneOf: []string{"exchange", "key"},
	})
}

type route struct {
	exchangeArg
	catalogue.Memo
	key     string
	headers []string
}

func (r *route) Params() []command.Param {
	return r.params(
		command.Param{Name: "key", Into: &r.key, Positional: true, Help: "the routing key; it may be empty"},
		command.Param{
			Name: "header", Into: &r.headers, Shape: "K=V", Common: true,
			Help: "a header, as text; K:=JSON gives a number, true, false or a list",
		},
	)
}

func (r *route) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	const longestKey = 255
	headers, err := ParseHeaders(r.headers)
	switch {
	case err != nil:
		return nil, err
	case len(r.key) > longestKey:
		return nil, plan.BadInput("KEY has %d bytes, and a routing key at most %d; shorten it", len(r.key), longestKey)
	case r.name() == "" && r.key == "" && len(headers) == 0:
		return nil, plan.BadInput("route needs an EXCHANGE, or a queue's name as the KEY for the default one; " +
			"see `warren route --help`")
	}
	want := cluster.Want{Vhost: r.vhost, Parts: []cluster.Part{cluster.PartExchanges, cluster.PartBindings}}
	if r.name() == "" {
		want.Parts[1] = cluster.PartQueues
	}
	return r.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		t := newTopology(d)
		if err := t.checkVisible(r.vhost); err != nil {
			return nil, err
		}
		return r.report(t, t.route(r.vhost, r.name(), r.key, headers)), nil
	}, cluster.PartPolicies)
}

// ParseHeaders reads K=TEXT and K:=JSON.
func ParseHeaders(given []string) (cluster.Table, error) {
	headers := cluster.Table{}
	for _, pair := range given {
		name, value, ok := strings.Cut(pair, "=")
		name, typed := strings.CutSuffix(name, ":")
		if !ok || name == "" {
			return nil, plan.BadInput("--header %q is no header; write NAME=TEXT or NAME:=JSON", pair)
		}
		if headers[name] = value; typed {
			var wrapped cluster.Table
			if !json.Valid([]byte(value)) || wrapped.UnmarshalJSON([]byte(`{"":`+value+`}`)) != nil {
				return nil, plan.BadInput("--header %s: %q is not JSON; write text as %s=TEXT", name, value, name)
			}
			headers[name] = wrapped[""]
		}
		if _, list := headers[name].([]any); !list && (name == "CC" || name == "BCC") {
			return nil, plan.BadInput(`--header %s: the broker takes only a list of keys; write '%[1]s:=["a","b"]'`, name)
		}
	}
	return headers, nil
}

type routeDocument struct {
	Vhost    string   `json:"vhost"`
	Exchange string   `json:"exchange"`
	Key      string   `json:"routing_key"`
	Queues   []string `json:"queues"`
	Paths    []way    `json:"paths"`
	// Complete is false if there may be more queues.
	Complete bool     `json:"complete"`
	Reasons  []reason `json:"reasons"`
}

// way is one of the shortest by which a queue gets the message.
type way struct {
	Queue string `json:"queue"`
	Hops  []hop  `json:"hops"`
}

// hop is how the message leaves an exchange: by a binding, or as it matches none, for the alternate.
type hop struct {
	Exchange  string              `json:"exchange"`
	Type      string              `json:"type"`
	Key       cluster.Opt[string] `json:"binding_key"`
	Arguments cluster.Table       `json:"arguments,omitempty"`
	Alternate bool                `json:"alternate,omitzero"`

	condition text.Line
}

func (t *topology) route(vhost, exchange, key string, headers cluster.Table) routeDocument {
	doc := routeDocument{
		Vhost: vhost, Exchange: exchange, Key: key, Queues: []string{}, Paths: []way{}, Reasons: []reason{}, Complete: true,
	}
	first, exists := t.router.Table(vhost, exchange)
	if !exists {
		doc.Reasons = append(doc.Reasons, t.noExchange(vhost, exchange))
		return doc
	}
	routed := t.router.Route(vhost, exchange, key, headers)
	if first.Internal {
		doc.Reasons = append(doc.Reasons, internal(exchange, routed.Queues))
		return doc
	}
	reached := map[string]bool{}
	for i, visit := range routed.Visits {
		for _, b := range visit.Matched {
			if b.DestinationType == cluster.ToQueue && !reached[b.Destination] {
				reached[b.Destination] = true
				doc.Paths = append(doc.Paths, way{b.Destination, t.hops(vhost, routed.Visits, i, b)})
			}
		}
	}
	slices.SortFunc(doc.Paths, func(a, b way) int { return strings.Compare(a.Queue, b.Queue) })
	doc.Queues = append(doc.Queues, routed.Queues...)
	doc.Reasons = append(doc.Reasons, t.doubts(vhost, routed)...)
	if doc.Complete = len(doc.Reasons) == 0; len(doc.Queues) == 0 {
		doc.Reasons = append(doc.Reasons, t.deadEnds(vhost, key, headers, routed)...)
	}
	return doc
}

// hops lead to a visit, and on by a binding.
func (t *topology) hops(vhost string, visits []cluster.Visit, at int, by *cluster.Binding) (hops []hop) {
	for ; at >= 0; at, by = visits[at].From, visits[at].By {
		x, _ := t.router.Table(vhost, visits[at].Exchange)
		h := hop{Exchange: x.Name, Type: x.Type, Alternate: by == nil, condition: text.Dim.Text("no match")}
		if by != nil {
			h.Key, h.Arguments, h.condition = cluster.Known(by.RoutingKey), by.Arguments, condition(x, by)
		}
		hops = append(hops, h)
	}
	slices.Reverse(hops)
	return hops
}

func (w way) line() (line text.Line) {
	for _, h := range w.Hops {
		line = text.JoinWith(" → ", line,
			text.Join(text.Plain(shown(h.Exchange)), text.Dim.Text(" ["), h.condition, text.Dim.Text("]")))
	}
	return line
}

func (r *route) report(t *topology, doc routeDocument) *resource.Report {
	again := tryKey(r.vhost, r.name())
	again.Label, again.InPlace = "try another", true
	again.Request = command.With(again.Request, "key", r.key)
	again.Request.Args["header"] = r.headers
	report := &resource.Report{JSON: doc, Links: []resource.Link{again}}
	if _, exists := t.router.Table(r.vhost, r.name()); exists {
		report.About = ref(r.vhost, cluster.ToExchange, r.name())
	}
	verdict := text.Good.Text("✓ It reaches " + text.Count(len(doc.Queues), "queue"))
	switch {
	case !doc.Complete:
		report.Answer = resource.Incomplete
		verdict = text.Warn.Text("▲ It reaches " + text.Count(len(doc.Queues), "known queue") + ", and may reach more")
	case len(doc.Queues) == 0:
		verdict = text.Bad.Text("✕ It reaches no queue")
	}
	report.Say(verdict, text.Facts(text.Labelled("exchange", text.Plain(shown(r.name()))),
		text.Labelled("key", text.Plain(r.key).Or(`""`)), text.Labelled("headers", text.Plain(strings.Join(r.headers, " "))),
		text.Labelled("vhost", text.Plain(r.vhost))))
	reasons, more := resource.Fold(doc.Reasons, resource.Printed)
	for _, why := range reasons {
		report.Section("").Say(text.Plain(why.Detail))
	}
	if report.Add(more...); len(doc.Paths) > 0 {
		report.List = resource.Table[way]{
			Title:  "Queues",
			Ref:    func(w way) resource.Ref { return ref(r.vhost, cluster.ToQueue, w.Queue) },
			Search: func(w way) string { return strings.ToLower(w.Queue) },
			Details: func(w way) *resource.Report {
				return (&resource.Report{Title: w.Queue}).Say(text.JoinWith(" → ", w.line(), text.Strong.Text(w.Queue)))
			},
			Columns: []resource.Column[way]{
				resource.Name("QUEUE", func(w way) string { return w.Queue }),
				{Title: "THROUGH", Shrink: 20, Cell: way.line},
			},
		}.Of(doc.Paths)
	}
	return report
}
