package cluster

import (
	"slices"
)

// VhostStates has, for each running node, whether a vhost is "running" or "stopped" there.
type VhostStates map[string]string

// VhostStoppedOn lists the running nodes on which a vhost is stopped, as far as PartVhostStates was read.
func (s *Snapshot) VhostStoppedOn(vhost string) (nodes []string) {
	for node, state := range s.VhostStates[vhost] {
		// A node stops its vhosts on its way down, and its state is then the news.
		if n, listed := s.Node(node); state == "stopped" && (!listed || n.Running) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, CompareNodes)
	return nodes
}
