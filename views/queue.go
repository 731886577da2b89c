package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// twoColumns is the width from which details stand side by side.
const twoColumns = 130

// QueueDetails shows all that is known of one queue. Extra goes right under the summary.
func QueueDetails(c *Cluster, id cluster.QueueID, width int, extra ...Line) []Line {
	q, ok := c.Queue(id)
	if !ok {
		return []Line{Warn.Textf("The queue %s no longer exists.", id)}
	}
	v := queueView{c: c, QueueRow: &QueueRow{Queue: q}, width: width}
	v.trouble, v.health = c.Assess(q)
	if v.detail, v.read = c.Detail(id); !v.read {
		v.detail = &cluster.QueueDetail{}
	}
	top := Stack(v.summary(), extra)
	if width < twoColumns {
		return Stack(top, v.members(), v.backlog(5), v.consumers(), v.bindings(), v.policy())
	}
	v.width = (width - 3) / 2
	return Stack(top, Beside(Stack(v.members(), v.backlog(10)), Stack(v.consumers(), v.bindings(), v.policy()), v.width+3))
}

type queueView struct {
	*QueueRow
	c      *Cluster
	detail *cluster.QueueDetail
	read   bool
	width  int
}

func (v queueView) summary() []Line {
	facts := []Line{Text(kind(v.Queue))}
	for _, flag := range []struct {
		set  bool
		word string
	}{{v.Durable, "durable"}, {!v.Durable, "transient"}, {v.AutoDelete, "auto-delete"}, {v.Exclusive, "exclusive"}} {
		if flag.set {
			facts = append(facts, Dim.Text(flag.word))
		}
	}
	if h := v.health; v.Queue.Replicated() {
		facts = append(facts, Textf("%d of %d members live, %d spare", h.Live, h.Members, max(h.Spare(), 0)))
	}
	return JoinWith(" · ", append(facts, troubleWord(v.QueueRow))...).Wrap(v.width)
}

func (v queueView) members() []Line {
	rows := [][]Line{Titles("", "NODE", "ROLE")}
	if len(v.detail.Raft) > 0 {
		rows[0] = Titles("", "NODE", "ROLE", "RAFT STATE", "LOG INDEX", "LAG", "TERM")
	}
	for _, node := range slices.SortedFunc(slices.Values(v.Members), cluster.CompareNodes) {
		state := v.c.MemberState(v.Queue, node)
		row := []Line{memberGlyph(state), Text(v.c.Short(node)), v.role(node, state)}
		if i := slices.IndexFunc(v.detail.Raft, func(m cluster.RaftMember) bool { return m.Node == node }); i >= 0 {
			m := v.detail.Raft[i]
			raft := Text(m.State)
			if m.Membership != "voter" && m.Running() {
				raft = JoinWith(", ", raft, Warn.Text(m.Membership))
			}
			row = append(row, raft, Figure(m.LastLogIndex, text.Number), Figure(m.Lag(v.detail.Raft), text.Number), Figure(m.Term, text.Number))
		}
		rows = append(rows, row)
	}
	lines := Grid(rows...)
	if why := v.detail.RaftError; why != "" {
		if slices.ContainsFunc(v.c.Nodes, func(n cluster.Node) bool { return !n.Running && v.HasMember(n.Name) }) {
			why = "the broker gives none while a member's node is down"
		}
		lines = append(lines, Dim.Text("Raft state is unknown: "+why).Wrap(v.width)...)
	}
	return Section("Members", v.width, lines...)
}

func (v queueView) role(node string, state cluster.MemberState) Line {
	switch n, listed := v.c.Node(node); {
	case state == cluster.Down && listed && !n.Serving():
		return Bad.Text("node " + n.State())
	case state == cluster.Down:
		return Bad.Text("stopped")
	case state == cluster.CatchingUp && v.Type == cluster.Classic:
		return Warn.Text("unsynchronised mirror")
	case state == cluster.CatchingUp:
		return Warn.Text("catching up")
	case !v.Queue.Replicated():
		return Text("the only copy")
	case state == cluster.Leading:
		return Text("leader")
	case v.Type == cluster.Classic:
		return Text("mirror")
	}
	return Text("follower")
}

