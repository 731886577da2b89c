package dr

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// judge blocks on whatever would keep the standby from taking over.
func (p *pair) judge(s *Status, histories map[string]cluster.History) {
	if !p.checkRecords() {
		return
	}
	if p.record.Phase == Promoted {
		p.judgePromoted()
		p.judgeClients(s)
		return
	}
	if !p.sound([]cluster.Part{cluster.PartQueues, cluster.PartShovels}, plan.Standby) {
		return
	}
	switch {
	case p.record.Phase == Switching || p.record.Phase == Moving:
		p.refuseHalfSwitched()
		return
	case !p.checkLinked(), !p.checkRemembered():
		return
	}
	p.judgeLinks(s)
	p.judgeInlets()
	p.checkOneWay()
	p.checkStandby(plan.Block)
	p.judgeClients(s)
	if p.standby.Has(cluster.PartUsers) {
		p.checkUsers(plan.Block)
		p.judgeFence()
	} else {
		p.warn("users-unread", "connect as an administrator", "The users of %s could not be read, so it is not known whether applications could log in", p.standby.Context)
	}
	if !p.primary.Reachable() {
		p.plan.Check(plan.Check{
			ID: "primary-unreachable", Verdict: plan.Block, Fix: p.request("dr failover"), Remedy: "if it is lost, use `warren dr failover`",
			Summary: p.primary.Context + " does not answer, so what the standby lacks is not known",
		})
	} else if p.plan.Require(p.primary.Snapshot, cluster.PartQueues, cluster.PartBindings) {
		p.judgeTaps(histories)
		p.judgeDrift()
		p.flag(plan.Warn, "unprotected", p.unprotected(&p.record), "queue", "Not protected", "")
	}
	for i, check := range p.plan.Checks {
		if slices.Contains([]string{"link-down", "link-unrouted", "link-outdated", "tap-short", "tap-extra", "drift", "standby-unfenced"}, check.ID) && p.record.Phase == Protected && p.primary.Reachable() {
			p.plan.Checks[i].Fix = p.request("dr protect")
		}
	}
}

func (p *pair) judgePromoted() {
	check := plan.Check{
		ID: "no-standby", Verdict: plan.Block, Fix: p.request("dr failback"), Remedy: "make " + p.standby.Context + " its standby with `warren dr failback`",
		Summary: p.primary.Context + " was promoted, and has no standby",
	}
	if !p.standby.Reachable() {
		check.Fix, check.Remedy = nil, "when "+p.standby.Context+" is back, "+check.Remedy
	}
	p.plan.Check(check)
	var open, shut []plan.Object
	for _, user := range unfenced(p.standby, p.appUsers(plan.Standby)) {
		open = append(open, plan.Object{Name: user})
	}
	for _, user := range p.fencedHere(p.primary) {
		shut = append(shut, plan.Object{Name: user})
	}
	if len(open) > 0 && p.standby.Has(fenceParts...) {
		p.plan.Check(plan.Check{
			ID: CheckOldPrimaryOpen, Verdict: plan.Block, Objects: open, Fix: p.request("dr fence"), Remedy: "fence it with `warren dr fence`",
			Summary: "The old primary, " + p.standby.Context + ", is back and lets applications in",
		})
	}
	p.flag(plan.Block, "still-fenced", shut, "user", "The promotion has not finished, and "+p.primary.Context+" shuts out", "finish it with `warren dr failover`")
	p.checkHeldBack()
	p.flag(plan.Block, "link-returned", p.backwards(), "shovel", "A link from the old primary is back, as it is after a restart if the broker loads it from definitions at boot",
		"take it out of those definitions, and remove it with `warren dr failover`")
}

// CheckOldPrimaryOpen is the id of the check that Fence clears.
const CheckOldPrimaryOpen = "old-primary-open"

