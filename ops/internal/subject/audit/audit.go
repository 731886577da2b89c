// Package audit finds what a move to quorum queues and a later RabbitMQ will
// break. It is a pure function of a Snapshot, read from a cluster or from a file.
package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type Options struct {
	// Target is the version being moved to; unset, it is defaultTarget. Patch 0 stands for a whole series.
	Target cluster.Version
	// All takes every eligible classic queue to be moving to a quorum queue, not only the mirrored ones.
	// What would break a queue that is not moving is a warning, not a block.
	All bool
	// Queues, if set, picks the classic queues that are moving instead.
	Queues func(*cluster.Queue) bool
	// Vhost narrows the findings about queues, policies and clients. Empty is all.
	Vhost string
	// Ignore are ids of rules to leave out. They are listed as not checked.
	Ignore []string
	// Full gives a finding to each defect that only may apply, and to each grave security advisory.
	Full bool

	file *definitions.File // that the snapshot was read from, if it was
}

// Parts are what an audit of a live cluster reads. Any that is missing leaves its rules not checked.
func Parts() []cluster.Part {
	return []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies, cluster.PartVhosts,
		cluster.PartConsumers, cluster.PartChannels, cluster.PartConnections, cluster.PartFeatureFlags,
		cluster.PartExchanges, cluster.PartBindings,
	}
}

// auditor is one audit under way.
type auditor struct {
	Options
	*cluster.Snapshot
	// version is the running one or, for a file that names none, the one assumed.
	version   cluster.Version
	now, then *cluster.PolicySet // the present policies, read by the running and the target version
	queues    []queueFacts
	vhosts    map[string]cluster.Vhost
	clients   *clients

	rule    *Rule
	groupOf map[groupKey]int // index in result.Groups
	result  *Result
	// possible are the ids of the defects that only may apply.
	possible []string
}

type groupKey struct {
	rule, summary, fix string
	severity           Severity
	kind               Kind
}

func Run(s *cluster.Snapshot, o Options) *Result {
	o.Target = cmp.Or(o.Target, defaultTarget(s.Overview.Version))
	a := &auditor{Options: o, Snapshot: s, version: definitions.Assumed(s, o.Target), groupOf: map[groupKey]int{}}
	_, live := s.Readings[cluster.PartOverview]
	a.result = &Result{
		Source: s.Context, Version: s.Overview.Version, Target: o.Target, live: live, vhost: o.Vhost,
		MirroringPolicies: []cluster.PolicyID{}, NotChecked: []NotChecked{},
		Advisories: Advisories{advisoriesDate, recommended()},
	}
	a.prepare()
	for _, rule := range Rules() {
		a.apply(&rule)
	}
	a.foldPossible()
	a.rule = &Rule{ID: "all"}
	if newest := series[len(series)-1]; seriesOf(a.Target).Compare(newest) > 0 {

		a.skip("what came after "+Series(newest), "RabbitMQ "+Series(a.Target)+" is newer than this warren knows")
	}
	if a.SeesOnlyOwn() && a.Vhost == "" {

		a.skip("other vhosts", "the user "+a.User+" sees only its own vhosts; audit as an administrator")
	} else if a.Unlisted() != "" && a.Vhost == "" {

		a.skip("other vhosts", "the "+a.Unlisted()+"; audit as an administrator")
	}
	slices.SortStableFunc(a.result.Groups, func(x, y Group) int { return x.Severity.rank() - y.Severity.rank() })
	a.summarise()
	a.result.Route = a.route()
	return a.result
}

// RunFile also judges the way the file is written.
func RunFile(f *definitions.File, o Options) *Result {
	o.file = f
	return Run(f.Snapshot, o)
}

func (a *auditor) inScope(vhost string) bool { return a.Vhost == "" || a.Vhost == vhost }

func (a *auditor) apply(rule *Rule) {
	a.rule = rule
	if rule.applies != nil && !rule.applies(a) {
		return
	}
	if slices.ContainsFunc(a.Ignore, func(id string) bool { return strings.EqualFold(id, rule.ID) }) {
		a.skip(rule.Title, "left out on request")
		return
	}
	if !a.needs(rule.Title, rule.needs...) {
		return
	}
	if rule.cluster != nil {
		rule.cluster(a)
	}
	for i := 0; rule.policy != nil && i < len(a.Policies); i++ {
		if p := &a.Policies[i]; a.inScope(p.Vhost) {
			rule.policy(a, p)
		}
	}
	for i := 0; rule.queue != nil && i < len(a.queues); i++ {
		rule.queue(a, &a.queues[i])
	}
}

