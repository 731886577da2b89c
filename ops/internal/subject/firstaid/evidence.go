package firstaid

import (
	"strings"
	"sync"

	"github.com/warren/warren/ops/cluster"
)

// evidence is a Snapshot with the figures of some queues, indexed so that each diagnosis costs little.
type evidence struct {
	*cluster.Snapshot
	clientIndex
	policies  *cluster.PolicySet
	routes    *deadLettering
	linksFrom map[cluster.QueueID][]cluster.Link
	examined  map[cluster.QueueID]*diagnoser
	// celery has the vhosts in which a Celery worker has its control queue.
	celery func() map[string]bool
}

func newEvidence(s *cluster.Snapshot) *evidence {
	return &evidence{
		Snapshot: s, clientIndex: indexClients(s), policies: s.CompilePolicies(), linksFrom: linksBySource(s),
		examined: map[cluster.QueueID]*diagnoser{},
		celery: sync.OnceValue(func() map[string]bool {
			vhosts := map[string]bool{}
			for i := range s.Queues {
				if q := &s.Queues[i]; strings.HasSuffix(q.Name, ".pidbox") {
					vhosts[q.Vhost] = true
				}
			}
			return vhosts
		}),
	}
}

// settingsOf gives the broker the last word on policies, where the queue was read.
func (e *evidence) settingsOf(q *cluster.Queue) cluster.Settings {
	if detail, ok := e.Detail(q.QueueID); ok && detail.Effective.Known {
		return cluster.SettingsOf(q.Type, q.Arguments, detail.Effective.Value, e.Overview.Version)
	}
	return e.policies.Settings(q)
}
