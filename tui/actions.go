package tui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// openActions lists the screen's own entries, the actions for the selection, and then those for the cluster.
func (c *console) openActions() {
	at := c.top().selection(c)
	m := &menu{title: "Actions for " + at.name(c), items: at.items}
	if len(at.nodes) > 0 && !at.only {
		m.items = append(m.items, item{label: "ok-to-stop", help: "Check that stopping now is safe; changes nothing", do: func() { c.pushStopCheck(at.nodes) }})
	}
	var listed []string
	for _, subject := range at.subjects() {
		for _, action := range actions.All() {
			if slices.Contains(action.Subjects, subject) && !slices.Contains(listed, action.Name) {
				listed = append(listed, action.Name)
				m.items = append(m.items, c.actionItem(action, at))
			}
		}
	}
	if len(m.items) == 0 {
		c.say(views.Dim, "There are no actions here.")
		return
	}
	c.openDialog(m)
}

func (at selection) name(c *console) string {
	switch {
	case len(at.queues) == 1:
		return at.queues[0].String()
	case len(at.queues) > 1:
		return text.Count(len(at.queues), "marked queue")
	case len(at.nodes) > 0:
		return text.List(at.nodes, 3)
	}
	return cmp.Or(at.about, c.cluster.Context)
}

func (at selection) subjects() []actions.Subject {
	switch {
	case at.only:
		return nil
	case len(at.queues) > 0:
		return []actions.Subject{actions.OnQueue, actions.OnCluster}
	case len(at.nodes) > 0:
		return []actions.Subject{actions.OnNode, actions.OnCluster}
	}
	return []actions.Subject{actions.OnCluster, actions.OnNode} // the form asks which node
}

func (c *console) actionItem(action actions.Action, at selection) item {
	var queue *cluster.Queue
	var node *cluster.Node
	if len(at.queues) == 1 && slices.Contains(action.Subjects, actions.OnQueue) {
		queue, _ = c.cluster.Queue(at.queues[0])
	}
	if len(at.nodes) == 1 && slices.Contains(action.Subjects, actions.OnNode) {
		if n, ok := c.cluster.Node(at.nodes[0]); ok {
			node = &n
		}
	}
	each := at.arguments(action)
	return item{label: action.Name, help: action.Summary, unavailable: action.Unavailable(c.cluster.Snapshot, queue, node), do: func() {
		if len(each) == 1 {
			c.openPlan(plan.Request{Action: action.Name, Args: each[0]})
		} else {
			c.openActionForm(action, nil, each)
		}
	}}
}

// arguments fills an action in from the selection: once if it can take all of it, else once for each part.
func (at selection) arguments(action actions.Action) (each []actions.Args) {
	param := func(matches func(actions.Param) bool) (actions.Param, bool) {
		if i := slices.IndexFunc(action.Params, matches); i >= 0 {
			return action.Params[i], true
		}
		return actions.Param{}, false
	}
	add := func(p actions.Param, values []string, shared actions.Args) {
		size := 1
		if p.Repeated {
			size = len(values)
		}
		for part := range slices.Chunk(values, size) {
			args := actions.Args{p.Name: part}
			maps.Copy(args, shared)
			each = append(each, args)
		}
	}
	onQueue := slices.Contains(action.Subjects, actions.OnQueue)
	if p, ok := param(func(p actions.Param) bool { return p.Kind == actions.Node }); ok && len(at.nodes) > 0 && slices.Contains(action.Subjects, actions.OnNode) {
		add(p, at.nodes, nil)
	}
	names := map[string][]string{}
	for _, id := range at.queues {
		names[id.Vhost] = append(names[id.Vhost], id.Name)
	}
	queue, named := param(func(p actions.Param) bool { return p.Kind == actions.Queue && (p.Positional || p.Name == "queue") })
	_, patterned := param(func(p actions.Param) bool { return p.Name == "queue-pattern" })
	_, scoped := param(func(p actions.Param) bool { return p.Name == "vhost" })
	for _, vhost := range slices.Sorted(maps.Keys(names)) {
		switch {
		case onQueue && named && scoped:
			add(queue, names[vhost], actions.Args{"vhost": {vhost}})
		case patterned && (onQueue || len(at.queues) > 1):
			each = append(each, actions.Args{"vhost-pattern": {cluster.ExactPattern(vhost)}, "queue-pattern": {cluster.ExactPattern(names[vhost]...)}})
		}
	}
	if len(each) == 0 {
		return []actions.Args{{}}
	}
	return each
}

