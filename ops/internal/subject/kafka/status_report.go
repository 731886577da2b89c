package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// statusRequest words a Status. Its links carry on the setup with which that was read.
type statusRequest struct{ scope }

func (v *statusRequest) Params() []command.Param { return v.anyExchanges() }

func (v *statusRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	o, err := v.observe(ctx, env.Clusters, cluster.PartBacklog)
	if err != nil {
		return nil, err
	}
	s, err := v.selectMoves(o)
	if err != nil {
		return nil, err
	}
	report := v.report(s.status(), env.Format == resource.OnScreen)
	// Each read takes every binding, so a large cluster is asked less often.
	report.Every = 3*time.Second + time.Duration(len(s.rabbit.Queues))*5*time.Millisecond
	return report, nil
}

// report is the list, then both sides of each move that is under way, or of the only exchange.
func (v *statusRequest) report(status *Status, onScreen bool) *resource.Report {
	settings := v.request("status", "vhost", v.vhost)
	settings.Args["exchange"] = v.exchanges
	r := &resource.Report{Title: "Kafka", JSON: status, Answer: resource.YesIf(status.healthy()), Links: []resource.Link{
		{Key: "kafka-plan", Label: "plan", Request: command.Request("kafka plan", "map", v.mapFile)},
		{Key: "kafka-settings", Label: "settings", Help: "Say where Kafka and the map file are",
			Request: settings, Ask: true, InPlace: true},
	}}
	if status.KafkaError != "" && len(status.Brokers) > 0 {
		r.Answer = resource.Incomplete
	}
	r.Say(text.Warn.If(status.KafkaError != "", "Kafka's side is unknown: "+status.KafkaError).
		Or("Kafka at " + text.List(status.Brokers, 3)))
	if onScreen {
		r.List = v.moves(status.Exchanges)
		return r
	}
	r.Add(resource.Grid{List: v.moves(status.Exchanges)})
	for _, x := range status.Exchanges {
		if len(status.Exchanges) == 1 || x.Phase != Planned && x.Phase != Applied && x.Phase != Retired {
			r.Append(v.details(x, x.label()))
		}
	}
	return r
}

func (v *statusRequest) moves(rows []ExchangeStatus) *resource.List {
	type row = ExchangeStatus
	total := func(column resource.Column[QueueStatus]) resource.Column[row] {
		return resource.Figures(column.Title, text.Number, func(x row) (sum cluster.Opt[int64]) {
			for _, q := range x.Queues {
				n := column.Value(q)
				sum.Value, sum.Known = sum.Value+int64(n.Value), sum.Known || n.Known
			}
			return sum
		})
	}
	return resource.Table[row]{
		Title: "Exchanges", Order: "urgency", Empty: "No exchange has a binding, so there is nothing to move.",
		Ref: func(x row) resource.Ref {
			return resource.Ref{Kind: resource.Exchange, Vhost: x.Vhost, Name: typedName(x.Name)}
		},
		Columns: []resource.Column[row]{
			resource.Name("EXCHANGE", row.label),
			resource.Figures("WAVE", text.Number, func(x row) cluster.Opt[int] { return cluster.Known(x.Wave) }).Drops(3),
			{Title: "PHASE", Cell: row.phase},
			resource.Figures("IN", text.PerSecond, func(x row) cluster.Opt[float64] { return x.Rate }),
			resource.Text("CUT", text.Normal, func(x row) string {
				return fmt.Sprintf("%d/%d", slice.Count(x.Queues, func(q QueueStatus) bool { return q.Cut }), len(x.Queues))
			}),
			total(backlogColumn), total(consumersColumn).Drops(2), total(membersColumn).Drops(1), total(lagColumn),
			resource.Text("NEXT", text.Normal, func(x row) string { return x.Next }).Shrinks(30).Drops(4),
		},
		Details: func(x row) *resource.Report { return v.details(x, "") },
		Links: func(x row) []resource.Link {
			return []resource.Link{{Key: resource.Open, Label: "its queues", Report: func() *resource.Report {
				r := v.summary(x, "")
				r.List = v.queues(x)
				return r
			}}}
		},
		Together: func(chosen []row) []resource.Link {
			verbs := []string{"apply", "bridge", "verify", "cut", "retire", "rollback"}
			first := max(slices.Index(verbs, chosen[0].next.verb), 0)
			return v.links(chosen[0], "", len(chosen), slices.Concat(verbs[first:], verbs[:first])...)
		},
	}.Of(rows)
}

func (x ExchangeStatus) label() string { return label(x.Vhost, x.Name) }

