package clients

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
)

const (
	// lookSpan is how long a churn is watched for its client.
	lookSpan = 3 * time.Second
	// lookLimit bounds a look through the management API.
	lookLimit = 12 * time.Second
	// A console looks again after lookAgain or, if it saw nobody, after lookSooner.
	lookAgain  = time.Minute
	lookSooner = 15 * time.Second
)

type looks = map[cluster.ChurnKind]cluster.ChurnLook

// readChurners asks nothing of a cluster without churn. It prefers the nodes' events, which miss nothing.
func readChurners(ctx context.Context, c *run.Conn, _ cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
	kinds := known.Churn.Sustained()
	due := func(kind cluster.ChurnKind) bool {
		last := known.ChurnLooks[kind]
		return time.Since(last.At) > lookAgain || time.Since(last.At) > lookSooner && !last.Counted && last.Churners == nil
	}
	if !slices.ContainsFunc(kinds, due) || known.Readings[cluster.PartChurn].Error != "" {
		return func(*cluster.Snapshot) {}, nil
	}
	var nodes []string
	for _, n := range known.Nodes {
		if n.Serving() {
			nodes = append(nodes, n.Name)
		}
	}
	found := looks{}
	if slices.Contains(kinds, cluster.FailingLogins) && !manyHaveFailed(ctx, c, nodes) {
		kinds = slices.DeleteFunc(kinds, func(kind cluster.ChurnKind) bool { return kind == cluster.FailingLogins })
	}
	if len(kinds) > 0 && len(nodes) > 0 && c.Tools.Available() {
		found = listen(ctx, c.Tools, nodes, kinds)
	}
	if len(kinds) > 0 && len(found) == 0 {
		found = sample(ctx, c.Broker, nodes, kinds)
	}
	return func(s *cluster.Snapshot) {
		before := s.ChurnLooks
		s.ChurnLooks = looks{}
		for _, kind := range known.Churn.Sustained() {
			look, ok := found[kind]
			switch {
			case !ok: // there is nothing to it
				look = cluster.ChurnLook{Seconds: lookSpan.Seconds(), Counted: true}
			case !look.Counted && look.Churners == nil && before[kind].Churners != nil: // it was luckier then
				look = before[kind]
			}
			look.At = time.Now()
			s.ChurnLooks[kind] = look
		}
	}, ctx.Err()
}

// sighting is a connection, channel or queue that was made during a look, or a login that was refused.
type sighting struct {
	user, host, name string
	brief, excused   bool
	// times is more than 1 where a counter stands for many.
	times int
}

// summarise groups sightings by user, and keeps the worst few.
func summarise(seen []sighting, span time.Duration, counted bool) cluster.ChurnLook {
	const most = 20
	look := cluster.ChurnLook{Seconds: span.Seconds(), Counted: counted}
	type key struct {
		user    string
		excused bool
	}
	for by, group := range slice.GroupBy(seen, func(s sighting) key { return key{s.user, s.excused} }) {
		c, hosts := cluster.Churner{User: by.user, Excused: by.excused}, map[string]int{}
		// Where some were brief, only those say where the trouble is.
		anyBrief := slices.ContainsFunc(group, func(s sighting) bool { return s.brief })
		for _, s := range group {
			if c.Opened += s.times; s.brief {
				c.Brief += s.times
			}
			if s.brief == anyBrief {
				hosts[s.host] += s.times
				c.Name = cmp.Or(c.Name, s.name)
			}
		}
		delete(hosts, "")
		c.Hosts = slices.SortedFunc(maps.Keys(hosts), func(a, b string) int {
			return cmp.Or(hosts[b]-hosts[a], cmp.Compare(a, b))
		})
		look.Churners = append(look.Churners, c)
	}
	slices.SortFunc(look.Churners, func(a, b cluster.Churner) int {
		return cmp.Or(b.Brief-a.Brief, b.Opened-a.Opened, cmp.Compare(a.User, b.User))
	})
	look.Churners = look.Churners[:min(len(look.Churners), most)]
	return look
}
