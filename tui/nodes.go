package tui

import (
	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

type nodesScreen struct {
	list *views.Nodes
	stop stopLoader
}

func newNodesScreen() screen { return &nodesScreen{list: views.NewNodes()} }

func (*nodesScreen) title() string              { return "Nodes" }
func (s *nodesScreen) cursor() cursor           { return s.list }
func (*nodesScreen) want(*console) cluster.Want { return stopWant() }

func (s *nodesScreen) refresh(c *console) {
	s.stop.refresh(c)
	s.list.Show(c.cluster, s.stop.current(c))
}

func (s *nodesScreen) view(c *console, size views.Size) []views.Line {
	if unread := c.cluster.Unread(size.Width, cluster.PartNodes); unread != nil {
		return unread
	}
	return s.list.View(size)
}

func (s *nodesScreen) keys(c *console) []key {
	if node, ok := s.list.Selected(); ok {
		return []key{{keymap.Open, "details", func() { c.pushNode(node.Name) }}, c.nodeClientsKey(node.Name), c.adviceKey()}
	}
	return nil
}

func (s *nodesScreen) selection(*console) (at selection) {
	for _, node := range s.list.Chosen() {
		at.nodes = append(at.nodes, node.Name)
	}
	return at
}

// nodeScreen is the details of one node.
type nodeScreen struct {
	name string
	stop stopLoader
	page views.Page
}

// pushNode opens a node's details.
func (c *console) pushNode(name string) { c.push(&nodeScreen{name: name}) }

func (s *nodeScreen) title() string                { return s.name }
func (s *nodeScreen) cursor() cursor               { return &s.page }
func (*nodeScreen) want(*console) cluster.Want     { return stopWant() }
func (s *nodeScreen) refresh(c *console)           { s.stop.refresh(c) }
func (s *nodeScreen) selection(*console) selection { return selection{nodes: []string{s.name}} }

func (s *nodeScreen) view(c *console, size views.Size) []views.Line {
	node, _ := c.cluster.Node(s.name)
	return s.page.View(views.NodeDetails(c.cluster, s.name, s.stop.current(c), size.Width, views.LimitsAhead(node, size.Width)...), size.Height)
}

func (s *nodeScreen) keys(c *console) []key {
	return []key{{keymap.Open, "its queues", func() {
		c.pushQueues("Queues", func(q *views.QueueRow) bool { return q.HasMember(s.name) })
	}}, c.nodeClientsKey(s.name), c.adviceKey()}
}