// needs reports whether the parts were read, and lists what as not checked if they were not.
func (a *auditor) needs(what string, parts ...cluster.Part) bool {
	for _, part := range parts {
		if part == partEffective {
			if part = cluster.PartPolicies; a.Has(cluster.PartQueueStats) {
				continue
			}
		}
		switch reading := a.Readings[part]; {
		case a.SeesOnlyOwn() && (part == cluster.PartChannels || part == cluster.PartConnections):
			a.skip(what, fmt.Sprintf("the user %s sees only its own %s; audit as an administrator", a.User, part))
		case a.Has(part):
			continue
		case reading.Denied:
			a.skip(what, fmt.Sprintf("the user %s may not read %s; audit as an administrator", a.User, part))
		case reading.Error != "":
			a.skip(what, fmt.Sprintf("%s could not be read: %s", part, reading.Error))
		case a.result.live:
			a.skip(what, fmt.Sprintf("%s were not read", part))
		default:
			a.skip(what, "not in a definitions file; audit the live cluster")
		}
		return false
	}
	return true
}

func (a *auditor) skip(what, reason string) {
	a.result.NotChecked = append(a.result.NotChecked, NotChecked{a.rule.ID, what, reason})
}

func (a *auditor) add(kind Kind, vhost, name string, i issue) {
	i.fix = cmp.Or(i.fix, a.rule.Fix)
	key := groupKey{a.rule.ID, i.summary, i.fix, i.severity, kind}
	at, seen := a.groupOf[key]
	if !seen {
		at, a.groupOf[key] = len(a.result.Groups), len(a.result.Groups)
		a.result.Groups = append(a.result.Groups, Group{
			Rule: a.rule.ID, Severity: i.severity, Kind: kind, Summary: i.summary, Fix: i.fix,
			Fixable: remedies[a.rule.ID].plan != nil && !i.manual,
		})
	}
	g := &a.result.Groups[at]
	f := Finding{g.Rule, g.Severity, kind, vhost, name, g.Summary, g.Fix, i.client, i.detail}
	if i.client != nil {
		f.Detail = i.client.String()
	}
	if f.Detail != "" {
		f.Message += " (" + f.Detail + ")"
	}
	if len(g.Findings) == cap(g.Findings) { // append grows a long list by a quarter, and so allocates five times its size
		g.Findings = slices.Grow(g.Findings, len(g.Findings))
	}
	g.Findings = append(g.Findings, f)
}

func (a *auditor) onQueue(q *queueFacts, i issue) {
	a.add(AboutQueue, q.Vhost, q.Name, i)
	if !slices.Contains(q.result.Rules, a.rule.ID) {
		q.result.Rules = append(q.result.Rules, a.rule.ID)
	}
	if i.verdict != "" && q.candidate && q.result.Verdict != NeedsClient {
		q.result.Verdict = i.verdict
	}
}

func (a *auditor) onPolicy(p *cluster.Policy, i issue) {
	if a.result.live && definitions.OfProvider(a.Snapshot, p) { // in a file anyone can change it
		i = i.ofProvider()
	}
	a.add(Kind(p.Kind()), p.Vhost, p.Name, i)
}

func (a *auditor) onCluster(i issue) { a.add(AboutCluster, "", "", i) }

func (a *auditor) summarise() {
	s := Summary{Queues: len(a.queues), Verdicts: map[Verdict]int{}}
	for _, q := range a.result.Queues {
		s.Verdicts[q.Verdict]++
		if q.Mirrored {
			s.Mirrored++
		}
	}
	s.Exchanges = slice.Count(a.Exchanges, func(x cluster.Exchange) bool { return a.inScope(x.Vhost) })
	s.Bindings = slice.Count(a.Bindings, func(b cluster.Binding) bool { return a.inScope(b.Vhost) })
	s.Policies = slice.Count(a.Policies, func(p cluster.Policy) bool { return a.inScope(p.Vhost) })
	totals := map[Severity]*int{Block: &s.Block, Warn: &s.Warn, Info: &s.Info}
	for _, g := range a.result.Groups {
		*totals[g.Severity] += len(g.Findings)
	}
	for _, p := range a.Policies {
		if a.inScope(p.Vhost) && p.MirroringKeys() != nil {
			a.result.MirroringPolicies = append(a.result.MirroringPolicies, p.ID())
		}
	}
	a.result.Summary = s
}

func list(items []string) string { return text.List(items, 6) }
