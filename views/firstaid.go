package views

import (
	"math"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/ops/text"
)

const causeIndent = 9

func labelled(label string, tone Tone, body Line, width int) []Line {
	return Hang(tone.Text(label).Pad(causeIndent), body, width)
}

// Why is a diagnosis as the command prints it, with commands to copy, which end in the flags.
func Why(d firstaid.Diagnosis, flags []string, width int) []Line {
	head := Strong.Text(d.String())
	if d.Ready.Known {
		head = JoinWith(" · ", head, Text(text.Number(d.Ready.Value)+" ready"), Join(Figure(d.Unacked, text.Number), Text(" unacked")))
	}
	return Stack(head.Wrap(width), causes(d, width, true, flags...))
}

// Causes is a diagnosis for the top of a queue's details.
func Causes(d firstaid.Diagnosis, width int) []Line { return causes(d, width, false) }

func causes(d firstaid.Diagnosis, width int, commands bool, flags ...string) []Line {
	var blocks [][]Line
	for _, cause := range d.Causes {
		lines := labelled("CAUSE", Bad, Strong.Text(cause.Summary), width)
		lines = append(lines, labelled("", Normal, Text(cause.Evidence), width)...)
		culprits, more := fold(cause.Culprits, 3)
		for _, c := range culprits {
			lines = append(lines, labelled("Culprit", Warn, clientLine(c), width)...)
		}
		lines = append(lines, Indent(causeIndent, more)...)
		lines = append(lines, labelled("Remedy", Accent, Text(cause.Remedy), width)...)
		if cause.Fix != nil && commands {
			c := cause.Culprits[0]
			words := append([]string{"warren", cause.Fix.Action, c.Connection, "--vhost", c.Vhost}, flags...)
			lines = append(lines, Join(Space(causeIndent), Text(text.Command(words...))))
		}
		blocks = append(blocks, lines)
	}
	if len(d.Causes) == 0 {
		mark := Good.Text("✓ ")
		if !d.Settled {
			mark = Warn.Text("? ")
		}
		blocks = append(blocks, Hang(mark, Text(d.Summary), width))
	}
	if d.Outage != nil {
		blocks = append(blocks, lastResorts(d.Outage.LastResorts, width, commands))
	}
	return Stack(append(blocks, notes(d.Notes, width))...)
}

func notes(sentences []string, width int) (lines []Line) {
	for _, note := range sentences {
		lines = append(lines, labelled("Note", Dim, Text(note), width)...)
	}
	return lines
}

func clientLine(c firstaid.Client) Line {
	return JoinWith(" · ", Strong.Text(c.Name), Text(c.Connection), Join(Dim.Text("user "), Text(c.User)), Dim.Text(c.Library))
}

// lastResorts keeps each command on one line where the terminal can wrap it, so that it can be copied whole.
func lastResorts(resorts []firstaid.LastResort, width int, whole bool) []Line {
	if len(resorts) == 0 {
		return nil
	}
	lines := Warn.Text("Last resort, only if the nodes are gone for good. warren never runs this. Copy the survivor's data directory first.").Wrap(width)
	for _, resort := range resorts {
		lines = append(lines, labelled("Do", Accent, Text(resort.Does), width)...)
		for _, command := range resort.Commands {
			if whole {
				lines = append(lines, Join(Space(causeIndent), Strong.Text(command)))
			} else {
				lines = append(lines, labelled("", Normal, Strong.Text(command), width)...)
			}
		}
		lines = append(lines, labelled("Can lose", Bad, Text(resort.Loses), width)...)
	}
	return lines
}

// Advice is first aid for the cluster, as the command prints it.
func Advice(a firstaid.Advice, width int) []Line { return advice(a, width, true) }

// AdviceScreen is Advice with no line wider than the screen.
func AdviceScreen(a firstaid.Advice, width int) []Line { return advice(a, width, false) }

func advice(a firstaid.Advice, width int, whole bool) []Line {
	heading := func(title string, body ...Line) []Line { return Section(title, min(width, 100), body...) }
	blocks := [][]Line{heading("Partition", partition(a.Partition, width)...)}
	for _, outage := range a.Outages {
		var names []string
		for _, id := range outage.Queues {
			names = append(names, id.String())
		}
		lines := labelled("Queues", Dim, Text(text.List(names, 6)), width)
		lines = append(lines, labelled("Remedy", Accent, Text(outage.Remedy), width)...)
		blocks = append(blocks, heading(text.Count(len(names), "queue")+" without a majority", Stack(lines, lastResorts(outage.LastResorts, width, whole))...))
	}
	for _, p := range a.Pressures {
		title := "The " + p.Resource + " limit of " + p.Node
		if p.Alarm {
			title = "The " + p.Resource + " alarm on " + p.Node
		}
		blocks = append(blocks, heading(title, pressure(p, width)...))
	}
	if a.Alarmed() {
		blocks = append(blocks, heading("Blocked publishers", blockedClients(a.Blocked, width)...))
	}
	if len(Stack(blocks...))+len(a.Notes) == 0 {
		return Hang(Good.Text("✓ "), Text("No alarm, no limit ahead, no lost majority and no partition."), width)
	}
	return Stack(append(blocks, notes(a.Notes, width))...)
}

