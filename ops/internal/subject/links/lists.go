package links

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
	"github.com/warren/warren/ops/text"
)

// parts are what a reading of links rests on, after the one that holds them.
func parts(kind cluster.LinkKind) []cluster.Part {
	if kind == cluster.ShovelLink {
		return []cluster.Part{cluster.PartShovelLinks, cluster.PartNodes, cluster.PartBacklog}
	}
	return []cluster.Part{cluster.PartFederation, cluster.PartNodes, cluster.PartBacklog, cluster.PartPolicies}
}

func linksOf(s *cluster.Snapshot, kind cluster.LinkKind) []cluster.Link {
	if kind == cluster.ShovelLink {
		return s.ShovelLinks
	}
	return s.FederationLinks
}

// row is a link, with what the queue that it reads holds, if that is on this cluster.
type row struct {
	*cluster.Link
	Waiting  cluster.Opt[int64] `json:"waiting"`
	hasQueue bool
	search   string
}

func newRow(s *cluster.Snapshot, l *cluster.Link) row {
	r := row{Link: l}
	if id, local := l.Source.LocalQueue(); local {
		if q, ok := s.Queue(id); ok && q.Type != cluster.Stream {
			r.Waiting, r.hasQueue = q.Messages, true
		}
	}
	r.search = strings.ToLower(strings.Join([]string{
		l.Vhost, l.Name, l.State, l.Why(), endWords(l, l.Source), endWords(l, l.Destination),
	}, " "))
	return r
}

type listRequest struct {
	kind  cluster.LinkKind
	vhost string
	catalogue.Memo
}

func (r *listRequest) Params() []command.Param { return []command.Param{command.VhostFilter(&r.vhost)} }

func (r *listRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	// All vhosts are read, since a link can read a queue in another.
	wanted := append(parts(r.kind), cluster.PartVhosts)
	return r.Look(ctx, env, cluster.Want{Parts: wanted[:1]}, func(d *cluster.Digest) (*resource.Report, error) {
		if r.vhost != "" {
			if err := plan.CheckVhost(d.Snapshot, r.vhost); err != nil {
				return nil, err
			}
		}
		return list(d.Snapshot, r.kind, r.vhost), nil
	}, wanted[1:]...)
}

func list(s *cluster.Snapshot, kind cluster.LinkKind, vhost string) *resource.Report {
	links := linksOf(s, kind)
	down, rest := make([]row, 0, len(links)), []row{}
	for i := range links {
		if l := &links[i]; vhost != "" && l.Vhost != vhost {
			continue
		} else if l.Down {
			down = append(down, newRow(s, l))
		} else {
			rest = append(rest, newRow(s, l))
		}
	}
	rows := append(down, rest...)
	return &resource.Report{List: table(kind).Of(rows), JSON: rows, About: resource.ClusterRef(s)}
}

func table(kind cluster.LinkKind) resource.Table[row] {
	name, empty := "SHOVEL", "There are no shovels in the vhosts that this user may use."
	if kind == cluster.FederationLink {
		name, empty = "UPSTREAM", "There is no federation in the vhosts that this user may use."
	}
	waiting := resource.Figures("WAITING", text.Number, func(r row) cluster.Opt[int64] { return r.Waiting })
	return resource.Table[row]{
		Ref: func(r row) resource.Ref { return refOf(r.Link) }, Empty: empty, Order: "state",
		Search:  func(r row) string { return r.search },
		Details: func(r row) *resource.Report { return describe(&resource.Report{Title: title(r.Link)}, r) },
		Links:   func(r row) []resource.Link { return shortcuts(r.Link) },
		Columns: []resource.Column[row]{
			resource.Text("VHOST", text.Dim, func(r row) string { return r.Vhost }).Shrinks(6),
			resource.Name(name, func(r row) string { return r.Name }),
			{Title: "STATE", Cell: func(r row) text.Line { return state(r.Link) }},
			resource.Text("FROM", text.Normal, func(r row) string { return endWords(r.Link, r.Source) }).Shrinks(14).Drops(3),
			resource.Text("TO", text.Normal, func(r row) string { return endWords(r.Link, r.Destination) }).Shrinks(12).
				Drops(map[cluster.LinkKind]int{cluster.ShovelLink: 2}[kind]),
			waiting.Drops(1).Shows(func(r row) text.Line {
				if !r.hasQueue {
					return nil
				}
				return waiting.Cell(r)
			}),
			resource.Text("REASON", text.Dim, func(r row) string { return r.Why() }).Shrinks(20),
		},
	}
}

func refOf(l *cluster.Link) resource.Ref {
	return resource.Ref{Kind: resource.Kind(l.Kind), Vhost: l.Vhost, Name: l.Name, Row: keyOf(l).id}
}

func title(l *cluster.Link) string { return refOf(l).String() }

func state(l *cluster.Link) text.Line {
	switch {
	case l.State == cluster.LinkBlocked:
		return text.Warn.Text("▲ " + l.State)
	case l.Down:
		return text.Bad.Text("✕ " + l.State)
	case l.Alive():
		return text.Good.Text("● " + l.State)
	}
	return text.Dim.Text("○ " + l.State)
}

// endWords is "orders", "eu/orders" in another vhost, or "orders at mq.example.com:5672".
func endWords(l *cluster.Link, end cluster.LinkEnd) string {
	name := cmp.Or(end.Exchange, end.Queue, end.Address)
	if end.Vhost != l.Vhost && end.Vhost != "" {
		name = strings.TrimSuffix(cluster.QueueID{Vhost: end.Vhost, Name: name}.String(), "/")
	}
	if end.Local {
		return name
	}
	addresses := addressesOf(l, &end)
	if len(addresses) == 0 {
		return name
	}
	host := strings.TrimPrefix(addresses[0].String(), cluster.AMQPScheme(addresses[0].Secure))
	return strings.Join(slices.DeleteFunc([]string{name, host}, func(s string) bool { return s == "" }), " at ")
}
