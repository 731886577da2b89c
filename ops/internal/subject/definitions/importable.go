package definitions

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// Convert also mends the file's flaws, and leaves out as a loss whatever else the target would refuse,
// so that an empty broker with the plugins that the notes name imports all of it.
func (f *File) Convert(o Options) *Conversion {
	o.setDefaults = f.whole
	c := convert(f.Snapshot, o)
	var mended []Change
	for _, flaw := range f.Flaws {
		if flaw.Lost {
			c.leaveOut(flaw.Change)
		} else {
			flaw.Text = "mended: " + flaw.Text
			mended = append(mended, flaw.Change)
		}
	}
	c.Changes = append(mended, c.Changes...)
	c.noteFutureQueues()
	c.mendPolicies()
	c.mendQueues()
	c.mendRouting()
	for _, n := range f.Needs(o.Target) {
		c.Notes = append(c.Notes, Change{Kind: n.Kind, Vhost: n.Vhost, Name: n.Name, Text: "the import needs " + n.Plugin})
	}
	if !f.whole && c.Changes != nil {
		c.Notes = append(c.Notes, Change{Kind: "file", Name: f.Snapshot.Context, Text: "it names no vhost, " +
			"so import it into one: in the management UI, or at /api/definitions/VHOST"})
	}
	return &c.Conversion
}

func (c *converter) leaveOut(about Change) {
	about.Text = "left out, since the import would fail: " + about.Text
	c.Losses = append(c.Losses, about)
}

// leaveOutKey is for an object that stays, without one of its settings.
func (c *converter) leaveOutKey(key string, about Change) {
	about.Text = "kept without " + key + ", since the import would fail: " + about.Text
	c.Losses = append(c.Losses, about)
}

func (c *converter) mendPolicies() {
	var kept []cluster.Policy
	for _, p := range c.Policies {
		whole, refusals := false, RefusedInPolicy(&p, c.target)
		for _, refusal := range refusals {
			p.Definition, whole = p.Definition.Without(refusal.Key), whole || refusal.Key == ""
		}
		if whole = whole || len(p.Definition) == 0; !whole {
			kept = append(kept, p)
		}
		for _, refusal := range refusals {
			if whole {
				c.leaveOut(aboutPolicy(&p, refusal.Why))
			} else {
				c.leaveOutKey(refusal.Key, aboutPolicy(&p, refusal.Why))
			}
		}
	}
	c.Policies = kept
}

func (c *converter) mendQueues() {
	for i := range c.Queues {
		q := &c.Queues[i]
		// Without its exchange, the dead-letter routing key is refused in turn.
		for refusals := RefusedInQueue(q, c.target); refusals != nil; refusals = RefusedInQueue(q, c.target) {
			q.Arguments = q.Arguments.Without(refusals[0].Key)
			c.leaveOutKey(refusals[0].Key, aboutQueue(q, refusals[0].Why))
		}
		if q.NeedsMajority() && (!q.Durable || q.AutoDelete) {
			q.Durable, q.AutoDelete = true, false
			c.Losses = append(c.Losses, aboutQueue(q, fmt.Sprintf(
				"made durable and not auto-delete: an import silently skips any other %s queue", q.Type)))
		}
	}
}

func (c *converter) mendRouting() {
	c.refusedExchanges, c.bindingKeys = map[[2]string]bool{}, map[int]cluster.Opt[string]{}
	queues, types := importedQueues(c.source), TypesOf(c.source.Exchanges)
	for i := range c.source.Exchanges {
		x := &c.source.Exchanges[i]
		if why := RefusedExchange(x, c.target); why != "" && !reserved(x.Name) {
			c.refusedExchanges[[2]string{x.Vhost, x.Name}] = true
			c.leaveOut(Change{Kind: "exchange", Vhost: x.Vhost, Name: x.Name, Text: why})
		} else if DelayedTopic(x) && c.target.AtLeast(4, 2, 0) {
			c.Losses = append(c.Losses, Change{Kind: "exchange", Vhost: x.Vhost, Name: x.Name, Text: "with Khepri, which a " +
				"new 4.2 cluster has, a delayed topic exchange drops every message; make it a delayed fanout exchange " +
				"that is bound to a plain topic exchange"})
		}
	}
	maps.DeleteFunc(types, func(id [2]string, _ string) bool { return c.refusedExchanges[id] })
	for i, b := range c.source.Bindings {
		about := func(text string) Change {
			return Change{Kind: "binding", Vhost: b.Vhost, Name: BindingName(&c.source.Bindings[i]), Text: text}
		}
		missing, sourceType := missingEnds(queues, types, &b), types.Of(b.Vhost, b.Source)
		why := RefusedBinding(&b, sourceType, c.target)
		switch {
		case missing == nil && why == "":
			continue
		case slices.ContainsFunc(missing, Missing.serverNamed):
			c.Changes = append(c.Changes, about("removed: an import skips its server-named queue, whose client binds anew"))
		case missing != nil:
			c.leaveOut(about(fmt.Sprintf("its %s is not defined; add that to the file, "+
				"as an import skips one that exists", missing[0].Kind)))
		default:
			if b.RoutingKey = fewerHashes(b.RoutingKey); RefusedBinding(&b, sourceType, c.target) == "" {
				c.bindingKeys[i] = cluster.Known(b.RoutingKey)
				c.Changes = append(c.Changes, about("neighbouring # wildcards joined, which routes the same: "+why))
				continue
			}
			c.leaveOut(about(why))
		}
		c.bindingKeys[i] = cluster.Opt[string]{}
	}
}