func (x ExchangeStatus) phase() text.Line {
	switch {
	case len(x.Problems) > 0:
		return text.Bad.Textf("%s !", x.Phase)
	case x.Phase == Planned, x.Phase == Retired:
		return text.Dim.Text(string(x.Phase))
	}
	return text.Good.Text(string(x.Phase))
}

// links lead to commands for an exchange, or for one of its queues. None takes several marked rows.
func (v *statusRequest) links(x ExchangeStatus, queue string, marked int, verbs ...string) []resource.Link {
	return slice.Map(verbs, func(verb string) resource.Link {
		link := resource.Link{Label: "kafka " + verb}
		link.Request = v.request(verb, "exchange", typedName(x.Name), "vhost", x.Vhost, "queue", queue)
		if marked > 1 {
			link.Unavailable = "it takes one row at a time"
		}
		return link
	})
}

func (v *statusRequest) details(x ExchangeStatus, heading string) *resource.Report {
	r := v.summary(x, heading)
	if len(x.Queues) > 0 {
		r.Section("").Add(resource.Grid{List: v.queues(x)})
	}
	return r
}

func (v *statusRequest) summary(x ExchangeStatus, heading string) *resource.Report {
	r := (&resource.Report{Title: x.label()}).Section(heading)
	for _, problem := range x.Problems {
		r.Flag(text.Bad, "Problem", text.Bad.Text(problem))
	}
	if next := x.next; next.verb == "" {
		r.Flag(text.Accent, "Next", text.Plain(next.words))
	} else {
		request := v.request(next.verb, append(next.argument(x.Name), "vhost", x.Vhost)...)
		r.Next(next.String(), resource.Link{Label: "next: " + next.String(), Request: request})
	}
	r.Field("With", text.Plain(text.List(x.With, 5)))
	if x.Phase != Retired {
		r.Field("In", text.Facts(resource.Figure(x.Rate, text.PerSecond),
			text.Plain("publishers: "+clients(x.Publishers, 3))))
	}
	var offsets []string
	for _, topic := range x.Topics {
		if topic.Offset.Known {
			offsets = append(offsets, topic.Name+" "+text.Number(topic.Offset.Value))
		}
	}
	return r.Field("Tap", x.Tap.summary()).Field("Offsets", text.Plain(text.List(offsets, 6)))
}

func (t *TapStatus) summary() text.Line {
	if t == nil {
		return nil
	}
	left := text.Duration(time.Duration(min(t.FullIn.Value, 1<<31)) * time.Second)
	return text.Facts(
		text.Join(resource.Figure(t.Messages, text.Number), text.Plain(" of "+text.Number(t.Limit))),
		text.Good.If(t.Bridges.Value > 0, "bridge running"), text.Warn.If(t.Bridges.Value == 0, "no bridge"),
		text.Warn.If(t.Filling, "full in "+left), text.Normal.If(!t.Filling && t.FullIn.Known, "full "+left+" after a stop"))
}

var (
	backlogColumn   = queueCount("BACKLOG", func(q QueueStatus) cluster.Opt[int64] { return q.Backlog })
	consumersColumn = queueCount("CONSUMERS", func(q QueueStatus) cluster.Opt[int64] { return q.Consumers })
	membersColumn   = queueCount("MEMBERS", func(q QueueStatus) cluster.Opt[int64] { return q.Members })
	lagColumn       = queueCount("LAG", func(q QueueStatus) cluster.Opt[int64] { return q.Lag })
)

func queueCount(title string, of func(QueueStatus) cluster.Opt[int64]) resource.Column[QueueStatus] {
	return resource.Figures(title, text.Number, of)
}

func (v *statusRequest) queues(x ExchangeStatus) *resource.List {
	type row = QueueStatus
	return resource.Table[row]{
		Title: "Queues", Empty: "No queue is bound to it.",
		Ref: func(q row) resource.Ref { return resource.Ref{Kind: resource.Queue, Vhost: x.Vhost, Name: q.Queue} },
		Columns: []resource.Column[row]{
			resource.Name("QUEUE", func(q row) string { return q.Queue }),
			{Title: "STATE", Cell: func(q row) text.Line { return text.Good.If(q.Cut, "cut").Or("bound") }},
			backlogColumn,
			resource.Figures("OUT", text.PerSecond, func(q row) cluster.Opt[float64] { return q.Rate }).Drops(1),
			consumersColumn,
			resource.Text("GROUP", text.Accent, func(q row) string { return q.Group }).Shrinks(12),
			membersColumn, lagColumn,
		},
		Together: func(chosen []row) []resource.Link { return v.links(x, chosen[0].Queue, len(chosen), "cut", "rollback") },
	}.Of(x.Queues)
}
