package dr

import (
	"context"
	"errors"
	"sync"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// setAside empties a queue into another beside it, which is declared only if there is something to keep.
type setAside struct {
	guard
	From string `json:"from"`
	To   string `json:"to"`
	Tell string `json:"tell"`
}

func (setAside) Kind() string { return "dr-set-aside" }

func (s setAside) Run(ctx context.Context, env *run.Env) error {
	if some, err := s.awaitBacklog(ctx, env, s.From); !some {
		return err
	}
	to := s.id(s.To)
	if err := env.Do(ctx, steps.Shelter(env.Role(), to)); err != nil {
		return err
	}
	status, err := transfer.Deliver(ctx, env, s.id(s.From), transfer.Destination{Conn: env.Conn, Vhost: s.Vhost},
		mover.Job{To: to.String(), Transform: mover.Keep(mover.ToQueue(s.To))})
	env.Count("moved", -status.Moved)
	if env.Count("set_aside", status.Moved); status.Moved > 0 && s.Tell != "" {
		env.Note("Set aside %s in %s on %s: %s", text.Count(status.Moved, "message"), to, env.Access.Name, s.Tell)
	}
	return err
}

// setAsideOversized takes from the head of a tap the messages that the standby refuses for their size.
type setAsideOversized struct {
	guard
	From string `json:"from"`
	To   string `json:"to"`
}

func (setAsideOversized) Kind() string { return "dr-set-aside-oversized" }

// oversizedDepth bounds the messages that are looked at, since all are held until the end.
const oversizedDepth = 20_000

var errDeepEnough = errors.New("enough messages were looked at")

func (s setAsideOversized) Run(ctx context.Context, env *run.Env) error {
	if some, err := s.awaitBacklog(ctx, env, s.From); !some {
		return err
	}
	standby, err := transfer.Endpoint(ctx, env.Cluster(plan.Standby), s.Vhost)
	if err != nil {
		return err
	}
	gauge, err := standby.Publisher(ctx, "dr (size limit)")
	if err != nil {
		return err
	}
	defer gauge.Close()
	to, looked, fits := s.id(s.To), 0, 0
	shelter := sync.OnceValue(func() error { return env.Do(ctx, steps.Shelter(env.Role(), to)) })
	keep := mover.Keep(mover.ToQueue(s.To))
	here := transfer.Destination{Conn: env.Conn, Vhost: s.Vhost}
	status, err := transfer.Deliver(ctx, env, s.id(s.From), here, mover.Job{
		To: to.String(), BacklogOnly: true,
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			if looked++; looked > oversizedDepth {
				return mover.Decision{}, errDeepEnough
			}
			var err error
			if len(m.Body) > fits {
				err = gauge.Takes(ctx, len(m.Body))
			}
			if !errors.Is(err, amqp.ErrUnfit) {
				fits = max(fits, len(m.Body))
				return mover.Leave(""), err
			}
			if err := shelter(); err != nil {
				return mover.Decision{}, err
			}
			return keep(m)
		},
	})
	env.Count("moved", -status.Moved)
	if env.Count("set_aside", status.Moved); status.Moved > 0 {
		env.Note("Set aside %s in %s on %s: too large for %s", text.Count(status.Moved, "message"), to, env.Access.Name,
			env.Cluster(plan.Standby).Access.Name)
	}
	if errors.Is(err, errDeepEnough) {
		return nil
	}
	return err
}
