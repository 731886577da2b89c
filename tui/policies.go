package tui

import (
	"context"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

// matcher matches queues against policies in the background, each time that either was read again.
type matcher[R any] struct {
	loader[[]R]
	matched [2]cluster.Reading
}

func (m *matcher[R]) refresh(c *console, match func(*views.Cluster) ([]R, error), show func([]R)) {
	now := c.cluster
	readings := [2]cluster.Reading{now.Readings[cluster.PartPolicies], now.Readings[cluster.PartQueues]}
	if readings != m.matched && !m.busy() && now.Has(cluster.PartPolicies, cluster.PartQueues) {
		m.matched = readings
		m.load(c, func(context.Context) ([]R, error) { return match(now) })
	}
	if m.arrived() {
		show(m.value)
	}
}

// waiting says why there is nothing to show yet.
func (m *matcher[R]) waiting(c *console, width int) []views.Line {
	if unread := c.cluster.Unread(width, cluster.PartPolicies, cluster.PartQueues); unread != nil {
		return unread
	}
	return m.status("Matching the queues", width)
}

type policiesScreen struct {
	basic
	list *views.Policies
	rows matcher[views.PolicyRow]
}

func newPoliciesScreen() screen { return &policiesScreen{list: views.NewPolicies()} }

func (*policiesScreen) title() string    { return "Policies" }
func (s *policiesScreen) cursor() cursor { return s.list }

func (s *policiesScreen) refresh(c *console) {
	s.rows.refresh(c, func(now *views.Cluster) ([]views.PolicyRow, error) { return views.PolicyRows(now), nil }, s.list.SetRows)
}

func (s *policiesScreen) view(c *console, size views.Size) []views.Line {
	if waiting := s.rows.waiting(c, size.Width); waiting != nil {
		return waiting
	}
	return s.list.View(size)
}

func (s *policiesScreen) keys(c *console) []key {
	if row, ok := s.list.Selected(); ok {
		return []key{{keymap.Open, "its queues, and why", func() { c.push(&policyScreen{id: row.ID(), list: views.NewPolicyDetails()}) }}}
	}
	return nil
}

// policyScreen is one policy, and the queues that it matches.
type policyScreen struct {
	basic
	id   views.PolicyID
	list *views.PolicyDetails
	rows matcher[views.PolicyMatch]
}

func (s *policyScreen) title() string  { return s.id.Name }
func (s *policyScreen) cursor() cursor { return s.list }

func (s *policyScreen) refresh(c *console) {
	s.rows.refresh(c, func(now *views.Cluster) ([]views.PolicyMatch, error) { return views.PolicyMatches(now, s.id) }, s.list.SetRows)
}

func (s *policyScreen) view(c *console, size views.Size) []views.Line {
	if waiting := s.rows.waiting(c, size.Width); waiting != nil {
		return waiting
	}
	return s.list.View(c.cluster, s.id, size)
}

func (s *policyScreen) keys(c *console) []key {
	if match, ok := s.list.Selected(); ok {
		return []key{{keymap.Open, "queue", func() { c.pushQueue(match.QueueID) }}}
	}
	return nil
}

func (s *policyScreen) selection(*console) selection {
	if match, ok := s.list.Selected(); ok {
		return selection{queues: []cluster.QueueID{match.QueueID}}
	}
	return selection{}
}
