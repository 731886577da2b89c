// Package resource is how warren shows things, as plain data: a Resource is a list whose rows
// have Refs, and a Report is fields, tables, series, checks and a next step. One renderer turns
// them into the screen, text and Markdown.
package resource

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Kind is a kind of thing that can be selected. A subject may have kinds of its own.
type Kind string

// The kinds that several subjects share.
const (
	Cluster    Kind = "cluster"
	Node       Kind = "node"
	Queue      Kind = "queue"
	Exchange   Kind = "exchange"
	Connection Kind = "connection"
	Policy     Kind = "policy"
	Shovel     Kind = "shovel"
	Federation Kind = "federation-link"
	Vhost      Kind = "vhost"
	User       Kind = "user"
)

// Ref names what a row or a report is about. The commands that take its Kind are offered for it.
type Ref struct {
	Kind        Kind
	Vhost, Name string
	// Row tells apart rows that are about the same thing, such as two consumers on one connection.
	Row string
}

func ClusterRef(s *cluster.Snapshot) Ref { return Ref{Kind: Cluster, Name: s.Context} }

func QueueRef(id cluster.QueueID) Ref { return Ref{Kind: Queue, Vhost: id.Vhost, Name: id.Name} }

// NodeRef refers to a node, by its full name.
func NodeRef(name string) Ref { return Ref{Kind: Node, Name: name} }

func (r Ref) QueueID() cluster.QueueID { return cluster.QueueID{Vhost: r.Vhost, Name: r.Name} }

func (r Ref) Queue(s *cluster.Snapshot) (*cluster.Queue, bool) {
	q, ok := s.Queue(r.QueueID())
	return q, ok && r.Kind == Queue
}

func (r Ref) Node(s *cluster.Snapshot) (cluster.Node, bool) {
	n, ok := s.Node(r.Name)
	return n, ok && r.Kind == Node
}

// String is "vhost/name" for what is in a vhost, else the name.
func (r Ref) String() string { return plan.Object{Vhost: r.Vhost, Name: r.Name}.String() }

// Open is the Key of the Link that enter follows.
const Open = "open"

// Link is where the operator can go from a row or a report: to an action's plan, or to another list or report.
// Every Link is in the actions menu. None is needed for a command that takes the row's Ref.
type Link struct {
	// Key is the name of the binding in package keymap that follows the link, such as "dr-failover". It may be empty.
	Key string
	// Label is a word or two for the hints and the menu.
	Label string
	// Help is the menu's sentence; by default the summary of the Request's command.
	Help    string
	Request plan.Request

	// Ask opens the Request's form first, even when no argument is missing.
	Ask bool
	// InPlace shows the Request instead of this screen and not over it, as when an option is changed.
	InPlace bool
	// Planned opens the plan of a reading Request, to read anew what cannot be read without an effect.
	Planned bool
	// Choices are offered in a menu, instead of a Request.
	Choices []Link
	// Report is shown instead of a Request, for more of what has been read already.
	Report func() *Report
	// At is a moment of the history to go to, instead of a Request.
	At time.Time
	// Draft is opened in the operator's editor, and then completes the Request.
	Draft *Draft
	// Quiet leaves the link out of the hints, and puts it after the others in the menu.
	Quiet bool
	// Unavailable says why the link cannot be followed now.
	Unavailable string
}
