package recorder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// toldSingly is how many things of a kind may change at once and have an event each.
const toldSingly = 3

// thing is a policy, queue, exchange, binding or link, as far as its changes are events.
type thing struct {
	// noun begins the kinds of its events, as in policy-added, policy-changed and policy-removed.
	noun string
	// id has a binding's destination, and title is how an event's summary begins.
	id    cluster.QueueID
	title string
	// settings are what can change about it.
	settings []string
	// held is a queue's messages.
	held int64
	// queues are those that it bears on. They are worked out only for a change.
	queues func() []cluster.QueueID
	// object and sighting are for finding who changed it.
	object   object
	sighting sighting
}

func (t *tracker) compareParts(d *cluster.Digest, now *cluster.Snapshot) {
	renewed := func(part cluster.Part) bool {
		return t.before.Has(part) && now.Readings[part].At.After(t.before.Readings[part].At)
	}
	if renewed(cluster.PartNodes) {
		t.compareNodes(now)
	}
	t.rememberNodes(now)
	if renewed(cluster.PartQueues) && !slices.EqualFunc(t.before.Queues, now.Queues, cluster.Queue.SameShape) {
		t.compareReplicas(d, now)
		t.compareThings(cluster.PartQueues, now, queueThings(t.before, now), queueThings(now, t.before))
	}
	if renewed(cluster.PartConsumers) {
		t.compareConsumers(now)
	}
	if renewed(cluster.PartBindings) && !slices.EqualFunc(t.before.Bindings, now.Bindings, cluster.Binding.Identical) {
		t.compareThings(cluster.PartBindings, now, bindingThings(t.before.Bindings, now), bindingThings(now.Bindings, now))
	}
	if renewed(cluster.PartPolicies) {
		t.compareThings(cluster.PartPolicies, now, policyThings(t.before), policyThings(now))
	}
	if renewed(cluster.PartExchanges) {
		t.compareThings(cluster.PartExchanges, now, exchangeThings(t.before), exchangeThings(now))
	}
	if renewed(cluster.PartShovelLinks) {
		t.compareThings(cluster.PartShovelLinks, now, linkThings(t.before.ShovelLinks), linkThings(now.ShovelLinks))
	}
	if renewed(cluster.PartFederation) {
		t.compareThings(cluster.PartFederation, now, linkThings(t.before.FederationLinks), linkThings(now.FederationLinks))
	}
}

// compareThings goes by their words without secrets, as a history has them.
func (t *tracker) compareThings(part cluster.Part, now *cluster.Snapshot, before, after []thing) {
	byTitle := func(things []thing) map[string]thing {
		titled := make(map[string]thing, len(things))
		for _, it := range things {
			// What one of the two readings was not allowed to see has not changed for that.
			if !slices.Contains(t.before.Reach.Closed, it.id.Vhost) && !slices.Contains(now.Reach.Closed, it.id.Vhost) {
				it.title, it.settings = text.Redact(it.title), slice.Map(it.settings, text.Redact)
				titled[it.title] = it
			}
		}
		return titled
	}
	was, is := byTitle(before), byTitle(after)
	found := map[string][]cluster.Event{}
	for _, title := range slice.Distinct(slice.Keys(was), slice.Keys(is)) {
		if e, changed := change(was[title], is[title]); changed {
			it := is[title]
			if it.noun == "" {
				it = was[title]
			}
			it.sighting = sighting{e.Kind, t.before.Readings[part], now.Readings[part]}
			e.By = t.author(it)
			found[e.Kind] = append(found[e.Kind], e)
		}
	}
	for _, kind := range slice.Keys(found) {
		events := found[kind]
		if len(events) > toldSingly {
			events = []cluster.Event{inBulk(events)}
		}
		for _, e := range events {
			t.happen(part, e)
		}
	}
}

