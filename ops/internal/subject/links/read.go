// Package links is shovels and federation: their state, why one is down, and restarting it.
package links

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
)

func init() {
	run.RegisterPart(cluster.PartShovelLinks,
		func(ctx context.Context, c *run.Conn, _ cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
			r := reader{Conn: c, known: known, before: known.ShovelLinks}
			links, err := r.read(ctx, r.shovels)
			return func(s *cluster.Snapshot) { s.ShovelLinks = links }, err
		})
	run.RegisterPart(cluster.PartFederation,
		func(ctx context.Context, c *run.Conn, _ cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
			r := reader{Conn: c, known: known, before: known.FederationLinks}
			links, err := r.read(ctx, r.federation)
			return func(s *cluster.Snapshot) { s.FederationLinks = links }, err
		})
}

const (
	// startTime is how long a link may take to connect. One that cannot looks the same until then.
	startTime  = 2 * time.Second
	startPause = startTime / 4
	// flapStarts is how many readings must each find a new run of a link, for it to be flapping.
	flapStarts = 3
)

// reader makes one reading of the links of one kind.
type reader struct {
	*run.Conn
	known  *cluster.Snapshot
	before []cluster.Link

	earlier map[key]*cluster.Link
	absent  map[string]cluster.Opt[bool]
}

type key struct{ vhost, name, id string }

func keyOf(l *cluster.Link) key {
	if l.Static {
		return key{name: l.Name, id: l.Node}
	}
	return key{l.Vhost, l.Name, l.ID}
}

// previous is the link at the last reading, or an empty one.
func (r *reader) previous(l *cluster.Link) *cluster.Link {
	if r.earlier == nil {
		r.earlier = make(map[key]*cluster.Link, len(r.before))
		for i := range r.before {
			r.earlier[keyOf(&r.before[i])] = &r.before[i]
		}
	}
	if before, ok := r.earlier[keyOf(l)]; ok {
		return before
	}
	return &cluster.Link{}
}

func unstarted(l *cluster.Link) bool {
	return l.State == cluster.LinkStarting || l.State == cluster.LinkStopped
}

// read lists the links, gives those that may just be starting their time, and finds out why any is down.
func (r *reader) read(ctx context.Context, list func(context.Context) ([]cluster.Link, error)) ([]cluster.Link, error) {
	if err := r.known.CountsHung(); err != nil {
		return nil, err
	}
	links, err := list(ctx)
	waiting := map[key]bool{}
	for i := range links {
		waiting[keyOf(&links[i])] = unstarted(&links[i]) && !r.previous(&links[i]).Down
	}
	waits := func(l cluster.Link) bool { return unstarted(&l) && waiting[keyOf(&l)] }
	for waited := time.Duration(0); err == nil && waited < startTime &&
		slices.ContainsFunc(links, waits); waited += startPause {
		if err = run.Pause(ctx, startPause); err == nil {
			links, err = list(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	here := r.withListeners(ctx, links)
	for i := range links {
		l := &links[i]
		place(l, here)
		// One that has only begun to start since the first look is judged next time.
		if before := r.previous(l); !unstarted(l) || before.Down || waiting[keyOf(l)] {
			judge(l, before, here)
		}
	}
	r.explain(ctx, links)
	return links, nil
}

// withListeners is the known cluster with its ports, if a link has an address that they must be compared with.
func (r *reader) withListeners(ctx context.Context, links []cluster.Link) *cluster.Snapshot {
	here := new(*r.known)
	dials := func(l cluster.Link) bool {
		addresses := cluster.ParseAddresses(slices.Concat(l.Source.URIs, l.Destination.URIs), "")
		return slices.ContainsFunc(addresses, func(a cluster.Address) bool { return a.Host != "" })
	}
	if slices.ContainsFunc(links, dials) {
		if patch, err := r.Broker.Read(ctx, cluster.PartListeners, cluster.Want{}, here); err == nil {
			patch(here)
		}
	}
	return here
}

// place works out the vhost at each end of a link, and whether it is on this cluster.
func place(l *cluster.Link, here *cluster.Snapshot) {
	for _, end := range []*cluster.LinkEnd{&l.Source, &l.Destination} {
		// Without the ports, a name alone could be that of another cluster on the same host.
		remote := func(a cluster.Address) bool {
			return a.Host != "" && (len(here.Overview.Listeners) == 0 || !a.LocalTo(here))
		}
		if addresses := addressesOf(l, end); len(addresses) > 0 {
			end.Vhost, end.Local = addresses[0].Vhost, slices.ContainsFunc(addresses, func(a cluster.Address) bool {
				return !remote(a)
			})
		}
	}
	if l.Kind == cluster.FederationLink && l.Source.Exchange != "" {
		l.Source.Queue = upstreamQueue(l, here.Overview.ClusterName)
	}
}

// addressesOf follows the broker: with no vhost in its URI a shovel takes /, and an upstream its own.
// The status of a shovel of the local protocol has an empty URI.
func addressesOf(l *cluster.Link, end *cluster.LinkEnd) []cluster.Address {
	if l.Kind == cluster.FederationLink || slices.Equal(end.URIs, []string{""}) {
		return cluster.ParseAddresses(end.URIs, l.Vhost)
	}
	return cluster.ParseAddresses(end.URIs, "/")
}

// judge says whether a link that has had time to start is down.
func judge(l, before *cluster.Link, here *cluster.Snapshot) {
	switch l.State {
	case cluster.LinkUnknown, cluster.LinkDeleted, cluster.LinkUnused:
	case cluster.LinkBlocked:
		// An alarm on this cluster is a risk already.
		alarmed := slices.ContainsFunc(here.Nodes, cluster.Node.Alarmed)
		l.Down, l.Reason = !l.Destination.Local || !alarmed, "its destination has a memory or disk alarm"
	case cluster.LinkRunning, cluster.LinkFlow:
		if before.State != "" && !before.Since.Equal(l.Since) {
			l.Starts = before.Starts + 1
		}
		if l.Starts >= flapStarts {
			l.State, l.Down, l.Reason = cluster.LinkFlapping, true, "it fails soon after each start"
		}
	default:
		l.Down, l.Starts = true, before.Starts
		if unstarted(l) && before.Down && before.State != cluster.LinkBlocked {
			l.Reason = before.Reason
		}
		l.Reason = cmp.Or(l.Reason, map[string]string{
			cluster.LinkStarting: "it does not get connected", cluster.LinkStopped: "it is defined, and has no status",
		}[l.State])
		l.Fault = faultOf(l.Reason)
	}
}
