package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type fixRequest struct {
	Rule  string
	Vhost string   // empty is all
	Names []string // of policies, queues, vhosts or flags, as the findings name them; none is all
}

func (r *fixRequest) Params() []command.Param {
	return []command.Param{
		{Name: "rule", Into: &r.Rule, Positional: true, Required: true, Help: "one of " + strings.Join(fixable(), ", ")},
		{Name: "vhost", Short: "p", Into: &r.Vhost, Kind: command.Vhost, Help: "only in this vhost"},
		{Name: "name", Into: &r.Names, Shape: "NAME",
			Help: "only this policy, queue, vhost or feature flag; may be repeated"},
	}
}

func (r *fixRequest) picks(vhost, name string) bool {
	return (r.Vhost == "" || r.Vhost == vhost) && (len(r.Names) == 0 || slices.Contains(r.Names, name))
}

type remedy struct {
	title string
	needs []cluster.Part
	about Kind // what fixRequest.Names name
	plan  func(*plan.Plan, *cluster.Snapshot, fixRequest)
}

var (
	fixQueueParts  = []cluster.Part{cluster.PartOverview, cluster.PartVhosts, cluster.PartQueues}
	fixPolicyParts = append(slices.Clip(fixQueueParts), cluster.PartPolicies, cluster.PartExchanges)
	fixFlagParts   = []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartFeatureFlags}
	fixStoreParts  = append(slices.Clip(fixFlagParts), cluster.PartExchanges)

	// remedies are by the id of their rule.
	remedies = map[string]remedy{
		"P1": {"Strip mirroring keys from policies", fixPolicyParts, AboutPolicy, stripMirroring},
		"D1": {"Give quorum queues a dead-letter queue", fixPolicyParts, AboutQueue, addDeadLettering},
		"T1": {"Make quorum the default queue type", fixQueueParts, AboutVhost, defaultToQuorum},
		"M5": {"Synchronise mirrors", fixQueueParts, AboutQueue, synchronise},
		"U1": {"Enable the stable feature flags", fixFlagParts, AboutFlag, enableFlags},
		"U4": {"Switch the metadata store to Khepri", fixStoreParts, AboutFlag, enableKhepri},
	}
)

func fixable() []string {
	ids := slice.Map(Rules(), func(r Rule) string { return r.ID })
	return slice.Filter(ids, func(id string) bool { return remedies[id].plan != nil })
}

func (r *fixRequest) remedy() (remedy, error) {
	rule, exists := findRule(r.Rule)
	found, planned := remedies[rule.ID]
	switch {
	case !exists:
		return found, plan.BadInput("there is no rule %q; warren can fix %s", r.Rule, text.List(fixable(), 9))
	case !planned:
		return found, plan.BadInput("no plan can fix %s (%s). %s", rule.ID, rule.Title, rule.Fix)
	}
	return found, nil
}

func (r *fixRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	remedy, err := r.remedy()
	if err != nil {
		return plan.Observation{}, err
	}
	// The policies also tell whose broker it is, and only an administrator may list the users.
	parts := append(slices.Clip(remedy.needs), cluster.PartPolicies)
	if remedy.about == AboutPolicy {
		parts = append(parts, cluster.PartUsers)
	}
	want := cluster.Want{Parts: parts}
	if remedy.about != AboutFlag { // flags belong to the whole cluster
		want.Vhost = r.Vhost
	}
	return clusters.Main(ctx, want)
}

// Plan has no steps when no finding is left.
func (r *fixRequest) Plan(o plan.Observation) (plan.Plan, error) {
	remedy, err := r.remedy()
	if err != nil {
		return plan.Plan{}, err
	}
	s := o.Main().Snapshot
	p := plan.Plan{Title: remedy.title + " on " + s.Context}
	if !p.Require(s, remedy.needs...) {
		return p, nil
	}
	if err := plan.CheckVhost(s, r.Vhost); err != nil {
		return plan.Plan{}, err
	}
	for _, name := range r.Names {
		if !r.exists(s, remedy.about, name) {
			return plan.Plan{}, plan.BadInput("%s has no %s %q; `warren audit` names what each finding is about",
				s.Context, remedy.about, name)
		}
	}
	remedy.plan(&p, s, *r)
	return p, nil
}

func (r *fixRequest) exists(s *cluster.Snapshot, kind Kind, name string) bool {
	switch kind {
	case AboutQueue:
		return slices.ContainsFunc(s.Queues, func(q cluster.Queue) bool { return q.Name == name && r.picks(q.Vhost, name) })
	case AboutVhost:
		return s.HasVhost(name)
	case AboutFlag:
		return slices.ContainsFunc(s.FeatureFlags, func(f cluster.FeatureFlag) bool { return f.Name == name })
	}
	return true // a policy that this fix emptied is gone, and repeating a finished command must succeed
}

// flagOrPass adds check if it has objects, and else passes it with the given words.
func flagOrPass(p *plan.Plan, check plan.Check, passed string) {
	if len(check.Objects) > 0 {
		p.Check(check)
	} else {
		p.Pass(check.ID, "%s", passed)
	}
}
