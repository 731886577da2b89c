package cluster

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Node is a member of the cluster. One that is down reports no figures.
type Node struct {
	Name        string     `json:"name"`
	Type        string     `json:"type"` // "disc" or "ram"
	Running     bool       `json:"running"`
	Drained     bool       `json:"drained"`
	Partitions  []string   `json:"partitions"` // the nodes that this one is cut off from
	MemoryAlarm bool       `json:"memory_alarm"`
	DiskAlarm   bool       `json:"disk_alarm"`
	MemoryUsed  Opt[int64] `json:"memory_used"`
	MemoryLimit Opt[int64] `json:"memory_limit"`
	DiskFree    Opt[int64] `json:"disk_free"`
	DiskLimit   Opt[int64] `json:"disk_limit"`
	// Files are the file descriptors, sockets included, and Processes those of Erlang.
	Files       Quota              `json:"files,omitzero"`
	Processes   Quota              `json:"processes,omitzero"`
	Uptime      Opt[time.Duration] `json:"uptime"`            // absent for a node's first seconds
	Process     string             `json:"process,omitempty"` // its id on its host
	Version     Version            `json:"version"`
	Plugins     []string           `json:"plugins,omitempty"`
	MemoryTrend Trend              `json:"memory_trend,omitempty"`
	DiskTrend   Trend              `json:"disk_trend,omitempty"`
	Pod         Pod                `json:"pod,omitzero"`
}

// Serving reports whether the node's queue members can vote.
func (n Node) Serving() bool { return n.Running && !n.Drained }

// Alarmed reports whether the node makes the cluster block publishers.
func (n Node) Alarmed() bool { return n.MemoryAlarm || n.DiskAlarm }

func (n Node) NearMemoryLimit() bool {
	return n.MemoryLimit.Value > 0 && n.MemoryUsed.Value > n.MemoryLimit.Value/10*9
}

func (n Node) NearDiskLimit() bool {
	return n.DiskFree.Known && n.DiskFree.Value < n.DiskLimit.Value+n.DiskLimit.Value/2
}

// MemoryOver is how far the node is past its memory limit, and negative short of it.
func (n Node) MemoryOver() Opt[int64] { return difference(n.MemoryUsed, n.MemoryLimit) }

func (n Node) DiskOver() Opt[int64] { return difference(n.DiskLimit, n.DiskFree) }

func difference(a, b Opt[int64]) Opt[int64] {
	if !a.Known || !b.Known {
		return Opt[int64]{}
	}
	return Known(a.Value - b.Value)
}

// Quota is how many of something a node uses, of as many as it can have.
type Quota struct {
	Used  Opt[int64] `json:"used"`
	Limit Opt[int64] `json:"limit"`
}

func (q Quota) Near() bool { return q.Limit.Value > 0 && q.Used.Value*100 >= q.Limit.Value*85 }

func (n Node) State() string {
	switch {
	case !n.Running:
		return "down"
	case n.Drained:
		return "drained"
	}
	return "running"
}

func Host(node string) string { return node[strings.IndexByte(node, '@')+1:] }

func ShortHost(host string) string {
	if net.ParseIP(host) == nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return host
}

// CompareNodes orders node names so that mq2 comes before mq10.
func CompareNodes(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// Node finds a node by its full name.
func (s *Snapshot) Node(name string) (Node, bool) {
	for i := range s.Nodes {
		if s.Nodes[i].Name == name {
			return s.Nodes[i], true
		}
	}
	return Node{}, false
}

func (s *Snapshot) Serving(name string) bool {
	n, _ := s.Node(name)
	return n.Serving()
}

func (s *Snapshot) NodeNames() []string {
	return slice.Map(s.Nodes, func(n Node) string { return n.Name })
}

// ResolveNode finds the one name among names that part is, or is a part of. A
// whole host or a whole name before the @ beats a mere substring, so "mq1" is
// not confused with "mq10".
func ResolveNode(names []string, part string) (string, error) {
	tests := []func(string) bool{
		func(name string) bool { return name == part },
		func(name string) bool {
			short, _, _ := strings.Cut(Host(name), ".")
			return Host(name) == part || short == part || strings.HasPrefix(name, part+"@")
		},
		func(name string) bool { return part != "" && strings.Contains(name, part) },
	}
	for _, matches := range tests {
		found := slice.Filter(names, matches)
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return "", fmt.Errorf("%q could be %s; give more of the node's name", part, text.List(found, 9))
		}
	}
	return "", fmt.Errorf("no node is named %q; choose from %s", part, text.List(names, 9))
}

// ShortNodes gives each node the shortest part of its name that tells it from the
// others: "mq1" for rabbit@mq1.example.com, "n2" for n2@localhost.
func ShortNodes(names []string) map[string]string {
	ways := []func(string) string{
		func(name string) string { return ShortHost(Host(name)) },
		func(name string) string { local, _, _ := strings.Cut(name, "@"); return local },
		Host,
		func(name string) string { return name },
	}
	short := map[string]string{}
	for _, way := range ways {
		taken := map[string]bool{}
		for _, name := range names {
			short[name], taken[way(name)] = way(name), true
		}
		if len(taken) == len(short) && !taken["localhost"] {
			break
		}
	}
	return short
}

// Absent lists the nodes that are down or drained.
func (s *Snapshot) Absent() []Node { return slices.DeleteFunc(slices.Clone(s.Nodes), Node.Serving) }

// Headcount is how many of a cluster's nodes one of them sees running. One that is cut off reads as down.
type Headcount struct{ Running, Nodes int }

// Outnumbered reports whether the rest could be the larger side of a partition. On Mnesia both sides go on taking
// changes, and the one that is restarted to heal it loses its own.
func (h Headcount) Outnumbered() bool { return 2*h.Running < h.Nodes }