// change takes the zero thing for one that does not exist. Settings that were not read have not changed.
func change(was, is thing) (e cluster.Event, changed bool) {
	before, after := strings.Join(was.settings, ", "), strings.Join(is.settings, ", ")
	switch {
	case was.noun == "":
		e = cluster.Event{Kind: is.noun + "-added", Subject: is.id.String(), Summary: is.title + " added"}
		if after != "" {
			e.Summary += ": " + after
		}
	case is.noun == "":
		e = cluster.Event{Kind: was.noun + "-removed", Subject: was.id.String(), Summary: was.title + " removed"}
		if was.held > 0 {
			e.Severity, e.Summary = cluster.Warning, e.Summary+"; it had last held "+text.Count(was.held, "message")
		}
	case before != after && before != "" && after != "":
		only := func(a, b thing) string { return cmp.Or(strings.Join(without(a.settings, b.settings), ", "), "nothing") }
		e = cluster.Event{
			Kind: is.noun + "-changed", Subject: is.id.String(),
			Summary: fmt.Sprintf("%s changed from %s to %s", is.title, only(was, is), only(is, was)),
		}
	default:
		return e, false
	}
	for _, it := range []thing{was, is} {
		if it.queues != nil {
			e.Queues = union(e.Queues, it.queues())
		}
	}
	if was.noun != "" {
		before = cmp.Or(before, "there")
	}
	if is.noun != "" {
		after = cmp.Or(after, "there")
	}
	e.Changes = []cluster.Change{{Subject: cmp.Or(is.title, was.title), Before: before, After: after}}
	return e, true
}

func inBulk(events []cluster.Event) cluster.Event {
	noun, verb, _ := strings.Cut(events[0].Kind, "-")
	all := cluster.Event{Kind: events[0].Kind, Subject: text.Count(len(events), noun)}
	all.Queues = union(slice.FlatMap(events, func(e cluster.Event) []cluster.QueueID { return e.Queues }), nil)
	all.Changes = slice.FlatMap(events[:min(len(events), mostChanges)], func(e cluster.Event) []cluster.Change {
		return e.Changes
	})
	subjects := slice.Distinct(slice.Map(events, func(e cluster.Event) string { return e.Subject }))
	all.Summary = all.Subject + " " + verb + ": " + text.List(subjects, 2)
	if held := slice.Count(events, func(e cluster.Event) bool { return e.Severity == cluster.Warning }); held > 0 {
		all.Severity, all.Summary = cluster.Warning, all.Summary+"; "+text.Number(held)+" had last held messages"
	}
	authors := slice.Distinct(slice.Map(events, func(e cluster.Event) string { return e.By }))
	if all.By = text.List(without(authors, []string{""}), 3); all.By != "" && authors[0] == "" {
		all.By += ", at least in part"
	}
	return all
}

func tableWords(table cluster.Table) []string {
	return slice.Map(slice.Keys(table), func(key string) string { return cluster.Table{key: table[key]}.Words() })
}

func one(id cluster.QueueID) func() []cluster.QueueID {
	return func() []cluster.QueueID { return []cluster.QueueID{id} }
}

// queueThings are those of s that other does not have just so. Those that come and go with a client are no news.
func queueThings(s, other *cluster.Snapshot) (things []thing) {
	for i := range s.Queues {
		q := &s.Queues[i]
		twin, known := other.Queue(q.QueueID)
		// Of a queue that is down, the broker may tell less.
		same := known && (twin.Type == q.Type && twin.Arguments.Equal(q.Arguments) || q.Stopped() || twin.Stopped())
		if !same && !q.Fleeting() {
			things = append(things, thing{
				noun: "queue", id: q.QueueID, title: "Queue " + q.String(), queues: one(q.QueueID), held: q.Messages.Value,
				settings: append([]string{string(q.Type)}, tableWords(q.Arguments.Without("x-queue-type"))...),
				object:   object{kind: "queue", vhost: q.Vhost, name: q.Name},
			})
		}
	}
	return things
}

