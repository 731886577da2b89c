package savefile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

var errEnough = errors.New("the stream has been read far enough")

// read copies what can be seen without effect.
func (s save) read(ctx context.Context, env *run.Env, file *writer) error {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	if err != nil {
		return err
	}
	if s.Method == peeking && !env.Tools.Available() {
		return run.Refuse("it was planned with a node command; give that again")
	}
	sieve, err := s.Only.Sieve(env)
	if err != nil {
		return err
	}
	var examined int64
	var unreadable []string
	var told time.Time
	var gaps inspect.Gaps
	enough := func() bool {
		return file.added > 0 && (file.added == s.Limit || file.added == int64(len(s.Only.Marks)))
	}
	see := func(m *inspect.Message) error {
		gaps.Saw(m.Position)
		if examined++; time.Since(told) > time.Second/4 {
			told = time.Now()
			env.Progress("reading", plan.Progress{Done: examined, Total: s.Depth, Unit: "message"})
		}
		switch {
		case enough() && s.Method == streaming:
			return errEnough
		case enough(): // only at its end does a peek say whether the queue stood still
		case m.Unreadable != "":
			unreadable = append(unreadable, fmt.Sprint(m.Position))
		case sieve.Passes(m):
			return file.add(m.Message)
		}
		return ctx.Err()
	}
	steady := true
	if s.Method == streaming {
		err = inspect.WalkStream(ctx, env.Conn, s.QueueID, see)
	} else {
		steady, err = inspect.WalkHead(ctx, env.Conn, &q, s.Depth, see)
	}
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	sieve.Report(env, file.added, s.Limit == 0 || file.added < s.Limit)
	if !steady {
		env.Conclude("Done, but others took from the queue meanwhile, so the file may lack a message or have one twice")
	}
	if doubt := gaps.Doubt(); doubt != "" {
		env.Conclude("Done, but the file may lack messages. %s", doubt)
	}
	left := examined
	if h, err := env.Glance(ctx, s.QueueID); err == nil && s.Method == peeking {
		left = h.Total().Or(left)
	} else if enough() {
		left = max(left, q.Messages.Value)
	}
	if err := env.Account(plan.Entry{QueueID: s.QueueID, Tally: plan.Tally{Left: left}}); err != nil {
		return err
	}
	if n := len(unreadable); n > 0 && len(s.Only.Marks) == 0 { // those have no mark
		return fmt.Errorf("the %s %s cannot be put into AMQP 0-9-1, and the file lacks %s",
			text.Agree(n, "message at position", "messages at positions"), text.List(unreadable, 10),
			text.Agree(n, "it", "them"))
	}
	return nil
}
