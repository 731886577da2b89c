package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// figuresEvery is the broker's statistics interval: asking more often tells nothing new.
const figuresEvery = cluster.HistoryStep

// triage finds the causes that the Overview lists and the header names.
type triage struct {
	loader[[]firstaid.Diagnosis]
	explained, from *views.Cluster
	explainedAt     int
}

// offOverview is how many times less often causes are looked for when only the header shows them.
const offOverview = 4

func (*triage) every(c *console) time.Duration {
	return max(figuresEvery, c.cluster.Readings[cluster.PartBacklog].Every)
}

func (t *triage) refresh(c *console) {
	session, now, every := c.session, c.cluster, t.every(c)
	if _, shown := c.top().(*overviewScreen); !shown {
		every *= offOverview
	}
	if now.Has(cluster.PartBacklog) && now.Reachable() {
		t.poll(c, every, func(ctx context.Context) ([]firstaid.Diagnosis, error) { return session.Triage(ctx, now.Snapshot), nil })
	}
}

// explain is c.cluster with the causes among its risks.
func (t *triage) explain(c *console) *views.Cluster {
	if now := c.cluster; t.from != now || t.explainedAt != t.version {
		t.explained, t.from, t.explainedAt = now, now, t.version
		// What was found before an outage may be cured by now.
		if len(t.value) > 0 && now.Reachable() && c.now().Sub(t.ended) < 2*offOverview*t.every(c) {
			t.explained = new(*now)
			t.explained.Risks = firstaid.Explain(now.Snapshot, now.Risks, t.value)
		}
	}
	return t.explained
}

// keys are those of first aid for a line of the Overview.
func (t *triage) keys(c *console, row views.RiskRow, at selection) (keys []key) {
	advised := []string{"memory", "disk", "partition", cluster.NoMajority.String()}
	if slices.ContainsFunc(advised, func(kind string) bool { return strings.HasPrefix(row.Kind, kind) }) {
		keys = append(keys, c.adviceKey())
	}
	if len(at.queues) != 1 {
		return keys
	}
	for _, d := range t.value {
		if d.QueueID == at.queues[0] {
			keys = append(keys, c.fixKeys(d)...)
		}
	}
	return append(keys, c.queueClientsKey(at.queues[0]))
}

func (c *console) fixKeys(d firstaid.Diagnosis) []key {
	if fix := d.Fix(); fix != nil {
		return []key{{keymap.CloseConnection, "close its connection", func() { c.openPlan(*fix) }}}
	}
	return nil
}

func (c *console) queueClientsKey(id cluster.QueueID) key {
	return c.clientsKey(firstaid.Selection{Vhost: id.Vhost, Queue: id.Name})
}

func (c *console) nodeClientsKey(node string) key {
	return c.clientsKey(firstaid.Selection{Node: node})
}

func (c *console) clientsKey(of firstaid.Selection) key {
	return key{keymap.ShowClients, "clients", func() { c.push(&clientsScreen{of: of, list: views.NewClients(of)}) }}
}

func (c *console) adviceKey() key {
	return key{keymap.ShowAdvice, "what to do", func() { c.push(&adviceScreen{}) }}
}

// diagnosis keeps one queue's causes fresh while its details are open.
type diagnosis struct{ loader[firstaid.Diagnosis] }

func (d *diagnosis) refresh(c *console, id cluster.QueueID) {
	session, now := c.session, c.cluster.Snapshot
	d.poll(c, figuresEvery, func(ctx context.Context) (firstaid.Diagnosis, error) { return session.Diagnose(ctx, now, id), nil })
}

func (d *diagnosis) lines(width int) []views.Line {
	if !d.loaded {
		return d.status("Looking for causes", width)
	}
	return views.Causes(d.value, width)
}

// clientsScreen lists the clients of a queue or a node, which are read only while it is open.
type clientsScreen struct {
	basic
	of      firstaid.Selection
	clients loader[[]firstaid.Client]
	list    *views.Clients
}

func (s *clientsScreen) title() string  { return "Clients of " + s.of.Queue + s.of.Node }
func (s *clientsScreen) cursor() cursor { return s.list }

func (s *clientsScreen) refresh(c *console) {
	session, of := c.session, s.of
	every := figuresEvery
	if of.Queue == "" { // the broker lists every node's channels for it
		every = max(2*every, time.Duration(len(s.clients.value))*10*time.Millisecond)
	}
	s.clients.poll(c, every, func(ctx context.Context) ([]firstaid.Client, error) { return session.Clients(ctx, of) })
	if s.clients.arrived() {
		s.list.SetRows(s.clients.value)
	}
}

func (s *clientsScreen) view(_ *console, size views.Size) []views.Line {
	status := s.clients.status("Reading the clients", size.Width)
	if !s.clients.loaded {
		return status
	}
	return append(status, s.list.View(views.Size{Width: size.Width, Height: size.Height - len(status)})...)
}

func (s *clientsScreen) closing(c *console) (do func(), ok bool) {
	client, ok := s.list.Selected()
	request := plan.Request{Action: "close-connection", Args: map[string][]string{"name": {client.Connection}, "vhost": {client.Vhost}}}
	return func() { c.openPlan(request) }, ok && client.Connection != ""
}

func (s *clientsScreen) keys(c *console) []key {
	if do, ok := s.closing(c); ok {
		return []key{{keymap.CloseConnection, "close connection", do}}
	}
	return nil
}

func (s *clientsScreen) selection(c *console) selection {
	at := selection{only: true}
	if do, ok := s.closing(c); ok {
		at.items = []item{{label: "close-connection", help: "Close this client's connection; what it holds goes back", do: do}}
	}
	return at
}

// adviceScreen is first aid for the cluster as a whole.
type adviceScreen struct {
	basic
	advice loader[firstaid.Advice]
	page   views.Page
}

func (*adviceScreen) title() string    { return "What to do" }
func (s *adviceScreen) cursor() cursor { return &s.page }

func (s *adviceScreen) refresh(c *console) {
	session, now := c.session, c.cluster.Snapshot
	every := max(2*figuresEvery, 2*now.Readings[cluster.PartBacklog].Every) // it may read every queue's statistics
	s.advice.poll(c, every, func(ctx context.Context) (firstaid.Advice, error) { return session.Advise(ctx, now), nil })
}

func (s *adviceScreen) view(_ *console, size views.Size) []views.Line {
	if !s.advice.loaded {
		return s.advice.status("Reading the nodes, queues and connections", size.Width)
	}
	return s.page.View(views.AdviceScreen(s.advice.value, size.Width), size.Height)
}
