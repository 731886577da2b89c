package dr

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Parts are what every planner needs of both clusters, in all vhosts.
func Parts() []cluster.Part {
	return []cluster.Part{
		cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartShovels,
		cluster.PartUsers, cluster.PartLimits, cluster.PartConnections, cluster.PartPolicies, cluster.PartVhosts,
		cluster.PartListeners, cluster.PartEndpoints,
	}
}

// VhostParts are needed of the pair's vhost too, by all but a failover.
func VhostParts() []cluster.Part {
	return []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartConsumers}
}

// Vhosts lists those with a record on either cluster, or a link between the two.
func Vhosts(o plan.Observation) []string {
	primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]
	var vhosts []string
	for _, sides := range [][2]plan.Side{{primary, standby}, {standby, primary}} {
		for _, vhost := range pairRecords.Keys(sides[0].Snapshot) {
			if r := held(sides[0], vhost); r == nil || !r.aboutAnother(sides[1]) {
				vhosts = append(vhosts, vhost)
			}
		}
	}
	for _, shovel := range standby.Shovels {
		if pulls(shovel, standby, primary) != unrelated {
			vhosts = append(vhosts, shovel.Vhost)
		}
	}
	slices.Sort(vhosts)
	return slices.Compact(vhosts)
}

// pair is one vhost on two clusters, and the plan that is being made for it.
type pair struct {
	plan.Observation
	vhost            string
	primary, standby plan.Side
	// record is the one in force; its Version is 0 when there is none.
	record record
	holder plan.Role
	links  []link
	// despite names the unreadable records that a failover may be accepted without.
	despite  []string
	failover bool
	plan     plan.Plan
	// written is the last record that the plan writes to each cluster, so far.
	written map[plan.Role]*record
	// kept are the queues in which the plan leaves what may be a message's only copy.
	kept map[plan.Role][]string
	// copies are the bindings that it makes after the primary's.
	copies []cluster.Binding
}

func newPair(o plan.Observation, vhost string) *pair {
	p := &pair{Observation: o, vhost: vhost, primary: o.Sides[plan.Primary], standby: o.Sides[plan.Standby], written: map[plan.Role]*record{}}
	p.kept = map[plan.Role][]string{}
	if r, holder := latest(o, vhost); r != nil {
		p.record, p.holder = *r, holder
	}
	for role, side := range o.Sides {
		p.written[role] = readable(pairRecords.In(side.Snapshot, vhost))
	}
	p.links = findLinks(p.standby, p.primary, vhost)
	return p
}

func other(role plan.Role) plan.Role {
	if role == plan.Primary {
		return plan.Standby
	}
	return plan.Primary
}

func (p *pair) id(queue string) cluster.QueueID { return cluster.QueueID{Vhost: p.vhost, Name: queue} }

// queues lists a side's queues in the pair's vhost.
func (p *pair) queues(side plan.Side) (queues []*cluster.Queue) {
	for i := range side.Queues {
		if q := &side.Queues[i]; q.Vhost == p.vhost {
			queues = append(queues, q)
		}
	}
	return queues
}

func (p *pair) exists(side plan.Side, queue string) bool {
	_, ok := side.Queue(p.id(queue))
	return ok
}

func depth(side plan.Side, id cluster.QueueID) cluster.Opt[int64] {
	if q, ok := side.Queue(id); ok {
		return q.Messages
	}
	return cluster.Opt[int64]{}
}

func messages(n cluster.Opt[int64]) string { return cluster.Amount(n, "message") }

// flag adds a check about objects, if there are any. Its summary gets their number with the noun.
func (p *pair) flag(verdict plan.Verdict, id string, objects []plan.Object, noun, summary, remedy string) {
	p.plan.Flag(plan.Check{ID: id, Verdict: verdict, Remedy: remedy, Summary: summary + ": " + text.Count(len(objects), noun)}, objects)
}

// caution is flag for a warning whose sentence begins with the number of objects, and goes on as one or as many.
func (p *pair) caution(id string, objects []plan.Object, noun, one, many, remedy string) {
	n := len(objects)
	p.plan.Flag(plan.Check{ID: id, Verdict: plan.Warn, Remedy: remedy, Summary: text.Count(n, noun) + " " + text.Agree(n, one, many)}, objects)
}

func (p *pair) warn(id, remedy, format string, args ...any) {
	p.plan.Check(plan.Check{ID: id, Verdict: plan.Warn, Remedy: remedy, Summary: fmt.Sprintf(format, args...)})
}

// request is an action on this pair, for a check to offer.
func (p *pair) request(action string) *plan.Request {
	return &plan.Request{Action: action, Args: map[string][]string{"primary": {p.primary.Target}, "standby": {p.standby.Target}, "vhost": {p.vhost}}}
}

