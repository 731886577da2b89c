package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/kafka"
	"github.com/warren/warren/ops/text"
)

// kafkaListed bounds each list of a plan that is not shown in full.
const kafkaListed = 25

// KafkaPlan words a layout: what needs a decision first, then each exchange, its groups, and the order.
func KafkaPlan(l *kafka.Layout, width int, full bool) []Line {
	limit := kafkaListed
	if full {
		limit = Unbounded
	}
	// Every vhost has the same built-in exchanges, and they would drown the rest.
	shown := slices.DeleteFunc(slices.Clone(l.Exchanges), func(x kafka.Exchange) bool {
		return x.Verdict == kafka.Unused && x.BuiltIn() && (l.Live || x.Name != "")
	})
	slices.SortStableFunc(shown, func(a, b kafka.Exchange) int {
		return cmp.Compare(cmp.Or(a.Wave, Unbounded), cmp.Or(b.Wave, Unbounded))
	})
	groups := slices.DeleteFunc(slices.Clone(l.Groups), func(g kafka.Group) bool { return g.Family != "" })
	return Stack(
		kafkaSummary(l, shown, width),
		Section("Needs a decision", width, listed(l.Decisions, limit, func(d kafka.Decision) []Line {
			title := Join(Warn.Text(cluster.QueueID{Vhost: d.Vhost, Name: d.Subject}.String()), Dim.Textf(" · %s", d.Kind))
			return append([]Line{title}, Hang(Space(2), Text(d.Proposal), width)...)
		})...),
		Section("Exchanges", width, listed(shown, limit, func(x kafka.Exchange) []Line { return kafkaExchange(l, &x, limit, width) })...),
		Section("Consumer groups", width, slices.Concat(
			listed(groups, limit, func(g kafka.Group) []Line {
				return kafkaGroup(cluster.QueueID{Vhost: g.Vhost, Name: g.Queue}.String(), g.Group, g.Subscription(), limit, width)
			}),
			listed(l.Families, limit, func(f kafka.Family) []Line {
				queues := fmt.Sprintf("%s (%s)", cluster.QueueID{Vhost: f.Vhost, Name: f.Queues}, text.Count(f.Instances, "instance"))
				return kafkaGroup(queues, f.Group, f.Topics, limit, width)
			}))...),
		Section("Waves", width, listed(l.Waves, limit, func(w kafka.Wave) []Line {
			var ring Line
			if w.Ring {
				ring = Dim.Text("in a ring of services, where any exchange may go first")
			}
			return Hang(Textf("%2d  ", w.Wave), JoinWith(" · ", Text(text.List(w.Exchanges, limit)), ring), width)
		})...),
		Section("Services", width, listed(l.Services, limit, func(s kafka.Service) []Line {
			return append([]Line{Join(Accent.Text(s.Name), Dim.Textf(" · %s", s.Brokers()))}, listed(s.Changes, limit, func(c kafka.ServiceChange) []Line {
				return Hang(Dim.Textf("  wave %d  ", c.Wave), Text(c.Change), width)
			})...)
		})...),
	)
}

func listed[T any](items []T, limit int, draw func(T) []Line) (lines []Line) {
	for _, item := range items[:min(len(items), limit)] {
		lines = append(lines, draw(item)...)
	}
	if len(items) > limit {
		lines = append(lines, Dim.Textf("  and %s more; --full lists all", text.Number(len(items)-limit)))
	}
	return lines
}

func kafkaSummary(l *kafka.Layout, exchanges []kafka.Exchange, width int) []Line {
	verdicts := map[kafka.Verdict]int{}
	for i := range exchanges {
		verdicts[exchanges[i].Verdict]++
	}
	open := Textf("%s to decide", text.Number(verdicts[kafka.NeedsDecision]))
	if verdicts[kafka.NeedsDecision] > 0 {
		open = open.In(Warn)
	}
	traffic, publishers := Text(l.Window), Line(nil)
	if !l.Live {
		traffic = Text("unknown, as are consumers and publishers: a definitions file does not hold them")
	} else if !l.PublishersKnown {
		publishers = Text("unknown, so waves follow the bindings alone; the broker tells only when management.rates_mode is detailed")
	}
	return append([]Line{Accent.Textf("Moving %s to Kafka", l.Source)}, Fields(width,
		Field{"Exchanges", JoinWith(" · ", Textf("%s mapped", text.Number(verdicts[kafka.Mapped])), open, Textf("%s unused", text.Number(verdicts[kafka.Unused])))},
		Field{"Kafka", Textf("%s and %s, in %s", text.Count(len(l.Topics), "topic"), text.Count(len(l.Groups), "group"), text.Count(len(l.Waves), "wave"))},
		Field{"Traffic", traffic}, Field{"Publishers", publishers})...)
}

func kafkaExchange(l *kafka.Layout, x *kafka.Exchange, limit, width int) []Line {
	verdict := map[kafka.Verdict]Line{kafka.Mapped: Good.Text("mapped"), kafka.NeedsDecision: Warn.Text("needs a decision"), kafka.Unused: Dim.Text("unused")}[x.Verdict]
	var wave, topics, clients, with Line
	if x.Wave > 0 {
		wave = Text("wave " + strconv.Itoa(x.Wave))
	}
	if len(x.Topics) > 0 {
		topics = Join(Text(text.List(x.Topics, limit)), Dim.Textf(" · %s%s", text.Count(x.Partitions, "partition"), text.Agree(len(x.Topics), "", " each")))
	}
	if l.Live && x.Verdict != kafka.Unused {
		clients = Textf("%s · publishers: %s · consumers: %s", x.Traffic(), kafka.Clients(x.Publishers, 5), kafka.Clients(x.Consumers, 5))
	}
	if x.MovesWith != x.Name {
		with = Text(x.MovesWith)
	}
	fields := []Field{{"Topics", topics}, {"Traffic", clients}, {"Moves with", with}, {"No topic", Text(l.Advice(x))}}
	for _, change := range x.Ordering {
		fields = append(fields, Field{"Order", Dim.Text(change)})
	}
	for i := range fields {
		fields[i].Label = fmt.Sprintf("%-10s", fields[i].Label)
	}
	head := JoinWith(" · ", Accent.Text(x.Label()), Text(x.Type), verdict, wave, Text(text.Count(len(x.Bindings), "binding")))
	return append(head.Wrap(width), Indent(2, Fields(width-2, fields...))...)
}

func kafkaGroup(queue, group string, reads []string, limit, width int) []Line {
	if len(reads) == 0 {
		reads = []string{"nothing: no binding leads to it"}
	}
	return append(Join(Text(queue), Dim.Text(" → "), Accent.Text(group)).Wrap(width), Hang(Dim.Text("  reads "), Text(text.List(reads, limit)), width)...)
}
