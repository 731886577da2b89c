package actions

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// ErrUnreachable marks the error for a cluster of which no endpoint answers.
var ErrUnreachable = broker.ErrUnreachable

// Attend gives a context for one Plan, and has tell say why that is slow, until stop is called.
func Attend(ctx context.Context, tell func(text.Line)) (_ context.Context, stop func()) {
	return broker.Attend(ctx, func(reason string) {
		if tell != nil {
			tell(text.Warn.Text("Waiting: " + reason + "."))
		}
	})
}

// Plan observes what an action needs and plans it. It changes nothing.
func (s *Session) Plan(ctx context.Context, request plan.Request) (plan.Plan, error) {
	return s.PlanWithin(ctx, request, "")
}

// PlanWithin is Plan for a step of the runbook run parent, which does not stand in its way.
func (s *Session) PlanWithin(ctx context.Context, request plan.Request, parent string) (plan.Plan, error) {
	ctx, stop := Attend(ctx, nil)
	defer stop()
	action, args, err := s.check(request)
	if err != nil {
		return plan.Plan{}, err
	}
	typed, err := action.Fill(args)
	if composer, ok := typed.(Composer); ok && err == nil && parent == "" {
		return composer.Compose(ctx, s)
	}
	planner, plans := typed.(catalogue.Planner)
	if err != nil || !plans {
		return plan.Plan{}, cmp.Or(err, plan.BadInput("%q is not an action; `warren --help` lists them", request.Action))
	}
	var p plan.Plan
	o, err := planner.Observe(ctx, s.Clusters)
	if err == nil {
		p, err = planner.Plan(o)
	}
	if fault, unreadable := errors.AsType[*cluster.RecordFault](err); unreadable {
		p = plan.Plan{Title: action.Summary, Checks: []plan.Check{plan.UnreadableRecord(fault)}}
	} else if err != nil {
		// What was missed may be missing only from the cluster that answered.
		if p = (plan.Plan{Title: action.Summary}); !refuseSplits(&p, o, slice.Keys(o.Sides)...) {
			return plan.Plan{}, err
		}
	}
	command.Infer(planner.Params(), args)
	command.Withhold(action.Params, args)
	p.Action, p.Args, p.Command = action.Name, args, action.Line(args, s.connectionFlags(o)...)
	if err := s.checkCarried(ctx, &p, o); err != nil {
		return plan.Plan{}, err
	}
	complete(&p, o)
	need := needOf(planner, o.Main().Snapshot)
	checkSilence(&p, o, need)
	s.checkMinority(ctx, &p, o, need)
	if err := s.checkRights(ctx, &p, o, need); err != nil {
		return plan.Plan{}, err
	}
	if parent == "" { // a runbook's own plan has said so
		if err := s.checkProvider(ctx, &p, o.Main(), need); err != nil {
			return plan.Plan{}, err
		}
	}
	s.announcer.checkRivals(&p, o, action.Claim, parent)
	return p, nil
}

// checkCarried takes a closer look at the queues whose messages the plan moves, unless it can never run.
func (s *Session) checkCarried(ctx context.Context, p *plan.Plan, o plan.Observation) error {
	if s.Recorded() || len(p.Stages) == 0 || slices.ContainsFunc(p.Blocks(), func(c plan.Check) bool { return c.Final }) {
		return nil
	}
	for role, side := range o.Sides {
		conn, err := s.Conn(side.Target)
		if err == nil {
			err = transfer.CheckCarried(ctx, p, role, side.Snapshot, conn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) connectionFlags(o plan.Observation) []string {
	if _, used := o.Sides[plan.Main]; !used {
		return nil
	}
	return s.TargetFlags()
}

// complete adds what every plan has: ids, identities, and the checks that hold for all actions.
func complete(p *plan.Plan, o plan.Observation) {
	identify(p, o)
	var written []plan.Role
	for step := range p.Steps() {
		if !step.ReadsOnly && !slices.Contains(written, step.Role) {
			written = append(written, step.Role)
			checkWritable(p, o.Sides[step.Role])
			checkProxy(p, step.Role, o.Sides[step.Role])
			checkVersion(p, o.Sides[step.Role])
		}
	}
	// A cluster that is only read may be in any state, as a lost primary is. But "nothing to do" must be true.
	if len(written) == 0 {
		written = slice.Keys(o.Sides)
	}
	refuseSplits(p, o, written...)
	for _, role := range slice.Keys(o.Sides) {
		if side := o.Sides[role]; side.AMQPFault != "" {
			p.Refuse("cluster-identity", side.AMQPFault, "AMQP does not reach %s", side.Context)
			break
		}
	}
}

func identify(p *plan.Plan, o plan.Observation) {
	p.Number()
	p.Checks, p.Stages = append([]plan.Check{}, p.Checks...), append([]plan.Stage{}, p.Stages...)
	p.Clusters = map[plan.Role]plan.Identity{}
	for role, side := range o.Sides {
		p.Clusters[role] = plan.Identity{Target: side.Target, Name: side.Context, ID: side.ClusterID, Nodes: side.NodeNames()}
	}
}
