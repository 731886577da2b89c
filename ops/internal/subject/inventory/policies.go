package inventory

import (
	"cmp"
	"context"
	"slices"
	"strconv"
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
	catalogue.List(resource.Resource[policy]{
		Name: "policies", Summary: "List policies and operator policies, and the queues that each wins",
		Parts: []cluster.Part{cluster.PartPolicies, cluster.PartQueues}, Rows: policies,
		Table: resource.Table[policy]{
			Order: "priority", Empty: "This cluster has no policies.", Details: policy.details,
			Search: func(p policy) string { return p.search },
			Ref: func(p policy) resource.Ref {
				return resource.Ref{Kind: resource.Policy, Vhost: p.Vhost, Name: p.Name, Row: strconv.FormatBool(p.Operator)}
			},
			Links: func(p policy) []resource.Link {
				request := command.Request("policy", "name", p.Name, "vhost", p.Vhost, "operator", strconv.FormatBool(p.Operator))
				return []resource.Link{{Key: resource.Open, Label: "its queues, and why", Request: request}, p.edit()}
			},
			Columns: []resource.Column[policy]{
				resource.Text("VHOST", text.Dim, func(p policy) string { return p.Vhost }).Shrinks(6),
				resource.Name("POLICY", func(p policy) string { return p.Name }),
				{Title: "KIND", Cell: policy.kind},
				resource.Text("PATTERN", text.Normal, func(p policy) string { return cmp.Or(p.Pattern, `""`) }).Shrinks(12),
				resource.Text("APPLIES TO", text.Dim, func(p policy) string { return p.ApplyTo }).Drops(1),
				resource.Figures("WINS", text.Number, func(p policy) cluster.Opt[int] { return cluster.Known(len(p.Queues)) }),
				resource.Figures("PRIO", text.Number, func(p policy) cluster.Opt[int] { return cluster.Known(p.Priority) }),
				{Title: "DEFINITION", Shrink: 20, Drop: 2, Cell: func(p policy) text.Line { return p.pairs }},
			},
		},
	})
	catalogue.Report[policyDetails](command.Spec{
		Name: "policy", Summary: "Show why a policy wins or loses each queue that it matches", Only: command.Console,
	})
}

type policy struct {
	Vhost      string        `json:"vhost"`
	Name       string        `json:"name"`
	Operator   bool          `json:"operator"`
	Mirroring  bool          `json:"mirroring"`
	Pattern    string        `json:"pattern"`
	ApplyTo    string        `json:"apply_to"`
	Priority   int           `json:"priority"`
	Definition cluster.Table `json:"definition"`
	// Queues are the names of those that the policy wins.
	Queues []string `json:"queues"`

	pairs  text.Line
	search string
}

func policyOf(p *cluster.Policy, wins []string) policy {
	row := policy{
		Vhost: p.Vhost, Name: p.Name, Operator: p.Operator, Mirroring: len(p.MirroringKeys()) > 0, Pattern: p.Pattern,
		ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition, Queues: append([]string{}, wins...),
		pairs: resource.Pairs(p.Definition),
	}
	row.search = strings.ToLower(strings.Join([]string{
		p.Vhost, p.Name, row.kind().String(), p.Pattern, p.ApplyTo, strconv.Itoa(p.Priority), row.pairs.String(),
	}, " "))
	return row
}

func (p policy) kind() text.Line {
	return text.JoinWith(", ", text.Accent.If(p.Operator, "operator"), text.Warn.If(p.Mirroring, "mirroring")).Or("policy")
}

