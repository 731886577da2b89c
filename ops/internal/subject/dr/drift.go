package dr

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// drift is all in which the standby differs from the primary.
type drift struct {
	// harmful would give messages or logins another fate after a promotion, and slight would not.
	harmful, slight objects
	// lasting is true if there is some that warren does not put right.
	lasting bool
}

func (d *drift) pick(harmful bool) *objects {
	if harmful {
		return &d.harmful
	}
	return &d.slight
}

// checkDrift reports all in which the standby differs from the primary and the record's entries.
func (t topology) checkDrift(entries map[string]protected) {
	var d drift
	t.routingDrift(&d, entries)
	t.policyDrift(&d, entries)
	if t.primary.Has(cluster.PartUsers) && t.standby.Has(cluster.PartUsers) && t.record.Phase == Protected {
		applications := t.applications()
		behind := accounts{fence: fence{t.draft, t.users(t.standby)}, primary: t.users(t.primary)}.differences(applications)
		for _, user := range slice.Keys(behind) {
			if slices.Contains(applications, user) {
				d.harmful.add(user, "its password, tags or permissions have changed since they were copied")
			} else {
				d.slight.add(user, "no longer an application's user on the primary")
			}
		}
	}
	remedy := "`warren dr watch` and `warren dr protect` bring it into line"
	if d.lasting {
		remedy += ", but delete no queue and nothing that warren did not make; correct that yourself"
	}
	if len(entries) == 0 { // the topology behind an operator's own shovels is the operator's
		d.harmful, d.slight = nil, append(d.harmful, d.slight...)
	}
	t.flag(plan.Block, "drift", d.harmful, "difference", remedy,
		"The topology on %s has drifted, and would not serve as that of %s does", t.standby, t.primary)
	t.flag(plan.Warn, "drift", d.slight, "difference", remedy, "The topology on %s has drifted", t.standby)
}

func (t topology) routingDrift(d *drift, entries map[string]protected) {
	exchanges, id := t.exchangeDrift(), t.standby.id
	d.harmful = append(exchanges.unlike, t.unlikeQueues()...)
	own, foreign := t.extraBindings()
	d.lasting = len(d.harmful)+len(foreign) > 0
	for _, e := range exchanges.missing {
		if slices.ContainsFunc(exchanges.obsolete, func(old cluster.Exchange) bool { return old.Name == e.Name }) {
			d.harmful.about(id(e.Name), "declared anew on the primary, with other settings")
		} else {
			d.pick(e.Arguments.Has(alternateExchange)).about(id(e.Name), "no such exchange")
		}
	}
	for _, e := range exchanges.obsolete {
		if !slices.ContainsFunc(exchanges.missing, func(next cluster.Exchange) bool { return next.Name == e.Name }) {
			d.slight.about(id(e.Name), "an exchange that the primary no longer has")
		}
	}
	for _, b := range t.missing(exchanges.between) {
		d.harmful.about(id(b.Destination), "not bound to %s with key %q", b.Source, b.RoutingKey)
	}
	for _, b := range own {
		d.harmful.about(id(b.Destination), "still bound to %s with key %q", b.Source, b.RoutingKey)
	}
	for _, b := range foreign {
		d.harmful.about(id(b.Destination), "bound to %s with key %q only there, and not by warren", b.Source, b.RoutingKey)
	}
	for _, q := range t.queues {
		if missing := t.missing(t.primary.bindings.of(q.Name)); len(missing) > 0 && entries[q.Name].Expiring == nil {
			d.harmful.about(q.QueueID, "lacks %s", someBindings(missing))
		}
	}
}

func (t topology) policyDrift(d *drift, entries map[string]protected) {
	for _, q := range t.queues {
		entry, recorded := entries[q.Name]
		if needs := t.buffering(entry); recorded && !sameJSON(entry, needs) && !t.primary.beingRedeclared(q.Name) {
			needs.Overtaken = entry.Overtaken // that matters only to a full copy with priorities
			d.pick(!sameJSON(entry, needs)).
				about(q.QueueID, "its messages are not kept as its present arguments, policy and bindings need")
		}
	}
	all, promoted := t.policyTargets(), cluster.CompilePolicies(t.standby.policiesExcept(holdPrefix), t.standby.version)
	differing := len(d.harmful) + len(d.slight)
	for _, r := range all {
		want, got := t.wanted(t.primary.policySet, r), t.comparable(t.under(promoted, r.name, r.there).Definition, r.there)
		if got.Equal(want) || len(want) == 0 && got.Equal(noPolicy) {
			continue
		}
		settings := func(of cluster.Table) cluster.Settings {
			return cluster.SettingsOf(r.there, nil, of, t.standby.version)
		}
		d.pick(r.there == "" || len(settings(want).Differences(settings(got))) > 0).
			about(t.standby.id(r.name), "its policy would set %s, where the primary's sets %s", got.Words(), want.Words())
	}
	if len(d.harmful)+len(d.slight) > differing {
		return // the policies themselves would only say that again
	}
	for _, c := range t.policyCopies(t.lastingPolicies(), all) {
		if c.old != nil {
			d.slight.about(t.standby.id(c.old.Name), "a policy that the primary has changed or deleted")
		}
	}
}
