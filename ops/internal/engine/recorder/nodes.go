package recorder

import (
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// nodeMemory is what a node last told of itself. One that is down, or has just started, tells nothing.
type nodeMemory struct {
	version cluster.Version
	uptime  cluster.Opt[time.Duration]
	// up is the last time at which it is known to have run, or to have been started again.
	up time.Time
}

func (t *tracker) rememberNodes(s *cluster.Snapshot) {
	for _, n := range s.Nodes {
		memory := t.nodes[n.Name]
		if n.Running && n.Version.Known() {
			memory.version = n.Version
		}
		if n.Running && n.Uptime.Known && n.Uptime != memory.uptime {
			memory.uptime, memory.up = n.Uptime, s.Readings[cluster.PartNodes].At
		}
		t.nodes[n.Name] = memory
	}
}

// compareNodes tells of all but what is a risk: being down, drained, cut off or in alarm.
func (t *tracker) compareNodes(now *cluster.Snapshot) {
	read := now.Readings[cluster.PartNodes].At
	tell := func(kind string, severity cluster.Severity, node, what string) *cluster.Event {
		return t.happen(cluster.PartNodes, cluster.Event{
			Kind: kind, Severity: severity, Subject: node, Node: node, Summary: node + " " + what,
		})
	}
	for _, n := range now.Nodes {
		was, known := t.before.Node(n.Name)
		memory := t.nodes[n.Name]
		// An uptime is as old as the statistics.
		restarted := n.Running && n.Uptime.Known && n.Uptime != memory.uptime && !memory.up.IsZero() &&
			read.Add(-n.Uptime.Value).After(memory.up) && (n.Uptime.Value < memory.uptime.Value || read.Sub(memory.up) > silence)
		switch {
		case !known:
			tell(cluster.NodeJoined, "", n.Name, "joined the cluster")
		case n.Running && !was.Running:
			tell(cluster.NodeRestarted, "", n.Name, "is running again")
			memory.up = read.Add(silence) // its first uptime is no second restart
		case restarted:
			tell(cluster.NodeRestarted, cluster.Warning, n.Name, "was restarted")
		}
		if n.Running && n.Version.Known() && memory.version.Known() && n.Version != memory.version {
			e := tell(cluster.NodeUpgraded, "", n.Name, fmt.Sprintf("went from %s to %s", memory.version, n.Version))
			e.Changes = []cluster.Change{{Subject: n.Name, Before: memory.version.String(), After: n.Version.String()}}
		}
		t.nodes[n.Name] = memory
	}
	for _, was := range t.before.Nodes {
		if _, stays := now.Node(was.Name); !stays {
			tell(cluster.NodeLeft, "", was.Name, "left the cluster")
			delete(t.nodes, was.Name)
		}
	}
}
