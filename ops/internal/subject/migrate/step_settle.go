package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// settling is how long past its wait a run gives the statistics to catch up, or a broker to answer.
	settling = 30 * time.Second
	// mostRefills is how often a run that does not wait empties the queues before it blames publishers.
	mostRefills = 3
	// quietQueue is how long a single queue must stay empty: nothing else shows that its publishers have gone.
	quietQueue = 5 * time.Second
)

// settle follows the backlog across until the side being left is empty and
// unused. When its wait is over it says what it still waits for.
type settle struct {
	Migration Migration     `json:"migration"`
	Wait      time.Duration `json:"wait,omitzero"`
}

func (settle) Kind() string { return "migrate-until-idle" }

func (m Migration) settle(wait time.Duration) plan.Step {
	from, to := m.way()
	summary := fmt.Sprintf("Move what is left to %s, and see that %s is empty and unused", to.name, from.name)
	if wait > 0 {
		summary = fmt.Sprintf("Follow the backlog to %s for up to %s, until %s is empty and unused", to.name, text.Duration(wait), from.name)
	}
	return plan.NewStep(from.role, summary, settle{m, wait})
}

func (s settle) Run(ctx context.Context, env *run.Env) error {
	return record.During(ctx, env, s.Migration.guard(), func(ctx context.Context) error {
		f := newFollower(ctx, env, s.Migration)
		defer f.close()
		err := s.follow(ctx, f)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	})
}

func (s settle) follow(ctx context.Context, f *follower) error {
	m, deadline := s.Migration, time.Now().Add(f.env.Limit(s.Wait))
	var idleSince, lastRefill time.Time
	for refills, rounds := 0, 0; ; rounds++ {
		overdue := !time.Now().Before(deadline)
		if overdue {
			f.wait()
		}
		f.carryOver(false)
		began, busy := time.Now(), f.busy()
		status, err := m.read(ctx, f.env, true)
		if err == nil && status.Idle() && !busy && (!m.ofQueue() || !idleSince.IsZero() && time.Since(idleSince) >= quietQueue) {
			f.carryOver(true)
			if status, err = m.read(ctx, f.env, false); err == nil && status.Idle() && !f.behind() && f.failure() == nil {
				return nil
			}
		}
		lastChance := time.Since(deadline) > settling
		if err := f.failure(); err != nil {
			return err
		}
		switch {
		case err != nil && lastChance:
			return err
		case err != nil:
			f.env.Progress("waiting: "+text.Error(err), plan.Progress{})
		case status.Idle() && !busy && !f.behind():
			idleSince = cmp.Or(idleSince, began)
			f.env.Progress("seeing whether it stays empty", plan.Progress{})
		default:
			if idleSince = (time.Time{}); f.advance(&status, !overdue) && rounds > 0 {
				if lastRefill = began; overdue {
					refills++
				}
			}
			firm := slices.ContainsFunc(status.waits(), func(w wait) bool { return w.firm }) || f.refusal() != ""
			if overdue && (firm || refills >= mostRefills || lastChance) {
				return s.giveUp(ctx, f, time.Since(lastRefill) < 2*quietQueue)
			}
			if !f.busy() && len(status.WaitsFor) > 0 {
				f.env.Progress("waiting for "+status.WaitsFor[0], plan.Progress{})
			}
		}
		// A large cluster takes long to read, and is read less often.
		if err := run.Pause(ctx, max(time.Second, 2*time.Since(began))); err != nil {
			return err
		}
	}
}

// giveUp lets the moves under way end, and says what stands then.
func (s settle) giveUp(ctx context.Context, f *follower, refilled bool) error {
	f.wait()
	status, err := s.Migration.read(ctx, f.env, true)
	if err := cmp.Or(f.failure(), err); err != nil {
		return err
	}
	totals := status.totals()
	f.env.Count("remaining", totals.ready+totals.unacked)
	waits := status.waits()
	if firm := filter(waits, func(w wait) bool { return w.firm }); firm != nil {
		waits = firm
	} else if refilled && status.ofQueue() {
		waits = []wait{status.publishersWait()}
	}
	if refusal := f.refusal(); refusal != "" {
		waits = append(waits, wait{what: "this to be put right: " + refusal})
	}
	if len(waits) == 0 {
		waits = []wait{{what: "the queues to stay empty"}}
	}
	var whats []string
	for _, w := range waits {
		whats = append(whats, w.what)
	}
	return run.Mark(run.ErrWaiting, "%s", strings.Join(slices.DeleteFunc([]string{
		"Waiting for " + strings.Join(whats, "; and for ") + ".", waits[0].next, "Then run this again; --wait DURATION keeps following meanwhile.",
	}, func(sentence string) bool { return sentence == "" }), " "))
}

// read surveys both sides afresh. quick is as in cluster.Counting.
func (m Migration) read(ctx context.Context, env *run.Env, quick bool) (Status, error) {
	o := plan.Observation{Now: time.Now(), Sides: map[plan.Role]plan.Side{}}
	from, to := m.way()
	for _, e := range []end{from, to} {
		s, err := env.Cluster(e.role).Broker.Observe(ctx, m.surveyWant(e))
		if err != nil {
			return Status{}, err
		}
		o.Sides[e.side] = plan.Side{Snapshot: s}
	}
	recount := func(e end) (Status, error) {
		s, err := m.recount(ctx, env.Cluster(e.role), e.side, o.Sides[e.side].Snapshot, quick)
		o.Sides[e.side] = plan.Side{Snapshot: s}
		status := Survey(m, o)
		if err == nil && status.Problem != "" {
			err = errors.New(status.Problem)
		}
		return status, err
	}
	status, err := recount(from)
	if totals := status.totals(); err == nil && (totals.ready > 0 || status.bound > 0) && !status.ConsumersMoved() { // then the other side's consumers decide
		status, err = recount(to)
	}
	if leaving := o.Sides[from.side].Snapshot; err == nil && m.ofQueue() && !leaving.Has(cluster.PartDetails) {
		err = fmt.Errorf("the bindings of %s could not be read: %s", from.name, leaving.Readings[cluster.PartDetails].Error)
	}
	if err == nil && m.ofQueue() && !status.Idle() { // for naming who may publish
		if s, err := env.Broker.Extend(ctx, o.Sides[from.side].Snapshot, cluster.Want{Parts: []cluster.Part{cluster.PartChannels}, Vhost: from.Vhost}); err == nil {
			o.Sides[from.side] = plan.Side{Snapshot: s}
			status = Survey(m, o)
		}
	}
	return status, err
}
