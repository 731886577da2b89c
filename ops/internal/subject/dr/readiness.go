package dr

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	checkOldPrimaryOpen = "old-primary-open"
	checkPrimaryLost    = "primary-unreachable"
)

// repairable are the checks that `dr protect` clears.
var repairable = []string{
	checkSize, "link-down", "link-unrouted", "link-outdated", "tap-short", "tap-extra", "drift", "standby-unfenced",
}

// readiness blocks on whatever would keep the standby from taking over.
type readiness struct {
	*planner
	status *Status
}

func (p readiness) check() {
	if !p.checkRecords() {
		return
	}
	if p.record.Phase == Promoted {
		p.checkPromoted()
		p.checkClients()
		return
	}
	if !p.require([]cluster.Part{cluster.PartQueues, cluster.PartShovels}, p.standby) ||
		!p.checkNotSwitching() || !p.checkLinked() || !p.checkStandbyRemembers() {
		return
	}
	p.checkAlarm()
	p.checkSizes()
	p.checkFlow()
	p.checkLinkExchanges()
	p.checkOneWay()
	p.checkStandby(plan.Block)
	p.checkClients()
	p.checkStandbyUsers()
	if !p.primary.Reachable() {
		p.Check(plan.Check{
			ID: checkPrimaryLost, Verdict: plan.Block, Fix: p.request("dr failover"),
			Summary: p.primary.Context + " does not answer, so what the standby lacks now is not known",
			Remedy:  "if it is lost, use `warren dr failover`",
		})
		return
	}
	if p.Require(p.primary.Snapshot, cluster.PartQueues, cluster.PartBindings) {
		p.checkPrimary()
	}
	for i, check := range p.Checks {
		if slices.Contains(repairable, check.ID) && p.record.Phase == Protected {
			p.Checks[i].Fix = p.request("dr protect")
		}
	}
}

func (p readiness) checkPrimary() {
	queues, taps := p.linkedQueues(), p.taps(p.primary)
	taps.checkExtra(queues)
	p.checkMissing()
	if p.primary.Has(cluster.PartPolicies) {
		taps.checkPolicies(p.record.names(Copy), p.primary.Policies, plan.Warn)
	}
	parts := []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies}
	if p.primary.Has(parts...) && p.standby.Has(parts...) {
		p.topology(p.namesakes(queues)).checkDrift(p.record.byName())
	}
	p.flag(plan.Warn, "unprotected", p.unprotected(), "queue", "", "Not protected")
}

func (p readiness) checkPromoted() {
	check := plan.Check{
		ID: "no-standby", Verdict: plan.Block, Fix: p.request("dr failback"),
		Summary: p.primary.Context + " was promoted, and has no standby",
		Remedy:  "make " + p.standby.Context + " its standby with `warren dr failback`",
	}
	if !p.standby.Reachable() {
		check.Fix, check.Remedy = nil, "when "+p.standby.Context+" is back, "+check.Remedy
	}
	if p.Check(check); p.standby.Has(fenceParts...) {
		p.Flag(plan.Check{
			ID: checkOldPrimaryOpen, Verdict: plan.Block, Fix: p.request("dr fence"), Remedy: "fence it with `warren dr fence`",
			Summary: "The old primary, " + p.standby.Context + ", is back and lets applications in",
		}, plan.Named(p.users(p.standby).admitted()))
	}
	p.flag(plan.Block, "still-fenced", plan.Named(p.users(p.primary).recordedFences()), "user",
		"finish it with `warren dr failover`", "The promotion has not finished, and %s shuts out", p.primary)
	p.checkDelivered()
	p.flag(plan.Block, "link-returned", p.reverseLinks(), "shovel",
		"take it out of those definitions, and remove it with `warren dr failover`",
		"A link from the old primary is back, as it is after a restart if the broker loads it from definitions at boot")
}

func (p readiness) checkFlow() {
	var down, stalled, blocked, starved, shared objects
	readers := map[string]int{}
	for _, l := range p.status.Links {
		switch readers[l.Source]++; {
		case l.Flow == Down || l.Flow == NoShovel:
			down.about(p.primary.id(l.Queue), "%s", l.State)
		case l.Flow == Blocked:
			blocked.about(p.primary.id(l.Queue), "%s waiting", messages(l.Pending))
		case l.Flow == Starved:
			starved.about(p.primary.id(l.Queue), "%s", l.State)
		case l.Flow == Stalled:
			stalled.about(p.primary.id(l.Queue), "%s waiting", messages(l.Pending))
		case l.Source != "" && readers[l.Source] == 2:
			shared.about(p.primary.id(l.Source), "")
		}
	}
	p.flag(plan.Block, "link-down", down, "link",
		"`warren dr protect` makes warren's links again, and sets their user's password. "+
			"The standby's log says why, as does `warren shovels` there if it has a node command",
		"Not running")
	p.flag(plan.Block, "link-blocked", blocked, "link", "once it clears, they go on by themselves",
		"Connected, and blocked by an alarm on %s", p.standby)
	p.flag(plan.Block, "primary-impaired", starved, "link", "start its nodes; if they are lost, use `warren dr failover`",
		"Nothing can be read from a queue that is not working on %s", p.primary)
	p.flag(plan.Block, "link-stalled", stalled, "link", "look for an alarm or a full queue on the standby",
		"Running, and nothing flows")
	p.flag(plan.Warn, "shared-source", shared, "queue", "keep one",
		"Several shovels read one queue, and each gets only a share")
}

