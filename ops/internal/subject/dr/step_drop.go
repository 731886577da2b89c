package dr

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// dropLink deletes a shovel's definition, and does not wait for it to stop. A node stops its shovels one at a time,
// and one that waits for its source takes minutes, in which those behind it can connect and deliver. So the plan
// must delete the link's exchange next: the first publish then fails unconfirmed, which leaves the message in the
// source, and without a definition the shovel is not started again.
type dropLink struct {
	guard
	Name string `json:"name"`
}

func (dropLink) Kind() string { return "dr-drop-link" }

// stopping has the names of the run's shovels that the broker has not been seen to stop.
func stopping(env *run.Env) *sync.Map {
	return run.Shared(env, "dr stopping", func() *sync.Map { return new(sync.Map) })
}

func (s dropLink) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	// The first way needs the shovels' status, which can hang behind one that is being stopped.
	err := s.undefine(ctx, env, env.Broker.DiscardShovel, 2*time.Second)
	if err != nil && ctx.Err() == nil {
		err = s.undefine(ctx, env, env.Broker.DeleteShovel, removeLimit)
	}
	return err
}

// discardAnswers is when the broker answers DiscardShovel although the shovel has not stopped.
const discardAnswers = 5 * time.Second

// undefine returns once the definition is gone, which is the first thing that the request brings about.
func (s dropLink) undefine(
	ctx context.Context, env *run.Env, request func(ctx context.Context, vhost, name string) error, limit time.Duration,
) error {
	stopping(env).Store(s.Name, true)
	answer := make(chan error, 1)
	go func() {
		began := time.Now()
		if answer <- request(context.WithoutCancel(ctx), s.Vhost, s.Name); time.Since(began) < discardAnswers {
			stopping(env).Delete(s.Name)
		}
	}()
	var failed error
	err := env.Until(ctx, limit, "the shovel to go", func(ctx context.Context) (bool, error) {
		answered := len(answer) > 0
		shovel, err := env.Broker.ShovelDefinition(ctx, s.Vhost, s.Name)
		if shovel.Defined && answered {
			failed = <-answer
		}
		return !shovel.Defined || failed != nil, err
	})
	return cmp.Or(failed, err)
}

// awaitDropped gives the shovels of dropLink a last moment, and tells of those that may not have stopped.
type awaitDropped struct{}

func (awaitDropped) Kind() string { return "dr-await-dropped" }

func (awaitDropped) Run(ctx context.Context, env *run.Env) error {
	var n int
	_ = env.Until(ctx, 200*time.Millisecond, "the links to stop", func(context.Context) (bool, error) {
		n = 0
		for range stopping(env).Range {
			n++
		}
		return n == 0, nil
	})
	if n > 0 {
		env.Note("%s was not yet seen to stop %s, which can deliver nothing more. One that hangs on the old primary "+
			"takes minutes, and changes to other shovels wait for it", env.Access.Name, text.Count(n, "deleted link"))
	}
	return ctx.Err()
}
