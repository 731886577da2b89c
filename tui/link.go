package tui

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// connect shows the session's cluster. Runs on the one before go on.
func (c *console) connect(session *actions.Session) error {
	watcher, err := session.Watch("")
	if err != nil {
		return err
	}
	if c.leave != nil {
		c.leave()
	}
	visit, leave := context.WithCancel(c.life)
	c.session, c.watcher, c.visit, c.leave = session, watcher, visit, leave
	c.theme.Color, c.theme.CommandLine = "", session.CommandLine
	if !session.Recorded() {
		c.theme.Color = session.Config().Contexts[session.Target()].Color
	}
	c.tabs, c.dialogs, c.triage = c.newTabs(), nil, triage{}
	first := cluster.NewDigest(watcher.Latest())
	c.take(first)
	c.spawn(func() { watcher.Run(visit) })
	c.spawn(func() { c.relay(visit, first, watcher.Updates()) })
	c.offerResume()
	return nil
}

func (c *console) switchTo(name string) {
	session, err := c.session.Switch(name)
	if err == nil {
		err = c.connect(session)
	}
	if err != nil {
		c.fail(err)
	}
}

// openContexts lists the clusters, and reads the health of each while the menu is open.
func (c *console) openContexts() {
	session, file := c.session, c.session.Config()
	if len(file.Names()) == 0 {
		c.say(text.Warn.Text("There are no contexts; add one with `warren context add`."))
		return
	}
	ctx, cancel := context.WithTimeout(c.visit, healthLimit)
	m := &menu{title: "Switch to another cluster", closed: cancel}
	for i, name := range file.Names() {
		named, _ := file.Context(name)
		help, state := cmp.Or(named.URL, text.List(named.URLs, 1)), text.Dim.Text("…")
		if name == session.Target() && !session.Recorded() {
			help = "(on screen) " + help
		}
		m.items = append(m.items, item{label: name, state: state, help: help, do: func() { c.switchTo(name) }})
		c.spawn(func() {
			health := healthOf(ctx, session, name)
			c.post(func() { m.items[i].state = health })
		})
	}
	c.openDialog(m)
}

const healthLimit = 10 * time.Second

// healthOf goes by the nodes and the queues' members, which cost a cluster little.
func healthOf(ctx context.Context, session *actions.Session, name string) text.Line {
	const room = 36
	other, err := session.Switch(name)
	if err != nil {
		return text.Bad.Text("✕ cannot be opened")
	}
	s, err := other.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues}})
	if errors.Is(err, actions.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) {
		return text.Bad.Text("✕ does not answer")
	} else if err != nil {
		return text.Bad.Text("✕ " + text.Error(err))
	}
	return views.Health(s.Risks(), s.Has(cluster.PartNodes, cluster.PartQueues), room).Or("not all can be read")
}

// offerResume asks about a run that was cut short. One that failed, or was stopped long ago, gets only a line.
func (c *console) offerResume() {
	const recent = 24 * time.Hour
	session, visit := c.session, c.visit
	c.spawn(func() {
		run, found, _ := session.Recovery.Unfinished(visit) // a journal that cannot be read says so when it is needed
		c.post(func() {
			cutShort := run.Outcome == plan.Interrupted || (run.Outcome == plan.Stopped || run.Outcome == plan.Paused) && c.now().Sub(run.Ended) < recent
			switch {
			case !found, visit.Err() != nil, session.ReadOnly():
			case cutShort && c.dialog() == nil && c.prompt == nil:
				c.askResume(run)
			default:
				c.say(text.Warn.Textf("Type :resume to see what is left of %s (%s).", run.Title, run.Outcome))
			}
		})
	})
}

func (c *console) askResume(run journal.Summary) {
	c.ask("A run did not finish", run.Title+", which "+run.Operator+" started "+text.Ago(run.Started, c.now())+", was "+string(run.Outcome)+".",
		item{label: "See what is left", help: "Opens its plan, to resume it", do: func() { c.openResume(run.ID) }},
		item{label: "Later", help: "Type :resume when you are ready"})
}

// openResume opens what is left of a run; with no id, of this cluster's last unfinished one.
func (c *console) openResume(id string) {
	session := c.session
	c.openPlanned("Resume", func(ctx context.Context) (plan.Plan, error) {
		if id != "" {
			return session.Recovery.PlanResume(ctx, id, "")
		}
		run, found, err := session.Recovery.Unfinished(ctx)
		if !found {
			return plan.Plan{}, cmp.Or(err, plan.BadInput("this cluster has no unfinished run"))
		}
		return session.Recovery.PlanResume(ctx, run.ID, "")
	})
}

// openRollback opens the plan that undoes a run.
func (c *console) openRollback(id string) {
	session := c.session
	c.openPlanned("Roll back", func(ctx context.Context) (plan.Plan, error) { return session.Recovery.PlanRollback(ctx, id) })
}
