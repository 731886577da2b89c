package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Name picks migrations by their source. The zero Name picks them all.
type Name struct {
	// Words are a queue's or a vhost's name, which "queue" or "vhost" may precede, or "cluster".
	Words []string
	Vhost string
}

func (n Name) String() string {
	if n.Vhost != "" {
		return text.Command(append(slices.Clone(n.Words), "--vhost", n.Vhost)...)
	}
	return text.Command(n.Words...)
}

func (n Name) fits(m Migration, s *cluster.Snapshot) bool {
	own := []string{cmp.Or(m.From.Queue, m.From.Vhost)}
	if m.ofQueue() {
		own = append(own, m.From.id().String())
	} else if m.Route == ToCluster {
		own = append(own, "cluster", s.Context, s.Overview.ClusterName)
	}
	switch {
	case n.Vhost != "" && n.Vhost != m.From.Vhost:
		return false
	case len(n.Words) == 2:
		return n.Words[0] == m.noun() && slices.Contains(own, n.Words[1])
	}
	return len(n.Words) == 0 || len(n.Words) == 1 && slices.Contains(own, n.Words[0])
}

func (n Name) pick(s *cluster.Snapshot) []Migration {
	all, _ := listMigrations(s)
	return slice.Filter(all, func(m Migration) bool { return n.fits(m, s) })
}

// Find is the one migration that has the name; of several, the only open one.
func (n Name) Find(s *cluster.Snapshot) (Migration, error) {
	found := n.pick(s)
	if open := slice.Filter(found, func(m Migration) bool { return m.Phase.Open() }); len(open) > 0 {
		found = open
	}
	if _, unreadable := listMigrations(s); len(unreadable) > 0 && len(n.Words) == 0 {
		return Migration{}, plan.BadInput("name the migration, since it may be this one: %w", unreadable[0])
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) == 0 {
		return Migration{}, n.unknown(s)
	}
	names := slice.Map(found, func(m Migration) string { return "`" + m.Name().String() + "`" })
	return Migration{}, plan.BadInput("%s fit; name one of %s", text.Count(len(found), "migration"), text.List(names, 5))
}

func (n Name) unknown(s *cluster.Snapshot) error {
	if _, unreadable := listMigrations(s); len(unreadable) > 0 {
		return plan.BadInput("no migration that this warren can read fits. %w", unreadable[0])
	}
	what := strings.Join(n.Words, " ")
	if n.Vhost != "" {
		what = cmp.Or(what, "anything") + " in vhost " + n.Vhost
	}
	return plan.BadInput("%s has no migration of %s; `warren migrate status` on the old cluster lists them, "+
		"each named by its source", s.Context, cmp.Or(what, "anything"))
}

// Name picks exactly this migration.
func (m Migration) Name() Name {
	switch m.Route {
	case ToVhost:
		return Name{Words: []string{"vhost", m.From.Vhost}}
	case ToCluster:
		return Name{Words: []string{"cluster"}, Vhost: m.From.Vhost}
	}
	return Name{Words: []string{"queue", m.From.Queue}, Vhost: m.From.Vhost}
}

func (m Migration) Rollback() plan.Request { return m.Name().request("migrate rollback") }

// Retire is the request that deletes the side that the migration has left.
func (m Migration) Retire() plan.Request {
	if m.Back() {
		return command.With(m.Name().request("migrate retire"), "new-side", "true")
	}
	return m.Name().request("migrate retire")
}

func (n Name) request(action string) plan.Request {
	return command.With(plan.Request{Action: action, Args: command.Args{"source": n.Words}}, "vhost", n.Vhost)
}

// CarryOn is the request that takes the migration further the way that it is going.
func (m Migration) CarryOn() plan.Request {
	if m.Back() {
		return m.Rollback()
	}
	args := map[Route][]string{
		ToQueue:   {"queue", m.From.Queue, "vhost", m.From.Vhost, "to-queue", m.To.Queue},
		InPlace:   {"queue", m.From.Queue, "vhost", m.From.Vhost, "in-place", "true"},
		ToVhost:   {"old", m.From.Vhost, "new", m.To.Vhost},
		ToCluster: {"vhost", m.From.Vhost, "to", m.Target.Target},
	}[m.Route]
	if m.Celery {
		args = append(args, "celery", "true")
	}
	return command.Request("migrate "+m.noun(), args...)
}
