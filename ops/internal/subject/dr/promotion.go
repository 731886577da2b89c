package dr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// promotion plans how a standby's buffers become the applications' queues, in a switchover as in a failover.
type promotion struct {
	buffers
	fence fence
	// before is the record in force, and after the one that has the site as the primary.
	before, after *pairRecord
	applications  []string
	// alsoHeld are the queues that the plan gives a held queue.
	alsoHeld []string
}

func (p *planner) promotion(s *site, after *pairRecord) promotion {
	return promotion{p.buffers(s), p.fence(s), &p.record, after, p.applications(), nil}
}

// declareExpiring makes the queues that would not have lasted on the standby.
func (p promotion) declareExpiring() {
	lane := p.stage("Declare the queues that expire when unused")
	for _, q := range p.after.Queues {
		if d := q.Expiring; d != nil {
			queue := cluster.Queue{QueueID: p.id(q.Name), Type: cluster.Quorum, Durable: true, Arguments: d.Arguments}
			// A missing exchange must not hold a failover up.
			binds := slice.Map(steps.BindAll(p.role, d.Bindings), plan.Step.Optional)
			lane(q.Name, append(p.declare(queue), binds...)...)
		}
	}
}

// shieldFromLimits holds back the copies that their queue's own limit might drop, oldest first, once the hold is gone.
// That limit does not count what the primary's consumers held, so the oldest can be unprocessed.
func (p *promotion) shieldFromLimits() {
	lane := p.stage("Hold back the copies that a length limit might drop")
	promoted := cluster.CompilePolicies(p.policiesExcept(holdPrefix), p.version)
	for _, entry := range p.after.Queues {
		q, ok := p.queue(entry.Name)
		if !ok || entry.Held || entry.Mode != Copy {
			continue
		}
		// Half of the limit leaves room for what a link still brings.
		if own := promoted.Settings(q); own.DropsHead() &&
			(!q.Messages.Known || own.MaxBytes.Known || 2*q.Messages.Value >= own.MaxLength.Value) {
			lane(q.Name, append(p.addHeld(entry), p.move(p.site, q.Name, p.site, heldName(q.Name)))...)
		}
	}
}

// addHeld gives a queue a held queue for the time of the promotion.
func (p *promotion) addHeld(q protected) []plan.Step {
	p.alsoHeld = append(p.alsoHeld, q.Name)
	return p.declareHeld(q)
}

const releaseStage = "Remove the bound on the copies"

// releaseHolds takes the holds off. Where they are gone already, a request
// that was cut off may have left the queues under them.
func (p promotion) releaseHolds() {
	changes := p.setPolicies(nil, holdPrefix)
	if len(changes) == 0 && slices.ContainsFunc(modes, p.before.uses) {
		changes = append(changes, steps.ReapplyPolicies(p.role, p.vhost))
	}
	p.then(releaseStage, changes...)
}

func (p promotion) held() []string {
	present := slice.Filter(p.after.names(), func(name string) bool { return p.hasQueue(heldName(name)) })
	return slice.Distinct(present, p.alsoHeld)
}

func (p promotion) heldQueue(entry protected) cluster.Queue {
	if q, ok := p.queue(heldName(entry.Name)); ok {
		return *q
	}
	return p.heldFor(entry)
}

// fillQueues gives the queues as many of their messages as fit, oldest first, before clients are let in.
func (p promotion) fillQueues() {
	early := timing{Early: true}
	// If this fails, deliverRest tries again.
	p.then("Return what was caught", slice.Map(p.emptyCatch(Move, p.site, p.after.names(), early), plan.Step.Optional)...)
	lane := p.stage("Fill the queues from what was held")
	for _, name := range p.held() {
		held := heldName(name)
		step := p.step(moveQueue{p.guard, p.id(held), p.id(name), p.role, early},
			"Move the messages of %s to %s", held, name)
		lane(name, step.UndoneBy(p.move(p.site, name, p.site, held))) // a rollback has shut the clients out by then
	}
}

func (p promotion) letClientsIn() {
	p.fence.checkLifted(p.applications)
	p.fence.lift(p.fence.recordedFences())
	verify, before := verifyPromoted{p.vhost, map[string]cluster.Table{}, p.clientAddresses()}, p.before.byName()
	summary := "Name the endpoints for clients"
	for _, q := range p.after.Queues {
		if old := before[q.Name]; (old.Mode == Copy || old.Policy != nil) && p.hasQueue(q.Name) {
			verify.Policies[q.Name] = q.Policy
			summary = "Verify that the primary's policies are in force, and name the endpoints for clients"
		}
	}
	p.then("Verify "+p.Context, plan.NewStep(p.role, summary, verify))
}

