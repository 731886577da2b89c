package tui

import (
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/ops/actions"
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
	c.tabs, c.dialogs, c.causes = nil, nil, triage{}
	for _, t := range tabs() {
		c.tabs = append(c.tabs, openTab{t.digit, []screen{t.open()}})
	}
	first := views.NewCluster(watcher.Latest())
	c.show(first)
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

func (c *console) openContexts() {
	file := c.session.Config()
	m := &menu{title: "Switch to another cluster"}
	for _, name := range file.Names() {
		named, _ := file.Context(name)
		help := text.Redact(cmp.Or(named.URL, text.List(named.URLs, 1)))
		if name == c.session.Target() && !c.session.Recorded() {
			help = "(on screen) " + help
		}
		m.items = append(m.items, item{label: name, help: help, do: func() { c.switchTo(name) }})
	}
	if len(m.items) == 0 {
		c.say(views.Warn, "There are no contexts; add one with `warren context add`.")
		return
	}
	c.openDialog(m)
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
				c.say(views.Warn, "Type :resume to see what is left of %s (%s).", run.Title, run.Outcome)
			}
		})
	})
}

func (c *console) askResume(run journal.Summary) {
	c.ask("A run did not finish", run.Title+", which "+run.Operator+" started "+views.Ago(run.Started, c.now())+", was "+string(run.Outcome)+".",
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
