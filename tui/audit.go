package tui

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// auditEvery is long because an audit lists every consumer, channel and connection.
const auditEvery = 2 * time.Minute

// audited is a report with the rows of the screens that show it, all made in the background.
type audited struct {
	*audit.Report
	all      bool
	rows     []views.AuditRow
	verdicts []*audit.Queue
}

// auditor keeps one report fresh for the Audit screen and those opened from it.
type auditor struct {
	loader[audited]
	options audit.Options
}

func (a *auditor) fetch(c *console) func(context.Context) (audited, error) {
	session, options := c.session, a.options
	return func(ctx context.Context) (audited, error) {
		report, err := session.Audit(ctx, options)
		if err != nil {
			return audited{}, err
		}
		return audited{report, options.All, views.AuditRows(report), views.AuditQueueRows(report)}, nil
	}
}

// fresh polls, and reports whether there is a report that the caller, who last saw seen, has not shown.
func (a *auditor) fresh(c *console, seen *int) bool {
	every := auditEvery
	if a.err != nil {
		every = 5 * time.Second
	}
	a.poll(c, every, a.fetch(c))
	changed := *seen != a.version
	*seen = a.version
	return changed
}

type auditScreen struct {
	basic
	audit auditor
	seen  int
	list  *views.Audit
}

func newAuditScreen() screen { return &auditScreen{list: views.NewAudit()} }

func (*auditScreen) title() string    { return "Audit" }
func (s *auditScreen) cursor() cursor { return s.list }

func (s *auditScreen) refresh(c *console) {
	if s.audit.fresh(c, &s.seen) {
		s.list.SetRows(s.audit.value.rows)
	}
}

func (s *auditScreen) view(_ *console, size views.Size) []views.Line {
	status := s.audit.status("Auditing", size.Width)
	if !s.audit.loaded {
		return status
	}
	size.Height -= len(status)
	return append(status, s.list.View(s.audit.value.Report, s.audit.value.all, size)...)
}

func (s *auditScreen) keys(c *console) (keys []key) {
	if row, ok := s.list.Selected(); ok && len(row.Findings) > 0 {
		keys = append(keys, key{keymap.Open, "list", func() {
			c.push(&findingsScreen{audit: &s.audit, row: row, list: views.NewAuditFindings()})
		}})
		if row.Fixable {
			keys = append(keys, key{keymap.Actions, "fix", c.openActions})
		}
	}
	if s.audit.loaded {
		keys = append(keys,
			key{keymap.AuditVerdicts, "verdicts", func() { c.push(&verdictsScreen{audit: &s.audit, list: views.NewAuditQueues()}) }},
			key{keymap.AuditReport, "report", func() {
				c.pushText("Report", func(width int) []views.Line { return views.AuditText(s.audit.value.Report, width, false) })
			}})
	}
	return append(keys,
		key{keymap.AuditTarget, "target", func() { s.chooseTarget(c) }},
		key{keymap.AuditAll, "", func() {
			s.audit.options.All = !s.audit.options.All
			s.audit.load(c, s.audit.fetch(c))
		}})
}

func (s *auditScreen) chooseTarget(c *console) {
	var items []item
	for _, target := range slices.Backward(audit.Targets()) {
		items = append(items, item{label: audit.Series(target), do: func() {
			s.audit.options.Target = target
			s.audit.load(c, s.audit.fetch(c))
		}})
	}
	c.openDialog(&menu{title: "Audit a move to RabbitMQ", items: items})
}

func (s *auditScreen) selection(c *console) selection {
	row, ok := s.list.Selected()
	if !ok || len(row.Findings) == 0 {
		return selection{}
	}
	return selection{oldSelection: oldSelection{only: true, about: "finding " + row.Rule, items: []item{fixItem(c, row.Group, nil)}}}
}

