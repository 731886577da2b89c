package firstaid

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Partition is a cluster that has split, as the answering node sees it.
type Partition struct {
	// Sides are in the order of how much they hold.
	Sides []Side `json:"sides"`
	// Stranded counts the quorum queues and streams with a majority on no side.
	Stranded int `json:"stranded"`
	// Diverging counts the mirrored queues that have a copy on several sides.
	Diverging int    `json:"diverging"`
	Remedy    string `json:"remedy"`
}

// Side is nodes that still reach each other, and what they hold.
type Side struct {
	Nodes []string `json:"nodes"`
	// Answering marks the side that warren talks to. The figures of the others are missing or old.
	Answering bool `json:"answering"`
	// Majorities counts the quorum queues and streams that work here, and Classic the classic queues at home here.
	Majorities  int                `json:"majorities"`
	Classic     int                `json:"classic"`
	Messages    cluster.Opt[int64] `json:"messages"`
	Connections cluster.Opt[int]   `json:"connections"`
	// Uncounted is how many queues Messages lacks.
	Uncounted int `json:"uncounted"`
}

// partitionOf is nil for a cluster that reports none.
func partitionOf(s *cluster.Snapshot) *Partition {
	p := &Partition{Sides: sides(s)}
	if len(p.Sides) < 2 {
		return nil
	}
	for i := range s.Queues {
		p.place(&s.Queues[i])
	}
	for i := range p.Sides {
		side := &p.Sides[i]
		side.Answering = slices.Contains(side.Nodes, s.Overview.Node)
		side.Messages.Known = side.Answering && s.Has(cluster.PartBacklog)
		side.Connections.Known = side.Answering && s.Has(cluster.PartConnections)
		here := func(c cluster.Connection) bool { return slices.Contains(side.Nodes, c.Node) }
		side.Connections.Value = slice.Count(s.Connections, here)
	}
	slices.SortStableFunc(p.Sides, func(a, b Side) int {
		return cmp.Or(b.Majorities-a.Majorities, len(b.Nodes)-len(a.Nodes))
	})
	rest := slice.FlatMap(p.Sides[1:], func(side Side) []string { return side.Nodes })
	p.Remedy = fmt.Sprintf("Choose the side to keep, then stop every node of the other and start them again. "+
		"To keep %s, restart %s. "+
		"A restarted side loses the queues, bindings, users and policies changed there since the split, "+
		"and what its mirrored queues took. "+
		"Quorum queues lose nothing confirmed. Change nothing else until then.",
		text.List(p.Sides[0].Nodes, 9), text.List(rest, 9))
	return p
}

// sides puts each node with the first group from which nobody says that it is
// cut off. A node across a partition reads as down, and reports nothing itself.
func sides(s *cluster.Snapshot) (found []Side) {
	cut := map[[2]string]bool{}
	named := map[string]bool{}
	for _, node := range s.Nodes {
		for _, other := range node.Partitions {
			cut[[2]string{node.Name, other}], cut[[2]string{other, node.Name}], named[other] = true, true, true
		}
	}
	for _, node := range s.Nodes {
		if !node.Running && !named[node.Name] {
			continue
		}
		i := slices.IndexFunc(found, func(side Side) bool {
			return !slices.ContainsFunc(side.Nodes, func(other string) bool { return cut[[2]string{node.Name, other}] })
		})
		if i < 0 {
			i, found = len(found), append(found, Side{})
		}
		found[i].Nodes = append(found[i].Nodes, node.Name)
	}
	return found
}

func (p *Partition) place(q *cluster.Queue) {
	placed, spread := false, 0
	for i := range p.Sides {
		side := &p.Sides[i]
		here := slice.Count(q.Members, func(node string) bool { return slices.Contains(side.Nodes, node) })
		spread += min(here, 1)
		switch {
		case q.NeedsMajority() && here >= cluster.Majority(len(q.Members)):
			side.Majorities++
		case !q.NeedsMajority() && slices.Contains(side.Nodes, q.Leader):
			side.Classic++
		default:
			continue
		}
		placed = true
		if side.Messages.Value += q.Messages.Value; !q.Messages.Known {
			side.Uncounted++
		}
	}
	if q.NeedsMajority() && !placed {
		p.Stranded++
	}
	if q.Mirrored() && spread > 1 {
		p.Diverging++
	}
}

// mayBeCutOff is the note for a cluster that reports no partition, if a node reads as down.
func mayBeCutOff(s *cluster.Snapshot) []string {
	down := slices.DeleteFunc(s.NodeNames(), isRunning(s))
	if alive := slice.Filter(down, cutOff(s)); len(alive) > 0 {
		return []string{fmt.Sprintf("%s %s at %s own URL, and so %s cut off rather than down. Mend the network, "+
			"and force nothing.", text.List(alive, 9), text.Agree(len(alive), "answers", "answer"),
			text.Agree(len(alive), "its", "their"), text.Agree(len(alive), "is", "are"))}
	} else if len(down) > 0 {
		return []string{"This cluster reports no partitions, so a node that is only cut off reads as down too. " +
			"Before you give up on " + text.List(down, 9) + ", make sure on the host that RabbitMQ has stopped."}
	}
	return nil
}

// cutOff tells the nodes that answer although they count as down.
func cutOff(s *cluster.Snapshot) func(node string) bool {
	return func(node string) bool { _, answers := s.AnswersAt(node); return answers && !isRunning(s)(node) }
}
