package kafka

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// shortList bounds each list of a report that is not in full.
	shortList = 25
	fullList  = math.MaxInt32
)

type layoutReport struct {
	*resource.Report
	layout *Layout
	limit  int
}

// report has what needs a decision first, then each exchange, its groups, and the order. A document is always in full.
func (l *Layout) report(full, document bool) *resource.Report {
	r := layoutReport{&resource.Report{Title: "Plan for Kafka"}, l, shortList}
	if full || document {
		r.limit = fullList
	}
	// Every vhost has the same built-in exchanges, and they would drown the rest.
	exchanges := slice.Filter(l.Exchanges, func(x *Exchange) bool {
		return x.Verdict != Unused || !builtIn(x.Name) || !l.Live && x.Name == ""
	})
	slices.SortStableFunc(exchanges, func(a, b *Exchange) int {
		return cmp.Or(a.Wave, math.MaxInt) - cmp.Or(b.Wave, math.MaxInt) // the unused have none
	})
	r.summary(exchanges)
	if document {
		r.Section("Graph").Add(l.graph()...)
	}
	r.Section("Needs a decision").Add(listed(l.Decisions, r.limit, func(d Decision) resource.Block {
		return heading(text.Facts(text.Warn.Text(label(d.Vhost, d.Subject)), text.Dim.Text(d.Kind)),
			resource.Paragraph(text.Plain(d.Proposal)))
	})...)
	r.Section("Exchanges").Add(listed(exchanges, r.limit, r.exchange)...)
	if r.limit == fullList {
		r.Section("Topics").Add(listed(l.Topics, r.limit, func(t Topic) resource.Block {
			return field(t.Name, text.Facts(text.Plain(t.Purpose), text.Dim.Text(text.Count(t.Partitions, "partition"))))
		})...)
	}
	groups := slice.Filter(l.Groups, func(g *Group) bool { return g.Family == "" && !g.onlyShared })
	r.Section("Consumer groups").Add(listed(l.Shared, r.limit, func(s *SharedGroup) resource.Block {
		queues := slice.Map(s.groups, func(g *Group) string { return g.id().String() })
		return r.group(text.List(queues, r.limit/5), s.Group, subscription(s.Topics, s.Filters))
	})...).Add(listed(groups, r.limit, func(g *Group) resource.Block {
		return r.group(g.id().String(), g.Group, subscription(g.Topics, g.Filters))
	})...).Add(listed(l.Families, r.limit, func(f Family) resource.Block {
		return r.group(label(f.Vhost, f.Queues)+" ("+text.Count(f.Instances, "instance")+")", f.Group, f.Topics)
	})...)
	r.Section("Waves").Add(listed(l.Waves, r.limit, func(w Wave) resource.Block {
		return field(fmt.Sprint(w.Wave), text.Facts(text.Plain(text.List(w.Exchanges, r.limit)),
			text.Dim.If(w.Ring, "in a ring of services, where any exchange may go first")))
	})...)
	return r.Section("Services").Add(listed(l.Services, r.limit, r.service)...)
}

func listed[T any](items []T, limit int, word func(T) resource.Block) []resource.Block {
	blocks := slice.Map(items[:min(len(items), limit)], word)
	if more := len(items) - limit; more > 0 {
		blocks = append(blocks, resource.Paragraph(text.Dim.Textf("… and %s more; --full lists all", text.Number(more))))
	}
	return blocks
}

func field(label string, value text.Line) resource.Block {
	return resource.Field{Label: text.Dim.Text(label), Value: value}
}

func heading(line text.Line, below ...resource.Block) resource.Block {
	return resource.Field{Value: line, Below: below}
}

func (r layoutReport) summary(exchanges []*Exchange) {
	l, verdicts := r.layout, map[Verdict]int{}
	for _, x := range exchanges {
		verdicts[x.Verdict]++
	}
	open := text.Plainf("%s to decide", text.Number(verdicts[NeedsDecision]))
	if verdicts[NeedsDecision] > 0 {
		open = open.In(text.Warn)
	}
	r.Say(text.Accent.Textf("Moving %s to Kafka", l.Source))
	r.Field("Exchanges", text.Facts(text.Plainf("%s mapped", text.Number(verdicts[Mapped])), open,
		text.Plainf("%s unused", text.Number(verdicts[Unused]))))
	r.Field("Kafka", text.Plainf("%s and %s, in %s",
		text.Count(len(l.Topics), "topic"), text.Count(len(l.readers()), "group"), text.Count(len(l.Waves), "wave")))
	r.Field("Traffic", text.Plain(
		cmp.Or(l.Window, "unknown, as are consumers and publishers: a definitions file does not hold them")))
	r.Field("Queues", text.Warn.If(!l.Live && len(l.Groups) == 0,
		"none in this file; where clients declare their own, plan from the live cluster"))
	r.Field("Publishers", text.Normal.If(l.Live && !l.PublishersKnown,
		"unknown, so waves follow the bindings alone; the broker tells only when management.rates_mode is detailed"))
}