// fixItem opens the plan for some of a group's findings, or for all of its rule's.
func fixItem(c *console, g audit.Group, chosen []*audit.Finding) item {
	fix := item{label: "fix " + g.Rule, help: actions.FixTitle(g.Rule)}
	if !g.Fixable {
		fix.unavailable = g.Fix
	}
	args := map[string][]string{"rule": {g.Rule}}
	for _, f := range chosen {
		args["name"] = append(args["name"], f.Name)
		if f.Kind == audit.AboutVhost {
			continue
		}
		if args["vhost"] = []string{f.Vhost}; f.Vhost != chosen[0].Vhost {
			fix.unavailable = "mark the findings of one vhost at a time"
		}
	}
	fix.do = func() { c.oldPlan(plan.Request{Action: "fix", Args: args}) }
	return fix
}

// findingsScreen is the findings of one group.
type findingsScreen struct {
	basic
	audit *auditor
	seen  int
	row   views.AuditRow
	list  *views.AuditFindings
}

func (s *findingsScreen) title() string  { return s.row.Rule }
func (s *findingsScreen) cursor() cursor { return s.list }

func (s *findingsScreen) refresh(c *console) {
	if !s.audit.fresh(c, &s.seen) {
		return
	}
	s.row.Findings = nil
	if i := slices.IndexFunc(s.audit.value.rows, func(r views.AuditRow) bool { return r.ID() == s.row.ID() }); i >= 0 {
		s.row = s.audit.value.rows[i]
	}
	s.list.Show(s.row.Group)
}

func (s *findingsScreen) view(_ *console, size views.Size) []views.Line {
	return s.list.View(s.row.Group, size)
}

func (s *findingsScreen) keys(c *console) []key {
	if f, ok := s.list.Selected(); ok && f.Kind == audit.AboutQueue {
		return []key{{keymap.Open, "queue", func() { c.pushQueue(cluster.QueueID{Vhost: f.Vhost, Name: f.Name}) }}}
	}
	return nil
}

func (s *findingsScreen) selection(c *console) selection {
	chosen := s.list.Chosen()
	if len(chosen) == 0 {
		return selection{}
	}
	sel := selection{oldSelection: oldSelection{items: []item{fixItem(c, s.row.Group, chosen)}}}
	for _, f := range chosen {
		id := cluster.QueueID{Vhost: f.Vhost, Name: f.Name}
		if f.Kind == audit.AboutQueue && (len(sel.queues) == 0 || sel.queues[len(sel.queues)-1] != id) {
			sel.queues = append(sel.queues, id)
		} else if f.Kind == audit.AboutNode {
			sel.nodes = append(sel.nodes, f.Name)
		}
	}
	sel.only = len(sel.queues)+len(sel.nodes) == 0
	return sel
}

// verdictsScreen is every queue's verdict.
type verdictsScreen struct {
	basic
	audit *auditor
	seen  int
	list  *views.Table[*audit.Queue, cluster.QueueID]
}

func (*verdictsScreen) title() string    { return "Verdicts" }
func (s *verdictsScreen) cursor() cursor { return s.list }

func (s *verdictsScreen) refresh(c *console) {
	if s.audit.fresh(c, &s.seen) {
		s.list.SetRows(s.audit.value.verdicts)
	}
}

func (s *verdictsScreen) view(_ *console, size views.Size) []views.Line { return s.list.View(size) }

func (s *verdictsScreen) keys(c *console) []key {
	q, ok := s.list.Selected()
	if !ok {
		return nil
	}
	return []key{{keymap.Open, "why", func() {
		c.pushText(q.Name, func(width int) []views.Line { return views.QueueAudit(s.audit.value.Report, q.QueueID, width) })
	}}}
}

func (s *verdictsScreen) selection(*console) (sel selection) {
	for _, q := range s.list.Chosen() {
		sel.queues = append(sel.queues, q.QueueID)
	}
	return sel
}

func init() { oldScreens["audit"] = newAuditScreen }
