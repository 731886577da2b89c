package links

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type restartRequest struct{ named }

func (r *restartRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	o, err := clusters.Main(ctx, cluster.Want{Parts: append(parts(r.kind), cluster.PartPolicies)})
	if err == nil {
		if vhosts := vhostsOf(r.find(o.Main().Snapshot)); len(vhosts) == 1 {
			r.vhost = vhosts[0]
		}
	}
	return o, err
}

func vhostsOf(links []*cluster.Link) []string {
	return slice.Distinct(slice.Map(links, func(l *cluster.Link) string { return l.Vhost }))
}

func (r *restartRequest) Plan(o plan.Observation) (plan.Plan, error) {
	s := o.Main().Snapshot
	p := plan.Plan{Title: "Restart " + r.name + " on " + s.Context}
	if !p.Require(s, parts(r.kind)[0]) {
		return p, nil
	}
	found := r.find(s)
	if vhosts := vhostsOf(found); len(vhosts) > 1 {
		return p, plan.BadInput("%s is in the vhosts %s; choose one with --vhost", r.name, text.List(vhosts, 5))
	} else if len(found) == 0 && r.kind == cluster.ShovelLink {
		return p, plan.BadInput("there is no shovel %q on %s; `warren shovels` lists them", r.name, s.Context)
	} else if len(found) == 0 {
		return p, plan.BadInput("there is no upstream %q on %s; `warren federation` lists them", r.name, s.Context)
	}
	if down := slice.Filter(found, func(l *cluster.Link) bool { return l.Down }); len(down) > 0 {
		found = down
	}
	l := found[0]
	p.Title = "Restart the " + l.Title() + " on " + s.Context
	if why, remedy := notRestartable(l); why != "" {
		p.Refuse("not-restartable", remedy, "It cannot be restarted: %s", why)
		return p, nil
	}
	checkCause(&p, l)
	if i := slices.IndexFunc(found, (*cluster.Link).Alive); i >= 0 {
		checkInFlight(&p, s, found[i])
	} else {
		p.Pass("in-flight", "It is not connected, so no message is on its way")
	}
	checkStart(&p, s, l)
	p.WayBack = "none is needed: its definition stays as it is"
	if !l.Alive() {
		p.Change(title(l), l.State, cluster.LinkRunning)
	}
	step := plan.NewStep(plan.Main, "Restart the "+l.Title()+", and see that it stays running",
		restartShovel{l.Vhost, l.Name})
	if r.kind == cluster.FederationLink {
		ids := slice.Map(found, func(l *cluster.Link) string { return l.ID })
		summary := "Restart " + text.Count(len(ids), "link") + " from " + l.Name + ", and see that each stays running"
		step = plan.NewStep(plan.Main, summary, restartFederation{l.Vhost, l.Name, ids})
	}
	p.Then("Restart", title(l), step.Final())
	return p, nil
}

func notRestartable(l *cluster.Link) (why, remedy string) {
	switch {
	case l.Static:
		return "it is in a node's config file", "restart " + l.Node + ", or its shovel plugin"
	case l.OfMove():
		return "it belongs to a move of warren's", "resume that run or roll it back; see `warren runs`"
	case l.State == cluster.LinkDeleted:
		return "it has been deleted", "define it again"
	case l.State == cluster.LinkUnknown:
		return l.Cause, "change that, so that warren can see whether it runs"
	case l.State == cluster.LinkUnused, l.State == cluster.LinkNoUpstream:
		return l.Reason, "see `warren federation`"
	}
	return "", ""
}

// checkCause keeps a restart from passing for a cure. What a link met before it gave up may be mended by now.
func checkCause(p *plan.Plan, l *cluster.Link) {
	const id = "cause-remains"
	switch {
	case !l.Down && l.State != cluster.LinkBlocked:
	case l.RestartMayHelp():
		p.Pass(id, "The broker is not trying it again (%s)", l.Why())
	case l.State == cluster.LinkBlocked:
		p.Block(id, "clear that alarm", "A restart does not help: %s", l.Why())
	case l.Retries() && l.Fault != "":
		p.Block(id, text.LowerFirst(l.Remedy()), "A restart does not help: %s", l.Why())
	case l.Retries():
		p.Warn(id, "", "The broker tries it again by itself, so a restart helps only if it hangs: %s", l.Why())
	default:
		p.Warn(id, "", "A restart helps only if this has been corrected: %s", l.Why())
	}
}

// checkInFlight says what becomes of the messages that a running link has taken and not yet settled.
func checkInFlight(p *plan.Plan, s *cluster.Snapshot, l *cluster.Link) {
	const id = "in-flight"
	const remedy = "wait until its source is empty, or accept the loss"
	some := "Up to " + text.Count(l.Prefetch.Value, "message")
	if l.Prefetch.Value == 0 {
		some = "Messages"
	}
	switch l.AckMode {
	case "on-confirm":
		p.Warn(id, "", "%s on the way may be delivered twice; none is lost", some)
	case "":
		p.Block(id, "connect as an administrator", "Its ack mode could not be read, so messages on the way may be lost")
	default:
		p.Block(id, remedy, "With the ack mode %s, messages on the way may be lost", l.AckMode)
	}
	if l.Kind == cluster.ShovelLink && l.Source.Queue == "" && l.Source.Exchange != "" {
		p.Block("source-queue-lost", "accept the loss",
			"It reads the exchange %s through a queue of its own, which is deleted "+
				"with what it holds; what is published until it is back is missed", l.Source.Exchange)
	}
	q, ok := sourceQueue(s, l)
	if !ok || q.Type == cluster.Stream {
		return
	}
	if q.AutoDelete {
		p.Block("source-queue-lost", "accept the loss",
			"Its source %s is auto-delete: with no other consumer it goes, and it holds %s",
			q, cluster.Amount(q.Messages, "message"))
	}
	if limit := s.CompilePolicies().Settings(q).DeliveryLimit; limit.Known && q.Unacked != cluster.Known[int64](0) {
		p.Warn("delivery-limit", "", "What goes back to %s counts towards its delivery limit of %d", q, limit.Value)
	}
}

// checkStart says what a new run of a shovel does over again.
func checkStart(p *plan.Plan, s *cluster.Snapshot, l *cluster.Link) {
	if q, ok := sourceQueue(s, l); ok && q.Type == cluster.Stream && l.Kind == cluster.ShovelLink {
		p.Block("stream-source", "accept that, if its destination can bear it",
			"Its source %s is a stream, in which a shovel "+
				"keeps no place: it starts at its configured offset, and so repeats or skips messages", q)
	}
	if deletesItself(l) {
		p.Warn("count-restarts", "", "It deletes itself after %s, and begins that count again", l.DeleteAfter)
	}
}

func sourceQueue(s *cluster.Snapshot, l *cluster.Link) (*cluster.Queue, bool) {
	id, local := l.Source.LocalQueue()
	q, ok := s.Queue(id)
	return q, ok && local
}
