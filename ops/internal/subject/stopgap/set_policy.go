package stopgap

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// policyPrefix starts the name of the policy that a queue gets to itself.
const policyPrefix = cluster.RecordPrefix + "stopgap."

// filler keeps a policy from being empty, which the broker refuses. No queue reads it.
const filler = "alternate-exchange"

type policyRequest struct {
	target           cluster.QueueID
	also, words      []string
	policy, operator bool
	lasts            cluster.Opt[time.Duration]
}

func (r *policyRequest) Params() []command.Param {
	params := command.QueueArg(&r.target,
		command.Param{Name: "setting", Into: &r.words, Positional: true, Required: true,
			Help: "KEY=VALUE, or KEY= to remove it"},
		forParam(&r.lasts),
		command.Param{Name: "also", Into: &r.also, Kind: command.Queue, Help: "a further queue of the vhost; repeat it"},
		command.Param{Name: "policy", Into: &r.policy, Help: "QUEUE names a policy: edit that, for all its queues"},
		command.Param{Name: "operator-policy", Into: &r.operator, Help: "QUEUE names an operator policy"})
	params[0].Help = "the queue or, with --policy, the policy"
	return params
}

func (r *policyRequest) ofPolicy() bool { return r.policy || r.operator }

func (r *policyRequest) policyID() cluster.PolicyID {
	return cluster.PolicyID{Vhost: r.target.Vhost, Name: r.target.Name, Operator: r.operator}
}

func (r *policyRequest) queues() []cluster.QueueID {
	if r.ofPolicy() {
		return nil
	}
	return slice.Map(slice.Distinct(r.also, []string{r.target.Name}), func(name string) cluster.QueueID {
		return cluster.QueueID{Vhost: r.target.Vhost, Name: name}
	})
}

func (r *policyRequest) Observe(ctx context.Context, c *observe.Clusters) (o plan.Observation, err error) {
	if _, err := r.settings(cluster.Version{}); err != nil {
		return o, err
	}
	if o, err = c.Main(ctx, cluster.Want{Parts: policyParts, Details: r.queues()}); err != nil ||
		!o.Main().Has(policyParts...) {
		return o, err
	}
	edits, err := r.edits(&plan.Plan{}, o)
	if err != nil {
		return o, err
	}
	return o, deepenSide(ctx, c, o, edits)
}

// settings are those that were typed, as this version takes them.
func (r *policyRequest) settings(v cluster.Version) (cluster.Table, error) {
	settings, err := parseSettings(r.words)
	switch {
	case err != nil:
		return nil, err
	case r.ofPolicy() && len(r.also) > 0:
		return nil, plan.BadInput("--also names queues, and a policy is edited by itself; leave it out")
	}
	for _, name := range slice.Keys(settings) {
		if k, _ := findKey(name); r.operator && !k.operator {
			return nil, plan.BadInput("an operator policy cannot have %s; set it in a policy", name)
		}
	}
	// 3.x refuses -1, and has no limit unless one is set.
	if settings.Int(deliveryLimit).Value < 0 && v.Major == 3 {
		settings[deliveryLimit] = nil
	}
	return settings, checkLasts(r.lasts)
}

func (r *policyRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: fmt.Sprintf("Change %s on %s", r.subject(), side.Context)}
	if !p.Require(side.Snapshot, policyParts...) {
		return p, nil
	}
	edits, err := r.edits(&p, o)
	if err != nil || slices.ContainsFunc(p.Blocks(), func(c plan.Check) bool { return c.Final }) {
		return p, err
	}
	settings, _ := r.settings(side.Overview.Version) // edits has checked them
	view := newView(side.Snapshot, edits)
	r.checkInForce(&p, view, settings)
	if edits = slice.Filter(edits, func(e edit) bool { return !e.idle() }); len(edits) == 0 {
		p.Note("The policies have these values already.")
		return p, nil
	}
	view.judge(&p)
	r.offerRejecting(&p, view, settings)
	if !r.ofPolicy() {
		noteOverlays(&p, view, edits)
	}
	noteRecord(&p, o, edits[0].Record, r.lasts)
	p.Then("Set", r.subject(), policyStep(edits))
	return p, nil
}

