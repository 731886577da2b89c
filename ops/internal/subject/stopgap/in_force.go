package stopgap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// checkInForce blocks a setting that the policy would have, and the queue would not go by.
func (r *policyRequest) checkInForce(p *plan.Plan, v *preview, settings cluster.Table) {
	var void []plan.Object
	for i := range v.Queues {
		q := &v.Queues[i]
		if q.Vhost != r.target.Vhost || !r.ofPolicy() && q.Name != r.target.Name && !slices.Contains(r.also, q.Name) {
			continue
		}
		applied := v.after.ForQueue(q.QueueID, q.Type)
		own, other := applied.Policy, applied.Operator
		if r.operator {
			own, other = other, own
		}
		if r.ofPolicy() && (own == nil || own.ID() != r.policyID()) {
			continue
		}
		var reasons []string
		for _, name := range slice.Keys(settings) {
			if why := whyVoid(q, applied.Definition, other, settings, name, v.Overview.Version); why != "" {
				reasons = append(reasons, why)
			}
		}
		if reasons != nil {
			void = append(void, plan.About(q.QueueID, "%s", strings.Join(reasons, "; ")))
		}
	}
	remedy := "--operator-policy edits an operator policy"
	if v.Overview.OperatorPoliciesLocked {
		remedy = "only the broker's provider can change an operator policy"
	}
	p.Flag(plan.Check{
		ID: "not-in-force", Verdict: plan.Block,
		Summary: text.CountVerb(len(void), "queue", "would", "would") + " not go by the new value",
		Remedy:  "an argument changes only when its queue is declared anew; " + remedy,
	}, void)
}

// whyVoid says what keeps one setting from taking effect on a queue with that effective definition, or is "".
// other is the operator policy where a policy is changed, and the reverse.
func whyVoid(
	q *cluster.Queue, definition cluster.Table, other *cluster.Policy, settings cluster.Table, name string,
	v cluster.Version,
) string {
	argument, set := "x-"+name, settings[name] != nil
	with := cluster.SettingsOf(q.Type, q.Arguments, definition, v)
	outranks := with != cluster.SettingsOf(q.Type, q.Arguments.Without(argument), definition, v)
	switch name { // Settings lacks these
	case consumerTimeout:
		outranks = !set || q.Arguments.Int(argument).Value < definition.Int(name).Value
	case maxAge, segmentSize:
		outranks = !set
	}
	switch asked := (cluster.Table{name: settings[name]}); {
	case outranks && q.Arguments.Has(argument):
		return fmt.Sprintf("its argument %s=%s outranks a policy", argument,
			showArgument(q, name))
	case other != nil && (set || other.Operator) && !asked.Equal(cluster.Table{name: definition[name]}):
		return fmt.Sprintf("%s %s holds %s at %s", other.Kind(), other.Name, name, show(definition, name))
	case !set:
	case whyNoEffect(q.Type, name, v) != "":
		return whyNoEffect(q.Type, name, v)
	case (name == retryMin || name == retryMax) && !with.Retry.On():
		return "a delay needs " + retryType + " and " + retryMin
	case name == overflow && with.Overflow != settings[name]:
		return "a quorum queue takes reject-publish-dlx as drop-head"
	case name == deadKey && !with.DeadLetterExchange.Known:
		return "a dead-letter key needs a dead-letter-exchange"
	case name == deadStrategy && settings[name] == "at-least-once" && !with.AtLeastOnce:
		return "at-least-once needs overflow=reject-publish and a dead-letter-exchange"
	}
	return ""
}
