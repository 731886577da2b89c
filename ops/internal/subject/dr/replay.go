package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// replay says which of the copies that are known to be processed a failover delivers all the same.
type replay struct {
	all   bool
	since cluster.Opt[time.Duration]
}

func (r *replay) params() []command.Param {
	return []command.Param{
		{Name: "replay-all", Into: &r.all, Common: true,
			Help: "deliver all that the standby still has, also what is known to be processed"},
		{Name: "replay-since", Into: &r.since, Common: true,
			Help: "deliver also what was processed within this time before now"},
	}
}

func (r replay) check() error {
	if r.all && r.since.Known {
		return plan.BadInput("--replay-all and --replay-since are two choices; give one")
	} else if r.since.Value < 0 {
		return plan.BadInput("--replay-since is a time before now, such as 2m; leave out the minus")
	}
	return nil
}

func (r replay) any() bool { return r.all || r.since.Known }

// from is the moment since which processed copies are wanted. For all it is zero.
func (r replay) from(now time.Time) time.Time {
	if r.all {
		return time.Time{}
	}
	return now.Add(-r.since.Value).UTC()
}

// skips reports whether the copies before the points of a reading are left out.
func (r replay) skips(known progress, now time.Time) bool {
	return known.At.Before(r.from(now)) || !r.any()
}

// skip sets aside what a watcher has left of the processed copies. It needs the links' exchanges.
func (p failover) skip() {
	known := p.progress()
	due := func(q protected) bool { return known.Queues[q.Name].due() }
	if p.replay.skips(known, p.records.now) && (known.Caught.due() || slices.ContainsFunc(p.record.Queues, due)) {
		p.alone(p.standby.step(skipProcessed{p.guard}, "Set the processed copies aside in %s",
			p.record.processedName()).Optional())
	}
}

// replay sends processed copies through the held queues, whose way into the applications' queues drops nothing.
// Before clients are let in, it puts them ahead of the rest, as far as a length limit has room for them.
func (p *promotion) replay(wanted replay, now time.Time, early bool) {
	from := p.before.processedName()
	if !wanted.any() || !p.hasQueue(from) {
		return
	}
	copied := slice.Filter(p.after.Queues, func(q protected) bool { return q.Mode == Copy })
	into, room := map[string]string{}, p.stage("Make room for the processed copies")
	var filled []string
	for _, q := range copied {
		if early && (q.Held || slices.Contains(p.alsoHeld, q.Name)) {
			into[q.Name] = q.Name // it is empty, and the held queue has what comes after
		} else {
			into[q.Name], filled = heldName(q.Name), append(filled, q.Name)
			room(q.Name, p.addHeld(q)...)
		}
	}
	p.alone(p.step(replayProcessed{p.guard, from, wanted.from(now), into}, "Take the processed copies out of %s", from))
	if early {
		behind := p.stage("Put the other copies behind them")
		for _, name := range filled {
			behind(name, p.move(p.site, name, p.site, heldName(name)))
		}
	}
}

// explainLoss says what the failover repeats, and from the last reading of the primary what it may lose.
func (p failover) explainLoss() {
	var links []Link
	var copies int64
	known := p.progress()
	now := p.records.now
	for _, q := range p.linkedQueues() {
		l := p.measure(q, nil)
		n := l.OnStandby
		if p.weigh(&l, known); q.mode == Copy && p.replay.skips(known, now) {
			n.Value = max(n.Value-known.Queues[l.Queue].Count, 0)
		}
		if links = append(links, l); q.mode == Copy {
			copies += n.Value
		}
		p.change(q.from, p.primary.Context, p.standby.Context+" serves "+messages(n))
	}
	outlook := p.outlook(links, known, now)
	p.Checks = slices.Insert(p.Checks, 0, plan.Check{
		ID: "outlook", Verdict: plan.Warn, Summary: "The failover " + outlook.line(now).String(),
	})
	p.explainLost(outlook, links)
	copies += p.standby.depth(p.standby.id(catchName(Copy))).Value
	if p.replay.skips(known, now) {
		copies = max(copies-known.Caught.Count, 0)
	}
	kept := p.standby.depth(p.standby.id(p.record.processedName()))
	switch {
	case p.record.Phase == Moving:
		p.Note("A switchover was under way. What it had not moved is in the copies that it set aside, "+
			"the queues named %s%s.*.", prefix, OldCopy)
	case !slices.ContainsFunc(links, func(l Link) bool { return l.Mode == Copy }):
		p.Note("Nothing is replayed but what was in flight, since the links moved their messages.")
	case !outlook.Replay.Known:
		p.Note("Will be replayed: up to all %s in the copies. No watcher has noted which of them were processed.",
			text.Count(copies, "message"))
	default:
		p.Note("Will be replayed: about %s that had been processed, of the %s in the copies.",
			text.Count(outlook.Replay.Value, "message"), text.Number(copies))
	}
	switch {
	case kept.Value == 0:
	case p.replay.all:
		p.Note("So will the %s in %s, as asked.", messages(kept), p.record.processedName())
	case p.replay.any():
		p.Note("So will those of the %s in %s that were processed in the last %s.",
			messages(kept), p.record.processedName(), text.Duration(p.replay.since.Value))
	default:
		p.Note("Set aside: %s that are known to be processed, in %s. --replay-all or --replay-since delivers "+
			"them too, now or in a second `warren dr failover`.", messages(kept), p.record.processedName())
	}
}

func (p failover) explainLost(o Outlook, links []Link) {
	var least int64
	for _, l := range links {
		least += max(min(l.Pending.Value, l.backlog.Value), l.backlog.Value-l.OnStandby.Value)
	}
	lost := "what the standby lacks, which no watcher has counted"
	switch {
	case o.Lose.Known && o.fromRecord:
		lost = text.Count(o.Lose.Value, "unprocessed message") + " that the standby lacked at the last reading, " +
			ago(o.KnownAt, p.records.now) + ", and what has not crossed since"
	case o.Lose.Known:
		lost = text.Count(o.Lose.Value, "unprocessed message") + " that the standby lacks"
	case p.primary.Reachable():
		lost = "what the standby lacks, which by the counts is at least " + text.Count(least, "message")
	}
	p.Note("May be lost: %s. So may whatever unprotected queues hold. A failback recovers what %s still has.",
		lost, p.primary)
}