func (v queueView) backlog(chartHeight int) []Line {
	d := v.detail
	newest := func(detailed, listed cluster.Opt[int64]) Line {
		if !detailed.Known || listed.Known && v.c.Readings[cluster.PartBacklog].At.After(v.c.Readings[cluster.PartDetails].At) {
			detailed = listed
		}
		return Figure(detailed, text.Number)
	}
	var size Line
	if d.Bytes.Value > 0 {
		size = Text(text.Bytes(d.Bytes.Value))
	}
	lines := JoinWith(" · ", Join(newest(d.Ready, v.Ready), Dim.Text(" ready")), Join(newest(d.Unacked, v.Unacked), Dim.Text(" unacked")), size, outlook(v.Queue)).Wrap(v.width)
	if rates := JoinWith(" · ", rate("published", d.Flow.Publish), rate("delivered", d.Flow.Deliver), rate("acked", d.Flow.Ack), rate("redelivered", d.Flow.Redeliver)); len(rates) > 0 {
		lines = append(lines, rates.Wrap(v.width)...)
	}
	if len(v.Trend) > 1 {
		lines = append(lines, Chart(v.Trend, Size{v.width, chartHeight})...)
	}
	return Section("Backlog", v.width, lines...)
}

// listed is a Section of a Grid, or of a word on why it is empty.
func (v queueView) listed(title, none string, titles []Line, rows [][]Line) []Line {
	switch {
	case !v.read:
		return Section(title, v.width, Dim.Text(cmp.Or(v.c.Readings[cluster.PartDetails].Error, "Not read yet.")).Wrap(v.width)...)
	case len(rows) == 0:
		return Section(title, v.width, Dim.Text(none))
	}
	const most = 50
	rows, more := fold(rows, most)
	return Section(title, v.width, append(Grid(append([][]Line{titles}, rows...)...), more...)...)
}

func (v queueView) consumers() []Line {
	var rows [][]Line
	for _, c := range v.detail.Consumers {
		prefetch, acks := Figure(c.Prefetch, text.Number), "manual"
		if c.Prefetch == cluster.Known[int64](0) {
			prefetch = Text("unlimited")
		}
		if !c.AckRequired {
			acks = "auto"
		}
		rows = append(rows, []Line{Text(c.Tag).cutMiddle(20), Text(c.User).Cut(12), Text(c.PeerHost), prefetch, Text(acks), Text(strings.ReplaceAll(c.Activity, "_", " "))})
	}
	return v.listed("Consumers", "None.", Titles("TAG", "USER", "FROM", "PREFETCH", "ACKS", "STATE"), rows)
}

func (v queueView) bindings() []Line {
	var rows [][]Line
	for _, b := range v.detail.Bindings {
		if b.Source != "" {
			rows = append(rows, []Line{Text(b.Source), JoinWith("  ", Text(b.RoutingKey), Pairs(b.Arguments))})
		}
	}
	return v.listed("Bindings", "Only the default exchange routes here.", Titles("EXCHANGE", "ROUTING KEY"), rows)
}

func (v queueView) policy() []Line {
	fields := []Field{{"Arguments", orNone(Pairs(v.Arguments))}}
	if !v.c.Has(cluster.PartPolicies) {
		fields = append(fields, Field{"Policy", JoinWith(" + ", Text(v.detail.Policy), Text(v.detail.OperatorPolicy))}, Field{"Effective", Pairs(v.detail.Effective.Value)})
		return Section("Arguments and policy", v.width, Fields(v.width, fields...)...)
	}
	effective := v.c.policies.ForQueue(v.QueueID, v.Type).Definition
	if v.detail.Effective.Known { // the broker has the last word
		effective = v.detail.Effective.Value
	}
	fields = append(fields, Field{"Effective", orNone(Pairs(effective))})
	for _, candidate := range v.c.policies.ExplainQueue(v.QueueID, v.Type) {
		if candidate.Standing != cluster.NoMatch {
			label := "Policy"
			if candidate.Policy.Operator {
				label = "Operator"
			}
			fields = append(fields, Field{label, Join(Text(candidate.Policy.Name+" "), standing(candidate.Standing), Dim.Text(": "+candidate.Why))})
		}
	}
	return Section("Arguments and policy", v.width, Fields(v.width, fields...)...)
}

func orNone(line Line) Line {
	if len(line) == 0 {
		return Dim.Text("none")
	}
	return line
}
