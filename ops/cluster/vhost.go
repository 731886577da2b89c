package cluster

import (
	"slices"
	"sort"
	"strings"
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

// The limits of vhosts and users.
const (
	MaxConnections = "max-connections"
	MaxChannels    = "max-channels" // of a user
	MaxQueues      = "max-queues"   // of a vhost
)

// LimitUse is one limit of a vhost or a user. Used is not counted where the whole cluster has fewer than Most.
type LimitUse struct {
	Kind  string     `json:"kind"` // "vhost" or "user"
	Name  string     `json:"name"`
	Limit string     `json:"limit"`
	Most  int64      `json:"most"`
	Used  Opt[int64] `json:"used"`
}

// Reached is false for a limit of 0, which is a door that someone has shut, as DR's fence does.
func (u LimitUse) Reached() bool { return u.Most > 0 && u.Used.Value >= u.Most }

// Noun is what the limit counts, such as "queue".
func (u LimitUse) Noun() string { return strings.TrimSuffix(strings.TrimPrefix(u.Limit, "max-"), "s") }

// Limited lists the limits with their use. That of queues is counted from the Queues.
func (s *Snapshot) Limited() []LimitUse {
	uses := slices.Clone(s.LimitUses)
	for i, u := range uses {
		if u.Limit == MaxQueues && s.Has(PartQueues) {
			uses[i].Used = Known(int64(len(s.QueuesOf(u.Name))))
		}
	}
	return uses
}

// QueuesOf is the part of Queues that is in a vhost.
func (s *Snapshot) QueuesOf(vhost string) []Queue {
	from := sort.Search(len(s.Queues), func(i int) bool { return s.Queues[i].Vhost >= vhost })
	to := sort.Search(len(s.Queues), func(i int) bool { return s.Queues[i].Vhost > vhost })
	return s.Queues[from:to]
}
