package dr

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const probeQueue = prefix + "probe"

type probeRequest struct{ pairRequest }

// Plan proves that the present primary serves. Its test message goes
// through a queue of its own, so that no application ever sees it.
func (r *probeRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := newPlanner(o, r.vhost)
	p.Title = fmt.Sprintf("Prove that %s serves vhost %s", p.primary, r.vhost)
	if !p.require([]cluster.Part{cluster.PartQueues, cluster.PartUsers, cluster.PartLimits}, p.primary) {
		return p.done(), nil
	}
	users := p.users(p.primary)
	p.flag(plan.Block, "primary-impaired", p.primary.impaired(slice.Map(p.record.names(), p.primary.id)...), "queue",
		"see `warren status`", "Not working on %s", p.primary)
	p.flag(plan.Block, "still-fenced", plan.Named(slice.Filter(p.applications(), users.fenced)), "user",
		"see `warren dr status`", "%s shuts applications out", p.primary)
	if p.checkOwnRights(p.primary); !p.Blocked() {
		p.Pass("serving", "The protected queues work, no application is fenced, and it has %s",
			text.Count(len(users.clients), "client connection"))
	}
	p.single(p.primary.step(probe{r.vhost}, "Send a test message through %s", probeQueue))
	return p.done(), nil
}

type probe struct {
	Vhost string `json:"vhost"`
}

func (probe) Kind() string { return "dr-probe" }

func (s probe) Run(ctx context.Context, env *run.Env) (err error) {
	id := cluster.QueueID{Vhost: s.Vhost, Name: probeQueue}
	endpoint, err := transfer.Endpoint(ctx, env.Conn, s.Vhost)
	if err != nil {
		return err
	}
	if _, err := steps.RemoveUnstarted(ctx, env, id); err != nil {
		return err
	}
	queue := cluster.Queue{QueueID: id, Type: cluster.Quorum, Durable: true}
	if err := env.Do(ctx, steps.DeclareQueue(env.Role(), queue)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, steps.RemoveQueue(context.WithoutCancel(ctx), env, id, steps.Whatever)) }()

	const mine = "mine"
	body, sent := rand.Text(), time.Now()
	if err := endpoint.Publish(ctx, amqp.ToQueue(probeQueue), amqp.Content{Body: []byte(body)}); err != nil {
		return err
	}
	confirmed := time.Since(sent)
	status, err := mover.Run(ctx, mover.Job{
		Source: mover.Source{Endpoint: endpoint, Queue: probeQueue}, Open: mover.Into(endpoint),
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			if string(m.Body) == body {
				return mover.Discard(mine), nil
			}
			return mover.Discard("of an earlier probe"), nil
		},
	})
	if err != nil {
		return err
	}
	if status.Labels[mine] != 1 {
		return fmt.Errorf("%s confirmed the test message, and did not deliver it; "+
			"look for a policy that expires messages at once", env.Access.Name)
	}
	env.Note("%s confirmed a test message in %s, and delivered it", env.Access.Name, text.Duration(confirmed))
	return nil
}