// offerRejecting gives the block for a limit that drops messages the way to have the limit without the loss.
func (r *policyRequest) offerRejecting(p *plan.Plan, v *view, settings cluster.Table) {
	at := slices.IndexFunc(p.Checks, func(c plan.Check) bool { return c.ID == checkDrops && c.Verdict == plan.Block })
	helped := func(e effect) bool {
		return e.Type != cluster.Stream && e.lowersLimit() && e.is.Overflow == cluster.DropHead
	}
	if at < 0 || settings.Has(overflow) || !slices.ContainsFunc(v.effects, helped) {
		return
	}
	const reject = overflow + "=" + cluster.RejectPublish
	fix := r.request(append(slices.Clip(r.words), reject), when(r.lasts.Known, text.Duration(r.lasts.Value)))
	p.Checks[at].Fix, p.Checks[at].FixLabel = &fix, "reject instead"
	p.Checks[at].Remedy = "add " + reject + ", which refuses new messages and drops none"
}

// request is for the same queues or policy, with other settings.
func (r *policyRequest) request(words []string, lasts string) plan.Request {
	request := command.Request("set-policy", "queue", r.target.Name, "vhost", r.target.Vhost, "for", lasts,
		"policy", when(r.policy, "true"), "operator-policy", when(r.operator, "true"))
	if request.Args["setting"] = words; len(r.also) > 0 {
		request.Args["also"] = r.also
	}
	return request
}

func (r *policyRequest) subject() string {
	switch n := len(r.queues()); {
	case r.ofPolicy():
		return (&cluster.Policy{Operator: r.operator}).Kind() + " " + r.target.String()
	case n > 1:
		return "the settings of " + text.Count(n, "queue")
	}
	return "the settings of " + r.target.String()
}

// edits gives one for each policy, whether or not it changes. What stands in their way goes into p.
func (r *policyRequest) edits(p *plan.Plan, o plan.Observation) (edits []edit, err error) {
	side := o.Main()
	settings, err := r.settings(side.Overview.Version)
	if err != nil {
		return nil, err
	}
	changes := r.overlays
	if r.ofPolicy() {
		changes = r.edited
	}
	all, err := changes(p, side, settings)
	for _, change := range all {
		change.Settings = map[string]string{}
		for name := range settings {
			change.Settings[name] = cmp.Or(show(settings, name), "none")
		}
		record, err := recordOf(o, cluster.Stopgap{Policy: &change}, r.lasts)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit{change, record})
	}
	return edits, err
}

// edited changes a policy itself.
func (r *policyRequest) edited(p *plan.Plan, side plan.Side, settings cluster.Table) ([]cluster.PolicyChange, error) {
	old := side.FindPolicy(r.policyID())
	if old == nil {
		return nil, plan.BadInput("there is no %s; `warren policies` lists them with their vhosts", r.subject())
	}
	if job, managed := managedBy(old); managed {
		p.Refuse(checkManaged, job, "Policy %s is kept by warren itself", old.Name)
	}
	next := *old
	if next.Definition = overlaid(old.Definition, settings); len(next.Definition) == 0 {
		return nil, plan.BadInput("that would leave %s empty, which the broker refuses; "+
			"remove the key for its queues instead, or delete the policy", r.subject())
	}
	return []cluster.PolicyChange{{Before: old, After: &next}}, nil
}

const checkManaged = "managed-by-warren"

// managedBy tells the policies that one of warren's jobs relies on, and what to do instead of outranking them.
func managedBy(policy *cluster.Policy) (remedy string, managed bool) {
	switch {
	case policy == nil || !strings.HasPrefix(policy.Name, cluster.RecordPrefix), strings.HasPrefix(policy.Name,
		policyPrefix):
		return "", false
	case strings.HasPrefix(policy.Name, cluster.RecordPrefix+"dr."):
		return "a failover relies on it; change the queue on the primary, or the options of `warren dr protect`", true
	}
	return "it keeps a migration's or a move's messages safe; finish or roll back that job first", true
}

