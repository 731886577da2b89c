package dr

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const checkOnlyCopy = "only-copy"

type cleanRequest struct {
	pairRequest
	which queueSelection
}

func (r *cleanRequest) Params() []command.Param {
	return append(r.which.params(), r.pairRequest.Params()...)
}

func (r *cleanRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	o, err := r.readOriented(ctx, c, 0, nil)
	if err != nil {
		return o, err
	}
	return o, countBoth(ctx, c, o, r.vhost)
}

// cleaning plans the deletion of what changes of roles have left behind.
type cleaning struct {
	*planner
	// onlyCopies and busy are the queues that may have a message's only copy, and those that are in use.
	onlyCopies, busy objects
}

// Plan deletes the queues that were set aside. One that may hold a message's only copy goes only if it is selected.
func (r *cleanRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := &cleaning{planner: newPlanner(o, r.vhost)}
	p.Title = fmt.Sprintf("Delete what was set aside in vhost %s on %s and %s", r.vhost, p.primary, p.standby)
	reached := slice.Filter(p.sites(), func(s *site) bool { return s.Reachable() })
	if !p.require([]cluster.Part{cluster.PartQueues, cluster.PartPolicies}, reached...) {
		return p.done(), nil
	}
	selected, err := p.selected(r.which)
	if err != nil {
		return p.Plan, err
	}
	for _, s := range p.sites() {
		if s.Reachable() {
			p.removePolicies(s, p.deleteQueues(s, selected, !r.which.empty()))
		} else {
			p.Warn("unreachable", "run this again when it answers", "%s does not answer, so what it has set aside stays", s)
		}
	}
	p.flag(plan.Warn, "in-use", p.busy, "queue", "", "Kept, since they are in use")
	const replay = "replay what is needed with `warren move`"
	if r.which.empty() {
		p.flag(plan.Warn, checkOnlyCopy, p.onlyCopies, "queue", replay+"; to delete them, name them or add --queue-pattern .",
			"Kept, since they may hold the only copy of a message")
	} else if len(p.onlyCopies) > 0 {
		p.flag(plan.Block, checkOnlyCopy, p.onlyCopies, "queue", replay+" first; accept this if nothing is",
			"The only copy of a message may be deleted")
		p.Confirm = p.vhost
	}
	return p.done(), nil
}

func (p *cleaning) selected(which queueSelection) ([]string, error) {
	all := slice.Filter(append(p.primary.queueNames(), p.standby.queueNames()...), isAside)
	if which.empty() {
		return all, nil
	}
	for _, name := range which.Queues {
		if !isAside(name) { // one that is gone is no error, so that the command can be repeated
			return nil, plan.BadInput("%q is not a queue that warren has set aside; `warren dr status` lists those", name)
		}
	}
	matched, err := which.matching(all)
	return append(matched, which.Queues...), err
}

// deleteQueues returns the names of those that stay, of all the site's queues.
func (p *cleaning) deleteQueues(s *site, selected []string, onlyCopiesToo bool) (left []string) {
	lane := p.stage("Delete the queues on %s", s)
	for _, q := range s.queues() {
		if left = append(left, q.Name); !slices.Contains(selected, q.Name) {
			continue
		}
		if q.Name == p.record.processedName() && p.isStandby(s) {
			if onlyCopiesToo {
				p.busy.about(q.QueueID, "on %s: the watcher keeps the latest processed copies in it", s)
			}
			continue
		}
		if q.Consumers.Value > 0 {
			p.busy.about(q.QueueID, "on %s: %s", s, text.Count(q.Consumers.Value, "consumer"))
			continue
		}
		deletion := p.guard.discard(q.Name)
		if why := p.irreplaceable(q.Name); why != "" {
			deletion.Discard, deletion.AtMost = !q.Messages.Known, q.Messages.Value
			if q.Messages != cluster.Known[int64](0) {
				if p.onlyCopies.about(q.QueueID, "on %s, %s: %s", s, messages(q.Messages), why); !onlyCopiesToo {
					continue
				}
			} else if p.switching() { // its rollback moves from it
				continue
			}
		}
		left = left[:len(left)-1]
		lane(q.Name, s.step(deletion, "Delete %s", q.Name).Final())
		p.change(q.QueueID, fmt.Sprintf("on %s, %s", s, messages(q.Messages)), "deleted")
	}
	return left
}

// irreplaceable says why a queue that was set aside may hold the only copy of a message, if it may.
func (p *pair) irreplaceable(name string) string {
	r := &p.record
	switch kind, serial := asideOf(name); {
	case kind == Undelivered:
		return "they never reached the other cluster"
	case kind == Stale:
		return "the old primary's backlog; what came by the default exchange is only here"
	case kind != OldCopy:
		return ""
	case p.switching() && serial > r.Began:
		return "the copy from a switchover that has not finished"
	case slices.Contains(r.Interrupted, serial):
		return "the copy from a switchover that a failover cut short"
	case r.Version == 0, r.Version == 1 && r.Phase == Promoted && !r.Emptied:
		return "a copy, and no record says that its switchover finished"
	}
	return ""
}

// interrupted are the serials of the copies that an unfinished switchover has set aside.
func (p *pair) interrupted() (serials []int) {
	for _, name := range p.standby.queueNames() {
		if kind, serial := asideOf(name); kind == OldCopy && p.switching() && serial > p.record.Began {
			serials = append(serials, serial)
		}
	}
	return serials
}

// removePolicies deletes those of warren's that have no queue left to serve. A shelter's own goes with its queue.
func (p *cleaning) removePolicies(s *site, queues []string) {
	var changes []plan.Step
	for _, policy := range s.policiesExcept() {
		sheltered, isShelter := strings.CutPrefix(policy.Name, steps.ShelterPolicyPrefix)
		if !policy.Operator && !p.switching() && (isShelter && isAside(sheltered) && !s.hasQueue(sheltered) ||
			policy.Name == heldPolicy && !p.isStandby(s) && !slices.ContainsFunc(queues, beneathHolds.MatchString)) {
			changes = append(changes, steps.SetPolicy(s.role, &policy, nil))
		}
	}
	if len(changes) > 0 {
		unchanged := s.step(pairUnchanged{p.guard}, "Make sure that the roles have not changed")
		p.then("Delete the unused policies on "+s.Context, append([]plan.Step{unchanged}, changes...)...)
	}
}
