// Package plan holds what warren sees, what it intends and what happens, as
// plain data. A planner is a pure function from an Observation to a Plan.
package plan

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Role is the part that a cluster plays in an action.
type Role string

// An action on one cluster, or the source of a move, is Main.
const (
	Main        Role = "main"
	Destination Role = "destination"
	Primary     Role = "primary"
	Standby     Role = "standby"
)

// Observation is all that a planner may know.
type Observation struct {
	Now      time.Time
	Operator string // user@host of the person who asks
	Sides    map[Role]Side
	// Kafka is set for the actions that move to Kafka.
	Kafka *KafkaState
}

// Side is one cluster in an Observation.
type Side struct {
	*cluster.Snapshot
	// Target finds the cluster again: a context's name, or URLs without a password.
	Target   string
	ReadOnly bool
	// NodeCommand is true when warren can run the broker's tools itself.
	NodeCommand bool
}

// Main is the cluster of an action that has only one.
func (o Observation) Main() Side { return o.Sides[Main] }

// ErrBadInput marks an error as the user's to correct: an unknown name, a bad
// flag or a broken file. Nothing was changed.
var ErrBadInput = errors.New("bad input")

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == ErrBadInput }
func (e inputError) Unwrap() error      { return e.error }

// BadInput makes an error that is ErrBadInput. Word it as one sentence with a remedy.
func BadInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// FindNode resolves a node's name, or a part of it.
func (s Side) FindNode(part string) (cluster.Node, error) {
	for _, node := range s.Nodes {
		if node.Pod.Name == part && part != "" {
			return node, nil
		}
	}
	name, err := cluster.ResolveNode(s.NodeNames(), part)
	if err != nil {
		return cluster.Node{}, BadInput("%w", err)
	}
	node, _ := s.Node(name)
	return node, nil
}

func (s Side) FindQueue(id cluster.QueueID) (*cluster.Queue, error) {
	if q, ok := s.Queue(id); ok {
		return q, nil
	}
	others := cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool { return q.Name == id.Name })
	if len(others) == 1 {
		return nil, BadInput("vhost %q has no queue %q, but vhost %q has; name that one with --vhost", id.Vhost,
			id.Name, others[0].Vhost)
	} else if len(others) > 1 {
		vhosts := slice.Map(others, func(other cluster.QueueID) string { return strconv.Quote(other.Vhost) })
		return nil, BadInput("vhost %q has no queue %q, but the vhosts %s have; name one with --vhost", id.Vhost,
			id.Name, text.List(vhosts, 5))
	}
	printed := cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool { return q.String() == id.Name })
	if len(printed) > 0 {
		return nil, BadInput("vhost %q has no queue %q; give the vhost apart, as in `%s`", id.Vhost, id.Name,
			text.Command(printed[0].Name, "--vhost", printed[0].Vhost))
	}
	return nil, BadInput("vhost %q on %s has no queue %q; `warren queues` lists the queues and their vhosts",
		id.Vhost, s.Context, id.Name)
}

// CheckVhost returns bad input for a vhost that a cluster or a file is known not to have. Empty is all.
func CheckVhost(s *cluster.Snapshot, vhost string) error {
	if vhost == "" || !s.Has(cluster.PartVhosts) || s.HasVhost(vhost) {
		return nil
	}
	visible := ""
	if s.User != "" {
		visible = " that " + s.User + " may see"
	}
	return BadInput("%s has no vhost %q%s; choose from %s", s.Context, vhost, visible, text.List(s.VhostNames(), 12))
}
