package firstaid

import (
	"fmt"
	"regexp"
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

// LastResort is one of the broker's own commands, and its price. There may be no command.
type LastResort struct {
	Does     string   `json:"does"`
	Commands []string `json:"commands,omitempty"`
	Loses    string   `json:"loses,omitempty"`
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
	switch {
	case o.Needed == 0:
		o.Remedy = "The broker reports a minority, though enough nodes run. Look for a partition, and ask again shortly."
	case o.Needed == len(o.Missing):
		o.Remedy = text.List(o.Missing, 9) + " must return."
	default:
		o.Remedy = fmt.Sprintf("Any %d of %s must return.", o.Needed, text.List(o.Missing, 9))
	}
	o.Remedy += ways
	if o.Needed > 0 {
		o.Remedy += " With the data intact, no confirmed message is lost."
	}
	return o
}

func (o *Outage) lastResorts(s *cluster.Snapshot) []LastResort {
	running := func(name string) bool { node, _ := s.Node(name); return node.Running }
	var why string
	switch version := s.Overview.Version; {
	case slice.Count(o.Missing, running) >= o.Needed: // nothing is gone
		return []LastResort{}
	case len(o.Survivors) == 0:
		why = "No member is running, so there is no copy to carry on from."
	case o.Type == cluster.Stream:
		why = "warren knows no command that forces a stream out of a minority."
	case version.Known() && !version.AtLeast(3, 12, 0):
		why = "warren knows no command that forces a queue out of a minority on " + version.String() + "."
	default:
		return o.forceShrink(s)
	}
	return []LastResort{{
		Does:  why + " What is left is to delete the queue on the broker and declare it again.",
		Loses: "Every message in it.",
	}}
}

func (o *Outage) forceShrink(s *cluster.Snapshot) (resorts []LastResort) {
	node := o.Survivors[0]
	eval := func(call string) string {
		return text.Command("rabbitmqctl", "-n", node, "eval", "rabbit_quorum_queue:"+call)
	}
	if metadataStopped(s) {
		resorts = append(resorts, LastResort{
			Does:     "The metadata store, Khepri, has no majority either. First make this node a cluster of its own.",
			Commands: []string{text.Command("rabbitmqctl", "-n", node, "force_standalone_khepri_boot")},
			Loses: "Recent changes to queues, users and policies that this node had not received. " +
				"Every other node must be reset before it joins again.",
		})
	}
	shrink := LastResort{
		Does: "Make the member on " + node + " the queue's only one.",
		Loses: "Confirmed messages that this member had not received; acknowledged ones may come again. " +
			"The old members must never return with their data. The queue has one copy until you grow it.",
	}
	if len(o.Survivors) > 1 {
		shrink.Does += " Of several survivors, use the one with the highest log index in rabbitmq-queues quorum_status."
	}
	const most = 3
	for _, id := range o.Queues[:min(len(o.Queues), most)] {
		queue := erlangBinary(id.Vhost) + ", " + erlangBinary(id.Name)
		shrink.Commands = append(shrink.Commands, eval("force_shrink_member_to_current_member("+queue+")."))
	}
	resorts = append(resorts, shrink)
	if len(o.Queues) > most {
		resorts = append(resorts, LastResort{
			Does:     "Repeat that for each queue, or do it to every quorum queue at once.",
			Commands: []string{eval("force_all_queues_shrink_member_to_current_member().")},
			Loses:    "The same, and in the queues that still have a majority too.",
		})
	}
	return resorts
}

// metadataStopped reports whether the cluster keeps its metadata in Khepri, and half its nodes are down.
func metadataStopped(s *cluster.Snapshot) bool {
	running := slice.Count(s.Nodes, func(n cluster.Node) bool { return n.Running })
	return len(s.Nodes) > 0 && running < cluster.Majority(len(s.Nodes)) &&
		s.FlagEnabled("khepri_db").Or(s.Overview.Version.AtLeast(4, 2, 0))
}

var plainName = regexp.MustCompile(`^[\w./:@-]*$`)

// erlangBinary writes any other name as its bytes, so that it can be neither code nor altered on a screen.
func erlangBinary(name string) string {
	if plainName.MatchString(name) && text.Redact(name) == name {
		return `<<"` + name + `">>`
	}
	return text.ErlangBinary(name)
}
