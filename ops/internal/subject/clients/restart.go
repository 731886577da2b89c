package clients

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// startVhost is the request of restart-vhost, and its step.
type startVhost struct {
	Vhost string `json:"vhost"`
	Node  string `json:"node"`
}

func (r *startVhost) Params() []command.Param {
	return []command.Param{
		{Name: "vhost", Into: &r.Vhost, Kind: command.Vhost, Positional: true, Required: true, Help: "the vhost"},
		command.NodeArg(&r.Node),
	}
}

func (r *startVhost) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	parts := []cluster.Part{cluster.PartNodes, cluster.PartVhosts, cluster.PartVhostStates, cluster.PartQueues}
	return clusters.Main(ctx, cluster.Want{Parts: parts, Vhost: r.Vhost})
}

func (r *startVhost) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	p := plan.Plan{Title: "Start the vhost " + r.Vhost + " on " + r.Node}
	if !p.Require(side.Snapshot, cluster.PartNodes, cluster.PartVhosts, cluster.PartVhostStates, cluster.PartQueues) {
		return p, nil
	}
	node, err := side.FindNode(r.Node)
	if err = errors.Join(plan.CheckVhost(side.Snapshot, r.Vhost), err); err != nil {
		return p, err
	}
	p.Title = "Start the vhost " + r.Vhost + " on " + node.Name
	step, stopped := startVhost{r.Vhost, node.Name}, side.VhostStoppedOn(r.Vhost)
	if others := slice.Filter(stopped, func(n string) bool { return n != node.Name }); len(others) > 0 {
		p.Warn("stopped-elsewhere", "run `"+text.Command("warren", "restart-vhost", r.Vhost, others[0])+"`",
			"The vhost has stopped on %s, where this does not start it", text.List(others, 3))
	}
	switch state := side.VhostStates[r.Vhost][node.Name]; {
	case !node.Running:
		p.Refuse("node-down", "start the node, which starts its vhosts", "%s is down", node.Name)
		return p, nil
	case state == "running":
		p.Note("The vhost runs on %s. warren only starts one that has stopped, since stopping it would close its "+
			"connections and lose the transient messages of its classic queues.", node.Name)
		// For some minutes after a node has joined, the broker starts a vhost by itself, and leaves these.
		step.forgetTransient(&p, side.Queues)
		return p, nil
	case state != "stopped":
		p.Check(plan.Check{
			ID: "vhost-state-unknown", Verdict: plan.Block, Final: true, Transient: true,
			Summary: node.Name + " does not say whether the vhost runs", Remedy: "try again once the node has started",
		})
		return p, nil
	}
	p.Pass("vhost-stopped", "The vhost is stopped there, so no client is cut off")
	p.Flag(plan.Check{
		ID: "queues-recover", Verdict: plan.Warn,
		Summary: "Its durable classic queues there are read from disk. Their transient messages went when it stopped",
	}, queueObjects(step.stoppedQueues(side.Queues, true)))
	p.Change("vhost "+r.Vhost+" on "+node.Name, "stopped", "running")
	p.Then("Start", r.Vhost, plan.NewStep(plan.Main, p.Title, step).Final().Locally())
	step.forgetTransient(&p, side.Queues)
	return p, nil
}

func (s startVhost) forgetTransient(p *plan.Plan, queues []cluster.Queue) {
	transient := s.stoppedQueues(queues, false)
	p.Flag(plan.Check{
		ID: "transient-queues", Verdict: plan.Warn,
		Summary: "Its transient queues there have lost their messages, and never start again. They are deleted with " +
			"their bindings, as when a node restarts, so that clients can declare them",
	}, queueObjects(transient))
	p.WayBack = "none is needed"
	p.Add("Delete the transient queues", 0, slice.Map(transient, func(id cluster.QueueID) plan.Lane {
		return plan.Lane{Subject: id.String(), Steps: []plan.Step{
			plan.NewStep(plan.Main, "Delete what is left of "+id.String(), forgetQueue{id}).Final(),
		}}
	})...)
}

func queueObjects(ids []cluster.QueueID) []plan.Object {
	return slice.Map(ids, func(id cluster.QueueID) plan.Object { return plan.Object{Vhost: id.Vhost, Name: id.Name} })
}

func (s startVhost) stoppedQueues(queues []cluster.Queue, durable bool) []cluster.QueueID {
	return cluster.QueueIDs(queues, func(q *cluster.Queue) bool {
		return q.Vhost == s.Vhost && q.Type == cluster.Classic && q.Leader == s.Node && q.Durable == durable &&
			(q.Abandoned() || durable && q.Stopped())
	})
}

func (startVhost) Kind() string { return "start-vhost" }

func (s startVhost) Done(ctx context.Context, env *run.Env) (bool, error) {
	states, err := env.Broker.StatesOfVhost(ctx, s.Vhost)
	return states[s.Node] == "running", err
}

func (s startVhost) Do(ctx context.Context, env *run.Env) error {
	err := env.Broker.StartVhost(ctx, s.Vhost, s.Node)
	if err != nil && !errors.Is(err, broker.ErrOutcomeUnknown) && !errors.Is(err, broker.ErrDenied) && !broker.Lost(err) {
		return run.Refuse("the vhost did not start; `%s` has the cause, which is usually its data on disk (%w)",
			text.Command("warren", "logs", s.Node), err)
	}
	return err
}

// Verify waits for the vhost, and then names the queues that did not come back with it.
func (s startVhost) Verify(ctx context.Context, env *run.Env) error {
	const vhostLimit, queueLimit = 5 * time.Minute, 10 * time.Second
	runs := func(ctx context.Context) (bool, error) { return s.Done(ctx, env) }
	if err := env.Until(ctx, vhostLimit, "the vhost to run", runs); err != nil {
		return err
	}
	var left []cluster.QueueID
	err := env.Until(ctx, queueLimit, "its queues to run", func(ctx context.Context) (bool, error) {
		queues, err := env.Broker.Queues(ctx, s.Vhost)
		left = s.stoppedQueues(queues, true)
		return len(left) == 0, err
	})
	if errors.Is(err, run.ErrTimedOut) && len(left) > 0 {
		env.Warn("The vhost runs, but %s not come back: %s", text.CountVerb(len(left), "queue", "has", "have"),
			text.List(slice.Map(left, cluster.QueueID.String), 5))
		return nil
	}
	return err
}

// forgetQueue deletes a transient queue that has stopped, of which only the record is left, and so nothing to count.
type forgetQueue struct{ cluster.QueueID }

func (forgetQueue) Kind() string { return "forget-stopped-queue" }

// Done is also true of a queue of that name that has been declared anew.
func (s forgetQueue) Done(ctx context.Context, env *run.Env) (bool, error) {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	exists, err := broker.Found(err)
	return err == nil && (!exists || !q.Abandoned()), err
}

func (s forgetQueue) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.DeleteQueue(ctx, s.QueueID, false)
}
