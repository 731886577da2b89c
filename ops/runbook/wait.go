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

// waitOrPause marks blocks as worth waiting for, if all of them are.
func (s *stepRun) waitOrPause(blocks []plan.Check) error {
	switch {
	case len(blocks) == 0:
		return nil
	case s.patient || !slices.ContainsFunc(blocks, func(c plan.Check) bool { return !c.Transient }):
		return notYet{blocked(blocks)}
	}
	return blocked(blocks)
}

// poll repeats try while it says notYet, for at most limit, or for as long as the operator is patient.
func (s *stepRun) poll(ctx context.Context, limit, slowest time.Duration, try func() error) error {
	limit = s.bounded(limit)
	started := time.Now()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, slowest) {
		err := try()
		pending, ok := errors.AsType[notYet](err)
		if !ok || limit == 0 && !s.patient {
			return err
		}
		if left := limit - time.Since(started); !s.patient {
			if left <= 0 {
				pending.why = "after " + text.Duration(limit) + ", still: " + pending.why
				return pending.pause
			}
			pause = min(pause, left)
		}
		s.progress("waiting: " + pending.why)
		if err := run.Pause(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *stepRun) bounded(limit time.Duration) time.Duration {
	if s.WaitLimit > 0 {
		return min(limit, s.WaitLimit)
	}
	return limit
}

func (s *stepRun) await(ctx context.Context, limit time.Duration, t task) error {
	var p plan.Plan
	err := s.poll(ctx, limit, time.Second, func() error {
		p = plan.Plan{}
		p.Check(t.judge(ctx, s.Session)...)
		return s.waitOrPause(s.remainingBlocks(&p))
	})
	for _, accepted := range p.Accepted {
		if err == nil {
			s.log("Went on in spite of %s, which was accepted: %s", accepted.Check, accepted.Reason)
		}
	}
	return err
}

// instruct shows a manual instruction, and goes on when its check holds. Without a check it takes the operator's word.
func (s *stepRun) instruct(ctx context.Context) error {
	s.logInstruction()
	if s.Subject == "" {
		return &pause{outcome: plan.Paused, why: "nobody has said that it is done", byHand: true}
	}
	return s.await(ctx, s.limit(), s.task)
}
