package inventory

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

func init() {
	catalogue.Report[queueDetails](command.Spec{
		Name: "queue", Summary: "Show a queue's members, backlog, consumers, bindings and policy",
		Takes: []resource.Kind{resource.Queue}, Key: resource.Open, Hint: "details",
	})
}

type queueDetails struct {
	id   cluster.QueueID
	dead deadLetters
}

func (r *queueDetails) Params() []command.Param { return command.QueueArg(&r.id) }

func (r *queueDetails) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	parts := []cluster.Part{cluster.PartQueues, cluster.PartBacklog, cluster.PartNodes, cluster.PartPolicies}
	d, err := env.Look(ctx, cluster.Want{Parts: append(parts, cluster.PartCauses), Details: []cluster.QueueID{r.id}})
	if err != nil {
		return nil, err
	}
	report := &resource.Report{Title: r.id.String()}
	q, ok := d.Queue(r.id)
	if !ok && env.Watched == nil {
		_, err := plan.Side{Snapshot: d.Snapshot}.FindQueue(r.id)
		return nil, err
	} else if !ok {
		return report.Say(text.Warn.Textf("There is no queue %s now.", r.id)), nil
	}
	if d, err = deepen(ctx, env, d, q); err != nil {
		return nil, err
	}
	v := queueView{d, d.Row(q)}
	report.About, report.JSON = resource.QueueRef(r.id), v.document()
	report.Lead = new(command.Request("why", "queue", r.id.Name, "vhost", r.id.Vhost))
	report.Say(v.summary())
	report.Links = []resource.Link{{
		Key: resource.Open, Label: "consumers", Request: command.Request("consumers", "queue", q.Name, "vhost", q.Vhost),
	}}
	v.members(report.Section("Members"))
	report.Section("Backlog").Say(v.backlog(), v.flow()).Field("Oldest message", v.oldest(env)).
		Add(v.chart(env.Watched != nil && d.Timeline != nil)...)
	v.consumers(report.Section("Consumers"))
	v.bindings(report.Section("Bindings"))
	r.dead.add(ctx, report, env, d, q)
	v.policy(report.Section("Arguments and policy"))
	return report, nil
}

type queueView struct {
	d *cluster.Digest
	*cluster.QueueRow
}

// detail has only what the listings tell, until the queue has been read in full. A history has no more.
func (v queueView) detail() *cluster.QueueDetail {
	if detail, read := v.d.Detail(v.QueueID); read {
		return detail
	}
	return &cluster.QueueDetail{ConsumerCount: v.Consumers}
}

// inListing reports whether a part stands in for details that will not come.
func (v queueView) inListing(part cluster.Part) bool {
	_, read := v.d.Detail(v.QueueID)
	return !read && v.d.Stored && v.d.Covers(v.Vhost, part)
}

// brief is for the pane beside or under the list.
func (v queueView) brief() *resource.Report {
	r, detail := &resource.Report{Title: v.String()}, v.detail()
	consumers := resource.Count(detail.ConsumerCount, "consumer")
	if !detail.ConsumerCount.Known {
		consumers = nil
	} else if detail.ConsumerCount.Value == 0 && detail.Ready.Value > 0 && v.Urgency() > 0 {
		consumers = text.Warn.Text("no consumers")
	}
	r.Say(v.summary(), text.Facts(v.backlog(), consumers), v.flow()).Section("Backlog").Add(v.chart(false)...)
	v.members(r.Section("Members"))
	v.consumers(r.Section("Consumers"))
	v.bindings(r.Section("Bindings"))
	return r.Section("Arguments").Say(resource.Pairs(v.Arguments))
}

func (v queueView) summary() text.Line {
	var members text.Line
	if h := v.Health; v.Replicated() {
		members = text.Plainf("%d of %d members live, %d spare", h.Live, h.Members, max(h.Spare(), 0))
	}
	return text.Facts(troubleWord(v.QueueRow), text.Plain(v.Kind()), text.Dim.If(!v.Durable, "transient"),
		text.Dim.If(v.AutoDelete, "auto-delete"), text.Dim.If(v.Exclusive, "exclusive"), members)
}

