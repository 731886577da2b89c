package audit

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Fix names a rule, and narrows which of its findings to fix.
type Fix struct {
	Rule  string
	Vhost string   // empty is all
	Names []string // of policies, queues, vhosts or flags, as the findings name them; none is all
}

func (r Fix) picks(vhost, name string) bool {
	return (r.Vhost == "" || r.Vhost == vhost) && (len(r.Names) == 0 || slices.Contains(r.Names, name))
}

// remedy is how `warren fix` deals with a rule's findings.
type remedy struct {
	title string
	needs []cluster.Part
	// names lists what Fix.Names may hold, and noun says what they are.
	noun  Kind
	names func(*cluster.Snapshot, Fix) []string
	plan  func(*plan.Plan, *cluster.Snapshot, Fix)
}

var (
	fixQueueParts  = []cluster.Part{cluster.PartOverview, cluster.PartVhosts, cluster.PartQueues}
	fixPolicyParts = append(slices.Clip(fixQueueParts), cluster.PartPolicies, cluster.PartExchanges)
	fixFlagParts   = []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartFeatureFlags}

	// remedies are by the id of their rule.
	remedies = map[string]remedy{
		"P1": {"Strip mirroring keys from policies", fixPolicyParts, AboutPolicy, nil, stripMirroring},
		"D1": {"Give quorum queues a dead-letter queue", fixPolicyParts, AboutQueue, queueNames, addDeadLettering},
		"T1": {"Make quorum the default queue type", fixQueueParts, AboutVhost, vhostNames, defaultToQuorum},
		"M5": {"Synchronise mirrors", fixQueueParts, AboutQueue, queueNames, synchronise},
		"U1": {"Enable the stable feature flags", fixFlagParts, AboutFlag, flagNames, enableFlags},
		"U4": {"Switch the metadata store to Khepri", fixFlagParts, AboutFlag, flagNames, enableKhepri},
	}
)

// FixTitle says what fixing a rule does, or is empty when nothing can.
func FixTitle(rule string) string { return remedies[rule].title }

// Fixable are the ids of the rules that have a remedy.
func Fixable() (ids []string) {
	for _, rule := range Rules() {
		if FixTitle(rule.ID) != "" {
			ids = append(ids, rule.ID)
		}
	}
	return ids
}

func (r Fix) remedy() (remedy, error) {
	rule, exists := FindRule(r.Rule)
	found, fixable := remedies[rule.ID]
	switch {
	case !exists:
		return found, plan.BadInput("there is no rule %q; warren can fix %s", r.Rule, text.List(Fixable(), 9))
	case !fixable:
		return found, plan.BadInput("no plan can fix %s (%s). %s", rule.ID, rule.Title, rule.Fix)
	}
	return found, nil
}

// Want is what Plan needs to see.
func (r Fix) Want() (cluster.Want, error) {
	remedy, err := r.remedy()
	return cluster.Want{Parts: remedy.needs, Vhost: r.Vhost}, err
}

// Plan plans the remedy for a rule's findings. With none left, the plan has no steps.
func (r Fix) Plan(o plan.Observation) (plan.Plan, error) {
	remedy, err := r.remedy()
	if err != nil {
		return plan.Plan{}, err
	}
	s := o.Main().Snapshot
	p := plan.Plan{Title: remedy.title + " on " + s.Context}
	if !p.Require(s, remedy.needs...) {
		return p, nil
	}
	if err := CheckVhost(s, r.Vhost); err != nil {
		return plan.Plan{}, err
	}
	// A policy that this fix emptied is gone, and repeating a finished command must succeed.
	if remedy.names != nil {
		known := remedy.names(s, r)
		for _, name := range r.Names {
			if !slices.Contains(known, name) {
				return plan.Plan{}, plan.BadInput("%s has no %s %q; `warren audit` names what each finding is about",
					s.Context, remedy.noun, name)
			}
		}
	}
	remedy.plan(&p, s, r)
	return p, nil
}

func queueNames(s *cluster.Snapshot, r Fix) (names []string) {
	for i := range s.Queues {
		if q := &s.Queues[i]; r.picks(q.Vhost, q.Name) {
			names = append(names, q.Name)
		}
	}
	return names
}

func vhostNames(s *cluster.Snapshot, _ Fix) []string { return s.VhostNames() }

func flagNames(s *cluster.Snapshot, _ Fix) (names []string) {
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
func queuesThat(objects []plan.Object, one, many string) string {
	return text.Count(len(objects), "queue") + " " + text.Agree(len(objects), one, many)
}