func partition(p *firstaid.Partition, width int) []Line {
	if p == nil {
		return nil
	}
	var lines []Line
	for _, side := range p.Sides {
		nodes := Strong.Text(text.List(side.Nodes, 9))
		holds := JoinWith(" · ", Text("the majority of "+text.Count(side.Majorities, "replicated queue")), Text(text.Count(side.Classic, "classic queue")))
		if side.Messages.Known {
			holds = JoinWith(" · ", holds, Text(text.Count(side.Messages.Value, "message")))
		}
		if side.Connections.Known {
			holds = JoinWith(" · ", holds, Text(text.Count(side.Connections.Value, "connection")))
		}
		if !side.Answering {
			holds = JoinWith(" · ", holds, Dim.Text("its messages and clients cannot be seen from here"))
		}
		lines = append(append(lines, labelled("Side", Bad, nodes, width)...), labelled("  holds", Dim, holds, width)...)
	}
	if p.Stranded > 0 {
		lines = append(lines, labelled("Stopped", Warn, Text(text.Count(p.Stranded, "queue")+" with a majority on no side"), width)...)
	}
	if p.Diverging > 0 {
		lines = append(lines, labelled("Diverge", Warn, Text(text.Count(p.Diverging, "mirrored queue")+" with a copy on each side"), width)...)
	}
	return append(lines, labelled("Remedy", Accent, Text(p.Remedy), width)...)
}

func pressure(p firstaid.Pressure, width int) []Line {
	level, users, remedy := " used", "Memory of the leader, by queue", "Drain, move or purge these queues. To gain time, raise the limit with rabbitmqctl set_vm_memory_high_watermark, if the host has memory to spare."
	if p.Resource == firstaid.Disk {
		level, users, remedy = " free", "Size of messages, by queue", "Free or add disk, or drain or purge these queues. A quorum queue frees disk only behind its oldest unacknowledged message."
	}
	now := JoinWith(" · ", Join(Figure(p.Level, text.Bytes), Text(level)), Join(Text("the limit is "), Figure(p.Limit, text.Bytes)), drift(p.Rate))
	outlook := Text("It is not heading for the limit now.")
	switch left := text.Duration(time.Duration(p.Seconds.Value) * time.Second); {
	case p.Alarm && p.Seconds.Known:
		outlook = Text("At this rate the alarm clears in " + left + ".")
	case p.Alarm:
		outlook = Bad.Text("At this rate the alarm does not clear by itself.")
	case p.Seconds.Known:
		outlook = Warn.Text("At this rate it reaches the limit in " + left + ", and blocks every publisher.")
	}
	lines := append(labelled("Now", Dim, now, width), labelled("", Normal, outlook, width)...)
	var rows [][]Line
	for _, q := range p.Queues {
		rows = append(rows, []Line{Text(q.String()).cutMiddle(width / 2), Text(text.Bytes(q.Bytes)).PadLeft(8), Dim.Text(text.Count(q.Messages.Value, "message"))})
	}
	if len(rows) > 0 {
		lines = append(append(lines, labelled("Largest", Dim, Dim.Text(users), width)...), Indent(causeIndent, Grid(rows...))...)
	}
	return append(lines, labelled("Remedy", Accent, Text(remedy), width)...)
}

func drift(rate cluster.Opt[float64]) Line {
	switch size := text.Bytes(int64(math.Abs(rate.Value))); {
	case !rate.Known:
		return nil
	case rate.Value >= 1:
		return Text("up " + size + "/s")
	case rate.Value <= -1:
		return Text("down " + size + "/s")
	}
	return Text("level")
}

func blockedClients(blocked []firstaid.Client, width int) (lines []Line) {
	if len(blocked) == 0 {
		return Text("None is listed. A connection is blocked when it next publishes.").Wrap(width)
	}
	shown, more := fold(blocked, printedItems)
	for _, c := range shown {
		lines = append(lines, Hang(Bad.Text("✕ "), clientLine(c), width)...)
	}
	return append(lines, more...)
}

// LimitsAhead says how soon a node reaches a limit that it is heading for.
func LimitsAhead(n cluster.Node, width int) (lines []Line) {
	add := func(resource string, alarm bool, until cluster.Opt[time.Duration]) {
		if until.Known && !alarm && until.Value < 24*time.Hour {
			lines = append(lines, Warn.Textf("At the present rate it reaches its %s limit in %s.", resource, text.Duration(until.Value)).Wrap(width)...)
		}
	}
	add(firstaid.Memory, n.MemoryAlarm, n.MemoryTrend.Heading(n.MemoryLimit))
	add(firstaid.Disk, n.DiskAlarm, n.DiskTrend.Heading(n.DiskLimit))
	return lines
}
