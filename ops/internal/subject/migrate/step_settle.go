package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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

// followBacklog follows the backlog across until the side being left is empty and
// unused. When its wait is over it says what it still waits for.
type followBacklog struct {
	Migration Migration     `json:"migration"`
	Wait      time.Duration `json:"wait,omitzero"`
}

func (followBacklog) Kind() string { return "migrate-until-idle" }

func (s followBacklog) step() plan.Step {
	from, to := s.Migration.direction()
	summary := fmt.Sprintf("Move what is left to %s, and see that %s is empty and unused", to.name, from.name)
	if s.Wait > 0 {
		summary = fmt.Sprintf("Follow the backlog to %s for up to %s, until %s is empty and unused",
			to.name, text.Duration(s.Wait), from.name)
	}
	return plan.NewStep(from.role, summary, s)
}

func (s followBacklog) Run(ctx context.Context, env *run.Env) error {
	return record.During(ctx, env, s.Migration.guard(), func(ctx context.Context) error {
		f := newFollower(ctx, activeMigration{s.Migration, env})
		defer f.close()
		err := s.follow(ctx, f)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	})
}

func (s followBacklog) follow(ctx context.Context, f *follower) error {
	m, deadline := s.Migration, time.Now().Add(f.env.Limit(s.Wait))
	var idleSince, lastRefill time.Time
	for refills, rounds := 0, 0; ; rounds++ {
		overdue := !time.Now().Before(deadline)
		if overdue {
			f.work.Wait()
		}
		f.catchUp(false)
		began, busy := time.Now(), f.busy()
		status, err := f.read(ctx, true)
		if err == nil && status.Idle() && !busy &&
			(!m.ofQueue() || !idleSince.IsZero() && time.Since(idleSince) >= quietQueue) {
			f.catchUp(true)
			if status, err = f.read(ctx, false); err == nil && status.Idle() && !f.behind() && f.failure() == nil {
				return f.tidy(ctx, &status)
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
			firm := slices.ContainsFunc(status.waits(), func(w waitReason) bool { return w.firm }) || f.refusal() != ""
			if overdue && (firm || refills >= mostRefills || lastChance) {
				return f.giveUp(ctx, time.Since(lastRefill) < 2*quietQueue)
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