func (v queueView) members(r *resource.Report) {
	detail, titles := v.detail(), []string{"NODE", "ROLE", "RAFT STATE", "LOG INDEX", "LAG", "TERM"}
	var rows [][]text.Line
	for _, node := range slices.SortedFunc(slices.Values(v.Members), cluster.CompareNodes) {
		state := v.d.MemberState(v.Queue, node)
		row := []text.Line{text.Plain(v.d.Short(node)), text.JoinWith(" ", memberGlyphs[state], v.role(node, state))}
		if i := slices.IndexFunc(detail.Raft, func(m cluster.RaftMember) bool { return m.Node == node }); i >= 0 {
			m := detail.Raft[i]
			row = append(row,
				text.JoinWith(", ", text.Plain(m.State), text.Warn.If(m.Membership != "voter" && m.Running(), m.Membership)),
				resource.Figure(m.LastLogIndex, text.Number), resource.Figure(m.Lag(detail.Raft), text.Number),
				resource.Figure(m.Term, text.Number))
		}
		rows = append(rows, row)
	}
	why := detail.RaftError
	lost := func(n cluster.Node) bool { return !n.Running && v.HasMember(n.Name) }
	if why != "" && slices.ContainsFunc(v.d.Nodes, lost) {
		why = "the broker gives none while a member's node is down"
	}
	r.Add(resource.Rows(titles, rows)...).Say(text.Dim.If(why != "", "Raft state is unknown: "+why))
}

func (v queueView) role(node string, state cluster.MemberState) text.Line {
	switch n, listed := v.d.Node(node); {
	case state == cluster.Down && listed && !n.Serving():
		return text.Bad.Text("node " + n.State())
	case state == cluster.Down:
		return text.Bad.Text("stopped")
	case state == cluster.CatchingUp && v.Type == cluster.Classic:
		return text.Warn.Text("unsynchronised mirror")
	case state == cluster.CatchingUp:
		return text.Warn.Text("catching up")
	case !v.Replicated():
		return text.Plain("the only copy")
	case state == cluster.Leading:
		return text.Plain("leader")
	case v.Type == cluster.Classic:
		return text.Plain("mirror")
	}
	return text.Plain("follower")
}

func (v queueView) backlog() text.Line {
	detail, readings := v.detail(), v.d.Readings
	if v.Trouble >= cluster.NoLeader && !v.Messages.Known { // its statistics are from before, or a false 0
		return text.Dim.Text("the backlog is unknown while the queue is down")
	}
	newest := func(detailed, listed cluster.Opt[int64], word string) text.Line {
		if !detailed.Known || listed.Known && readings[cluster.PartBacklog].At.After(readings[cluster.PartDetails].At) {
			detailed = listed
		}
		return text.Join(resource.Figure(detailed, text.Number), text.Dim.Text(word))
	}
	return text.Facts(newest(detail.Ready, v.Ready, " ready"), newest(detail.Unacked, v.Unacked, " unacked"),
		text.Normal.If(detail.Bytes.Value > 0, text.Bytes(detail.Bytes.Value)), emptyIn(v.QueueRow, "empty in "))
}

// flow leaves out a counter that has never moved, as the broker does.
func (v queueView) flow() text.Line {
	rate := func(label string, counter cluster.Counter) text.Line {
		return text.Labelled(label, text.Normal.If(counter.Rate.Known, text.PerSecond(counter.Rate.Value)))
	}
	flow := v.detail().Flow
	if v.Trouble >= cluster.NoLeader {
		return nil
	}
	return text.Facts(rate("published", flow.Publish), rate("delivered", flow.Deliver), rate("acked", flow.Ack),
		rate("redelivered", flow.Redeliver))
}