// removeExchanges leaves a link that has not stopped yet nothing to publish to.
func (p promotion) removeExchanges() {
	lane := p.stage("Remove the links' exchanges")
	for _, q := range p.after.Queues {
		if p.hasQueue(catchName(q.Mode)) { // no link had an exchange without one
			lane(q.Name, p.deleteExchange(p.linkExchange(q))...)
		}
	}
}

// deliverRest waits for consumers to make room: nothing stays in a held queue or in these catches, and those go.
func (p promotion) deliverRest(catches ...Mode) {
	late, entries := timing{Late: true}, p.after.byName()
	lane := p.stage("Deliver what is still held back, and remove the held queues")
	for _, name := range p.held() {
		rest := moveQueue{guard: p.guard, From: p.id(heldName(name)), To: p.id(name), ToRole: p.role, timing: late}
		lane(name, p.step(rest, "Move the messages of %s to %s", heldName(name), name),
			steps.DeleteQueue(p.role, p.heldQueue(entries[name])))
	}
	lane = p.stage("Deliver what was caught, and remove the catch")
	for _, mode := range catches {
		lane(catchName(mode), p.deleteCatch(mode, p.emptyCatch(mode, p.site, p.after.names(), late)...)...)
	}
	if slices.Contains(catches, Copy) { // its node may be down
		last := p.deleteCatch(dropped, p.emptyCatch(dropped, p.site, p.after.names(), late)...)
		p.then("Deliver what a bound dropped out of turn", slice.Map(last, plan.Step.Optional)...)
	}
	// Taps that came with the other's definitions have no link, and would fill for ever.
	lane = p.stage("Remove the taps that %s has imported", p.site)
	for _, tap := range (taps{p.draft, p.site}).names() {
		lane(tap, p.discard(p.site, tap))
	}
}

// finishPromotion plans what a failover or switchover has left to do, which is
// nothing when it ran to its end. The promoted cluster is the primary by now.
func finishPromotion(p *planner, wanted replay) plan.Plan {
	p.Title, p.Urgent = fmt.Sprintf("Promote %s for vhost %s", p.primary, p.vhost), true
	if !p.require([]cluster.Part{cluster.PartPolicies}, p.primary) {
		return p.done()
	}
	p.Pass("promoted", "%s promoted %s %s", p.record.By, p.primary, p.record.Since.Format("on 2 Jan at 15:04 MST"))
	if p.standby.Has(fenceParts...) && !p.standby.ReadOnly {
		p.fence(p.standby).shutOut(plan.Warn, true)
		p.records.writePromotion(p.standby, plan.Standby, p.record)
	}
	p.records.writePromotion(p.primary, plan.Primary, p.record)
	lane := p.stage("Remove the links that have come back")
	for _, l := range findLinks(p.primary.Side, p.standby.Side, p.vhost) {
		if p.record.has(l.queue()) && (l.Defined || l.managed()) {
			lane(l.queue(), p.shovels(p.primary).remove(l.Name).Final())
		}
	}
	p.then(releaseStage, p.primary.setPolicies(nil, holdPrefix)...)
	promotion := p.promotion(p.primary, &p.record)
	if len(promotion.fence.recordedFences()) > 0 {
		promotion.letClientsIn()
	}
	promotion.removeExchanges()
	promotion.replay(wanted, p.records.now, false)
	promotion.deliverRest(modes...)
	p.Note("To change the roles again, first make %s the standby with `warren dr failback`.", p.standby)
	return p.done()
}

// verifyPromoted reads back the policies in force on the promoted queues, and tells where clients go.
type verifyPromoted struct {
	Vhost     string                   `json:"vhost"`
	Policies  map[string]cluster.Table `json:"policies,omitempty"`
	Endpoints []string                 `json:"endpoints"`
}

func (verifyPromoted) Kind() string { return "dr-verify-promoted" }

func (s verifyPromoted) Run(ctx context.Context, env *run.Env) error {
	env.Note("Clients now connect to %s, vhost %s: %s", env.Access.Name, s.Vhost, text.List(s.Endpoints, 18))
	if len(s.Policies) == 0 {
		return nil
	}
	var wrong error
	const what = "the primary's policies to be in force"
	err := env.Until(ctx, 30*time.Second, what, func(ctx context.Context) (bool, error) {
		inForce, err := env.Broker.PoliciesInForce(ctx, s.Vhost)
		for _, name := range slice.Keys(s.Policies) {
			if now, ok := inForce[name]; ok && !now.Equal(s.Policies[name]) {
				wrong = fmt.Errorf("%s serves, but its queue %s is under %s where the primary's had %s; correct its policies",
					env.Access.Name, name, now.Words(), s.Policies[name].Words())
				return false, err
			} else if !ok {
				wrong = nil
				return false, err
			}
		}
		return true, err
	})
	if errors.Is(err, run.ErrTimedOut) && wrong != nil {
		return wrong
	}
	return err
}
