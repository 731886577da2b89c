package tui

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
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
	c.tabs, c.dialogs = c.newTabs(), nil
	first := cluster.NewDigest(watcher.Latest())
	recorder := session.Record(watcher)
	c.present, c.journey, c.charts = present{session, first, recorder, c.now()}, journey{}, charts{span: c.charts.span}
	c.take(first)
	c.spawn(func() { watcher.Run(visit) })
	c.spawn(func() {
		watcher.Digests(visit, first, func(digest *cluster.Digest) {
			if c.relay(visit, digest); recorder != nil {
				recorder.Take(digest)
			}
		})
	})
	if recorder != nil {
		c.recording.Add(1)
		c.spawn(func() {
			defer c.recording.Done()
			recorder.Run(visit)
		})
	}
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
	session, file := c.present.session, c.session.Config()
	if len(file.Names()) == 0 {
		c.say(text.Warn.Text("There are no contexts; add one with `warren context add`."))
		return
	}
	ctx, cancel := context.WithTimeout(c.visit, healthLimit)
	m := &menu{title: "Switch to another cluster", closed: cancel}
	for i, name := range file.Names() {
		named, _ := file.Context(name)
		help, state := cmp.Or(named.Kube, named.URL, text.List(named.URLs, 1)), text.Dim.Text("…")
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
	s, err := other.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{
		cluster.PartNodes, cluster.PartQueues, cluster.PartEndpoints, cluster.PartHealth, cluster.PartReach,
		cluster.PartFeatureFlags,
	}})
	if errors.Is(err, actions.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) {
		return text.Bad.Text("✕ does not answer")
	} else if err != nil {
		return text.Bad.Text("✕ " + text.Error(err))
	}
	return views.Health(s.Risks(), s.Has(cluster.PartNodes, cluster.PartQueues), room).Or("not all can be read")
}

// relay passes on a new picture of the present. It is digested away from the console's goroutine, so that keys
// never wait for it.
func (c *console) relay(visit context.Context, digest *cluster.Digest) {
	c.post(func() {
		if visit.Err() != nil {
			return
		}
		if c.present.cluster = digest; !c.inPast() {
			c.take(digest)
			top, isReading := c.top().(*reading)
			c.skipFrame = isReading && top.main != nil && top.main.loader.busy()
		}
	})
}
