package catalogue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Env is what a Reader may use.
type Env struct {
	*observe.Clusters
	resource.Audience
	// Run plans an action and, unless that is blocked, runs it unasked. It is for a watcher.
	Run func(context.Context, plan.Request) (plan.Result, error)
	// Wanted is what Look was last asked for, which the console then polls.
	Wanted *cluster.Want
}

// Pending is the error of a report that waits for the console's first reading of a part.
type Pending cluster.Part

func (p Pending) Error() string { return "Reading the " + string(p) }

// Look gives the main cluster: read once for a command, and in the console as it was last polled, without waiting.
// Without the first wanted part, and those that are needed, there is no answer; the others may be unknown.
// With a vhost, it has only that one's queues and policies.
func (e *Env) Look(ctx context.Context, want cluster.Want, needed ...cluster.Part) (*cluster.Digest, error) {
	needed = append(needed, want.Parts[0])
	if want.Vhost != "" {
		want.Parts = append(slices.Clip(want.Parts), cluster.PartVhosts)
	}
	e.Wanted = &want
	s, err := e.snapshot(ctx, want, needed)
	if err == nil && e.Moment().Known {
		e.tellAge(s, want.Parts[0])
	}
	switch {
	case err != nil:
		return nil, err
	case want.Vhost == "" && e.Watched != nil:
		return e.Watched, s.Missing(needed...)
	case want.Vhost == "":
	case plan.CheckVhost(s, want.Vhost) != nil:
		return nil, plan.CheckVhost(s, want.Vhost)
	default:
		s = new(*s)
		s.Queues = slices.DeleteFunc(slices.Clone(s.Queues), func(q cluster.Queue) bool { return q.Vhost != want.Vhost })
		s.Policies = slices.DeleteFunc(slices.Clone(s.Policies), func(p cluster.Policy) bool { return p.Vhost != want.Vhost })
	}
	return cluster.NewDigest(s), s.Missing(needed...)
}

// tellAge says so if a part is much older than the moment, as one is that only the history had polled.
func (e *Env) tellAge(s *cluster.Snapshot, part cluster.Part) {
	const recent = 15 * time.Second
	if age := s.TakenAt.Sub(s.Readings[part].At); s.Has(part) && age > recent {
		e.Tell(text.Warn.Textf("The reading of the %s is from %s before this moment.", part, text.Duration(age)))
	}
}

func (e *Env) snapshot(ctx context.Context, want cluster.Want, needed []cluster.Part) (*cluster.Snapshot, error) {
	if e.Watched == nil {
		return e.read(ctx, want)
	}
	s := e.Watched.Snapshot
	for _, part := range needed {
		reading, complete := s.Readings[part], e.Recorded() && !s.TakenAt.IsZero()
		elsewhere := reading.Vhost != "" && reading.Vhost != want.Vhost // read for the screen before
		if elsewhere || !s.Has(part) && reading.Error == "" && !complete {
			return nil, Pending(part)
		}
	}
	return s, nil
}

// byVhost are the parts from which the broker leaves out the vhosts that are closed to the user.
var byVhost = []cluster.Part{
	cluster.PartQueues, cluster.PartBacklog, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies,
}

// read tells a command's user what a listing of all vhosts lacks. In the console that is a risk.
func (e *Env) read(ctx context.Context, want cluster.Want) (*cluster.Snapshot, error) {
	if want.Vhost != "" || !slices.Contains(byVhost, want.Parts[0]) {
		return e.Observe(ctx, "", want)
	}
	want.Parts = append(slices.Clip(want.Parts), cluster.PartReach)
	s, err := e.Observe(ctx, "", want)
	switch {
	case err != nil || s.Unlisted() == "":
	case s.Reach.None:
		return nil, fmt.Errorf("nothing was checked: %s; grant them, as with %s", s.Unlisted(),
			cluster.GrantToSee("VHOST", s.User))
	default:
		e.Tell(text.Warn.Text("Not all was checked: " + s.Unlisted() + "."))
	}
	return s, err
}
