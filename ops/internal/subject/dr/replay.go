package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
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
		p.single(p.standby.step(skipProcessed{p.guard}, "Set the processed copies aside in %s",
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
	p.single(p.step(replayProcessed{p.guard, from, wanted.from(now), into}, "Take the processed copies out of %s", from))
	if early {
		behind := p.stage("Put the other copies behind them")
		for _, name := range filled {
			behind(name, p.move(p.site, name, p.site, heldName(name)))
		}
	}
}
