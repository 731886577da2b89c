package firstaid

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Advice is first aid for the cluster as a whole.
type Advice struct {
	Partition *Partition `json:"partition"`
	Outages   []Outage   `json:"outages"`
	// Metadata is set when Khepri has lost its majority.
	Metadata *Outage `json:"metadata"`
	// Procedure is the last resorts of all the outages as one, in order.
	Procedure []LastResort `json:"procedure"`
	// Pressures are the limits that are reached, near, or being approached, the most urgent first.
	Pressures []Pressure `json:"pressures"`
	// Blocked are the connections that published during an alarm.
	Blocked []Client `json:"blocked"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
	// Onset is set if the history has the beginning of the worst trouble.
	Onset *Onset `json:"onset,omitempty"`

	// blind is true if the broker would not report a partition.
	blind bool
}

// advise reads the Nodes with their trends and the Queues. If they are there, it also uses
// the Connections, every queue's statistics, the NodeDetails and the LogEnds.
func advise(s *cluster.Snapshot) Advice {
	a := Advice{Partition: partitionOf(s), Outages: outages(s), Pressures: pressures(s), Blocked: []Client{}}
	for i, o := range a.Outages {
		a.Outages[i].LastResorts = lastResorts(s, o)
	}
	store := metadataOutage(s)
	for _, o := range store {
		o.LastResorts = lastResorts(s, o)
		a.Metadata = &o
	}
	a.Procedure = lastResorts(s, slices.Concat(a.Outages, store)...)
	if forced := slice.Filter(a.Outages, func(o Outage) bool { return o.forcible(s) }); len(a.Procedure) > 0 &&
		forced != nil {
		a.Procedure = append(a.Procedure, aftermath(s, forced))
	}
	for _, connection := range s.Connections {
		if connection.State == "blocked" {
			c := connected(connection)
			c.describe(connection)
			a.Blocked = append(a.Blocked, c)
		}
	}
	if a.blind = !s.ReportsPartitions(); a.blind {
		a.Notes = append(a.Notes, mayBeCutOff(s)...)
	}
	used := []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartConnections, cluster.PartQueueStats}
	for _, part := range used {
		if failure := s.Readings[part].Error; failure != "" {
			a.Notes = append(a.Notes, "The "+string(part)+" could not be read: "+failure)
		}
	}
	for _, p := range a.Pressures {
		if d, _ := s.NodeDetail(p.Node); p.Resource == Memory && d.MemoryError != "" {
			a.Notes = append(a.Notes, "What "+p.Node+" uses its memory for could not be read: "+d.MemoryError)
		}
	}
	return a
}

// Alarmed reports whether publishers are blocked now.
func (a Advice) Alarmed() bool { return len(a.Pressures) > 0 && a.Pressures[0].Alarm }
