package firstaid

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/text"
)

// The mover counts messages by label. These begin the labels of a replay.
const (
	sentTo    = "to "
	leftSince = "left: "
	noOrigin  = leftSince + "no origin is known"
)

// origin is the queue in which a message last died, or "".
// One that died while a migration held it belongs to the migrated queue.
func origin(m *amqp.Message) string {
	queue, known := m.Headers["x-last-death-queue"].(string) // from 3.13 on
	if all := m.Deaths(); !known && len(all) > 0 {
		queue = all[0].Queue
	}
	return strings.TrimPrefix(queue, steps.HoldingPrefix)
}

// restoreKeys gives a message the keys with which it first reached a queue, and returns the route there.
func restoreKeys(m *amqp.Message, queue string) amqp.Route {
	var first amqp.Death
	for _, death := range m.Deaths() {
		if strings.TrimPrefix(death.Queue, steps.HoldingPrefix) == queue &&
			(first.Queue == "" || !death.Time.After(first.Time)) {
			first = death
		}
	}
	if first.KeyKnown {
		m.From.Key = first.Key
	}
	if len(first.CC) > 0 { // a dead-letter key removes the header
		m.Headers["CC"] = first.CC
	}
	return m.To(queue)
}

// Run replays the messages that are ready now, and none that come round again.
func (r Replay) Run(ctx context.Context, env *run.Env) error {
	parts := []cluster.Part{cluster.PartOverview, cluster.PartQueues}
	s, err := env.Broker.Observe(ctx, cluster.Want{Parts: append(parts, cluster.PartNodes), Vhost: r.Vhost})
	if err == nil && !s.Has(parts...) {
		err = run.Refuse("the queues of vhost %q could not be read", r.Vhost)
	}
	if err != nil {
		return err
	}
	origins := transfer.Destination{Conn: env.Conn, Vhost: r.Vhost,
		Full: func(_ *amqp.Message, queue string) mover.Decision {
			return mover.Leave(leftSince + "the origin " + queue + " is at its length limit")
		},
	}
	router := replayRouter{r.QueueID, s}
	status, err := transfer.Deliver(ctx, env, r.QueueID, origins, mover.Job{
		To: "the queue that it came from", Transform: router.decide, Limit: r.Limit, Rate: float64(r.Rate), BacklogOnly: true,
	})
	report(env, r.QueueID, status)
	if err != nil {
		return err
	}
	return r.conclude(env, status)
}

// conclude keeps a replay that left messages from passing for a whole one.
func (r Replay) conclude(env *run.Env, status mover.Status) error {
	left := text.Count(status.Left, "message")
	move := "`" + text.Command("warren", "move", r.Name, "--vhost", r.Vhost, "--to-queue", "QUEUE") + "`"
	switch {
	case status.Left == 0:
	case status.Moved > 0:
		env.Conclude("Replayed %s, and left %s in %s", text.Count(status.Moved, "message"),
			text.Number(status.Left), r.QueueID)
	case status.Labels[noOrigin] == status.Left:
		return run.Mark(run.ErrWaiting, "Nothing was replayed: no origin is known for the %s in %s. "+
			"Name the queue yourself, with %s", left, r.QueueID, move)
	default:
		return run.Mark(run.ErrWaiting, "Nothing was replayed: the %s in %s cannot go back now. "+
			"Clear what holds them up, or name another queue with %s", left, r.QueueID, move)
	}
	return nil
}

func report(env *run.Env, from cluster.QueueID, status mover.Status) {
	const most = 10
	env.Count("left", status.Left)
	env.Count("no_origin", status.Labels[noOrigin])
	labels := slices.SortedFunc(maps.Keys(status.Labels), func(a, b string) int {
		return cmp.Or(cmp.Compare(status.Labels[b], status.Labels[a]), cmp.Compare(a, b))
	})
	var sent []string
	warned := 0
	for _, label := range labels {
		n := status.Labels[label]
		if reason, left := strings.CutPrefix(label, leftSince); !left {
			sent = append(sent, text.Number(n)+" "+label)
		} else if warned++; n > 0 && warned <= most {
			env.Warn("%s in %s: %s", text.CountVerb(n, "message", "stays", "stay"), from, reason)
		}
	}
	if len(sent) > 0 {
		env.Note("Sent %s", text.List(sent, most))
	}
}

type replayRouter struct {
	from     cluster.QueueID
	snapshot *cluster.Snapshot
}

func (r replayRouter) decide(m *amqp.Message) (mover.Decision, error) {
	name := origin(m)
	if name == "" || name == r.from.Name {
		return mover.Leave(noOrigin), nil
	}
	q, exists := r.snapshot.Queue(cluster.QueueID{Vhost: r.from.Vhost, Name: name})
	if !exists {
		return mover.Leave(leftSince + "the origin " + name + " is gone"), nil
	}
	if h := r.snapshot.Health(q); h.Members > 0 && !h.Available() {
		return mover.Leave(leftSince + "the origin " + name + " is not available"), nil
	}
	return mover.Decision{Route: restoreKeys(m, name), Reason: sentTo + name}, nil
}