func policies(d *cluster.Digest) []policy {
	wins, ordered := map[*cluster.Policy][]string{}, make([]*cluster.Policy, len(d.Policies))
	for i := range d.Queues {
		q := &d.Queues[i]
		applied := d.PolicySet.ForQueue(q.QueueID, q.Type)
		for _, winner := range []*cluster.Policy{applied.Policy, applied.Operator} {
			if winner != nil {
				wins[winner] = append(wins[winner], q.Name)
			}
		}
	}
	for i := range d.Policies {
		ordered[i] = &d.Policies[i]
	}
	slices.SortFunc(ordered, func(a, b *cluster.Policy) int {
		return cmp.Or(strings.Compare(a.Vhost, b.Vhost), strings.Compare(b.Kind(), a.Kind()),
			cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
	return slice.Map(ordered, func(p *cluster.Policy) policy { return policyOf(p, wins[p]) })
}

func (p policy) edit() resource.Link {
	flag := "policy"
	if p.Operator {
		flag = "operator-policy"
	}
	return resource.Link{
		Label: "set-policy", Help: "Change a limit, TTL or dead-lettering in this policy, for all its queues",
		Request: command.Request("set-policy", "queue", p.Name, "vhost", p.Vhost, flag, "true"),
	}
}

func (p policy) details() *resource.Report {
	r := &resource.Report{Title: p.Name}
	r.Field("Definition", p.pairs)
	r.Field("Wins", text.Plain(text.List(p.Queues, 6)))
	r.Field("Matches", text.Facts(text.Plain(cmp.Or(p.Pattern, `""`)),
		text.Dim.Textf("applies to %s · priority %d", p.ApplyTo, p.Priority)))
	return r.Field("Note", text.Warn.If(p.Mirroring, "It mirrors classic queues, which RabbitMQ 4 no longer does."))
}

type policyDetails struct {
	name, vhost string
	operator    bool
	catalogue.Memo
}

func (r *policyDetails) Params() []command.Param {
	return []command.Param{
		{Name: "name", Into: &r.name, Positional: true, Required: true, Help: "the policy"},
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Default: "/", Help: "the policy's vhost"},
		{Name: "operator", Into: &r.operator, Help: "it is an operator policy"},
	}
}

func (r *policyDetails) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	return r.Look(ctx, env, cluster.Want{Parts: []cluster.Part{cluster.PartPolicies, cluster.PartQueues}}, r.report)
}

// report lists the queues that the policy's pattern matches, those that it wins first.
func (r *policyDetails) report(d *cluster.Digest) (*resource.Report, error) {
	at := slices.IndexFunc(d.Policies, func(p cluster.Policy) bool {
		return p.Vhost == r.vhost && p.Name == r.name && p.Operator == r.operator
	})
	if at < 0 {
		return nil, plan.BadInput("vhost %q has no policy %q now", r.vhost, r.name)
	}
	p := &d.Policies[at]
	pattern, err := cluster.CompilePattern(p.Pattern)
	explain := explainer(d.PolicySet, p)
	var won, lost []matchedQueue
	for i := 0; i < len(d.Queues) && err == nil; i++ {
		q, matched := &d.Queues[i], false
		if q.Vhost == p.Vhost {
			matched, err = pattern.Match(q.Name)
		}
		if !matched {
			continue
		}
		applied := d.PolicySet.ForQueue(q.QueueID, q.Type)
		if row := (matchedQueue{q, explain(q, applied)}); applied.Policy == p || applied.Operator == p {
			won = append(won, row)
		} else {
			lost = append(lost, row)
		}
	}
	type row = matchedQueue
	report := policyOf(p, nil).details()
	report.List = resource.Table[row]{
		Title: "Queues that it matches",
		Details: func(q row) *resource.Report {
			return (&resource.Report{Title: q.Name}).Say(text.JoinWith(": ", standing(q.Standing), text.Plain(q.Why)))
		},
		Empty:  "Its pattern matches no queue.",
		Ref:    func(q row) resource.Ref { return resource.QueueRef(q.QueueID) },
		Search: func(q row) string { return strings.ToLower(q.Name) },
		Columns: []resource.Column[row]{
			resource.Name("QUEUE", func(q row) string { return q.Name }),
			resource.Text("TYPE", text.Dim, row.Kind).Drops(1),
			{Title: "RESULT", Cell: func(q row) text.Line { return standing(q.Standing) }},
			resource.Text("WHY", text.Normal, func(q row) string { return q.Why }).Shrinks(30).Drops(2),
		},
	}.Of(append(won, lost...))
	return report, err
}

// matchedQueue is a queue that a policy's pattern matches, with how the policy fares there.
type matchedQueue struct {
	*cluster.Queue
	*cluster.Candidate
}

// explainer takes a pass over the policies only once for all queues of a type that have the same winners and ties.
func explainer(set *cluster.PolicySet, p *cluster.Policy) func(*cluster.Queue, cluster.Applied) *cluster.Candidate {
	type contest struct {
		kind             cluster.QueueType
		policy, operator *cluster.Policy
		tied             string
	}
	known := map[contest]*cluster.Candidate{}
	return func(q *cluster.Queue, applied cluster.Applied) *cluster.Candidate {
		key := contest{kind: q.Type, policy: applied.Policy, operator: applied.Operator}
		for _, rival := range applied.Tied {
			key.tied += rival.Kind() + " " + rival.Name + "\x00"
		}
		if known[key] == nil {
			all := append(set.ExplainQueue(q.QueueID, q.Type), cluster.Candidate{Policy: p})
			known[key] = new(all[slices.IndexFunc(all, func(c cluster.Candidate) bool { return c.Policy == p })])
		}
		return known[key]
	}
}

func standing(s cluster.Standing) text.Line {
	switch s {
	case cluster.Wins:
		return text.Good.Text(string(s))
	case cluster.Outranked, cluster.OtherKind, cluster.NoMatch:
		return text.Dim.Text(string(s))
	default:
		return text.Warn.Text(string(s))
	}
}
