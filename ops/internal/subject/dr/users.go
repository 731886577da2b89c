package dr

import (
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	maxConnections = "max-connections"
	// directProtocol is that of a plugin's connection inside its own broker, and directUser its user when it names none.
	directProtocol = "Direct 0-9-1"
	directUser     = "none"
)

// linkUsers are those as whom shovels between the two clusters log in to a side.
func (p *pair) linkUsers(role plan.Role) map[string]bool {
	users := map[string]bool{}
	add := func(uris []string) {
		for _, a := range parseAddresses(uris) {
			users[a.user] = true
		}
	}
	if role == plan.Primary {
		users[p.record.Primary.Route.User] = true
		for _, l := range p.links {
			add(l.SourceURIs)
		}
	} else {
		users[p.record.Standby.Route.User] = true
		for _, l := range p.links {
			add(l.DestinationURIs)
		}
	}
	return users
}

// mereLinkUsers are the links' users on the primary that no application is seen to share. Unless it answers, none is known to be.
func (p *pair) mereLinkUsers() []string {
	if !p.primary.Has(cluster.PartConnections) {
		return nil
	}
	users := p.linkUsers(plan.Primary)
	for _, c := range p.clients(plan.Primary) {
		delete(users, c.User)
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(users)), func(user string) bool { return user == "" || strings.HasPrefix(user, linkUserPrefix) })
}

// clients are the applications' connections to the pair's vhost on a side.
func (p *pair) clients(role plan.Role) (clients []cluster.Connection) {
	links := p.linkUsers(role)
	for _, c := range p.Sides[role].Connections {
		// A connection that is seconds old has no protocol or name yet, so its user must tell.
		isLink := strings.HasPrefix(c.ClientName, "Shovel ") || strings.HasPrefix(c.User, linkUserPrefix) || c.Protocol == "" && links[c.User]
		inside := c.Protocol == directProtocol || c.User == directUser
		if c.Vhost == p.vhost && !isLink && !inside && !c.Own() {
			clients = append(clients, c)
		}
	}
	return clients
}

func userIndex(side plan.Side) map[string]cluster.User {
	users := make(map[string]cluster.User, len(side.Users))
	for _, u := range side.Users {
		users[u.Name] = u
	}
	return users
}

func canUse(rights cluster.Permission) bool {
	none := func(pattern string) bool { return pattern == "" || pattern == "^$" }
	return !none(rights.Write) || !none(rights.Read)
}

func (p *pair) permitted(side plan.Side) map[string]bool {
	users := map[string]bool{}
	for _, rights := range side.Permissions {
		if rights.Vhost == p.vhost && canUse(rights) {
			users[rights.User] = true
		}
	}
	return users
}

// appUsers lists the applications' users on a side: all with rights in the vhost,
// but for warren's and the links'. An administrator is taken for a person, and a
// former link's user for no more than that, unless it has, or once had, a client connected.
func (p *pair) appUsers(role plan.Role) (names []string) {
	side, links := p.Sides[role], p.linkUsers(role)
	users, connected := userIndex(side), map[string]bool{}
	for _, c := range p.clients(role) {
		connected[c.User] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.permitted(side))) {
		unlikely := slices.Contains(users[name].Tags, "administrator") || slices.Contains(p.record.LinkUsers, name)
		seen := connected[name] || slices.Contains(p.record.Users, name)
		if (seen || !unlikely) && name != side.User && !links[name] && !strings.HasPrefix(name, linkUserPrefix) {
			names = append(names, name)
		}
	}
	return names
}

// knownUsers are the primary's application users, from the record when it cannot be asked.
func (p *pair) knownUsers() []string {
	if p.primary.Has(cluster.PartUsers) {
		return p.appUsers(plan.Primary)
	}
	return p.record.Users
}

// checkUsers reports the applications that could not log in to the standby.
func (p *pair) checkUsers(verdict plan.Verdict) {
	users, permitted := userIndex(p.standby), p.permitted(p.standby)
	var missing []plan.Object
	for _, name := range p.knownUsers() {
		if _, ok := users[name]; !ok {
			missing = append(missing, plan.Object{Name: name, Detail: "no such user"})
		} else if !permitted[name] {
			missing = append(missing, plan.Object{Name: name, Detail: "no permissions in vhost " + p.vhost})
		}
	}
	p.flag(verdict, "users-missing", missing, "user", "Applications could not log in to "+p.standby.Context,
		"add them there with `rabbitmqctl add_user` and `set_permissions`, then run `warren dr protect` again to fence them")
}

// checkOwnRights blocks where warren's user cannot work in the vhost.
func (p *pair) checkOwnRights(roles ...plan.Role) {
	for _, role := range roles {
		side := p.Sides[role]
		if _, internal := userIndex(side)[side.User]; internal && side.HasVhost(p.vhost) && !p.permitted(side)[side.User] {
			p.plan.Refuse("no-permissions", "grant them with `"+text.Command("rabbitmqctl", "set_permissions", "-p", p.vhost, side.User, ".*", ".*", ".*")+"`",
				"User %s has no permissions in vhost %s on %s", side.User, p.vhost, side.Context)
		} else if fenced(side, side.User) {
			p.plan.Refuse("own-user-fenced", "connect as another administrator", "User %s, as whom warren logs in, is fenced on %s", side.User, side.Context)
		}
	}
}