// overlays gives each queue a policy of its own: a copy of the one that rules it now, with the settings.
func (r *policyRequest) overlays(p *plan.Plan, side plan.Side, settings cluster.Table) (all []cluster.PolicyChange,
	err error) {
	version, now := side.Overview.Version, side.CompilePolicies()
	own := map[cluster.PolicyID]bool{}
	for _, id := range r.queues() {
		own[ownPolicy(id)] = true
	}
	without := cluster.CompilePolicies(slice.Filter(side.Policies, func(p cluster.Policy) bool { return !own[p.ID()] }),
		version)
	var unsupported, managed, unsure, unbeatable, taken []plan.Object
	remedy := ""
	for _, id := range r.queues() {
		q, err := side.FindQueue(id)
		if err != nil {
			return nil, err
		}
		if names := overlaid(nil, settings).Among(q.Type.UnsupportedKeys(version)); names != nil {
			unsupported = append(unsupported, plan.About(id, "a %s queue takes no %s", q.Type, text.List(names, 9)))
		}
		ruling, certain := ruler(side.Snapshot, q, now.ForQueue(id, q.Type))
		if job, is := managedBy(ruling); is {
			managed, remedy = append(managed, plan.About(id, "under %s", ruling.Name)), job
		}
		if !certain {
			unsure = append(unsure,
				plan.About(id, "those of %s would be kept", cmp.Or(ruling, &cluster.Policy{Name: "none"}).Name))
		}
		change := cluster.PolicyChange{Before: side.FindPolicy(ownPolicy(id)), Queue: id.Name}
		if change.Before != nil && change.Before.Pattern != cluster.ExactPattern(id.Name) {
			taken = append(taken, plan.About(id, "%s has the pattern %s", change.Before.Name, change.Before.Pattern))
		}
		beneath := without.ForQueue(id, q.Type)
		definition := overlaid(definitionOf(ruling), settings)
		if change.Before != nil || !definition.Equal(definitionOf(ruling)) {
			var ok bool
			if change.After, ok = overlay(id, definition, beneath, change.Before); !ok {
				unbeatable = append(unbeatable, plan.About(id, "under %s", beneath.PolicyName()))
			}
		}
		if cmp.Or(change.Before, change.After) != nil {
			all = append(all, change)
		}
	}
	final := func(id, summary, remedy string, objects []plan.Object) {
		p.Flag(plan.Check{ID: id, Verdict: plan.Block, Final: true, Summary: summary, Remedy: remedy}, objects)
	}
	final("key-unsupported", "The broker would pass over the whole policy", "leave that key or that queue out",
		unsupported)
	final(checkManaged, "One of warren's own policies must not be outranked", remedy, managed)
	final("priority", "No priority is above that of the policy that applies",
		"edit that policy, with --policy", unbeatable)
	final("policy-name", "The name of the queue's own policy is in other use", "rename or delete that policy", taken)
	p.Flag(plan.Check{
		ID: "policy-tie", Verdict: plan.Block, Summary: "It cannot be told which policy's other settings to keep",
		Remedy: "give the policies different priorities; `warren policies` shows them",
	}, unsure)
	return all, nil
}

func ownPolicy(id cluster.QueueID) cluster.PolicyID {
	name := id.Name
	if text.Safe(name) != name {
		name = id.Digest()
	}
	return cluster.PolicyID{Vhost: id.Vhost, Name: policyPrefix + name}
}

// definitionOf is a policy's definition without the filler. That of no policy is empty.
func definitionOf(policy *cluster.Policy) cluster.Table {
	switch {
	case policy == nil:
		return cluster.Table{}
	case strings.HasPrefix(policy.Name, policyPrefix) && policy.Definition[filler] == "":
		return policy.Definition.Without(filler)
	}
	return policy.Definition
}

// contenders are the policies, not counting the operator's, that may be the one that applies.
func contenders(a cluster.Applied) []*cluster.Policy {
	return slice.Filter(slices.Concat([]*cluster.Policy{a.Policy}, a.Tied, a.Undecided), func(p *cluster.Policy) bool {
		return p != nil && !p.Operator
	})
}

