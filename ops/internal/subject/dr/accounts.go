package dr

import (
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const checkUserNotCopied = "user-not-copied"

// accounts plans the standby's copies of the applications' users and of their permissions.
// It changes a user only behind the fence, since one that is not fenced may be serving there.
type accounts struct {
	fence
	primary users
	// adding is false where only the copies that exist are kept in step.
	adding bool
	// fencedIdle is true where the plan has fenced the users that are not connected.
	fencedIdle bool
}

func (s *site) rights() ([]cluster.Permission, []cluster.TopicPermission) {
	return slice.Filter(s.Permissions, func(p cluster.Permission) bool { return p.Vhost == s.vhost }),
		slice.Filter(s.TopicPermissions, func(p cluster.TopicPermission) bool { return p.Vhost == s.vhost })
}

// rightsOf has nil for a user without permissions in the vhost, and its topic permissions by exchange.
func (s *site) rightsOf(user string) (rights *cluster.Permission, topics map[string]*cluster.TopicPermission) {
	all, allTopics := s.rights()
	if i := slices.IndexFunc(all, func(p cluster.Permission) bool { return p.User == user }); i >= 0 {
		rights = &all[i]
	}
	topics = map[string]*cluster.TopicPermission{}
	for _, p := range allTopics {
		if p.User == user {
			topics[p.Exchange] = &p
		}
	}
	return rights, topics
}

func (a accounts) usedElsewhere(user string) bool {
	return slices.ContainsFunc(a.Permissions, func(p cluster.Permission) bool {
		return p.User == user && p.Vhost != a.vhost
	})
}

// accountChange is what one user needs, with the objects that it makes and removes.
type accountChange struct {
	steps         []plan.Step
	made, removed []any
}

// differences has what each user needs that is not as on the primary, by name.
func (a accounts) differences(applications []string) map[string]accountChange {
	copiedFor, _ := madeRecords.All(a.Snapshot) // a user is not of one vhost
	copied := map[string]bool{}
	for _, r := range copiedFor {
		maps.Copy(copied, r.set())
	}
	changes := map[string]accountChange{}
	for _, name := range slice.Distinct(applications, slice.Keys(a.internal)) {
		var c accountChange
		if _, held := a.primary.internal[name]; held && slices.Contains(applications, name) {
			c = a.follow(name, copied[fingerprint(cluster.User{Name: name})])
		} else if a.exists(name) {
			c = a.retire(name)
		}
		if len(c.steps) > 0 {
			changes[name] = c
		}
	}
	return changes
}

func (a accounts) follow(name string, copied bool) (c accountChange) {
	want, have := a.primary.internal[name], a.internal[name]
	switch {
	case !a.exists(name) && (!a.adding || want.Protected()):
		return c
	case want.Protected() || have.Protected(): // the broker would never let its copy be changed or deleted
	case !a.exists(name):
		create := a.step(copyUser{a.guard, name, true}, "Copy the user %s to %s, fenced", name, a.site)
		c.steps = []plan.Step{create.UndoneBy(a.delete(name))}
	case copied && (want.Password != have.Password || !slices.Equal(slice.Distinct(want.Tags), slice.Distinct(have.Tags))):
		c.steps = []plan.Step{a.step(copyUser{a.guard, name, false}, "Copy the password and tags of %s", name)}
	}
	rights, topics := a.primary.rightsOf(name)
	old, oldTopics := a.rightsOf(name)
	if old == nil && !a.adding || old != nil && !a.isCopy(*old) {
		return c
	}
	if copied {
		c.made = append(c.made, have)
	}
	// Topic permissions narrow the others, and so come first.
	for _, exchange := range slice.Distinct(slice.Keys(topics), slice.Keys(oldTopics)) {
		replace(&c, a.site, oldTopics[exchange], topics[exchange], steps.SetTopicPermission)
	}
	replace(&c, a.site, old, rights, steps.SetPermission)
	return c
}

// replace takes some permissions from old to next, of which nil is none, unless old is not warren's.
func replace[T comparable](c *accountChange, on *site, old, next *T, set func(plan.Role, *T, *T) plan.Step) {
	if old == next || old != nil && (next != nil && *old == *next || !on.isCopy(*old)) {
		return
	}
	if c.steps = append(c.steps, set(on.role, old, next)); old != nil {
		c.removed = append(c.removed, *old)
	}
	if next != nil {
		c.made = append(c.made, *next)
	}
}

// retire removes what warren has made for a user that is no application's on the primary.
func (a accounts) retire(name string) (c accountChange) {
	rights, topics := a.rightsOf(name)
	if rights != nil && !a.isCopy(*rights) {
		return c
	}
	replace(&c, a.site, rights, nil, steps.SetPermission)
	for _, exchange := range slice.Keys(topics) {
		replace(&c, a.site, topics[exchange], nil, steps.SetTopicPermission)
	}
	switch user := a.internal[name]; {
	case a.isCopy(user) && !a.usedElsewhere(name) && !user.Protected():
		c.steps = append(c.steps, a.delete(name).Final())
	case rights != nil && fenceRecords.In(a.Snapshot, name).Readable && len(a.otherStandbys()[name]) == 0:
		c.steps = append(c.steps, a.down(name).UndoneBy(a.up(name))) // nothing else would ever lift it
	}
	return c
}

func (a accounts) delete(user string) plan.Step {
	return a.step(deleteUser{a.guard, user}, "Delete the user %s on %s", user, a.site)
}

func (a accounts) copy(applications []string) {
	var left objects
	changes, lane := a.differences(applications), a.stage("Bring the users on %s into step", a.site)
	for _, name := range slice.Keys(changes) {
		c, idle := changes[name], a.fenceable(name) && a.open[name] == 0
		switch {
		case !a.exists(name): // for a broker that does not take a limit with a new user
			c.steps = slices.Insert(c.steps, 1, a.up(name))
		case a.fenced(name), idle && a.fencedIdle && slices.Contains(applications, name):
		case idle && !a.permitted[name] && !a.usedElsewhere(name):
			c.steps = slices.Insert(c.steps, 0, a.up(name).UndoneBy(a.down(name)))
		default:
			left.add(name, "")
			continue
		}
		for _, object := range c.made {
			a.makes(object)
		}
		for _, object := range c.removed {
			a.removes(object)
		}
		lane(name, c.steps...)
	}
	a.flag(plan.Warn, checkUserNotCopied, left, "user",
		"disconnect them there, and run `warren dr protect`, which fences them",
		"Not fenced on %s, and so not brought into step", a.site)
	var protected objects
	for _, name := range applications {
		if a.adding && a.primary.internal[name].Protected() && !a.exists(name) {
			protected.add(name, "")
		}
	}
	a.flag(plan.Warn, checkUserNotCopied, protected, "user", "create them there yourself",
		"Tagged protected, and so not copied to %s, where warren could not keep them in step", a.site)
}
