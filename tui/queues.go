package tui

import (
	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

// queuesScreen lists all queues, or those that keep accepts.
type queuesScreen struct {
	name string
	keep func(*views.QueueRow) bool
	list *views.Queues
}

func newQueuesScreen() screen { return &queuesScreen{name: "Queues", list: views.NewQueues()} }

// pushQueues opens a list of some of the queues.
func (c *console) pushQueues(title string, keep func(*views.QueueRow) bool) {
	c.push(&queuesScreen{name: title, keep: keep, list: views.NewQueues()})
}

func (s *queuesScreen) title() string  { return s.name }
func (s *queuesScreen) cursor() cursor { return s.list }

func (s *queuesScreen) want(*console) cluster.Want {
	var want cluster.Want
	if row, ok := s.list.Selected(); ok {
		want.Details = []cluster.QueueID{row.QueueID}
	}
	return want
}

func (s *queuesScreen) refresh(c *console) {
	s.list.Show(c.cluster, s.keep)
}

func (s *queuesScreen) view(c *console, size views.Size) []views.Line {
	if unread := c.cluster.Unread(size.Width, cluster.PartQueues); unread != nil {
		return unread
	}
	return s.list.View(size)
}

func (s *queuesScreen) keys(c *console) []key {
	if row, ok := s.list.Selected(); ok {
		return []key{{keymap.Open, "details", func() { c.pushQueue(row.QueueID) }}, c.queueClientsKey(row.QueueID)}
	}
	return nil
}

func (s *queuesScreen) selection(*console) (at selection) {
	for _, row := range s.list.Chosen() {
		at.queues = append(at.queues, row.QueueID)
	}
	return at
}

// queueScreen is the details of one queue.
type queueScreen struct {
	id   cluster.QueueID
	why  diagnosis
	page views.Page
}

// pushQueue opens a queue's details.
func (c *console) pushQueue(id cluster.QueueID) { c.push(&queueScreen{id: id}) }

func (s *queueScreen) title() string  { return s.id.String() }
func (s *queueScreen) cursor() cursor { return &s.page }
func (s *queueScreen) selection(*console) selection {
	return selection{queues: []cluster.QueueID{s.id}}
}

func (s *queueScreen) refresh(c *console) { s.why.refresh(c, s.id) }

func (s *queueScreen) keys(c *console) []key {
	return append(c.fixKeys(s.why.value), c.queueClientsKey(s.id))
}

func (s *queueScreen) want(c *console) cluster.Want {
	want := cluster.Want{Details: []cluster.QueueID{s.id}}
	if q, ok := c.cluster.Queue(s.id); ok && q.Type == cluster.Quorum {
		want.Raft = want.Details
	}
	return want
}

func (s *queueScreen) view(c *console, size views.Size) []views.Line {
	return s.page.View(views.QueueDetails(c.cluster, s.id, size.Width, s.why.lines(size.Width)...), size.Height)
}
