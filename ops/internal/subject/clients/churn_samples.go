package clients

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
)

// manyHaveFailed is false where no look is needed to tell a load balancer's probes from refused logins.
func manyHaveFailed(ctx context.Context, c *run.Conn, nodes []string) bool {
	const fewest = 10
	ctx, cancel := context.WithTimeout(ctx, lookSpan)
	defer cancel()
	logins, _ := c.Broker.Logins(ctx, nodes, false)
	failed := 0
	for _, l := range logins {
		if l.Protocol != "http" {
			failed += l.Failed
		}
	}
	return failed >= fewest
}

// sample finds what the management API can tell: connections that it happens to list, and logins.
func sample(ctx context.Context, api *broker.Client, nodes []string, kinds []cluster.ChurnKind) looks {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	found := looks{}
	for _, kind := range kinds {
		found[kind] = cluster.ChurnLook{Seconds: lookSpan.Seconds()}
	}
	connections, logins := slices.Contains(kinds, cluster.ConnectionChurn), slices.Contains(kinds, cluster.FailingLogins)
	if !connections && !logins {
		return found
	}
	count := func() map[broker.Logins]broker.Logins { return countLogins(ctx, api, nodes) }
	began, before := time.Now(), count()
	var caught []sighting
	if connections {
		caught = catch(ctx, api)
	}
	if logins || len(caught) == 0 {
		_ = run.Pause(ctx, time.Until(began.Add(lookSpan))) // the counts then fail too
	}
	succeeded, failed, tracked := gains(before, count())
	span := time.Since(began)
	if logins {
		found[cluster.FailingLogins] = summarise(failed, span, true)
	}
	if connections && tracked {
		found[cluster.ConnectionChurn] = summarise(lessLasting(succeeded, caught), span, true)
	} else if connections {
		found[cluster.ConnectionChurn] = summarise(caught, span, false)
	}
	return found
}

// catch lists the connections again and again, and gives the new ones. One that lives for a millisecond is in
// few listings, so they follow each other at once, unless they are long enough to burden the broker.
func catch(ctx context.Context, api *broker.Client) (caught []sighting) {
	const (
		short, restFactor = 300, 3
		enough            = 4 // brief ones
		least             = lookSpan * 2 / 3
		longest           = lookSpan * 2 // while next to nothing is caught
	)
	began, known, fresh := time.Now(), map[string]bool{}, []cluster.Connection{}
	for first := true; ; first = false {
		asked := time.Now()
		listed, err := api.GlimpseConnections(ctx)
		if err != nil {
			return caught
		}
		open := make(map[string]bool, len(listed))
		for _, c := range listed {
			if open[c.Name] = true; !first && !known[c.Name] {
				fresh = append(fresh, c)
			}
			known[c.Name] = true
		}
		caught = nil
		brief := 0
		for _, c := range fresh {
			if !open[c.Name] {
				brief++
			}
			caught = append(caught, sighting{
				user: c.User, host: c.Host(), brief: !open[c.Name], excused: c.Direct() || c.OfWarren(), times: 1,
			})
		}
		took := time.Since(began)
		telling := brief > 1 || len(fresh) > enough || len(listed) > short
		if took > longest || took > lookSpan && telling || took > least && brief >= enough {
			return caught
		}
		if len(listed) > short {
			_ = run.Pause(ctx, restFactor*time.Since(asked)) // the next listing fails
		}
	}
}

// countLogins sums the nodes' counts, under their source or, where none is tracked, their protocol.
func countLogins(ctx context.Context, api *broker.Client, nodes []string) map[broker.Logins]broker.Logins {
	bySource, err := api.Logins(ctx, nodes, true)
	byProtocol, errToo := api.Logins(ctx, nodes, false)
	if err != nil || errToo != nil {
		return nil
	}
	sums := map[broker.Logins]broker.Logins{}
	for _, l := range append(bySource, byProtocol...) {
		key := broker.Logins{Protocol: l.Protocol, User: l.User, Host: l.Host}
		sums[key] = broker.Logins{Succeeded: sums[key].Succeeded + l.Succeeded, Failed: sums[key].Failed + l.Failed}
	}
	return sums
}

// gains are the clients' logins between two counts. They have their sources if those account for most.
func gains(before, after map[broker.Logins]broker.Logins) (succeeded, failed []sighting, tracked bool) {
	if before == nil {
		return nil, nil, false
	}
	var all, bySource broker.Logins
	for key, now := range after {
		good, bad, sum := now.Succeeded-before[key].Succeeded, now.Failed-before[key].Failed, &all
		if key.Protocol == "http" {
			continue
		}
		if key.User != "" || key.Host != "" {
			sum = &bySource
			succeeded = append(succeeded, sighting{user: key.User, host: key.Host, brief: true, times: good})
			failed = append(failed, sighting{user: key.User, host: key.Host, brief: true, times: bad})
		}
		sum.Succeeded, sum.Failed = sum.Succeeded+good, sum.Failed+bad
	}
	if 2*bySource.Failed < all.Failed {
		failed = []sighting{{brief: true, times: all.Failed}}
	}
	none := func(s sighting) bool { return s.times <= 0 }
	return slices.DeleteFunc(succeeded, none), slices.DeleteFunc(failed, none), 2*bySource.Succeeded > all.Succeeded
}

// lessLasting takes the connections that are still open out of the brief ones, which logins are taken for.
func lessLasting(logins, caught []sighting) []sighting {
	lasting := map[[2]string]int{}
	for _, c := range caught {
		if !c.brief {
			lasting[[2]string{c.user, c.host}]++
		}
	}
	for i, login := range logins {
		key := [2]string{login.user, login.host}
		if n := min(lasting[key], login.times); n > 0 {
			logins[i].times, lasting[key] = login.times-n, lasting[key]-n
			logins = append(logins, sighting{user: login.user, host: login.host, times: n})
		}
	}
	return slices.DeleteFunc(logins, func(s sighting) bool { return s.times == 0 })
}
