package dr

import (
	"context"
	"maps"
	"slices"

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
				origin, reason = undoDeath(m)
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

// undoDeath takes a message's last death off it, and says in which queue that was, and why.
func undoDeath(m *amqp.Message) (queue, reason string) {
	deaths, _ := m.Headers["x-death"].([]any)
	if len(deaths) == 0 {
		return "", ""
	}
	last, _ := deaths[0].(amqp.Table)
	queue, _ = last["queue"].(string)
	reason, _ = last["reason"].(string)
	m.Expiration, _ = last["original-expiration"].(string)
	if keys, _ := last["routing-keys"].([]any); len(keys) > 0 {
		m.From.Key, _ = keys[0].(string)
	}
	deaths = slices.Clone(deaths)
	if count, _ := last["count"].(int64); count > 1 {
		last = maps.Clone(last)
		last["count"], deaths[0] = count-1, last
	} else {
		deaths = deaths[1:]
	}
	m.Headers["x-death"] = deaths
	for _, field := range []string{"queue", "reason", "exchange"} {
		if len(deaths) == 0 {
			delete(m.Headers, "x-death")
			delete(m.Headers, "x-first-death-"+field)
			delete(m.Headers, "x-last-death-"+field)
		} else if before, _ := deaths[0].(amqp.Table); m.Headers["x-last-death-"+field] != nil {
			m.Headers["x-last-death-"+field] = before[field]
		}
	}
	return queue, reason
}