func (p *pair) judgeLinks(s *Status) {
	var down, stalled, shared []plan.Object
	readers := map[string]int{}
	for _, l := range s.Links {
		switch readers[l.Source]++; {
		case l.Flow == Down || l.Flow == Missing:
			down = append(down, plan.About(p.id(l.Queue), "%s", l.State))
		case l.Flow == Stalled:
			stalled = append(stalled, plan.About(p.id(l.Queue), "%s waiting", messages(l.Pending)))
		case l.Source != "" && readers[l.Source] == 2:
			shared = append(shared, plan.About(p.id(l.Source), ""))
		}
	}
	p.flag(plan.Block, "link-down", down, "link", "Not running",
		"the standby's log says why; `warren dr protect` makes warren's links again, and sets their user's password")
	p.flag(plan.Block, "link-stalled", stalled, "link", "Running, and nothing flows", "look for an alarm or a full queue on the standby")
	p.flag(plan.Warn, "shared-source", shared, "queue", "Several shovels read one queue, and each gets only a share", "keep one")
}

// judgeInlets finds the links whose messages do not arrive as they should.
func (p *pair) judgeInlets() {
	index := p.plumbing(p.standby)
	var outdated, unrouted []plan.Object
	verdict, placed := plan.Warn, (&record{Queues: p.placed(&p.record)}).byName()
	for _, r := range p.routes() {
		switch inlet := r.link.DestinationExchange; {
		case !r.link.managed() || !r.link.Defined:
		case inlet == "":
			detail := ""
			if q := placed[r.landing.Name]; q.Held || q.DeadLetters {
				verdict, detail = plan.Block, "the standby can also drop them"
			}
			outdated = append(outdated, plan.About(r.landing, "%s", detail))
		case p.standby.Has(cluster.PartBindings) && !index.leads(inlet, r.entry.landing()):
			unrouted = append(unrouted, plan.About(r.landing, "%s does not lead to %s alone", inlet, r.entry.landing()))
		}
	}
	p.flag(verdict, "link-outdated", outdated, "link", "Messages lose their routing keys, and those with a CC header can arrive twice", "`warren dr protect` makes these links anew")
	p.flag(plan.Block, "link-unrouted", unrouted, "link", "Messages do not reach their queue on "+p.standby.Context, "`warren dr protect` binds it again; a promotion delivers what "+catchPrefix+"* has kept meanwhile")
}

func (p *pair) judgeClients(s *Status) {
	if s.Primary.Clients.Value > 0 && s.Standby.Clients.Value > 0 {
		p.warn("split-brain", "move them all to "+p.primary.Context, "Split brain: applications use both clusters, with %s on %s and %s on %s",
			text.Count(s.Primary.Clients.Value, "connection"), p.primary.Context, text.Number(s.Standby.Clients.Value), p.standby.Context)
	}
}

func (p *pair) judgeFence() {
	there := userIndex(p.standby)
	var open []plan.Object
	for _, user := range p.knownUsers() {
		if _, exists := there[user]; exists && !fenced(p.standby, user) && user != p.standby.User && p.record.Phase == Protected {
			open = append(open, plan.Object{Name: user})
		}
	}
	p.flag(plan.Warn, "standby-unfenced", open, "user", p.standby.Context+" would serve applications beside the primary", "`warren dr protect` fences those that are not connected")
}