// openPlan opens an action's plan, or first its form if an argument is missing.
func (c *console) openPlan(request plan.Request) {
	action, _ := actions.Find(request.Action)
	if undecided(action, request.Args) || slices.ContainsFunc(action.Params, func(p actions.Param) bool {
		return p.Required && p.Default == "" && actions.Args(request.Args).Text(p.Name) == ""
	}) {
		c.openForm(request)
		return
	}
	session := c.session
	d := c.openPlanned(request.Action, func(ctx context.Context) (plan.Plan, error) { return session.Plan(ctx, request) })
	if len(action.Params) > 0 {
		d.edit = func() { c.openForm(request) }
	}
}

// undecided reports whether args lack all of the parameters of which the action needs one.
func undecided(action actions.Action, args actions.Args) bool {
	return action.OneOf != nil && !slices.ContainsFunc(action.Params, func(p actions.Param) bool {
		return slices.Contains(action.OneOf, p.Name) && args.Text(p.Name) != "" && (p.Kind != actions.Bool || args.Bool(p.Name))
	})
}

// openForm opens an action's form with some arguments filled in.
func (c *console) openForm(request plan.Request) {
	action, ok := actions.Find(request.Action)
	if !ok || len(action.Params) == 0 {
		c.openPlan(request)
		return
	}
	c.openActionForm(action, request.Args, nil)
}

// openPlanned opens the dialog of whatever plan observe makes, and runs it if it is confirmed.
func (c *console) openPlanned(title string, observe func(context.Context) (plan.Plan, error)) *planDialog {
	session := c.session
	d := &planDialog{title: title, observe: observe, recorded: session.Recorded(), run: func(p plan.Plan) {
		// A plan that this one was the remedy for is out of date now.
		c.dialogs = nil
		c.startJob(p.Title, func(ctx context.Context, j *job) (plan.Result, error) { return j.runPlan(ctx, session, p) })
	}}
	c.openDialog(d)
	d.replan(c)
	return d
}

// runPlan runs a confirmed plan, with its progress and questions on screen.
func (j *job) runPlan(ctx context.Context, session *actions.Session, p plan.Plan) (plan.Result, error) {
	return session.Runner.Run(ctx, p, actions.Hooks{Began: j.begin, Events: j.event, Ask: j.ask, Confirm: j.confirm})
}

// runEach takes an action through marked rows. Each gets its own plan, made when its turn comes and confirmed by itself.
func (c *console) runEach(action string, each []actions.Args) {
	session := c.session
	c.startJob(fmt.Sprintf("%s, %d times", action, len(each)), func(ctx context.Context, j *job) (plan.Result, error) {
		all := plan.Result{Outcome: plan.Done}
		for _, args := range each {
			title, result := j.planAndRun(ctx, session, plan.Request{Action: action, Args: args})
			all.Lanes = append(all.Lanes, plan.LaneResult{Subject: title, Outcome: result.Outcome, Detail: result.Summary})
			all.Notes = append(all.Notes, result.Notes...)
			if all.Outcome = result.Outcome; result.Outcome != plan.Done {
				all.Summary = fmt.Sprintf("%d of %d were done; the rest were left", len(all.Lanes)-1, len(each))
				return all, nil
			}
		}
		all.Summary = fmt.Sprintf("All %d were done", len(each))
		return all, nil
	})
}

func (j *job) planAndRun(ctx context.Context, session *actions.Session, request plan.Request) (title string, result plan.Result) {
	p, err := session.Plan(ctx, request)
	if err != nil {
		return request.Action, plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
	}
	confirmed := &p
	if p.Blocked() || p.StepCount() > 0 {
		if confirmed, _ = j.confirm(ctx, p); confirmed == nil {
			return p.Title, plan.Result{Outcome: plan.Stopped, Summary: "cancelled"}
		}
	}
	if result, err = j.runPlan(ctx, session, *confirmed); err != nil {
		result = plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
	}
	return p.Title, result
}
