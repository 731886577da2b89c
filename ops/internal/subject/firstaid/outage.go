package firstaid

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Outage is a set of queues that have lost their majority to the same nodes.
type Outage struct {
	Type   cluster.QueueType `json:"type"`
	Queues []cluster.QueueID `json:"queues"`
	// Needed is how many of Missing must return.
	Needed    int      `json:"needed"`
	Missing   []string `json:"missing"`
	Survivors []string `json:"survivors"`
	Remedy    string   `json:"remedy"`
	// LastResorts are for the operator, in order, if the nodes are gone for good. warren never runs them.
	LastResorts []LastResort `json:"last_resorts"`
}

func outages(s *cluster.Snapshot) []Outage {
	outages, index := []Outage{}, map[string]int{}
	for i := range s.Queues {
		q := &s.Queues[i]
		if trouble, _ := s.Assess(q); trouble&cluster.NoMajority == 0 {
			continue
		}
		key := fmt.Sprint(q.Type, q.Members, s.LiveMembers(q))
		if at, seen := index[key]; seen {
			outages[at].Queues = append(outages[at].Queues, q.QueueID)
		} else {
			index[key], outages = len(outages), append(outages, outageOf(s, q))
		}
	}
	slices.SortStableFunc(outages, func(a, b Outage) int { return len(b.Queues) - len(a.Queues) })
	return outages
}

func outageOf(s *cluster.Snapshot, q *cluster.Queue) Outage {
	o := Outage{Type: q.Type, Queues: []cluster.QueueID{q.QueueID}, Survivors: s.LiveMembers(q), Missing: []string{}}
	o.Needed, o.LastResorts = max(-s.Health(q).Spare(), 0), []LastResort{}
	var ways string
	for _, name := range q.Members {
		if slices.Contains(o.Survivors, name) {
			continue
		}
		o.Missing = append(o.Missing, name)
		switch node, listed := s.Node(name); {
		case !listed:
		case node.Running && node.Drained:
			ways += " " + name + " is only drained: revive it."
		case node.Running:
			ways += " " + name + " runs, but its member does not: restart the node."
		}
	}
	o.Remedy = o.mustReturn() + ways + " With the data intact, no confirmed message is lost."
	if o.Needed == 0 {
		o.Remedy = "The broker reports a minority, though enough nodes run. " +
			"Look for a partition, and ask again shortly." + ways
	}
	return o
}

// metadata is the Type of the metadata store's Outage.
const metadata cluster.QueueType = "metadata"

// metadataOutage has one element if the cluster keeps its metadata in Khepri, and half its nodes are down.
func metadataOutage(s *cluster.Snapshot) []Outage {
	if !halfDown(s) || !s.FlagEnabled("khepri_db").Or(s.Overview.Version.AtLeast(4, 2, 0)) {
		return nil
	}
	o := Outage{Type: metadata, Queues: []cluster.QueueID{}, Survivors: slice.Filter(s.NodeNames(), isRunning(s))}
	o.Missing, o.Needed = slices.DeleteFunc(s.NodeNames(), isRunning(s)), cluster.Majority(len(s.Nodes))-len(o.Survivors)
	if o.Remedy = o.mustReturn(); len(o.Survivors) == 0 {
		return nil
	}
	return []Outage{o}
}

func halfDown(s *cluster.Snapshot) bool {
	return len(s.Nodes) > 0 && slice.Count(s.NodeNames(), isRunning(s)) < cluster.Majority(len(s.Nodes))
}

func isRunning(s *cluster.Snapshot) func(node string) bool {
	return func(name string) bool { node, _ := s.Node(name); return node.Running }
}

func (o Outage) mustReturn() string {
	if o.Needed == len(o.Missing) {
		return text.List(o.Missing, 9) + " must return."
	}
	return fmt.Sprintf("Any %d of %s must return.", o.Needed, text.List(o.Missing, 9))
}

// gone reports whether a majority takes a node that is down, and not only those that are drained.
func (o Outage) gone(s *cluster.Snapshot) bool {
	return slice.Count(o.Missing, isRunning(s)) < o.Needed
}

// forcible reports whether the broker has a command that makes a survivor the only member.
func (o Outage) forcible(s *cluster.Snapshot) bool {
	version := s.Overview.Version
	return o.gone(s) && len(o.Survivors) > 0 && o.Type != cluster.Stream && (!version.Known() || version.AtLeast(3, 12, 0))
}

// groups are the Raft groups that it is about.
func (o Outage) groups() []cluster.QueueID {
	if o.Type == metadata {
		return []cluster.QueueID{cluster.MetadataStore}
	}
	return o.Queues
}
