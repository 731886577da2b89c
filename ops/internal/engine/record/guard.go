package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// Guard keeps a shared step from acting for a run that has been overtaken: one that is resumed late, or whose
// subject a colleague has moved on. What counts as overtaken is the subject's rule: a registered run.Task that only
// reads, and refuses. The subject's own steps run that rule directly.
type Guard struct {
	Kind string          `json:"kind"`
	Args json.RawMessage `json:"args"`
}

// NewGuard gives a rule the form in which a step's arguments can hold it.
func NewGuard(rule run.Task) *Guard {
	return &Guard{rule.Kind(), plan.NewStep("", "", rule).Args}
}

// Check passes for a nil Guard.
func (g *Guard) Check(ctx context.Context, env *run.Env) error {
	if g == nil {
		return nil
	}
	args, err := run.Decode(plan.Step{Kind: g.Kind, Args: g.Args})
	if err != nil {
		return err
	}
	rule, ok := args.(run.Task)
	if !ok {
		return fmt.Errorf("a step of kind %q cannot guard another", g.Kind)
	}
	return rule.Run(ctx, env)
}

const guardEvery = 2 * time.Second

// During runs long work for as long as the rule does not refuse.
func During(ctx context.Context, env *run.Env, rule run.Task, work func(context.Context) error) error {
	if err := rule.Run(ctx, env); err != nil {
		return err
	}
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for run.Pause(working, guardEvery) == nil {
			if err := rule.Run(working, env); errors.Is(err, run.ErrRefused) {
				stop(err)
			}
		}
	}()
	err := work(working)
	if cause := context.Cause(working); err != nil && ctx.Err() == nil && cause != nil {
		return cause
	}
	return err
}