var verdictWords = map[Verdict]text.Line{
	Mapped: text.Good.Text("mapped"), NeedsDecision: text.Warn.Text("needs a decision"), Unused: text.Dim.Text("unused"),
}

func (r layoutReport) exchange(x *Exchange) resource.Block {
	facts := new(resource.Report).Add()
	if len(x.Topics) > 0 {
		facts.Field("Topics", text.Facts(text.Plain(text.List(x.Topics, r.limit)),
			text.Dim.Text(text.Count(x.Partitions, "partition")+text.Agree(len(x.Topics), "", " each"))))
	}
	if r.layout.Live && x.Verdict != Unused {
		facts.Field("Traffic", text.Plainf("%s · publishers: %s · consumers: %s",
			x.traffic(), clients(x.Publishers, r.limit/5), clients(x.Consumers, r.limit/5)))
	}
	facts.Field("Moves with", text.Normal.If(x.MovesWith != x.Name, x.MovesWith))
	facts.Field("No topic", text.Plain(r.layout.advice(x)))
	for _, change := range x.Ordering {
		facts.Field("Order", text.Dim.Text(change))
	}
	for _, b := range x.Bindings {
		binding := fmt.Sprintf("%q to %s %s %s", b.RoutingKey, b.DestinationType, b.Destination, argumentsKey(b.Arguments))
		facts.Field("Binding", text.Normal.If(r.limit == fullList, strings.TrimSpace(binding)))
	}
	return heading(text.Facts(text.Accent.Text(x.label()), text.Plain(x.Type), verdictWords[x.Verdict],
		text.Normal.If(x.Wave > 0, fmt.Sprint("wave ", x.Wave)), text.Plain(text.Count(len(x.Bindings), "binding")),
	), facts.Sections[0].Blocks...)
}

func (r layoutReport) group(queue, group string, reads []string) resource.Block {
	return heading(text.Join(text.Plain(queue), text.Dim.Text(" → "), text.Accent.Text(group)),
		field("reads", text.Plain(cmp.Or(text.List(reads, r.limit), "nothing: no binding leads to it"))))
}

func (r layoutReport) service(s Service) resource.Block {
	changes := listed(s.Changes, r.limit, func(c ServiceChange) resource.Block {
		return field(fmt.Sprint("wave ", c.Wave), text.Plain(c.Change))
	})
	return heading(text.Facts(text.Accent.Text(s.Name), text.Dim.Text(s.brokers())), changes...)
}

func (x *Exchange) traffic() string {
	if !x.Published.Known {
		return "unknown"
	}
	return fmt.Sprintf("%s, %.1f/s", text.Number(x.Published.Value), x.Rate.Value)
}

func clients(services cluster.Opt[[]string], limit int) string {
	if !services.Known {
		return "unknown"
	}
	return cmp.Or(text.List(services.Value, limit), "none")
}

// advice says what to do with an exchange that gets no topic.
func (l *Layout) advice(x *Exchange) string {
	switch {
	case x.Deletable:
		return x.Reason + ", and nothing was published; delete it with `" +
			commandLine("retire", x.Vhost, "exchange", x.Name) + "`"
	case x.Verdict == Unused && !l.Live && x.Name == "":
		return x.Reason + "; only the live cluster can show whether publishers also address queues by name"
	case x.Verdict == Unused && !l.Live:
		return x.Reason + "; only the live cluster can show that it is safe to delete"
	}
	return x.Reason
}

func (s Service) brokers() string {
	switch s.BothFrom {
	case 0:
		return "switches in one step"
	case s.BothUntil:
		return fmt.Sprintf("uses both brokers during wave %d", s.BothFrom)
	}
	return fmt.Sprintf("uses both brokers from wave %d to wave %d", s.BothFrom, s.BothUntil)
}
