// Package fix plans the remedies for audit findings that a running broker allows.
package fix

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Request names a rule, and narrows which of its findings to fix.
type Request struct {
	Rule  string
	Vhost string   // empty is all
	Names []string // of policies, queues, vhosts or flags, as the findings name them; none is all
}

func (r Request) picks(vhost, name string) bool {
	return (r.Vhost == "" || r.Vhost == vhost) && (len(r.Names) == 0 || slices.Contains(r.Names, name))
}

type remedy struct {
	title string
	needs []cluster.Part
	// names lists what Request.Names may hold, and noun says what they are.
	noun  string
	names func(*cluster.Snapshot, Request) []string
	plan  func(*plan.Plan, *cluster.Snapshot, Request)
}

func remedies() map[string]remedy {
	topology := []cluster.Part{cluster.PartOverview, cluster.PartVhosts, cluster.PartQueues, cluster.PartPolicies, cluster.PartExchanges}
	flags := []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartFeatureFlags}
	queues := []cluster.Part{cluster.PartOverview, cluster.PartVhosts, cluster.PartQueues}
	return map[string]remedy{
		"P1": {"Strip mirroring keys from policies", topology, "policy", nil, stripMirroring},
		"D1": {"Give quorum queues a dead-letter queue", topology, "queue", queueNames, addDeadLettering},
		"T1": {"Make quorum the default queue type", queues, "vhost", vhostNames, defaultToQuorum},
		"M5": {"Synchronise mirrors", queues, "queue", queueNames, synchronise},
		"U1": {"Enable the stable feature flags", flags, "feature flag", flagNames, enableFlags},
		"U4": {"Switch the metadata store to Khepri", flags, "feature flag", flagNames, enableKhepri},
	}
}

// Title says what fixing a rule does, or is empty when nothing can.
func Title(rule string) string { return remedies()[strings.ToUpper(rule)].title }

func find(id string) (remedy, error) {
	if r, ok := remedies()[strings.ToUpper(id)]; ok {
		return r, nil
	}
	if rule, ok := audit.FindRule(id); ok {
		return remedy{}, plan.BadInput("no plan can fix %s (%s). %s", rule.ID, rule.Title, rule.Fix)
	}
	return remedy{}, plan.BadInput("there is no rule %q; warren can fix %s", id, text.List(Rules(), 9))
}

// Rules are the ids of the rules that have a remedy.
func Rules() (ids []string) {
	for _, rule := range audit.Rules() {
		if rule.Fixable {
			ids = append(ids, rule.ID)
		}
	}
	return ids
}

// Want is what Plan needs to see.
func Want(r Request) (cluster.Want, error) {
	remedy, err := find(r.Rule)
	return cluster.Want{Parts: remedy.needs, Vhost: r.Vhost}, err
}

// Plan plans the remedy for a rule's findings. With none left, the plan has no steps.
func Plan(o plan.Observation, r Request) (plan.Plan, error) {
	remedy, err := find(r.Rule)
	if err != nil {
		return plan.Plan{}, err
	}
	s := o.Main().Snapshot
	p := plan.Plan{Title: remedy.title + " on " + s.Context}
	if !p.Require(s, remedy.needs...) {
		return p, nil
	}
	if err := audit.CheckVhost(s, r.Vhost); err != nil {
		return plan.Plan{}, err
	}
	// A policy that this fix emptied is gone, and repeating a finished command must succeed.
	if remedy.names != nil {
		known := remedy.names(s, r)
		for _, name := range r.Names {
			if !slices.Contains(known, name) {
				return plan.Plan{}, plan.BadInput("%s has no %s %q; `warren audit` names what each finding is about", s.Context, remedy.noun, name)
			}
		}
	}
	remedy.plan(&p, s, r)
	return p, nil
}

func queueNames(s *cluster.Snapshot, r Request) (names []string) {
	for i := range s.Queues {
		if q := &s.Queues[i]; r.picks(q.Vhost, q.Name) {
			names = append(names, q.Name)
		}
	}
	return names
}

func vhostNames(s *cluster.Snapshot, _ Request) []string { return s.VhostNames() }

func flagNames(s *cluster.Snapshot, _ Request) (names []string) {
	for _, f := range s.FeatureFlags {
		names = append(names, f.Name)
	}
	return names
}

// judge adds check if it has objects, and else passes it with the given words.
func judge(p *plan.Plan, check plan.Check, passed string) {
	if len(check.Objects) > 0 {
		p.Check(check)
	} else if passed != "" {
		p.Pass(check.ID, "%s", passed)
	}
}

// queues words a count of queues with a verb that agrees.
func queues(objects []plan.Object, one, many string) string {
	return text.Count(len(objects), "queue") + " " + text.Agree(len(objects), one, many)
}