// sound checks that the two clusters can be a pair, and that the parts of those in roles were read.
func (p *pair) sound(parts []cluster.Part, roles ...plan.Role) bool {
	switch {
	case p.primary.Target == p.standby.Target, p.primary.Reachable() && p.standby.Reachable() && p.primary.SameCluster(p.standby.Snapshot):
		p.plan.Refuse("same-cluster", "name two clusters with --primary and --standby", "%s and %s are one cluster", p.primary.Context, p.standby.Context)
		return false
	case !p.checkRecords(), !p.checkRoles():
		return false
	case p.record.aboutAnother(p.Sides[other(p.holder)]):
		p.checkPeer()
	}
	ok := true
	for _, role := range roles {
		if side := p.Sides[role]; side.Reachable() {
			ok = p.plan.Require(side.Snapshot, append(slices.Clip(parts), cluster.PartRecords)...) && ok
		} else {
			ok = false
			p.plan.Check(plan.Check{
				ID: "unreachable", Verdict: plan.Block, Final: true, Transient: true, Remedy: "try again when it answers",
				Summary: fmt.Sprintf("The %s, %s, does not answer: %s", role, side.Context, side.Readings[cluster.PartOverview].Error),
			})
		}
	}
	return ok
}

// checkPeer lets a lost primary come back as a cluster that was built anew.
func (p *pair) checkPeer() {
	verdict, recorded := plan.Block, p.record.Standby.Name
	if p.record.Role == plan.Standby {
		recorded = p.record.Primary.Name
	} else if p.record.Phase == Promoted {
		verdict = plan.Warn
	}
	p.plan.Check(plan.Check{
		ID: "other-peer", Verdict: verdict, Remedy: "name that cluster; go on only if this one was built to replace it",
		Summary: fmt.Sprintf("Vhost %s of %s is paired with the cluster then called %s, and %s is another", p.vhost, p.Sides[p.holder].Context, recorded, p.Sides[other(p.holder)].Context),
	})
}

// guard ties a step to the state of the pair that the plan was made for.
func (p *pair) guard() guard {
	return guard{Vhost: p.vhost, Serial: p.record.Serial, Token: strconv.FormatInt(p.Now.UnixNano(), 36), Despite: p.despite}
}

// next is the record in force, to be changed and given to write.
func (p *pair) next(phase Phase) record {
	r := p.record
	r.Version, r.Vhost, r.Phase, r.Since, r.By, r.Token = recordVersion, p.vhost, phase, p.Now.UTC(), p.Operator, p.guard().Token
	r.Primary, r.Standby = describe(p.primary, r.Primary), describe(p.standby, r.Standby)
	for _, written := range p.written {
		if written != nil {
			r.Serial = max(r.Serial, written.Serial)
		}
	}
	r.Serial++
	r.Emptied = r.Emptied && phase == Promoted
	r.Queues = slices.Clone(r.Queues)
	return r
}

func describe(side plan.Side, known site) site {
	if !side.Reachable() && known.Name != "" {
		return known
	}
	s := site{ID: side.ClusterID, Name: side.Context, User: side.User, Nodes: side.NodeNames(), Route: known.Route}
	for _, endpoint := range side.Endpoints {
		s.URLs = append(s.URLs, endpoint.URL)
	}
	return s
}

// write stores r on the cluster that has role in the plan, as the copy of the one that has holds in r.
func (p *pair) write(role, holds plan.Role, r record) plan.Step {
	r.Role = holds
	return p.replace(role, &r, fmt.Sprintf("Record on %s that it is the %s (%s)", p.Sides[role].Context, holds, r.Phase))
}

func (p *pair) replace(role plan.Role, r *record, summary string) plan.Step {
	undo := plan.NewStep(role, "Restore the record on "+p.Sides[role].Context, putRecord{p.guard(), p.written[role]})
	p.written[role] = r
	return plan.NewStep(role, summary, putRecord{p.guard(), r}).UndoneBy(undo)
}

// writeBoth starts with the standby, whose record is the one that outlives a disaster.
func (p *pair) writeBoth(title string, r record) {
	p.plan.Then(title, p.vhost, p.write(plan.Standby, plan.Standby, r), p.write(plan.Primary, plan.Primary, r))
}

// done returns the plan, without steps if they can never run.
func (p *pair) done() plan.Plan {
	p.checkAside()
	steps.CheckCopies(&p.plan, p.copies)
	if slices.ContainsFunc(p.plan.Checks, func(c plan.Check) bool { return c.Verdict == plan.Block && c.Final }) {
		p.plan.Stages, p.plan.Notes, p.plan.Changes, p.plan.WayBack = nil, nil, nil, ""
	}
	return p.plan
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func lane(subject string, changes ...plan.Step) plan.Lane {
	return plan.Lane{Subject: subject, Steps: changes}
}