func (p readiness) checkLinkExchanges() {
	var outdated, unrouted objects
	verdict := plan.Warn
	for _, q := range p.linkedQueues() {
		switch exchange, to := q.link.DestinationExchange, q.entry.destination(); {
		case !q.link.managed() || !q.link.Defined:
		case exchange == "":
			detail := ""
			if needs := p.topology(nil).buffering(q.entry); needs.Held || needs.DeadLetters {
				verdict, detail = plan.Block, "the standby can also drop them"
			}
			outdated.about(q.to, "%s", detail)
		case p.standby.Has(cluster.PartBindings) && !p.standby.routesOnlyTo(exchange, to):
			unrouted.about(q.to, "%s does not lead to %s alone", exchange, to)
		}
	}
	p.flag(verdict, "link-outdated", outdated, "link", "`warren dr protect` makes these links anew",
		"Messages lose their routing keys, and those with a CC header can arrive twice")
	p.flag(plan.Block, "link-unrouted", unrouted, "link",
		"`warren dr protect` binds it again; a promotion delivers what "+catchPrefix+"* has kept meanwhile",
		"Messages do not reach their queue on %s", p.standby)
}

func (p readiness) checkClients() {
	if here, there := p.status.Primary.Clients.Value, p.status.Standby.Clients.Value; here > 0 && there > 0 {
		p.Warn("split-brain", "move them all to "+p.primary.Context,
			"Split brain: applications use both clusters, with %s on %s and %s on %s",
			text.Count(here, "connection"), p.primary, text.Number(there), p.standby)
	}
}

func (p readiness) checkStandbyUsers() {
	if !p.standby.Has(cluster.PartUsers) {
		p.Warn("users-unread", "connect as an administrator",
			"The users of %s could not be read, so it is not known whether applications could log in", p.standby)
		return
	}
	if p.checkLogins(plan.Block); p.record.Phase == Protected {
		p.flag(plan.Warn, "standby-unfenced",
			plan.Named(slice.Filter(p.applications(), p.users(p.standby).fenceable)), "user",
			"`warren dr protect` fences those that are not connected",
			"%s would serve applications beside the primary", p.standby)
	}
}

// checkTaken blocks on copies whose loss only the watcher has seen, since later ones have made up the count.
func (p *planner) checkTaken(links []LinkStatus) {
	var found objects
	for _, l := range slice.Filter(links, func(l LinkStatus) bool { return l.taken }) {
		found.about(l.linked.from, "at most %s", messages(l.Missing))
	}
	p.flag(plan.Block, "missing-copies", found, "queue", untilProcessed,
		"Copies that are not known to be processed were purged, deleted or have expired on %s", p.standby)
}

// checkUnfinished puts a change that is under way, or has died, before the faults that it explains.
func (p *planner) checkUnfinished() {
	if change, found := p.unfinished(); found && p.record.Phase == Protected {
		check := plan.Check{
			ID: checkChangeUnfinished, Verdict: plan.Warn,
			Summary: fmt.Sprintf("%s began %q, which has not finished", change.By, change.Title),
			Remedy:  "unless it is still running, finish it with `warren resume`, or run it again",
		}
		if change.Failover {
			check.Verdict, check.Fix = plan.Block, p.request("dr failover")
		}
		p.Checks = slices.Insert(p.Checks, 0, check)
	}
}

const (
	checkNoWatcher      = "no-watcher"
	checkWatcherStopped = "watcher-stopped"
	// staleAfter is the age of a reading that has been missed several times.
	staleAfter = time.Minute
)

// checkWatcher warns of whatever makes a failover repeat more than it need.
func (p *planner) checkWatcher(known progress) *WatcherStatus {
	if p.record.Phase != Protected || !p.standby.Has(cluster.PartRecords) {
		return nil
	}
	var unstamped, stuck objects
	for _, q := range p.linkedQueues() {
		if q.mode == Copy && q.link.managed() && q.link.DestinationExchange != "" && !q.link.Stamps {
			unstamped.about(q.to, "")
		}
		if known.Queues[q.entry.Name].Stuck {
			stuck.about(p.standby.id(q.entry.destination()), "")
		}
	}
	p.Flag(plan.Check{
		ID: "link-outdated", Verdict: plan.Warn, Fix: p.request("dr protect"),
		Summary: "A link does not stamp its copies, so a failover repeats them all",
		Remedy:  "`warren dr protect` makes these links anew, and keeps their copies",
	}, unstamped)
	p.flag(plan.Warn, "copy-stuck", stuck, "queue",
		"they are at the head: take them out with `warren move --limit`, to "+p.primary.Context+" if they are needed",
		"The watcher cannot get past messages on %s that no link brought, or that %s may have lost in a restart or deletion",
		p.standby, p.primary)
	beat := cluster.DRWatcherRecords.In(p.standby.Snapshot, p.vhost)
	alive, behind := beat.Value.Alive(p.records.now), p.records.now.Sub(known.At)
	switch {
	case !beat.Readable:
		p.Warn(checkNoWatcher, "run `warren dr watch` as a service", "No watcher runs, so a failover repeats the whole copy")
		return nil
	case !alive:
		p.Warn(checkWatcherStopped, "start `warren dr watch` again", "The watcher %s", beat.Value.Silence(p.records.now))
	case known.Fault != "":
		p.Warn("not-trimmed", "", "The watcher cannot set processed copies aside: %s", known.Fault)
	case behind > staleAfter && !known.At.IsZero() && p.primary.Reachable():
		p.Warn("not-trimmed", "see whether its host reaches both clusters, and finish any change to the pair",
			"The watcher runs, but has noted nothing for %s",
			text.Duration(behind))
	}
	return &WatcherStatus{alive, beat.Value.Operator, beat.Value.Beat, known.At}
}