func policyThings(s *cluster.Snapshot) []thing {
	var applied map[cluster.PolicyID][]cluster.QueueID
	appliedTo := func(id cluster.PolicyID) []cluster.QueueID {
		if applied == nil {
			applied = map[cluster.PolicyID][]cluster.QueueID{}
			policies := s.CompilePolicies()
			for i := range s.Queues {
				q := &s.Queues[i]
				winners := policies.ForQueue(q.QueueID, q.Type)
				for _, p := range []*cluster.Policy{winners.Policy, winners.Operator} {
					if p != nil {
						applied[p.ID()] = append(applied[p.ID()], q.QueueID)
					}
				}
			}
		}
		return applied[id]
	}
	return slice.Map(s.Policies, func(p cluster.Policy) thing {
		id, title, kind := cluster.QueueID{Vhost: p.Vhost, Name: p.Name}, "Policy ", "policy"
		if p.Operator {
			title, kind = "Operator policy ", operatorPolicy
		}
		return thing{
			noun: "policy", id: id, title: title + id.String(), queues: func() []cluster.QueueID { return appliedTo(p.ID()) },
			settings: append(tableWords(p.Definition),
				"pattern "+p.Pattern, "for "+cmp.Or(p.ApplyTo, "all"), fmt.Sprint("priority ", p.Priority)),
			object: object{kind: kind, vhost: p.Vhost, name: p.Name},
		}
	})
}

// bindingThings leave out those of a queue that is fleeting, has gone, or is yet to be listed.
func bindingThings(bindings []cluster.Binding, now *cluster.Snapshot) (things []thing) {
	for _, b := range bindings {
		to := cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}
		it := thing{noun: "binding", id: to}
		it.title = fmt.Sprintf("Binding of %s to %s with key %q", to, b.Source, b.RoutingKey)
		if it.object = bindingObject(b); len(b.Arguments) > 0 {
			it.title += " and " + b.Arguments.Words()
		}
		if q, listed := now.Queue(to); b.DestinationType != cluster.ToQueue {
			things = append(things, it)
		} else if listed && !q.Fleeting() {
			it.queues = one(to)
			things = append(things, it)
		}
	}
	return things
}

func exchangeThings(s *cluster.Snapshot) (things []thing) {
	for _, x := range s.Exchanges {
		if id := (cluster.QueueID{Vhost: x.Vhost, Name: x.Name}); !x.AutoDelete && x.Name != "" &&
			!strings.HasPrefix(x.Name, "amq.") {
			things = append(things, thing{
				noun: "exchange", id: id, title: "Exchange " + id.String(),
				settings: append([]string{x.Type}, tableWords(x.Arguments)...),
				object:   object{kind: "exchange", vhost: x.Vhost, name: x.Name},
			})
		}
	}
	return things
}

// linkThings are shovels and upstreams as they are defined. One that fails is a risk.
func linkThings(links []cluster.Link) (things []thing) {
	end := func(word string, e cluster.LinkEnd) string {
		return strings.Join(without([]string{word, cmp.Or(e.Queue, e.Exchange, e.Address), strings.Join(e.URIs, " ")},
			[]string{""}), " ")
	}
	for _, l := range links {
		it := thing{noun: "link", id: cluster.QueueID{Vhost: l.Vhost, Name: l.Name}, title: text.UpperFirst(l.Title())}
		switch {
		case l.State == cluster.LinkDeleted || l.State == cluster.LinkNoUpstream:
			continue
		case l.Kind == cluster.FederationLink && l.Defined: // an upstream has a link for each queue or exchange
			it.settings = []string{end("from", cluster.LinkEnd{URIs: l.Source.URIs})}
		case l.Defined:
			it.settings = []string{end("from", l.Source), end("to", l.Destination)}
		}
		it.object = linkObject(l)
		it.queues = func() (ids []cluster.QueueID) {
			for _, e := range []cluster.LinkEnd{l.Source, l.Destination} {
				if id, local := e.LocalQueue(); local {
					ids = append(ids, id)
				}
			}
			return ids
		}
		things = append(things, it)
	}
	return things
}
