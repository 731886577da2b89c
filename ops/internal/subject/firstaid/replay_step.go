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
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/text"
)

// The mover counts messages by label. These begin the labels of a replay.
const (
	sentTo    = "to "
	leftSince = "left: "
	noOrigin  = leftSince + "no origin is known"
)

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
	if r.Edited && env.Plan.Body == nil || r.Canary > 0 && env.Resumed {
		return cmp.Or(transfer.PutBack(ctx, env, r.QueueID),
			run.Refuse("warren keeps neither an edited body nor its canaries, so this cannot be resumed; look at %s, "+
				"and plan a new replay", r.QueueID))
	}
	job := mover.Job{
		To: "the queue that it came from", Transform: replayRouter{r.QueueID, s}.decide, Limit: r.Limit,
		Rate: float64(r.Rate),
	}
	if r.Edited {
		job.Transform = r.editing(ctx, env, job.Transform)
	}
	var status mover.Status
	if r.Canary > 0 {
		status, err = r.withCanaries(ctx, env, job)
	} else {
		status, err = r.pass(ctx, env, job)
	}
	status.Left -= status.Labels[mover.NotChosen]
	delete(status.Labels, mover.NotChosen)
	reportReplay(env, r.QueueID, status)
	if err != nil {
		return err
	}
	return r.conclude(env, status)
}

func (r *Replay) pass(ctx context.Context, env *run.Env, job mover.Job) (mover.Status, error) {
	return transfer.Choose(ctx, env, r.QueueID, &r.Only, &transfer.Destination{Conn: env.Conn, Vhost: r.Vhost,
		Full: func(_ *amqp.Message, queue string) mover.Decision {
			return mover.Leave(leftSince + "the origin " + queue + " is at its length limit")
		},
	}, job)
}

// withCanaries replays in two passes, and gives the status of both.
func (r *Replay) withCanaries(ctx context.Context, env *run.Env, job mover.Job) (first mover.Status, err error) {
	if err := transfer.PutBack(ctx, env, r.QueueID); err != nil { // before the count
		return first, err
	}
	canaries, err := newCanaries(ctx, env, r.QueueID)
	if err != nil {
		return first, err
	}
	job.Transform = canaries.guarding(ctx, env, job.Transform)
	trial := job
	trial.Limit, trial.Transform = min(r.Canary, cmp.Or(r.Limit, r.Canary)), canaries.noting(ctx, env, job.Transform)
	r.Only.Twice = true
	if first, err = r.pass(ctx, env, trial); err != nil || first.Moved == 0 {
		return first, err
	}
	if err := canaries.judge(ctx, env, r.Wait, canaries.before.Total().Value-first.Taken()); err != nil {
		return first, err
	}
	env.Note("%s processed, and none died again", text.CountVerb(first.Moved, "canary message", "was", "were"))
	if job.Limit -= min(job.Limit, first.Taken()); first.Taken() < trial.Limit || r.Limit > 0 && job.Limit == 0 ||
		r.Only.Spent() {
		return first, nil
	}
	env.Count("remaining", -first.Remaining.Value) // the next pass counts them again
	rest, err := r.pass(ctx, env, job)
	for label, n := range first.Labels {
		if rest.Labels != nil && strings.HasPrefix(label, sentTo) { // those that stayed were met again
			rest.Labels[label] += n
		}
	}
	rest.Moved += first.Moved
	return rest, err
}

// editing keeps the original of a message that can go back, and then gives it the new body.
func (r Replay) editing(ctx context.Context, env *run.Env, next mover.Transform) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		if misfit := inspect.Misfit(m, env.Plan.Body); misfit != "" {
			return mover.Leave(leftSince + misfit), nil
		}
		original := m.Clone()
		decision, err := next(m)
		if err != nil || decision.Disposition != mover.Sent {
			return decision, err
		}
		ctx := context.WithoutCancel(ctx)
		endpoint, err := transfer.Endpoint(ctx, env.Conn, r.Vhost)
		if err == nil {
			err = env.Do(ctx, steps.Shelter(env.Role(), r.aside()))
		}
		if err == nil {
			err = mover.Source{Endpoint: endpoint, Parking: r.aside().Name}.Park(ctx, original,
				"it was replayed with another body")
		}
		if m.Body = env.Plan.Body; err == nil {
			env.Note("The original is in %s", r.aside())
		}
		return decision, err
	}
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
		return text.Fail(run.ErrWaiting, "Nothing was replayed: no origin is known for the %s in %s. "+
			"Name the queue yourself, with %s", left, r.QueueID, move)
	default:
		return text.Fail(run.ErrWaiting, "Nothing was replayed: the %s in %s cannot go back now. "+
			"Clear what holds them up, or name another queue with %s", left, r.QueueID, move)
	}
	return nil
}

func reportReplay(env *run.Env, from cluster.QueueID, status mover.Status) {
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
	name := inspect.Origin(m)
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
