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

type consumerList struct {
	filter
	queue string
}

type consumerRow struct {
	*cluster.Consumer
	of     *cluster.Connection
	search string
}

func (r consumerRow) owner() *cluster.Connection { return r.of }

func (r consumerRow) id() string { return r.Channel + " " + r.Queue.Name + " " + r.Tag }

func (r consumerRow) state() string {
	switch {
	case r.Activity == "" && !r.Active:
		return "waiting"
	case r.Activity == "", r.Activity == "up":
		return "active"
	}
	return strings.ReplaceAll(r.Activity, "_", " ")
}

var consumerTones = map[string]text.Tone{"waiting": text.Dim, "suspected down": text.Bad, "blocked": text.Warn}

func (r consumerRow) stateCell() text.Line { return consumerTones[r.state()].Text(r.state()) }

// credited reports whether the client gives credit as it goes, in place of a prefetch limit.
func (r consumerRow) credited() bool {
	return r.Connection == "" || r.of.HasSessions() || r.of.Protocol == "stream" || r.Arguments.Has("x-credit")
}

func (r consumerRow) prefetch() cluster.Opt[int64] {
	return cluster.Opt[int64]{Value: r.Prefetch.Value, Known: r.Prefetch.Known && !r.credited()}
}

func (r consumerRow) prefetchCell() text.Line {
	switch {
	case r.credited():
		return text.Dim.Text("credit")
	case !r.AckRequired:
		return text.Plain("auto-ack")
	case r.Prefetch == cluster.Known[int64](0):
		return text.Plain("no limit")
	}
	return resource.Figure(r.Prefetch, text.Number)
}

func (r consumerRow) queueLink(key string) resource.Link {
	return resource.Link{Key: key, Label: "queue",
		Request: command.Request("queue", "queue", r.Queue.Name, "vhost", r.Queue.Vhost)}
}

type consumerDocument struct {
	Name        string              `json:"name"` // the tag
	Vhost       string              `json:"vhost"`
	Queue       string              `json:"queue"`
	State       string              `json:"state"`
	Prefetch    cluster.Opt[int64]  `json:"prefetch"`
	AckRequired bool                `json:"ack_required"`
	Exclusive   bool                `json:"exclusive"`
	Arguments   cluster.Table       `json:"arguments,omitempty"`
	Connection  cluster.Opt[string] `json:"connection"`
	Channel     cluster.Opt[string] `json:"channel"`
	ClientName  string              `json:"client_name"`
	User        cluster.Opt[string] `json:"user"`
	Host        string              `json:"host"`
	Protocol    cluster.Opt[string] `json:"protocol"`
}

func (r consumerRow) document() consumerDocument {
	return consumerDocument{
		r.Tag, r.Queue.Vhost, r.Queue.Name, r.state(), r.prefetch(), r.AckRequired, r.Exclusive, r.Arguments,
		told(r.Connection), told(r.Channel), r.of.ClientName, told(r.User), hostOf(r.of), told(protocol(r.of)),
	}
}

func (l *consumerList) Params() []command.Param {
	return l.params(command.Param{Name: "queue", Into: &l.queue, Kind: command.Queue, Help: "only those of this queue"},
		l.connectionParam())
}

func (l *consumerList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	optional := []cluster.Part{cluster.PartConnections, cluster.PartSessions}
	if l.queue != "" {
		optional = append(optional, cluster.PartQueues)
	}
	return l.look(ctx, env, cluster.PartConsumers, func(v view) (*resource.Report, error) {
		named := func(q cluster.Queue) bool { return q.Name == l.queue }
		if l.queue != "" && v.Has(cluster.PartQueues) && !slices.ContainsFunc(v.Queues, named) {
			return nil, plan.BadInput("%s has no queue %q; `warren queues` lists the queues and their vhosts",
				cmp.Or(l.vhost, v.Context), l.queue)
		}
		rows := v.consumers(&l.filter, l.queue)
		r := &resource.Report{Title: l.title("Consumers", l.queue), List: l.table(v).Of(rows)}
		if env.Format == resource.AsJSON {
			r.JSON = slice.Map(rows, consumerRow.document)
		}
		return r, nil
	}, optional...)
}

// consumers are in the order of their queues. An empty queue is any.
func (v view) consumers(f *filter, queue string) (rows []consumerRow) {
	for i := range v.Consumers {
		c := &v.Consumers[i]
		if queue != "" && c.Queue.Name != queue {
			continue
		}
		of := v.owner(cluster.Connection{
			Name: c.Connection, Vhost: c.Queue.Vhost, User: c.User, Node: c.Node, PeerHost: c.PeerHost,
		})
		if row := (consumerRow{Consumer: c, of: of}); f.keeps(of) {
			row.search = searchable(of, c.Queue.Name, c.Tag, row.state())
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b consumerRow) int {
		return cmp.Or(a.Queue.Compare(b.Queue), cmp.Compare(a.Connection, b.Connection), cmp.Compare(a.Channel, b.Channel),
			cmp.Compare(a.Tag, b.Tag))
	})
	return rows
}

func (l *consumerList) table(v view) resource.Table[consumerRow] {
	type row = consumerRow
	client, byConnection := ownerColumn[row]("CLIENT", text.Normal, label).Shrinks(14), l.connection != ""
	client.Name = l.queue != ""
	t := resource.Table[row]{
		Order: "queue", Empty: "There are no consumers. The broker lists a new one within 10 s, and never one that polls.",
		Ref:    func(r row) resource.Ref { return connectionRef(r.of, r.id()) },
		Search: func(r row) string { return r.search }, Details: v.consumerFacts, Together: closeOwners[row],
		Links: func(r row) []resource.Link {
			if byConnection || r.Connection == "" {
				return []resource.Link{r.queueLink(resource.Open)}
			}
			return []resource.Link{r.queueLink("")}
		},
		Columns: []resource.Column[row]{
			ownerColumn[row]("VHOST", text.Dim, vhostOf).Shrinks(6).Drops(3),
			resource.Name("QUEUE", func(r row) string { return r.Queue.Name }),
			client,
			ownerColumn[row]("USER", text.Normal, userOf).Shrinks(8).Drops(2),
			ownerColumn[row]("HOST", text.Normal, hostOf).Shrinks(9).Drops(4),
			ownerColumn[row]("PROTOCOL", text.Dim, protocol).Drops(5),
			{Title: "STATE", Drop: 1, Cell: row.stateCell},
			resource.Figures("PREFETCH", text.Number, row.prefetch).Shows(row.prefetchCell),
			words("TAG", text.Dim, func(r row) string { return r.Tag }).Shrinks(12).Drops(6),
		},
	}
	if l.queue != "" && l.vhost != "" { // the title has both
		t.Columns = t.Columns[2:]
	}
	return t
}

func (r consumerRow) facts() text.Line {
	return text.Facts(text.Labelled("tag", text.Plain(r.Tag)), text.Normal.If(r.Exclusive, "exclusive"),
		resource.Pairs(r.Arguments))
}

func (v view) consumerFacts(r consumerRow) *resource.Report {
	report := (&resource.Report{Title: r.Queue.String()}).Field("Consumer", r.facts())
	if r.Connection == "" {
		return report.Field("Connection",
			text.Dim.Text("The broker names none, as for AMQP 1.0 or one that has just closed."))
	}
	return report.Add(v.connectionFacts(r.of).Sections[0].Blocks...)
}
