package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

var fenceParts = []cluster.Part{cluster.PartUsers, cluster.PartLimits, cluster.PartConnections}

type fenceRequest struct{ pairRequest }

// Plan shuts the applications out of a primary that was replaced and has come back.
func (r *fenceRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := newPlanner(o, r.vhost)
	p.Title, p.Urgent = fmt.Sprintf("Fence %s, the old primary of vhost %s", p.standby, r.vhost), true
	switch {
	case p.record.Phase != Promoted && len(p.unreadable) == 0:
		p.Refuse("not-promoted", "`warren dr protect` fences a standby",
			"No record says that a primary of vhost %s has been replaced", r.vhost)
	case p.require(fenceParts, p.standby):
		p.fence(p.standby).shutOut(plan.Warn, false)
		p.records.writePromotion(p.standby, plan.Standby, p.record)
		p.WayBack = "warren dr unfence"
	}
	return p.done(), nil
}

type unfenceRequest struct {
	pairRequest
	on plan.Role
}

func (r *unfenceRequest) Params() []command.Param {
	return append(r.pairRequest.Params(), command.Param{Name: "on", Into: (*string)(&r.on), Default: "standby",
		Choices: []string{"standby", "primary"}, Help: "the cluster, by the role that it has now"})
}

// Plan lifts warren's fence on one cluster of a pair, whoever put it up.
func (r *unfenceRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := newPlanner(o, r.vhost)
	f := p.fence(p.withRole(r.on))
	p.Title, p.Urgent = fmt.Sprintf("Lift the fence of vhost %s on %s", r.vhost, f.site), true
	if !p.require(fenceParts, f.site) {
		return p.done(), nil
	}
	fenced := f.recordedFences()
	f.lift(fenced)
	if len(fenced) > 0 && p.record.Version > 0 {
		p.Warn("split-brain", "go on only if no client can reach both",
			"Applications could then use both %s and %s", p.primary, p.standby)
		f.checkLifted(p.applications())
		p.Confirm, p.WayBack = f.Context, "warren rollback"
	}
	return p.done(), nil
}

// fence plans to keep a site's applications out, by a connection limit of 0, and to let them in again.
type fence struct {
	*draft
	users
}

func (p *planner) fence(s *site) fence { return fence{p.draft, p.users(s)} }

func (f fence) up(user string) plan.Step {
	return f.step(fenceUser{f.guard, user}, "Fence %s on %s", user, f.site)
}

func (f fence) down(user string) plan.Step {
	return f.step(unfenceUser{f.guard, user}, "Let %s connect to %s", user, f.site)
}

func (f fence) disconnect(user string) plan.Step {
	return f.step(disconnect{f.guard, user}, "Close the connections of %s", user)
}

const fenceStage = "Fence the applications on %s"

// shutOut fences the applications and closes their connections. The verdict is for clients that it cannot
// reach. With bestEffort a failure is only a warning.
func (f fence) shutOut(verdict plan.Verdict, bestEffort bool) {
	admitted := f.admitted()
	f.checkReach(admitted)
	f.checkFenceable(verdict)
	lane := f.stage(fenceStage, f.site)
	for _, user := range admitted {
		up, disconnect := f.up(user).UndoneBy(f.down(user)), f.disconnect(user)
		up.BestEffort, disconnect.BestEffort = bestEffort, bestEffort
		lane(user, up, disconnect)
	}
}

// shutOutGently lets consumers finish first, which leaves the queues with exactly the unprocessed messages.
func (f fence) shutOutGently(queues []string) {
	applications := f.applications()
	if len(applications) == 0 {
		return
	}
	fences := f.stage(fenceStage, f.site)
	f.single(f.step(closePublishers{f.guard, applications, queues},
		"Close the publishers, and give the consumers a moment to finish").Optional())
	disconnects := f.stage("Close the other connections")
	for _, user := range applications {
		if !f.fenced(user) {
			fences(user, f.up(user).UndoneBy(f.down(user)))
		}
		disconnects(user, f.disconnect(user))
	}
}

// shutOutIdle fences applications on a new standby, but for those that use it already.
func (f fence) shutOutIdle(applications []string) {
	var idle []string
	var busy objects
	lane := f.stage(fenceStage, f.site)
	for _, user := range slice.Filter(applications, f.fenceable) {
		if f.open[user] > 0 {
			busy.add(user, "%s", text.Count(f.open[user], "connection"))
		} else {
			idle = append(idle, user)
			lane(user, f.up(user).UndoneBy(f.down(user)))
		}
	}
	f.flag(plan.Warn, "in-use-on-standby", busy, "user", "disconnect them, and run this again",
		"In use on %s and so not fenced, though it could serve them beside the primary", f.site)
	f.checkReach(idle)
}

func (f fence) lift(users []string) {
	lane := f.stage("Lift the fence on %s", f.site)
	for _, user := range users {
		lane(user, f.down(user).UndoneBy(f.up(user), f.disconnect(user)))
	}
}

// checkReach lists what a fence cuts off besides the pair's vhost, since it covers a user everywhere.
func (f fence) checkReach(users []string) {
	open := map[[2]string]int{}
	for _, c := range f.Connections {
		open[[2]string{c.User, c.Vhost}]++
	}
	var cut objects
	for _, p := range f.Permissions {
		if p.Vhost != f.vhost && canUse(p) && slices.Contains(users, p.User) {
			cut.add(p.User, "in vhost %s, with %s now", p.Vhost, text.Count(open[[2]string{p.User, p.Vhost}], "connection"))
		}
	}
	f.warnOf("fence-reach", cut, "other login", "give each vhost's applications users of their own",
		"is", "are", "cut off too on "+f.Context+", since a fence covers a user in every vhost")
}

// checkFenceable reports the clients that a fence of the applications would leave connected.
func (f fence) checkFenceable(verdict plan.Verdict) {
	applications, left := f.applications(), map[string]int{}
	for _, c := range f.clients {
		if !slices.Contains(applications, c.User) {
			left[c.User]++
		}
	}
	var found objects
	for _, user := range slice.Keys(left) {
		why := "a link logs in as it"
		if !f.exists(user) {
			why = "the broker does not hold this user itself"
		} else if user == f.User {
			why = "warren logs in as it"
		}
		found.add(user, "%s; %s", text.Count(left[user], "connection"), why)
	}
	f.flag(verdict, "cannot-fence", found, "user", "stop them first, or give them a user of their own",
		"Clients on %s cannot be fenced, and could go on using it", f.site)
}

// checkLifted reports the fences whose lifting opens another standby, and those that warren must leave.
func (f fence) checkLifted(applications []string) {
	var opened objects
	lifted, elsewhere := f.recordedFences(), f.otherStandbys()
	for _, user := range lifted {
		if vhosts := elsewhere[user]; len(vhosts) > 0 {
			opened.add(user, "also in %s", text.List(vhosts, 3))
		}
	}
	foreign := slice.Filter(applications, func(user string) bool {
		return f.fenced(user) && !slices.Contains(lifted, user)
	})
	f.flag(plan.Warn, "fence-shared", opened, "user", "promote those too, or give them users of their own",
		"Lifting the fence also opens vhosts in which %s is still a standby", f.site)
	f.flag(plan.Warn, "fence-not-ours", plan.Named(foreign), "user",
		"clear it with `rabbitmqctl clear_user_limits USER max-connections`",
		"Somebody else set max-connections to 0 on %s, and warren leaves it", f.site)
}