// ruler is the policy that applies to a queue. Between those that tie, the broker's word decides.
func ruler(s *cluster.Snapshot, q *cluster.Queue, a cluster.Applied) (policy *cluster.Policy, certain bool) {
	rivals := contenders(a)
	if !slices.ContainsFunc(rivals,
		func(p *cluster.Policy) bool { return !definitionOf(p).Equal(definitionOf(a.Policy)) }) {
		return a.Policy, true
	}
	if detail, ok := s.Detail(q.QueueID); ok && detail.Effective.Known {
		if i := slices.IndexFunc(rivals, func(p *cluster.Policy) bool { return p.Name == detail.Policy }); i >= 0 {
			return rivals[i], true
		}
	}
	return a.Policy, false
}

// overlay is the policy that gives one queue a definition, just above what would apply without it.
// It is nil where that gives the same. ok is false where nothing can outrank it.
func overlay(
	id cluster.QueueID, definition cluster.Table, beneath cluster.Applied, old *cluster.Policy,
) (_ *cluster.Policy, ok bool) {
	rivals := contenders(beneath)
	if len(rivals) == 0 && len(definition) == 0 ||
		len(rivals) == 1 && beneath.Policy != nil && definition.Equal(beneath.Policy.Definition) {
		return nil, true
	}
	if len(definition) == 0 {
		definition = cluster.Table{filler: ""}
	}
	policy := &cluster.Policy{
		Vhost: id.Vhost, Name: ownPolicy(id).Name, Pattern: cluster.ExactPattern(id.Name), ApplyTo: "queues",
		Definition: definition, Priority: cmp.Or(old, &cluster.Policy{Priority: 1}).Priority,
	}
	for _, rival := range rivals {
		if rival.Priority == math.MaxInt {
			return nil, false
		}
		policy.Priority = max(policy.Priority, rival.Priority+1)
	}
	return policy, true
}

func noteOverlays(p *plan.Plan, v *view, edits []edit) {
	var copied []string
	for _, e := range edits {
		if q, ok := v.Queue(cluster.QueueID{Vhost: e.PolicyID().Vhost, Name: e.Queue}); ok && e.Before == nil {
			if ruling, _ := ruler(v.Snapshot, q, v.before.ForQueue(q.QueueID, q.Type)); ruling != nil {
				copied = append(copied, ruling.Name)
			}
		}
	}
	if copied = slice.Distinct(copied); len(copied) > 0 {
		p.Note("The other settings are copied from policy %s. Later edits there do not reach %s while this stands.",
			text.List(copied, 4), text.Agree(len(edits), "the queue", "these queues"))
	}
}

// checkInForce blocks a setting that the policy would have, and the queue would not go by.
func (r *policyRequest) checkInForce(p *plan.Plan, v *view, settings cluster.Table) {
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
			if why := voided(q, applied.Definition, other, settings, name, v.Overview.Version); why != "" {
				reasons = append(reasons, why)
			}
		}
		if reasons != nil {
			void = append(void, plan.About(q.QueueID, "%s", strings.Join(reasons, "; ")))
		}
	}
	p.Flag(plan.Check{
		ID: "not-in-force", Verdict: plan.Block,
		Summary: text.CountVerb(len(void), "queue", "would", "would") + " not go by the new value",
		Remedy:  "an argument changes only when its queue is declared anew; --operator-policy edits an operator policy",
	}, void)
}

// voided says what keeps one setting from taking effect on a queue with that effective definition, or is "".
// other is the operator policy where a policy is changed, and the reverse.
func voided(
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
			show(cluster.Table{name: q.Arguments[argument]}, name))
	case other != nil && (set || other.Operator) && !asked.Equal(cluster.Table{name: definition[name]}):
		return fmt.Sprintf("%s %s holds %s at %s", other.Kind(), other.Name, name, show(definition, name))
	case !set:
	case name == overflow && with.Overflow != settings[name]:
		return "a quorum queue takes reject-publish-dlx as drop-head"
	case name == deadKey && !with.DeadLetterExchange.Known:
		return "a dead-letter key needs a dead-letter-exchange"
	case name == deadStrategy && settings[name] == "at-least-once" && !with.AtLeastOnce:
		return "at-least-once needs overflow=reject-publish and a dead-letter-exchange"
	}
	return ""
}
