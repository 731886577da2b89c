package recorder

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

const (
	// notesKept outlasts the longest rest between two readings of a part.
	notesKept = 20 * time.Minute
	mostNotes = 50_000
	// rounding covers what the history cuts off a reading's times.
	rounding = 100 * time.Millisecond
	// lateness is for how long the broker may yet tell of a change that a reading has shown.
	lateness = time.Minute
)

// object is a thing as the broker's events name it. Bindings that differ only in their arguments are one object.
type object struct{ kind, vhost, name, source, key string }

// The kinds of object that are parameters have the names of their components.
const (
	operatorPolicy = "operator_policy"
	shovel         = "shovel"
	upstream       = "federation-upstream"
)

func bindingObject(b cluster.Binding) object {
	return object{"binding to " + b.DestinationType, b.Vhost, b.Destination, b.Source, b.RoutingKey}
}

// linkObject is zero if the link's definition was not read, since it then comes and goes for other reasons too.
func linkObject(l cluster.Link) object {
	switch {
	case !l.Defined || l.Static:
		return object{}
	case l.Kind == cluster.ShovelLink:
		return object{kind: shovel, vhost: l.Vhost, name: l.Name}
	}
	return object{kind: upstream, vhost: l.Vhost, name: l.Name}
}

// sighting is how a change was found: the kind of its event, and the two readings that differ.
type sighting struct {
	kind          string
	before, after cluster.Reading
}

// from is the earliest that the change can have been made.
func (s sighting) from() time.Time {
	if s.before.Error != "" { // Took is then that of the attempt that failed
		return s.before.At.Add(-lateness)
	}
	return s.before.At.Add(-s.before.Took - rounding)
}

// note is all that is kept of one of the broker's events.
type note struct {
	// at is when it came, by this machine's clock, as the readings' times are.
	at   time.Time
	user string
	gone bool
	// spent is the time of the reading whose change it belongs to. It explains no later one.
	spent time.Time
	// echoed is set once an operator policy's second event has come.
	echoed bool
}

// notes say who did what, without a break from since on. They do no I/O.
type notes struct {
	since time.Time
	of    map[object][]note
	count int
	// owed are the objects whose change a reading showed, at that time, before the broker had told of it.
	owed map[object]time.Time
}

func newNotes(since time.Time) *notes {
	return &notes{since: since, of: map[object][]note{}, owed: map[object]time.Time{}}
}

// eventKeys are the routing keys of the events that add understands.
var eventKeys = []string{
	"policy.set", "policy.cleared", "parameter.set", "parameter.cleared", "queue.created", "queue.deleted",
	"exchange.created", "exchange.deleted", "binding.created", "binding.deleted",
}

// add takes only names from an event. A parameter's value, which can hold a password, is never looked at.
func (n *notes) add(key string, headers amqp.Table, now time.Time) {
	header := func(name string) string {
		value, _ := headers[name].(string)
		return value
	}
	kind, verb, _ := strings.Cut(key, ".")
	o := object{kind: kind, vhost: header("vhost"), name: header("name")}
	heard := note{at: now, user: header("user_who_performed_action"), gone: verb == "cleared" || verb == "deleted"}
	switch {
	case kind == "parameter":
		if o.kind = header("component"); !slices.Contains([]string{operatorPolicy, shovel, upstream}, o.kind) {
			return
		}
	case kind == "binding":
		o = bindingObject(cluster.Binding{
			Vhost: o.vhost, Source: header("source_name"), Destination: header("destination_name"),
			DestinationType: header("destination_kind"), RoutingKey: header("routing_key"),
		})
	case key == "policy.set" && n.echo(o, heard.user):
		return
	}
	if strings.HasPrefix(o.name, "amq.gen-") { // they can come by the thousand, and are no events
		return
	}
	if seen, late := n.owed[o]; late && now.Sub(seen) < lateness {
		heard.spent = seen
	}
	delete(n.owed, o)
	n.of[o] = append(n.of[o], heard)
	if n.count++; n.count > mostNotes {
		if n.forget(n.since.Add(now.Sub(n.since) / 2)); n.count > mostNotes*3/4 { // they came in a burst
			n.forget(now)
		}
	}
}

// echo reports whether a policy.set is an operator policy's, which the broker tells of as a parameter and then so.
func (n *notes) echo(o object, user string) bool {
	o.kind = operatorPolicy
	i := slices.IndexFunc(n.of[o], func(told note) bool { return !told.gone && !told.echoed && told.user == user })
	if i >= 0 {
		n.of[o][i].echoed = true
	}
	return i >= 0
}

// forget gives up on all until a time.
func (n *notes) forget(until time.Time) {
	if until.Before(n.since) {
		return
	}
	n.since, n.count = until, 0
	for o, all := range n.of {
		if n.of[o] = slices.DeleteFunc(all, func(old note) bool { return !old.at.After(until) }); len(n.of[o]) == 0 {
			delete(n.of, o)
		}
		n.count += len(n.of[o])
	}
	maps.DeleteFunc(n.owed, func(_ object, seen time.Time) bool { return until.Sub(seen) > lateness })
}

// nobody is what the broker has in the place of a user.
var nobody = []string{"", "unknown", "none", "expired"}

// author names a user only if all was heard between the two readings, nobody else touched the object meanwhile,
// and what the user did accounts for the change. caughtUp says that no event is known to be on its way.
func (n *notes) author(o object, s sighting, caughtUp bool) string {
	from, seen := s.from(), s.after.At
	var users []string
	var made, removed bool
	for i := range n.of[o] {
		told := &n.of[o][i]
		if told.at.Before(from) {
			continue
		}
		users = append(users, told.user)
		if told.spent.IsZero() || told.spent.Equal(seen) {
			told.spent, made, removed = seen, made || !told.gone, removed || told.gone
		}
	}
	explained := made
	switch noun, verb, _ := strings.Cut(s.kind, "-"); {
	case verb == "removed":
		explained = removed
	case verb == "changed" && (noun == "queue" || noun == "exchange"): // only by being made anew
		explained = made && removed
	}
	if !explained {
		n.owed[o] = seen
		return ""
	}
	users = slices.Compact(users)
	if from.Before(n.since) || !caughtUp || len(users) > 1 || slices.Contains(nobody, users[0]) {
		return ""
	}
	return users[0]
}
