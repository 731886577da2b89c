package kafka

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// maxEdges is as many as Mermaid draws by default.
const maxEdges = 500

type document struct{ *bufio.Writer }

func (d document) say(format string, args ...any) { _, _ = fmt.Fprintf(d, format+"\n", args...) }

func (d document) table(title string, rows int, columns ...string) {
	if rows > 0 {
		d.say("\n## %s\n\n| %s |\n|%s", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	}
}

func (d document) row(cells ...any) {
	d.say("| %s |", joined(cells, " | ", func(cell any) string {
		if lines, ok := cell.([]string); ok {
			return joined(lines, "<br>", text.Markdown)
		}
		return text.Markdown(fmt.Sprint(cell))
	}))
}

// WriteMarkdown writes the layout as a report, with a Mermaid graph.
func (l *Layout) WriteMarkdown(w io.Writer) error {
	d := document{bufio.NewWriter(w)}
	d.say("# Moving %s to Kafka", text.Markdown(l.Source))
	if l.Live {
		d.say("\nTraffic: %s.", l.Window)
	}
	l.writeGraph(d)
	d.table("Exchanges", len(l.Exchanges), "Exchange", "Type", "Verdict", "Wave", "Bindings", "Traffic", "Publishers", "Consumers", "Topics", "Notes")
	for i := range l.Exchanges {
		x := &l.Exchanges[i]
		bindings := mapped(x.Bindings, func(b *cluster.Binding) string {
			return strings.TrimSpace(fmt.Sprintf("%q to %s %s %s", b.RoutingKey, b.DestinationType, b.Destination, argumentsKey(b.Arguments)))
		})
		notes := x.Ordering
		if x.Reason != "" {
			notes = []string{l.Advice(x)}
		}
		d.row(x.Label(), x.Type, x.Verdict, x.Wave, bindings, x.Traffic(), Clients(x.Publishers, 50), Clients(x.Consumers, 50), x.Topics, notes)
	}
	d.table("Decisions", len(l.Decisions), "Kind", "About", "Proposal")
	for _, decision := range l.Decisions {
		d.row(decision.Kind, label(decision.Vhost, decision.Subject), decision.Proposal)
	}
	d.table("Topics", len(l.Topics), "Topic", "Partitions", "Holds")
	for _, topic := range l.Topics {
		d.row(topic.Name, topic.Partitions, topic.Purpose)
	}
	d.table("Consumer groups", len(l.Groups), "Queue", "Group", "Reads")
	for i := range l.Groups {
		if g := &l.Groups[i]; g.Family == "" {
			d.row(g.id(), g.Group, g.Subscription())
		}
	}
	for _, f := range l.Families {
		d.row(fmt.Sprintf("%s (%s)", label(f.Vhost, f.Queues), text.Count(f.Instances, "instance")), f.Group, f.Topics)
	}
	d.table("Waves", len(l.Waves), "Wave", "Exchanges", "In a ring")
	for _, wave := range l.Waves {
		d.row(wave.Wave, wave.Exchanges, map[bool]string{true: "yes: any may go first", false: "no"}[wave.Ring])
	}
	d.table("Services", len(l.Services), "Service", "Brokers", "Changes")
	for _, s := range l.Services {
		d.row(s.Name, s.Brokers(), mapped(s.Changes, func(c ServiceChange) string { return fmt.Sprintf("Wave %d: %s", c.Wave, c.Change) }))
	}
	return d.Flush()
}

// writeGraph draws exchanges to topics to groups. Nodes are numbered, so no name becomes Mermaid's syntax.
func (l *Layout) writeGraph(d document) {
	ids, edges := map[string]int{}, 0
	node := func(open, name, shut string) string {
		if id, drawn := ids[open+name]; drawn {
			return fmt.Sprintf("n%d", id)
		}
		ids[open+name] = len(ids)
		return fmt.Sprintf(`n%d%s"%s"%s`, len(ids)-1, open, mermaid(name), shut)
	}
	edge := func(draw func() (from, arrow, to string)) {
		if edges++; edges <= maxEdges {
			from, arrow, to := draw()
			d.say("  %s %s %s", from, arrow, to)
		}
	}
	d.say("\nExchanges are hexagons, topics boxes and groups rounded. A dotted line is a filtered read.\n\n```mermaid\nflowchart LR")
	for i := range l.Exchanges {
		x := &l.Exchanges[i]
		for _, topic := range x.Topics {
			edge(func() (string, string, string) { return node("{{", x.Label(), "}}"), "-->", node("[", topic, "]") })
		}
	}
	for i := range l.Groups {
		g := &l.Groups[i]
		for _, topic := range g.Topics {
			edge(func() (string, string, string) {
				return node("[", topic, "]"), map[bool]string{false: "-->", true: "-.->"}[g.Filters[topic] != nil], node("([", g.Group, "])")
			})
		}
	}
	d.say("```")
	if edges > maxEdges {
		d.say("\nThe graph shows %d of %s links. Plan one vhost at a time with `--vhost` to see more.", maxEdges, text.Number(edges))
	}
}

func mermaid(name string) string {
	var escaped strings.Builder
	for _, r := range text.Safe(text.Redact(name)) {
		if legalRune(r) || r == '/' || r == ' ' {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
	}
	return escaped.String()
}
