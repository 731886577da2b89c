package runbook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// notYet is a pause that time may end.
type notYet struct{ *pause }

func (n notYet) Unwrap() error { return n.pause }

// unlessHopeless marks blocks as worth waiting for, if all of them are.
func (a *attempt) unlessHopeless(blocks []plan.Check) error {
	switch {
	case len(blocks) == 0:
		return nil
	case a.patient || !slices.ContainsFunc(blocks, func(c plan.Check) bool { return !c.Transient }):
		return notYet{blocked(blocks)}
	}
	return blocked(blocks)
}

// poll repeats try while it says notYet, for at most limit, or for as long as the operator is patient.
func (a *attempt) poll(ctx context.Context, limit, slowest time.Duration, try func() error) error {
	limit = a.bounded(limit)
	started := time.Now()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, slowest) {
		err := try()
		pending, ok := errors.AsType[notYet](err)
		if !ok || limit == 0 && !a.patient {
			return err
		}
		if left := limit - time.Since(started); !a.patient {
			if left <= 0 {
				pending.why = "after " + text.Duration(limit) + ", still: " + pending.why
				return pending.pause
			}
			pause = min(pause, left)
		}
		a.progress("waiting: " + pending.why)
		if err := run.Pause(ctx, pause); err != nil {
			return err
		}
	}
}

func (a *attempt) bounded(limit time.Duration) time.Duration {
	if bound := a.session.WaitLimit(); bound > 0 {
		return min(limit, bound)
	}
	return limit
}

// await waits until the condition of t holds.
func (a *attempt) await(ctx context.Context, limit time.Duration, t task) error {
	var p plan.Plan
	err := a.poll(ctx, limit, time.Second, func() error {
		p = plan.Plan{}
		p.Check(t.judge(ctx, a.session)...)
		return a.unlessHopeless(a.standing(&p))
	})
	for _, accepted := range p.Accepted {
		if err == nil {
			a.log("Went on in spite of %s, which was accepted: %s", accepted.Check, accepted.Reason)
		}
	}
	return err
}

// instruct shows a manual instruction, and goes on when its check holds. Without a check it takes the operator's word.
func (a *attempt) instruct(ctx context.Context) error {
	a.log("By hand: %s", a.Manual)
	if a.Subject == "" {
		return &pause{outcome: plan.Paused, why: "nobody has said that it is done", byHand: true}
	}
	return a.await(ctx, a.limit(), a.task)
}
