package watch

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

const (
	fastest = 2 * time.Second
	slowest = 2 * time.Minute
	// retryAfter is the pause after a failure, and after a refusal that will not soon change.
	retryAfter  = 2 * time.Second
	deniedAfter = time.Minute
	// restFactor keeps a poll of the whole cluster to one part in this many of the broker's time.
	restFactor = 24
	// Past largeCluster queues it rests longer in proportion, except for settling after a change.
	largeCluster = 2000
	settling     = time.Minute
	// A part that only the history wants rests backgroundFactor times as long, for at most seldom.
	backgroundFactor = 16
	seldom           = 15 * time.Minute
	// leastRest stops hurried polls from following each other without a gap.
	leastRest = 100 * time.Millisecond
	// scrollRest does so for the rows on screen, which take a request each.
	scrollRest = 500 * time.Millisecond
)

// usual are the intervals of the parts that seldom change, or that the broker renews only every 5 s.
var usual = map[cluster.Part]time.Duration{
	cluster.PartOverview:     10 * time.Second,
	cluster.PartNodeDetails:  10 * time.Second,
	cluster.PartAges:         30 * time.Second,
	cluster.PartTraffic:      5 * time.Second,
	cluster.PartRates:        5 * time.Second,
	cluster.PartShownRates:   5 * time.Second,
	cluster.PartEndpoints:    15 * time.Second,
	cluster.PartHealth:       10 * time.Second,
	cluster.PartSlowHealth:   30 * time.Second,
	cluster.PartCauses:       5 * time.Second,
	cluster.PartReach:        time.Minute,
	cluster.PartPolicies:     10 * time.Second,
	cluster.PartRecords:      5 * time.Second,
	cluster.PartQueueStats:   5 * time.Second,
	cluster.PartVhosts:       10 * time.Second,
	cluster.PartVhostStates:  10 * time.Second,
	cluster.PartExchanges:    5 * time.Second,
	cluster.PartBindings:     10 * time.Second,
	cluster.PartSessions:     5 * time.Second,
	cluster.PartPublishers:   10 * time.Second,
	cluster.PartUnroutable:   10 * time.Second,
	cluster.PartUsers:        30 * time.Second,
	cluster.PartShovelLinks:  10 * time.Second,
	cluster.PartFederation:   10 * time.Second,
	cluster.PartStreams:      10 * time.Second,
	cluster.PartLimits:       10 * time.Second,
	cluster.PartLimitUse:     15 * time.Second,
	cluster.PartChurn:        10 * time.Second,
	cluster.PartChurners:     5 * time.Second,
	cluster.PartFeatureFlags: time.Minute,
}

// needs are the parts that another is laid over, or judged by.
var needs = map[cluster.Part][]cluster.Part{
	cluster.PartSessions:    {cluster.PartConnections},
	cluster.PartBacklog:     {cluster.PartQueues},
	cluster.PartAges:        {cluster.PartQueues, cluster.PartOverview},
	cluster.PartCauses:      {cluster.PartBacklog, cluster.PartOverview},
	cluster.PartRates:       {cluster.PartQueues, cluster.PartOverview},
	cluster.PartShownRates:  {cluster.PartQueues, cluster.PartOverview},
	cluster.PartShovelLinks: {cluster.PartOverview},
	cluster.PartFederation:  {cluster.PartOverview},
	cluster.PartStreams:     {cluster.PartQueues, cluster.PartOverview},
	cluster.PartChurners:    {cluster.PartChurn},
}

// stretch is how many times as long as on a small cluster a poll of the whole cluster rests. Only the queues' own
// listing can wait long, since cheaper parts tell when it is out of date.
func stretch(part cluster.Part, queues int) float64 {
	most := 3.0
	if part == cluster.PartQueues {
		most = 5
	}
	return min(max(float64(queues)/largeCluster, 1), most)
}

// interval stretches with the cost of a poll, so that warren does not hurt the
// cluster that it watches. Nodes and the selected queue cost the same on any cluster.
func interval(part cluster.Part, cost time.Duration, stretch float64) time.Duration {
	if part == cluster.PartNodes || part == cluster.PartDetails {
		return max(fastest, 2*cost).Round(time.Second)
	}
	return min(max(fastest, usual[part], time.Duration(stretch*restFactor*float64(cost))), slowest).Round(time.Second)
}

func backgroundInterval(part cluster.Part, cost time.Duration) time.Duration {
	if part == cluster.PartTraffic { // for a chart without gaps
		return interval(part, cost, 1)
	}
	least := max(usual[part], cluster.HistoryStep)
	if part == cluster.PartExchanges { // they seldom come or go, and their rates would fill the history
		least = 30 * time.Second
	}
	return min(max(least, backgroundFactor*restFactor*cost), seldom).Round(time.Second)
}

type poller struct {
	part cluster.Part
	stop context.CancelFunc
	// wake has the part read now. hint has it read early, but only once in an interval, so that churn adds no load.
	wake, hint chan struct{}
	// costly is set while a poll takes too long to be repeated for the history's sake alone.
	costly atomic.Bool
}

func (p *poller) hurry() { signal(p.wake) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (p *poller) run(ctx context.Context, w *Watcher) {
	defer w.passPanic()
	// The cost is the lesser of the last two polls: one slow answer is a hiccup, not a load.
	// The first is slow for being made beside every other part's.
	var previous time.Duration
	var hinted time.Time
	for ctx.Err() == nil {
		if !w.Latest().Has(needs[p.part]...) {
			rest(ctx, leastRest/4)
			continue
		}
		started := time.Now()
		want, background := w.wantFor(p.part)
		patch, err := w.source.Read(ctx, p.part, want, w.Latest())
		if ctx.Err() != nil {
			return
		}
		took := time.Since(started)
		cost := min(took, cmp.Or(previous, took/4))
		every := interval(p.part, cost, w.stretch(p.part))
		if p.costly.Store(took > time.Second/4); background {
			every = backgroundInterval(p.part, cost)
		}
		switch {
		case errors.Is(err, broker.ErrDenied), errors.Is(err, broker.ErrNoStatistics),
			err != nil && p.part == cluster.PartAges: // each attempt starts a command
			every = deniedAfter
		case err != nil:
			if every = retryAfter; background {
				every = min(max(every, restFactor*took), deniedAfter)
			}
		default:
			previous = took
		}
		w.apply(p.part, want.Vhost, patch, started, every, err)
		least := leastRest
		if p.part == cluster.PartShownRates {
			least = scrollRest
		}
		rest(ctx, least)
		// Polls that are due in the same second go together, so that whoever watches wakes once for them.
		due := time.Now().Add(max(every-took, every/2) - least)
		if p.await(ctx, due.Round(time.Second), hinted.Add(every)) {
			hinted = time.Now()
		}
	}
}

// await rests until a poll is due or hurried, or else hinted at and no longer too early. It reports whether the
// poll answers a hint.
func (p *poller) await(ctx context.Context, due, earliest time.Time) (hinted bool) {
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for {
		select {
		case <-p.hint:
			if hinted = true; earliest.Before(due) {
				timer.Reset(time.Until(earliest))
			}
			continue
		case <-ctx.Done():
		case <-p.wake:
		case <-timer.C:
		}
		return hinted
	}
}

func rest(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
