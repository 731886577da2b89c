package views

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// PolicyID names a policy.
type PolicyID struct {
	Vhost, Name string
	Operator    bool
}

// PolicyRow is a policy with the queues that it wins.
type PolicyRow struct {
	*cluster.Policy
	Wins []cluster.QueueID
}

// ID names the row's policy.
func (r PolicyRow) ID() PolicyID { return PolicyID{r.Vhost, r.Name, r.Operator} }

// PolicyRows matches every queue against the policies, and lists them by vhost and priority.
func PolicyRows(c *Cluster) []PolicyRow {
	wins := map[*cluster.Policy][]cluster.QueueID{}
	for i := range c.Queues {
		q := &c.Queues[i]
		applied := c.policies.ForQueue(q.QueueID, q.Type)
		for _, winner := range []*cluster.Policy{applied.Policy, applied.Operator} {
			if winner != nil {
				wins[winner] = append(wins[winner], q.QueueID)
			}
		}
	}
	rows := make([]PolicyRow, len(c.Policies))
	for i := range c.Policies {
		rows[i] = PolicyRow{&c.Policies[i], wins[&c.Policies[i]]}
	}
	slices.SortFunc(rows, func(a, b PolicyRow) int {
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(b.Kind(), a.Kind()), cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
	return rows
}

// Policies is the list of policies and operator policies.
type Policies struct{ Table[PolicyRow, PolicyID] }

// NewPolicies makes an empty list.
func NewPolicies() *Policies {
	return &Policies{Table[PolicyRow, PolicyID]{
		Key: PolicyRow.ID, Empty: "This cluster has no policies.",
		Orders: []Order[PolicyRow]{{Name: "priority"}, {"queues won", func(a, b PolicyRow) int { return cmp.Compare(len(b.Wins), len(a.Wins)) }}},
		Columns: []Column[PolicyRow]{
			{Title: "VHOST", Shrink: 6, Cell: func(r PolicyRow) Line { return Dim.Text(r.Vhost) }},
			{Title: "POLICY", Shrink: 16, Name: true, Cell: func(r PolicyRow) Line { return Text(r.Name) }},
			{Title: "KIND", Cell: policyKind},
			{Title: "PATTERN", Shrink: 12, Cell: func(r PolicyRow) Line { return Text(cmp.Or(r.Pattern, `""`)) }},
			{Title: "APPLIES TO", Drop: 1, Cell: func(r PolicyRow) Line { return Dim.Text(r.ApplyTo) }},
			{Title: "PRIO", Right: true, Cell: func(r PolicyRow) Line { return Text(strconv.Itoa(r.Priority)) }},
			{Title: "WINS", Right: true, Cell: func(r PolicyRow) Line { return backlog(cluster.Known(int64(len(r.Wins)))) }},
			{Title: "DEFINITION", Shrink: 20, Drop: 2, Cell: func(r PolicyRow) Line { return Pairs(r.Definition) }},
		},
	}}
}

// View draws the list, and under it the selected policy in full.
func (v *Policies) View(size Size) []Line {
	row, ok := v.Selected()
	if !ok {
		return v.Table.View(size)
	}
	const shown, below = 6, 7
	var names []string
	for _, id := range row.Wins[:min(len(row.Wins), shown)] {
		names = append(names, id.Name)
	}
	if len(row.Wins) > shown {
		names = append(names, text.Number(len(row.Wins)-shown)+" more")
	}
	about := append(policyFields(row.Policy, size.Width), Fields(size.Width, Field{"Wins      ", orNone(Text(text.List(names, shown+1)))})...)
	return Stack(v.Table.View(Size{size.Width, size.Height - below - 1}), Section(row.Name, size.Width, about...))
}

func policyKind(r PolicyRow) Line {
	var operator, mirroring Line
	if r.Operator {
		operator = Accent.Text("operator")
	}
	if len(r.MirroringKeys()) > 0 {
		mirroring = Warn.Text("mirroring")
	}
	if kind := JoinWith(", ", operator, mirroring); len(kind) > 0 {
		return kind
	}
	return Dim.Text("policy")
}

func policyFields(p *cluster.Policy, width int) []Line {
	var mirroring Line
	if len(p.MirroringKeys()) > 0 {
		mirroring = Warn.Text("It mirrors classic queues, which RabbitMQ 4 no longer does.")
	}
	return Fields(width,
		Field{"Matches", Join(Text(cmp.Or(p.Pattern, `""`)), Dim.Textf(" · applies to %s · priority %d", p.ApplyTo, p.Priority))},
		Field{"Definition", Pairs(p.Definition)}, Field{"Note", mirroring})
}

func standing(s cluster.Standing) Line {
	switch s {
	case cluster.Wins:
		return Good.Text(string(s))
	case cluster.Outranked, cluster.OtherKind, cluster.NoMatch:
		return Dim.Text(string(s))
	default:
		return Warn.Text(string(s))
	}
}

// PolicyMatch is a queue that a policy's pattern matches.
type PolicyMatch struct {
	*cluster.Queue
	policy *cluster.Policy
	set    *cluster.PolicySet
}

// candidate explains the match. That costs a pass over the policies, so only visible rows ask.
func (m PolicyMatch) candidate() cluster.Candidate {
	for _, candidate := range m.set.ExplainQueue(m.QueueID, m.Type) {
		if candidate.Policy == m.policy {
			return candidate
		}
	}
	return cluster.Candidate{}
}

// PolicyMatches lists the queues that a policy's pattern matches, those that it wins first.
func PolicyMatches(c *Cluster, id PolicyID) ([]PolicyMatch, error) {
	p := c.policy(id)
	if p == nil {
		return nil, nil
	}
	pattern, err := cluster.CompilePattern(p.Pattern)
	if err != nil {
		return nil, err
	}
	var won, lost []PolicyMatch
	for i := range c.Queues {
		q := &c.Queues[i]
		if q.Vhost != p.Vhost {
			continue
		}
		matched, err := pattern.Match(q.Name)
		if err != nil {
			return nil, err
		}
		if !matched {
			continue
		}
		if applied := c.policies.ForQueue(q.QueueID, q.Type); applied.Policy == p || applied.Operator == p {
			won = append(won, PolicyMatch{q, p, c.policies})
		} else {
			lost = append(lost, PolicyMatch{q, p, c.policies})
		}
	}
	return append(won, lost...), nil
}

func (c *Cluster) policy(id PolicyID) *cluster.Policy {
	for i := range c.Policies {
		if p := &c.Policies[i]; (PolicyRow{Policy: p}).ID() == id {
			return p
		}
	}
	return nil
}

// PolicyDetails is one policy, and why it wins or loses each queue that it matches.
type PolicyDetails struct {
	Table[PolicyMatch, cluster.QueueID]
}

// NewPolicyDetails makes an empty list.
func NewPolicyDetails() *PolicyDetails {
	return &PolicyDetails{Table[PolicyMatch, cluster.QueueID]{
		Key: func(m PolicyMatch) cluster.QueueID { return m.QueueID }, Search: func(m PolicyMatch) string { return m.Name },
		Empty: "Its pattern matches no queue.",
		Columns: []Column[PolicyMatch]{
			{Title: "QUEUE", Shrink: 18, Name: true, Cell: func(m PolicyMatch) Line { return Text(m.Name) }},
			{Title: "TYPE", Drop: 1, Cell: func(m PolicyMatch) Line { return Dim.Text(kind(m.Queue)) }},
			{Title: "RESULT", Cell: func(m PolicyMatch) Line { return standing(m.candidate().Standing) }},
			{Title: "WHY", Shrink: 36, Cell: func(m PolicyMatch) Line { return Text(m.candidate().Why) }},
		},
	}}
}

// View draws the policy over its queues.
func (v *PolicyDetails) View(c *Cluster, id PolicyID, size Size) []Line {
	p := c.policy(id)
	if p == nil {
		return []Line{Warn.Textf("The policy %s no longer exists.", id.Name)}
	}
	fields := policyFields(p, size.Width)
	return Stack(fields, v.Table.View(Size{size.Width, size.Height - len(fields) - 1}))
}
