package cluster

import (
	"cmp"
	"slices"
	"sync"
)

// PolicySet answers which policies apply to a queue or exchange, as a broker of
// one version would. Compile it once and ask it often; it is safe for concurrent use.
type PolicySet struct {
	version Version
	vhosts  map[string]vhostPolicies
	merged  sync.Map // [2]*Policy to Table
}

// vhostPolicies are ranked, the highest priority first.
type vhostPolicies struct{ regular, operator []compiledPolicy }

type compiledPolicy struct {
	*Policy
	pattern *Pattern // nil when err is set
	err     error
	needs   trigrams
	fits    [exchangeTarget + 1]bool
}

// target is what a policy can apply to: an index of targetTypes, or exchanges.
type target int

var targetTypes = [...]QueueType{Classic, Quorum, Stream, "plugin"}

const (
	pluginTarget   = target(len(targetTypes) - 1) // a queue type that a plugin brings
	exchangeTarget = target(len(targetTypes))
)

func targetOf(t QueueType) target {
	if i := slices.Index(targetTypes[:], cmp.Or(t, Classic)); i >= 0 {
		return target(i)
	}
	return pluginTarget
}

// CompilePolicies prepares policies and operator policies for a broker version; an
// unknown one counts as the newest. Results point into policies, which must not change.
func CompilePolicies(policies []Policy, v Version) *PolicySet {
	set := &PolicySet{version: v, vhosts: map[string]vhostPolicies{}}
	patterns := map[string]compiledPolicy{}
	for i := range policies {
		p := &policies[i]
		c, seen := patterns[p.Pattern]
		if !seen {
			if c.pattern, c.err = CompilePattern(p.Pattern); c.err == nil {
				c.needs = c.pattern.needs.trigrams()
			}
			patterns[p.Pattern] = c
		}
		c.Policy = p
		for s, t := range targetTypes {
			c.fits[s] = p.Covers(t) && p.Definition.Among(t.UnsupportedKeys(v)) == nil
		}
		c.fits[exchangeTarget] = p.ApplyTo == "" || p.ApplyTo == "all" || p.ApplyTo == "exchanges"
		vhost := set.vhosts[p.Vhost]
		if p.Operator {
			vhost.operator = append(vhost.operator, c)
		} else {
			vhost.regular = append(vhost.regular, c)
		}
		set.vhosts[p.Vhost] = vhost
	}
	for _, vhost := range set.vhosts {
		slices.SortFunc(vhost.regular, byRank)
		slices.SortFunc(vhost.operator, byRank)
	}
	return set
}

func byRank(a, b compiledPolicy) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
}

// CompilePolicies prepares the snapshot's policies for its own version. Keep the result.
func (s *Snapshot) CompilePolicies() *PolicySet {
	return CompilePolicies(s.Policies, s.Overview.Version)
}

func (s *PolicySet) Version() Version { return s.version }

// Applied is what policies do to one queue or exchange.
type Applied struct {
	Policy   *Policy // nil when none applies
	Operator *Policy
	// Definition is the two merged. It is shared: clone it before changing it.
	Definition Table
	// Tied match at a winner's priority. The broker may pick any; warren shows the first by name.
	Tied []*Policy
	// Undecided would win or tie if they matched, and their patterns could not be evaluated.
	Undecided []*Policy
}

// Certain reports whether the broker must come to the same result.
func (a Applied) Certain() bool { return len(a.Tied)+len(a.Undecided) == 0 }

// Tie is the first policy that ties, with the winner of its kind; both are nil without a tie.
func (a Applied) Tie() (winner, rival *Policy) {
	switch {
	case len(a.Tied) == 0:
		return nil, nil
	case a.Tied[0].Operator:
		return a.Operator, a.Tied[0]
	}
	return a.Policy, a.Tied[0]
}

// With is what would apply if p outranked every other policy of its kind.
func (a Applied) With(p *Policy) Applied {
	sameKind := func(other *Policy) bool { return other.Operator == p.Operator }
	a.Tied = slices.DeleteFunc(slices.Clone(a.Tied), sameKind)
	a.Undecided = slices.DeleteFunc(slices.Clone(a.Undecided), sameKind)
	if p.Operator {
		a.Operator = p
	} else {
		a.Policy = p
	}
	a.Definition = p.Definition
	if a.Policy != nil && a.Operator != nil {
		a.Definition = mergeDefinitions(a.Policy.Definition, a.Operator.Definition)
	}
	return a
}

// Possible lists Definition, and what it would be if any one tied or undecided policy won.
func (a Applied) Possible() []Table {
	possible := []Table{a.Definition}
	for _, rival := range slices.Concat(a.Tied, a.Undecided) {
		possible = append(possible, a.With(rival).Definition)
	}
	return possible
}

func (a Applied) PolicyName() string {
	if a.Policy == nil {
		return ""
	}
	return a.Policy.Name
}

func (a Applied) OperatorName() string {
	if a.Operator == nil {
		return ""
	}
	return a.Operator.Name
}

// ForQueue finds what applies to a queue, were it of type t. The queue need not exist.
func (s *PolicySet) ForQueue(id QueueID, t QueueType) Applied {
	return s.apply(id.Vhost, id.Name, targetOf(t))
}

func (s *PolicySet) ForExchange(vhost, name string) Applied {
	return s.apply(vhost, name, exchangeTarget)
}

// Mirrors reports whether the policies that apply to q ask for it to be mirrored, on a version that can.
func (s *PolicySet) Mirrors(q *Queue) bool {
	can := cmp.Or(q.Type, Classic) == Classic && !q.Exclusive && !s.version.AtLeast(4, 0, 0)
	return can && s.ForQueue(q.QueueID, Classic).Definition.Has("ha-mode")
}

func (s *PolicySet) apply(vhost, name string, to target) (a Applied) {
	policies, ok := s.vhosts[vhost]
	if !ok {
		return a
	}
	name = bytesAsRunes(name)
	a.Policy = a.choose(policies.regular, name, to)
	a.Operator = a.choose(policies.operator, name, to)
	a.Definition = s.definition(a.Policy, a.Operator)
	return a
}

func (a *Applied) choose(ranked []compiledPolicy, name string, to target) (winner *Policy) {
	if len(ranked) == 0 {
		return nil
	}
	var has trigrams
	has.add(name)
	for i := range ranked {
		c := &ranked[i]
		if winner != nil && c.Priority < winner.Priority {
			break
		}
		if !c.fits[to] || has.lacks(c.needs) {
			continue
		}
		switch matched, err := c.match(name); {
		case err != nil:
			a.Undecided = append(a.Undecided, c.Policy)
		case matched && winner == nil:
			winner = c.Policy
		case matched:
			a.Tied = append(a.Tied, c.Policy)
		}
	}
	return winner
}

func (c *compiledPolicy) match(widened string) (bool, error) {
	if c.err != nil {
		return false, c.err
	}
	return c.pattern.matchWidened(widened)
}

func (s *PolicySet) definition(user, operator *Policy) Table {
	switch {
	case user == nil && operator == nil:
		return nil
	case operator == nil:
		return user.Definition
	case user == nil:
		return operator.Definition
	}
	pair := [2]*Policy{user, operator}
	merged, ok := s.merged.Load(pair)
	if !ok {
		merged, _ = s.merged.LoadOrStore(pair, mergeDefinitions(user.Definition, operator.Definition))
	}
	table, _ := merged.(Table)
	return table
}