// chart is left out for a queue that has been empty lately, unless its earlier backlog is wanted.
func (v queueView) chart(earlier bool) []resource.Block {
	if len(v.Trend) < 2 && !earlier {
		return nil
	}
	measure := cluster.Measure{Kind: cluster.Backlog, Of: v.QueueID}
	return []resource.Block{resource.Chart{{Tone: text.Accent, Trend: v.Trend, Measure: measure}}}
}

// listed adds a table, or a word on why it is empty.
func (v queueView) listed(r *resource.Report, part cluster.Part, none string, titles []string, rows [][]text.Line) {
	const most = 50
	switch _, read := v.d.Detail(v.QueueID); {
	case read, v.inListing(part):
	case v.d.Stored:
		none = "Not recorded."
	default:
		none = cmp.Or(v.d.Readings[cluster.PartDetails].Error, "Not read yet.")
	}
	rows, more := resource.Fold(rows, most)
	r.Add(resource.Rows(titles, rows)...).Add(more...).Say(text.Dim.If(len(rows) == 0, none))
}

func (v queueView) consumers(r *resource.Report) {
	var rows [][]text.Line
	consumers := v.detail().Consumers
	if v.inListing(cluster.PartConsumers) {
		consumers = slice.Filter(v.d.Consumers, func(c cluster.Consumer) bool { return c.Queue == v.QueueID })
	}
	for _, c := range consumers {
		prefetch, acks := resource.Figure(c.Prefetch, text.Number), "manual"
		if c.Prefetch == cluster.Known[int64](0) {
			prefetch = text.Plain("unlimited")
		}
		if !c.AckRequired {
			acks = "auto"
		}
		rows = append(rows, []text.Line{
			text.Plain(c.Tag), text.Plain(c.User), text.Plain(c.PeerHost), prefetch, text.Plain(acks),
			text.Plain(strings.ReplaceAll(c.Activity, "_", " ")),
		})
	}
	v.listed(r, cluster.PartConsumers, "None.", []string{"TAG", "USER", "FROM", "PREFETCH", "ACKS", "STATE"}, rows)
}

func (v queueView) bindings(r *resource.Report) {
	var rows [][]text.Line
	bindings := v.detail().Bindings
	if v.inListing(cluster.PartBindings) {
		bindings = slice.Filter(v.d.Bindings, func(b cluster.Binding) bool {
			return b.Destination == v.Name && b.Vhost == v.Vhost && b.DestinationType == cluster.ToQueue
		})
	}
	for _, b := range bindings {
		if b.Source != "" {
			key := text.JoinWith("  ", text.Plain(b.RoutingKey), resource.Pairs(b.Arguments))
			rows = append(rows, []text.Line{text.Plain(b.Source), key})
		}
	}
	v.listed(r, cluster.PartBindings, "Only the default exchange routes here.", []string{"EXCHANGE", "ROUTING KEY"}, rows)
}

func (v queueView) policy(r *resource.Report) {
	detail := v.detail()
	r.Field("Arguments", resource.Pairs(v.Arguments).Or("none"))
	if !v.d.Has(cluster.PartPolicies) {
		r.Field("Policy", text.JoinWith(" + ", text.Plain(detail.Policy), text.Plain(detail.OperatorPolicy)))
		r.Field("Effective", resource.Pairs(detail.Effective.Value))
		return
	}
	effective := detail.Effective.Or(v.d.PolicySet.ForQueue(v.QueueID, v.Type).Definition) // the broker has the last word
	r.Field("Effective", resource.Pairs(effective).Or("none"))
	for _, c := range v.d.PolicySet.ExplainQueue(v.QueueID, v.Type) {
		label := "Policy"
		if c.Policy.Operator {
			label = "Operator"
		}
		if c.Standing != cluster.NoMatch {
			r.Field(label, text.Join(text.Plain(c.Policy.Name+" "), standing(c.Standing), text.Dim.Text(": "+c.Why)))
		}
	}
}
