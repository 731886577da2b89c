package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// sightings tells ghosts from connections. The broker records an opening and a closing in separate
// processes; when the closing wins, the row stays until the node restarts, and never gets statistics.
type sightings struct {
	mu       sync.Mutex
	ghostAge time.Duration
	byName   map[string]sighting
}

type sighting struct {
	first     time.Time
	described bool
}

// suspects records a listing, and names those in it that have been listed for long and never seen with statistics.
func (s *sightings) suspects(listed []cluster.Connection) map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	suspects := map[string]bool{}
	for _, c := range listed {
		seen, known := s.byName[c.Name]
		if !known {
			seen.first = time.Now()
			s.byName[c.Name] = seen
		}
		if !seen.described && time.Since(seen.first) >= s.ghostAge {
			suspects[c.Name] = true
		}
	}
	return suspects
}

// dropGhosts removes the suspects that have no statistics. A connection that has is never suspected again.
func (s *sightings) dropGhosts(
	listed []cluster.Connection, suspects map[string]bool, described []cluster.Connection,
) []cluster.Connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range described {
		if seen, known := s.byName[c.Name]; known {
			s.byName[c.Name] = sighting{seen.first, true}
		}
		delete(suspects, c.Name)
	}
	return slices.DeleteFunc(listed, func(c cluster.Connection) bool { return suspects[c.Name] })
}

func (s *sightings) forgetAllBut(listed []cluster.Connection) {
	names := make(map[string]bool, len(listed))
	for _, c := range listed {
		names[c.Name] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byName, func(name string, _ sighting) bool { return !names[name] })
}

// withoutGhosts reads the statistics only if there is a suspect. When they do not come, every connection counts.
func (c clientsAPI) withoutGhosts(ctx context.Context, listed []cluster.Connection) []cluster.Connection {
	suspects := c.sightings.suspects(listed)
	if len(suspects) == 0 || c.lacksStatistics(ctx) {
		return listed
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.StatisticsLag) // they hang beside a frozen node
	defer cancel()
	described, err := list(ctx, c.api, "connections?columns=name", (*connectionRow).connection)
	if err != nil {
		return listed
	}
	return c.sightings.dropGhosts(listed, suspects, described)
}
