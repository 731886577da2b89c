package tui

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/migrate"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// cutoverScreen shows one migration at a time: the newest open one, until the operator chooses another.
type cutoverScreen struct {
	watched    []migrate.Migration
	all        []migrate.Migration
	unreadable []*cluster.RecordFault
	// chosen is the title of the operator's choice, which a migration that begins later displaces.
	chosen string
	newest time.Time

	current  migrate.Migration
	cutover  *views.Cutover
	survey   *loader[migrate.Status]
	surveyed time.Duration
}

func newCutoverScreen() screen { return &cutoverScreen{survey: &loader[migrate.Status]{}} }

func (*cutoverScreen) title() string { return "Cutover" }

func (*cutoverScreen) want(*console) cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartRecords}}
}

func (s *cutoverScreen) cursor() cursor {
	if s.cutover == nil || len(s.cutover.Reading().Queues) == 0 {
		return nil
	}
	return s.cutover
}

func (s *cutoverScreen) refresh(c *console) {
	recorded, unreadable := migrate.List(c.cluster.Snapshot)
	s.all, s.unreadable = slices.Concat(recorded, s.watched), unreadable
	if len(s.all) == 0 {
		s.cutover = nil
		return
	}
	if first := s.all[0]; first.Started.After(s.newest) {
		s.newest, s.chosen = first.Started, views.CutoverTitle(first)
	}
	m := s.all[s.position()]
	switch another := s.cutover == nil || views.CutoverTitle(m) != views.CutoverTitle(s.current) || !m.Started.Equal(s.current.Started); {
	case another:
		s.cutover = views.NewCutover()
		fallthrough
	case m.Phase != s.current.Phase:
		s.survey.stop()
		s.survey = &loader[migrate.Status]{}
	}
	s.current = m
	if s.survey.arrived() {
		s.cutover.Show(s.survey.value)
	}
	session, now := c.session, c.now
	// A large cluster takes long to read, and is read less often.
	s.survey.poll(c, max(2*time.Second, 4*s.surveyed), func(ctx context.Context) (migrate.Status, error) {
		if m.Phase == migrate.Retired {
			return migrate.Brief(m, now(), ""), nil
		}
		began := time.Now()
		status := session.Survey(ctx, m)
		took := time.Since(began)
		c.post(func() { s.surveyed = min(took, 15*time.Second) })
		return status, nil
	})
}

func (s *cutoverScreen) position() int {
	return max(slices.IndexFunc(s.all, func(m migrate.Migration) bool { return cutoverLabel(m) == s.chosen }), 0)
}

func cutoverLabel(m migrate.Migration) string {
	if m.Phase == migrate.Watched {
		return views.CutoverTitle(m) + " (watched)"
	}
	return views.CutoverTitle(m)
}

func (s *cutoverScreen) view(c *console, size views.Size) []views.Line {
	var above []views.Line
	for _, problem := range s.unreadable {
		above = append(above, views.Warn.Text(problem.Error()).Wrap(size.Width)...)
	}
	if len(above) > 0 {
		size.Height -= len(above) + 1
	}
	return views.Stack(above, s.body(c, size))
}

func (s *cutoverScreen) body(c *console, size views.Size) []views.Line {
	if s.cutover == nil {
		if unread := views.Unread(c.cluster, size.Width, cluster.PartRecords); unread != nil {
			return unread
		}
		return views.NoCutover(size.Width, c.keymap.Key(keymap.CutoverNew), c.keymap.Key(keymap.CutoverWatch))
	}
	if s.cutover.Reading().At.IsZero() {
		return s.survey.status("Reading both sides", size.Width)
	}
	var aside views.Line
	if len(s.all) > 1 {
		aside = views.Accent.Textf("%d of %d", s.position()+1, len(s.all))
	}
	return s.cutover.View(size, aside)
}

func (s *cutoverScreen) keys(c *console) (keys []key) {
	if s.cutover != nil {
		if next := s.cutover.Reading().Request; next != nil {
			keys = append(keys, key{keymap.CutoverNext, "next step", func() { c.oldPlan(*next) }})
		}
		if s.mayRollBack() {
			keys = append(keys, key{keymap.CutoverRollback, "roll back", func() { c.oldPlan(s.current.Rollback()) }})
		}
		if len(s.all) > 1 {
			keys = append(keys, key{keymap.CutoverChoose, "others", func() { s.choose(c) }})
		}
		keys = append(keys, key{keymap.CutoverFull, "full", func() {
			c.pushText("Full status", func(width int) []views.Line { return views.CutoverText(s.cutover.Reading(), width) })
		}})
		if row, ok := s.cutover.Selected(); ok && row.Old.Exists() {
			keys = append(keys, key{keymap.Open, "", func() { c.pushQueue(row.Old.QueueID) }})
		}
	}
	return append(keys,
		key{keymap.CutoverNew, "new", func() { c.openDialog(&menu{title: "Begin a migration", items: migrationRoutes(c)}) }},
		key{keymap.CutoverWatch, "watch", func() { s.watch(c) }})
}

func (s *cutoverScreen) mayRollBack() bool {
	return s.cutover != nil && s.current.Phase != migrate.Watched && s.current.Phase != migrate.Retired
}

func migrationRoutes(c *console) (items []item) {
	for _, name := range []string{"migrate queue", "migrate vhost", "migrate cluster"} {
		action, _ := actions.Find(name)
		items = append(items, item{label: name, help: action.Summary, do: func() { c.oldForm(plan.Request{Action: name}) }})
	}
	return items
}

func (s *cutoverScreen) selection(c *console) selection {
	var items []item
	if m := s.current; s.mayRollBack() {
		items = []item{
			{label: "carry on", help: "Take this migration further", do: func() { c.oldPlan(m.CarryOn()) }},
			{label: "follow", help: "Carry on, and keep following the backlog while clients move", do: func() {
				request := m.CarryOn()
				request.Args["wait"] = []string{"1h"}
				c.oldPlan(request)
			}},
			{label: "migrate rollback", help: "Take bindings, clients and messages back to the old side", do: func() { c.oldPlan(m.Rollback()) }},
			{label: "migrate retire", help: "Delete the side that has been left", do: func() { c.oldPlan(m.Retire()) }},
		}
	}
	return selection{oldSelection: oldSelection{items: append(items, migrationRoutes(c)...), only: true}}
}

func (s *cutoverScreen) choose(c *console) {
	var items []item
	for _, m := range s.all {
		items = append(items, item{label: cutoverLabel(m), help: string(m.Phase), do: func() {
			s.chosen = cutoverLabel(m)
			s.refresh(c)
		}})
	}
	c.openDialog(&menu{title: "Migrations", items: items})
}

func (s *cutoverScreen) watch(c *console) {
	c.oldParams("Watch a cutover", "Show two queues, vhosts or clusters side by side", actions.WatchParams(), nil, func(args actions.Args) error {
		m, err := c.session.Watched(args)
		if err != nil {
			return err
		}
		s.chosen = cutoverLabel(m)
		s.watched = append(slices.DeleteFunc(s.watched, func(other migrate.Migration) bool { return cutoverLabel(other) == s.chosen }), m)
		s.refresh(c)
		return nil
	})
}

func init() { oldScreens["migrate status"] = newCutoverScreen }