// judgeTaps finds the taps that do not get, or have not kept, all that their queues get.
func (p *pair) judgeTaps(histories map[string]cluster.History) {
	index, since, set := p.bindings(p.primary), tapsRecords.In(p.primary.Snapshot, p.vhost).Value.Since, p.primary.CompilePolicies()
	var short, extra, full []plan.Object
	for _, r := range p.routes() {
		tap := r.link.source.Name
		if r.link.Name == "" {
			tap = tapName(r.served.Name)
		}
		if r.mode != Copy || tap == "" || r.served.Vhost != p.vhost {
			continue
		}
		if more := index.extra(tap, r.served.Name); len(more) > 0 && ours(tap) {
			extra = append(extra, plan.About(r.served, "its tap still has %s, such as %q on %s", text.Count(len(more), "binding"), more[0].RoutingKey, more[0].Source))
		}
		if !p.exists(p.primary, r.served.Name) {
			continue
		}
		q, ok := p.primary.Queue(p.id(tap))
		lacking := index.lacking(index.of(r.served.Name), tap)
		switch gap := missed(histories[r.served.Name].Published, histories[tap].Published, p.Now.Sub(since[r.served.Name])); {
		case !ok:
			short = append(short, plan.About(r.served, "its tap is gone"))
		case len(lacking) > 0:
			short = append(short, plan.About(r.served, "its tap lacks %s, such as %q on %s", text.Count(len(lacking), "binding"), lacking[0].RoutingKey, lacking[0].Source))
		case gap > 0:
			short = append(short, plan.About(r.served, "got %s more than its tap lately, probably through the default exchange", text.Count(gap, "message")))
		}
		if ok {
			if limit := set.Settings(q).MaxLength; limit.Known && q.Ready.Value >= limit.Value {
				full = append(full, plan.About(q.QueueID, "full, at %s", messages(limit)))
			}
		}
	}
	if dropped := depth(p.primary, p.id(overflowQueue)); dropped.Value > 0 {
		full = append(full, plan.About(p.id(overflowQueue), "holds the last %s dropped", messages(dropped)))
	}
	p.flag(plan.Block, "tap-extra", extra, "queue", "A tap takes messages that would be returned, or reach an alternate exchange, and gives them to the standby", "`warren dr protect` unbinds it")
	p.flag(plan.Block, "tap-short", short, "queue", "A tap gets less than its queue", "`warren dr protect` copies new bindings; publishers must use a named exchange")
	if len(full) > 0 {
		p.plan.Check(plan.Check{
			ID: "tap-overflowed", Verdict: plan.Block, Objects: full, Summary: "A tap has overflowed, and the standby lacks what it dropped",
			Remedy: "once the link runs and the primary's consumers are past those messages, purge " + overflowQueue,
		})
	}
	if p.primary.Has(cluster.PartPolicies) {
		p.checkTapPolicies(p.record.names(Copy), p.primary.Policies, plan.Warn)
	}
}

// missed is how many more messages a queue got than its tap. The two are not counted in the same instant, so the newest few are allowed for.
func missed(queue, tap cluster.Trend, within time.Duration) int64 {
	got, copied, newest := growth(queue, within), growth(tap, within), growth(tap, cluster.HistoryStep)
	if got-copied <= newest+copied/100 {
		return 0
	}
	return got - copied
}

func (p *pair) judgeDrift() {
	if !p.primary.Has(cluster.PartExchanges, cluster.PartPolicies) || !p.standby.Has(cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies) {
		return
	}
	var queues []*cluster.Queue
	for _, r := range p.routes() {
		if q, ok := p.primary.Queue(r.served); ok && r.served == r.landing {
			queues = append(queues, q)
		}
	}
	d := p.drift(queues)
	found := d.retyped
	note := func(name, format string, args ...any) {
		found = append(found, plan.Object{Vhost: p.vhost, Name: name, Detail: fmt.Sprintf(format, args...)})
	}
	for _, e := range d.exchanges {
		note(e.Name, "no such exchange")
	}
	for _, b := range d.between {
		note(b.Destination, "not bound to %s with key %q", b.Source, b.RoutingKey)
	}
	onPrimary, released := p.primary.CompilePolicies(), cluster.CompilePolicies(p.released(), p.standby.Overview.Version)
	for _, b := range d.extra {
		note(b.Destination, "still bound to %s with key %q", b.Source, b.RoutingKey)
	}
	entries, index := p.record.byName(), p.bindings(p.primary)
	for _, q := range queues {
		entry, recorded := entries[q.Name]
		if recorded && !sameJSON(entry, p.place(entry, q, onPrimary, index)) {
			note(q.Name, "its messages are not kept as its present arguments, policy and bindings need")
		}
		if missing := d.bound[q.Name]; len(missing) > 0 && entry.Expiring == nil {
			note(q.Name, "lacks %s, such as %q on %s", text.Count(len(missing), "binding"), missing[0].RoutingKey, missing[0].Source)
		}
		t := p.counterpart(q).Type
		want, got := p.policyFor(q, onPrimary), p.comparable(released.ForQueue(q.QueueID, t).Definition, t)
		if !got.Equal(want) && !(len(want) == 0 && got.Equal(neutral())) {
			note(q.Name, "its policy would set %s, where the primary's sets %s", got.Words(), want.Words())
		}
	}
	p.flag(plan.Warn, "drift", found, "difference", "The topology on "+p.standby.Context+" has drifted", "`warren dr protect` and `warren dr switchover` bring it into line")
}
