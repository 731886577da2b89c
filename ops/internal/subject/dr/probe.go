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
	"github.com/warren/warren/ops/text"
)

const probeQueue = prefix + "probe"

// Probe plans the proof that the present primary serves. Its test message goes
// through a queue of its own, so that no application ever sees it.
func Probe(o plan.Observation, vhost string) plan.Plan {
	p := newPair(o, vhost)
	p.plan.Title = fmt.Sprintf("Prove that %s serves vhost %s", p.primary.Context, vhost)
	if !p.sound([]cluster.Part{cluster.PartQueues, cluster.PartUsers, cluster.PartLimits}, plan.Primary) {
		return p.done()
	}
	var unfit, shut []plan.Object
	for _, entry := range p.record.Queues {
		if q, ok := p.primary.Queue(p.id(entry.Name)); !ok {
			unfit = append(unfit, plan.About(p.id(entry.Name), "does not exist"))
		} else if works, why := working(p.primary, q); !works {
			unfit = append(unfit, plan.About(q.QueueID, "%s", why))
		}
	}
	for _, user := range p.knownUsers() {
		if fenced(p.primary, user) {
			shut = append(shut, plan.Object{Name: user})
		}
	}
	p.flag(plan.Block, "primary-impaired", unfit, "queue", "Not working on "+p.primary.Context, "see `warren status`")
	p.flag(plan.Block, "still-fenced", shut, "user", p.primary.Context+" shuts applications out", "see `warren dr status`")
	p.checkOwnRights(plan.Primary)
	if !p.plan.Blocked() {
		p.plan.Pass("serving", "The protected queues work, no application is fenced, and it has %s", text.Count(len(p.clients(plan.Primary)), "client connection"))
	}
	const title = "Send a test message through " + probeQueue
	p.plan.Then(title, vhost, plan.NewStep(plan.Primary, title, probe{vhost}))
	return p.done()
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
	if err := env.Do(ctx, steps.DeclareQueue(env.Role(), cluster.Queue{QueueID: id, Type: cluster.Quorum, Durable: true})); err != nil {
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
		return fmt.Errorf("%s confirmed the test message, and did not deliver it; look for a policy that expires messages at once", env.Access.Name)
	}
	env.Note("%s confirmed a test message in %s, and delivered it", env.Access.Name, text.Duration(confirmed))
	return nil
}
