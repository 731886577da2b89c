package dr

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// emptyCatch sends what a catch has for some queues to those queues, as it was before it was caught.
type emptyCatch struct {
	guard
	Mode   Mode      `json:"mode"`
	Queues []string  `json:"queues"`
	ToRole plan.Role `json:"to_role"`
	timing
}

func (emptyCatch) Kind() string { return "dr-restore" }

func (s emptyCatch) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	overtakes, err := s.overtaking(ctx, env)
	if err != nil {
		return err
	}
	from, origin := s.id(catchName(s.Mode)), origins(s.Mode, s.Queues, overtakes)
	return s.untilEmpty(ctx, env, from, s.ToRole, func() (cluster.QueueID, error) {
		var last, full string
		to := transfer.Destination{Conn: env.Cluster(s.ToRole), Vhost: s.Vhost,
			Full: func(_ *amqp.Message, queue string) mover.Decision {
				full = queue
				return mover.Leave("for a full queue")
			},
		}
		_, err := transfer.Deliver(ctx, env, from, to, mover.Job{
			To: "their queues", BacklogOnly: true,
			Transform: func(m *amqp.Message) (mover.Decision, error) {
				switch queue, wanted := origin(m); {
				case s.Mode != Move && (queue == "" || !wanted):
					return mover.Discard("beyond the copy"), nil
				case queue == "":
					return mover.Leave("of another queue"), nil
				default:
					last = queue
					return mover.Send(m.To(queue)), nil
				}
			},
		})
		if err == nil && full != "" {
			return s.id(full), mover.ErrFull
		}
		return s.id(last), err
	})
}

func aboveNormal(priority uint8) bool { return priority > normalPriority }

// overtaking tells the priorities that a full copy can have dropped out of turn. From 4.3 that is any but the lowest.
// A priority of 0 cannot be told from none, which counts as normal, so it goes by whether the copies have lower ones.
func (s emptyCatch) overtaking(ctx context.Context, env *run.Env) (func(priority uint8) bool, error) {
	overview, err := env.Broker.Overview(ctx)
	if err != nil || s.Mode == Move || !overview.Version.AtLeast(4, 3, 0) {
		return aboveNormal, err
	}
	now, err := steps.Observe(ctx, env.Conn, s.Vhost, cluster.PartQueueStats)
	unknown := err != nil || overview.StatisticsOff // then it repeats more, and loses none
	low := unknown || slices.ContainsFunc(now.Details, func(d cluster.QueueDetail) bool {
		return d.ByPriority[0]+d.ByPriority[1]+d.ByPriority[2]+d.ByPriority[3] > 0 &&
			slices.ContainsFunc(s.Queues, func(name string) bool { return d.Name == name || d.Name == heldName(name) })
	})
	return func(priority uint8) bool { return priority > 0 || low }, nil
}

// origins gives the function that restores a caught message, and tells for which of these queues it was, if any.
// A copy is not wanted if it has expired for good, or if a bound has dropped it in its turn.
func origins(
	catch Mode, names []string, overtakes func(priority uint8) bool,
) func(*amqp.Message) (queue string, wanted bool) {
	mode, queues := catch, map[string]string{}
	if catch == dropped {
		mode = Copy
	}
	for _, name := range names {
		exchange := linkExchangeName(protected{Name: name, Mode: mode})
		queues[name], queues[heldName(name)], queues[exchange] = name, name, name
	}
	return func(m *amqp.Message) (string, bool) {
		if m.From.Exchange != catchName(catch) {
			return queues[m.From.Exchange], true
		}
		death := m.Revive()
		overtook := death.Reason == "maxlen" && overtakes(m.Priority)
		if death.Queue == catchName(Copy) {
			if death.Exchange != catchName(Copy) {
				return queues[death.Exchange], overtook
			}
			death = m.Revive()
		}
		return queues[death.Queue], overtook || catch != dropped && death.Reason != "maxlen"
	}
}
