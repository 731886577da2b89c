package dr

import (
	"context"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// emptyCatch sends what a catch has for some queues to those queues, as it was before it was caught.
type emptyCatch struct {
	guard
	Mode   Mode      `json:"mode"`
	Queues []string  `json:"queues"`
	ToRole plan.Role `json:"to_role"`
}

func (emptyCatch) Kind() string { return "dr-restore" }

func (s emptyCatch) Run(ctx context.Context, env *run.Env) error {
	if err := s.holds(ctx, env.Conn); err != nil {
		return err
	}
	from := s.id(catchName(s.Mode))
	if left, err := idle(s.Vhost, from.Name).Require(ctx, env); err != nil || left.Messages == 0 {
		return err
	}
	queues := map[string]string{}
	for _, name := range s.Queues {
		exchange := linkExchangeName(protected{Name: name, Mode: s.Mode})
		queues[name], queues[heldName(name)], queues[exchange] = name, name, name
	}
	to := transfer.Destination{Conn: env.Cluster(s.ToRole), Vhost: s.Vhost}
	_, err := transfer.Deliver(ctx, env, from, to, mover.Job{
		To: "their queues", BacklogOnly: true,
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			origin, reason := m.From.Exchange, ""
			if origin == from.Name {
				death := m.Revive()
				origin, reason = death.Queue, death.Reason
			}
			switch queue, known := queues[origin]; {
			case s.Mode == Copy && (!known || reason == "maxlen"):
				return mover.Discard("beyond the copy"), nil
			case !known:
				return mover.Leave("of another queue"), nil
			default:
				return mover.Send(m.To(queue)), nil
			}
		},
	})
	return err
}
