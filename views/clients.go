package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/ops/text"
)

// Clients is the list of a queue's, a node's or the cluster's clients.
type Clients struct {
	Table[firstaid.Client, string]
}

// NewClients makes an empty list.
func NewClients(of firstaid.Selection) *Clients {
	type client = firstaid.Client
	v := &Clients{Table[client, string]{
		Key:   func(c client) string { return c.Connection + "\n" + c.Channel },
		Dense: true, Empty: "There are no clients. The broker lists a new one within 10 s.",
		Search: func(c client) string {
			return strings.Join(append([]string{string(c.State), c.Name, c.Connection, c.User, c.Library, c.Vhost}, c.Queues...), " ")
		},
		Orders: []Order[client]{
			{Name: "worst"},
			{"unacked", func(a, b client) int { return cmp.Compare(b.Unacked.Value, a.Unacked.Value) }},
			{"acks", func(a, b client) int { return cmp.Compare(b.AckRate.Value, a.AckRate.Value) }},
			{"host", func(a, b client) int { return cmp.Compare(a.Host, b.Host) }},
		},
		Columns: []Column[client]{
			{Title: "STATE", Cell: clientState},
			{Title: "NAME", Shrink: 12, Name: true, Cell: func(c client) Line { return orDash(c.Name) }},
			{Title: "HOST", Shrink: 9, Cell: func(c client) Line { return orDash(c.Host) }},
			{Title: "USER", Shrink: 8, Drop: 2, Cell: func(c client) Line { return Text(c.User) }},
			{Title: "LIBRARY", Shrink: 10, Drop: 3, Cell: func(c client) Line { return orDash(c.Library) }},
			{Title: "PREFETCH", Right: true, Cell: prefetch},
			{Title: "UNACKED", Right: true, Cell: func(c client) Line { return clientFigure(c, Figure(c.Unacked, text.Number), c.Unacked.Known) }},
			{Title: "ACKS", Right: true, Cell: func(c client) Line { return clientFigure(c, Figure(c.AckRate, PerSecond), c.AckRate.Known) }},
			{Title: "CONNECTION", Drop: 4, Cell: func(c client) Line { return Text(c.Connection) }},
		},
	}}
	if of.Queue == "" {
		v.Columns = slices.Insert(v.Columns, 2, Column[client]{Title: "QUEUES", Shrink: 10, Drop: 1, Name: true, Cell: clientQueues})
	}
	return v
}

func orDash(s string) Line {
	if s == "" {
		return Dim.Text("-")
	}
	return Text(s)
}

func clientState(c firstaid.Client) Line {
	tone := map[firstaid.State]Tone{
		firstaid.Stuck: Bad, firstaid.Blocked: Bad, firstaid.Looping: Bad, firstaid.Full: Warn,
		firstaid.Working: Good, firstaid.Unmeasured: Dim, firstaid.Waiting: Dim, firstaid.Idle: Dim,
	}[c.State]
	return tone.Text(string(c.State))
}

func clientQueues(c firstaid.Client) Line {
	if len(c.Queues) == 0 {
		return orDash("")
	}
	return Text(cluster.QueueID{Vhost: c.Vhost, Name: text.List(c.Queues, 2)}.String())
}

func prefetch(c firstaid.Client) Line {
	switch {
	case !c.Prefetch.Known:
		return orDash("")
	case c.AutoAck:
		return Text("auto-ack")
	case c.Prefetch.Value == 0:
		return Text("no limit")
	}
	return Text(text.Number(c.Prefetch.Value))
}

// clientFigure marks a figure that covers other queues too, and has a dash for one that does not apply.
func clientFigure(c firstaid.Client, figure Line, known bool) Line {
	switch {
	case !known && len(c.Queues) == 0:
		return orDash("")
	case c.Shared:
		return Join(figure, Dim.Text("*"))
	}
	return figure
}

const sharedNote = "* The broker counts by channel, and this one also consumes from other queues."

// Print is the list without a cursor.
func (v *Clients) Print(width int) []Line {
	lines := v.Table.Print(width)
	if slices.ContainsFunc(v.rows, func(c firstaid.Client) bool { return c.Shared }) {
		lines = append(lines, Dim.Text(sharedNote).Wrap(width)...)
	}
	return lines
}

// View draws the list, and under it all that is known of the selected client.
func (v *Clients) View(size Size) []Line {
	c, ok := v.Selected()
	if !ok {
		return v.Table.View(size)
	}
	fields := []Field{
		{"Connection", JoinWith(" · ", Text(c.Connection), Dim.Text(c.Node))},
		{"Client", JoinWith(" · ", Text(c.Name), Text(c.Library), Join(Dim.Text("user "), Text(c.User)), Join(Dim.Text("vhost "), Text(c.Vhost)))},
		{"Queues", Text(text.List(c.Queues, 6))},
	}
	if c.State == firstaid.Stuck {
		fields = append(fields, Field{"Stuck", Bad.Textf("It holds messages, and has acknowledged none for %ds or more.", c.Silent)})
	}
	about := Section("Selected", size.Width, Fields(size.Width, fields...)...)
	if c.Shared {
		about = append(about, Dim.Text(sharedNote).Wrap(size.Width)...)
	}
	const kept = 7 // so that the list keeps its height as the cursor moves
	return Stack(v.Table.View(Size{size.Width, max(size.Height-max(len(about), kept)-1, size.Height/2)}), about)
}
