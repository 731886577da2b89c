package stopgap

import (
	"cmp"
	"context"
	"fmt"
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
	if side := o.Main(); err == nil && !c.Recorded() {
		side.Snapshot, err = deepen(ctx, c.MainConn(), side.Snapshot, edits)
		o.Sides[plan.Main] = side
	}
	return o, err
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
	preview := newPreview(side.Snapshot, edits)
	r.checkInForce(&p, preview, settings)
	if edits = slice.Filter(edits, func(e edit) bool { return !e.idle() }); len(edits) == 0 {
		p.Note("The policies have these values already.")
		return p, nil
	}
	preview.judge(&p)
	r.offerRejecting(&p, preview, settings)
	if !r.ofPolicy() {
		noteOverlays(&p, preview, edits)
	}
	noteRecord(&p, o, edits[0].Record, r.lasts)
	addStage(&p, strings.TrimPrefix(r.subject(), settingsOf), policyStep(edits))
	return p, nil
}

// offerRejecting adds a fix to the block on a limit that drops messages: the same limit, with reject-publish.
func (r *policyRequest) offerRejecting(p *plan.Plan, v *preview, settings cluster.Table) {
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

const settingsOf = "the settings of "

func (r *policyRequest) subject() string {
	switch n := len(r.queues()); {
	case r.ofPolicy():
		return (&cluster.Policy{Operator: r.operator}).Kind() + " " + r.target.String()
	case n > 1:
		return settingsOf + text.Count(n, "queue")
	}
	return settingsOf + r.target.String()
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
	checkRetry(p, all, side.Overview.Version)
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
	checkUnlocked(p, side.Snapshot, old.ID())
	next := *old
	if next.Definition = overlaid(old.Definition, settings); len(next.Definition) == 0 {
		return nil, plan.BadInput("that would leave %s empty, which the broker refuses; "+
			"remove the key for its queues instead, or delete the policy", r.subject())
	}
	return []cluster.PolicyChange{{Before: old, After: &next}}, nil
}
