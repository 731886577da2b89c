package firstaid

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// Advice is first aid for the cluster as a whole.
type Advice struct {
	Partition *Partition `json:"partition"`
	Outages   []Outage   `json:"outages"`
	// Pressures are the limits that are reached, near, or being approached, the most urgent first.
	Pressures []Pressure `json:"pressures"`
	// Blocked are the connections that published during an alarm.
	Blocked []Client `json:"blocked"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Pressure is one node's memory or disk against its alarm.
type Pressure struct {
	Node     string `json:"node"`
	Resource string `json:"resource"` // Memory or Disk
	Alarm    bool   `json:"alarm"`
	// Level is the memory used or the disk free, in bytes, and Rate its change a second.
	Level cluster.Opt[int64]   `json:"level"`
	Limit cluster.Opt[int64]   `json:"limit"`
	Rate  cluster.Opt[float64] `json:"rate"`
	// Seconds is the time until the level crosses the limit at that rate: until the alarm, or until it clears.
	Seconds cluster.Opt[int64] `json:"seconds"`
	Queues  []Usage            `json:"queues"`
}

const (
	Memory = "memory"
	Disk   = "disk"
)

// Usage is a queue's share of a resource: its leader's memory, or the size of its messages.
type Usage struct {
	cluster.QueueID
	Bytes    int64              `json:"bytes"`
	Messages cluster.Opt[int64] `json:"messages"`
}

func alarmed(n cluster.Node) bool { return n.MemoryAlarm || n.DiskAlarm }

// advise reads the Nodes with their trends and the Queues. For Pressures and a
// Partition it also uses Connections and every queue's statistics, if they are there.
func advise(s *cluster.Snapshot) Advice {
	a := Advice{Partition: partitionOf(s), Outages: outages(s), Pressures: pressures(s), Blocked: []Client{}}
	if a.Partition == nil { // in a partition the missing members are alive, and forcing a queue would make two of it
		for i := range a.Outages {
			a.Outages[i].LastResorts = a.Outages[i].lastResorts(s)
		}
	}
	for _, connection := range s.Connections {
		if connection.State == "blocked" {
			c := connected(connection)
			c.describe(connection)
			a.Blocked = append(a.Blocked, c)
		}
	}
	used := []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartConnections, cluster.PartQueueStats}
	for _, part := range used {
		if failure := s.Readings[part].Error; failure != "" {
			a.Notes = append(a.Notes, "The "+string(part)+" could not be read: "+failure)
		}
	}
	return a
}

// Alarmed reports whether publishers are blocked now.
func (a Advice) Alarmed() bool { return len(a.Pressures) > 0 && a.Pressures[0].Alarm }

func pressures(s *cluster.Snapshot) []Pressure {
	const horizon = 6 * time.Hour
	found := []Pressure{}
	for _, n := range s.Nodes {
		memory := Pressure{Node: n.Name, Resource: Memory, Alarm: n.MemoryAlarm, Level: n.MemoryUsed, Limit: n.MemoryLimit}
		disk := Pressure{Node: n.Name, Resource: Disk, Alarm: n.DiskAlarm, Level: n.DiskFree, Limit: n.DiskLimit}
		memory.project(n.MemoryTrend)
		disk.project(n.DiskTrend)
		near := map[string]bool{Memory: n.NearMemoryLimit(), Disk: n.NearDiskLimit()}
		for _, p := range []Pressure{memory, disk} {
			if p.Alarm || near[p.Resource] || p.Seconds.Known && p.Seconds.Value < int64(horizon.Seconds()) {
				p.Queues = heaviest(s, n.Name, p.Resource)
				found = append(found, p)
			}
		}
	}
	urgency := func(p Pressure) int64 {
		if p.Alarm {
			return -1
		}
		return p.Seconds.Or(int64(horizon.Seconds()))
	}
	slices.SortStableFunc(found, func(a, b Pressure) int { return cmp.Compare(urgency(a), urgency(b)) })
	return found
}

func (p *Pressure) project(trend cluster.Trend) {
	p.Rate = trend.Rate()
	if until := trend.Heading(p.Limit); until.Known {
		p.Seconds = cluster.Known(int64(until.Value.Seconds()))
	}
}

func heaviest(s *cluster.Snapshot, node, resource string) []Usage {
	const most = 5
	users := []Usage{}
	for i := range s.Details {
		d := &s.Details[i]
		usage := Usage{d.QueueID, d.Memory.Value, d.Messages}
		if resource == Disk {
			usage.Bytes = d.Bytes.Value
		}
		if q, ok := s.Queue(d.QueueID); ok && q.HasMember(node) && usage.Bytes > 0 {
			users = append(users, usage)
		}
	}
	slices.SortStableFunc(users, func(a, b Usage) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return slices.Clip(users[:min(len(users), most)])
}
