package dr

import (
	"maps"
	"slices"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func fenced(side plan.Side, user string) bool {
	limit, set := side.UserLimits[user][maxConnections]
	return set && limit == 0
}

// fencedHere lists the users of the pair's vhost of whose fence a side has a record.
func (p *pair) fencedHere(side plan.Side) []string {
	permitted := p.permitted(side)
	return slices.DeleteFunc(fenceRecords.Keys(side.Snapshot), func(user string) bool { return !permitted[user] && !slices.Contains(p.record.Users, user) })
}

func connectionsByUser(side plan.Side) map[string]int {
	counts := map[string]int{}
	for _, c := range side.Connections {
		counts[c.User]++
	}
	return counts
}

// unfenced narrows users to those that can connect, or are connected.
func unfenced(side plan.Side, users []string) []string {
	open := connectionsByUser(side)
	return slices.DeleteFunc(slices.Clone(users), func(user string) bool { return fenced(side, user) && open[user] == 0 })
}

// checkReach lists what a fence cuts off besides the pair's vhost, since it covers a user everywhere.
func (p *pair) checkReach(role plan.Role, users []string) {
	side := p.Sides[role]
	open := map[[2]string]int{}
	for _, c := range side.Connections {
		open[[2]string{c.User, c.Vhost}]++
	}
	var cut []plan.Object
	for _, rights := range side.Permissions {
		if rights.Vhost != p.vhost && canUse(rights) && slices.Contains(users, rights.User) {
			cut = append(cut, plan.Object{Name: rights.User, Detail: "in vhost " + rights.Vhost + ", with " + text.Count(open[[2]string{rights.User, rights.Vhost}], "connection") + " now"})
		}
	}
	why := " cut off too on " + side.Context + ", since a fence covers a user in every vhost"
	p.caution("fence-reach", cut, "other login", "is"+why, "are"+why, "give each vhost's applications users of their own")
}

// checkFenceable reports the clients that a fence of users would leave connected.
func (p *pair) checkFenceable(verdict plan.Verdict, role plan.Role, users []string) {
	side := p.Sides[role]
	known, left := userIndex(side), map[string]int{}
	for _, c := range p.clients(role) {
		if !slices.Contains(users, c.User) {
			left[c.User]++
		}
	}
	var objects []plan.Object
	for _, user := range slices.Sorted(maps.Keys(left)) {
		why := "a link logs in as it"
		if _, ok := known[user]; !ok {
			why = "the broker does not hold this user itself"
		} else if user == side.User {
			why = "warren logs in as it"
		}
		objects = append(objects, plan.Object{Name: user, Detail: text.Count(left[user], "connection") + "; " + why})
	}
	p.flag(verdict, "cannot-fence", objects, "user", "Clients on "+side.Context+" cannot be fenced, and could go on using it", "stop them first, or give them a user of their own")
}

func (p *pair) fenceStep(role plan.Role, user string) plan.Step {
	return plan.NewStep(role, "Fence "+user+" on "+p.Sides[role].Context, fence{p.guard(), user})
}

func (p *pair) liftStep(role plan.Role, user string) plan.Step {
	return plan.NewStep(role, "Let "+user+" connect to "+p.Sides[role].Context, lift{p.guard(), user})
}

func (p *pair) closeStep(role plan.Role, user string) plan.Step {
	return plan.NewStep(role, "Close the connections of "+user, disconnect{p.guard(), user})
}

// shutOut fences users and closes their connections. With bestEffort a failure is only a warning.
func (p *pair) shutOut(role plan.Role, users []string, bestEffort bool) {
	var lanes []plan.Lane
	for _, user := range users {
		steps := []plan.Step{p.fenceStep(role, user).UndoneBy(p.liftStep(role, user)), p.closeStep(role, user)}
		steps[0].BestEffort, steps[1].BestEffort = bestEffort, bestEffort
		lanes = append(lanes, lane(user, steps...))
	}
	p.plan.Add("Fence the applications on "+p.Sides[role].Context, 0, lanes...)
}

// letIn lifts warren's fences.
func (p *pair) letIn(role plan.Role, users []string) {
	var lanes []plan.Lane
	for _, user := range users {
		lanes = append(lanes, lane(user, p.liftStep(role, user).UndoneBy(p.fenceStep(role, user), p.closeStep(role, user))))
	}
	p.plan.Add("Lift the fence on "+p.Sides[role].Context, 0, lanes...)
}

// waitingElsewhere lists, by user, the other vhosts in which a side is a standby that the user could reach.
func (p *pair) waitingElsewhere(side plan.Side) map[string][]string {
	vhosts := map[string][]string{}
	for _, vhost := range pairRecords.Keys(side.Snapshot) {
		r := pairRecords.In(side.Snapshot, vhost)
		users := r.Value.Users
		if r.Fault != nil { // it may be a standby, for any of its users
			users = sortedKeys((&pair{vhost: vhost}).permitted(side))
		}
		if vhost != p.vhost && (r.Fault != nil || r.Value.roleOf(side.Snapshot) == plan.Standby) {
			for _, user := range users {
				vhosts[user] = append(vhosts[user], vhost)
			}
		}
	}
	return vhosts
}

// checkLifted reports fences that a promotion must leave, and those whose lifting opens another standby.
func (p *pair) checkLifted(role plan.Role, lifted []string) {
	side := p.Sides[role]
	elsewhere := p.waitingElsewhere(side)
	var opened, foreign []plan.Object
	for _, user := range lifted {
		if vhosts := elsewhere[user]; len(vhosts) > 0 {
			opened = append(opened, plan.Object{Name: user, Detail: "also in " + text.List(vhosts, 3)})
		}
	}
	for _, user := range p.knownUsers() {
		if fenced(side, user) && !slices.Contains(lifted, user) {
			foreign = append(foreign, plan.Object{Name: user})
		}
	}
	p.flag(plan.Warn, "fence-shared", opened, "user", "Lifting the fence also opens vhosts in which "+side.Context+" is still a standby", "promote those too, or give them users of their own")
	p.flag(plan.Warn, "fence-not-ours", foreign, "user", "Somebody else set max-connections to 0 on "+side.Context+", and warren leaves it", "clear it with `rabbitmqctl clear_user_limits USER max-connections`")
}
