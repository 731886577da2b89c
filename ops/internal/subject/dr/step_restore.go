package dr

import (
	"context"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// restore sends what a catch has for some queues to those queues, as it was before it was caught.
type restore struct {
	guard
	Mode   Mode      `json:"mode"`
	Queues []string  `json:"queues"`
	ToRole plan.Role `json:"to_role"`
}

func (restore) Kind() string { return "dr-restore" }

func (s restore) Run(ctx context.Context, env *run.Env) error {
	if err := s.holds(ctx, env.Conn); err != nil {
		return err
	}
	from := cluster.QueueID{Vhost: s.Vhost, Name: catchName(s.Mode)}
	if ready, err := awaitIdle(ctx, env, from); err != nil || ready == 0 {
		return err
	}
	queues := map[string]string{}
	for _, name := range s.Queues {
		queues[name], queues[heldName(name)], queues[inletName(protected{Name: name, Mode: s.Mode})] = name, name, name
	}
	_, err := transfer.Deliver(ctx, env, from, transfer.Destination{Conn: env.Cluster(s.ToRole), Vhost: s.Vhost}, mover.Job{
		To: "their queues", BacklogOnly: true,
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			origin, reason := m.From.Exchange, ""
			if origin == from.Name {
				origin, reason = revive(m)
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

// revive takes a message's last death off it, and says in which queue that was, and why.
func revive(m *amqp.Message) (queue, reason string) {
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
