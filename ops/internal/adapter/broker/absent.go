package broker

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// A 404 is also what comes of a proxy that alters a name and, from 4.2.9 and 4.3.3, of a vhost that is closed to the
// user. So every request passes through doubt, and ErrNotFound means gone wherever it is met.

// collections are the routes whose second segment is a vhost, and that exist for as long as it does.
var collections = []string{
	"queues", "exchanges", "bindings", "consumers", "policies", "operator-policies", "vhosts", "vhost-limits",
}

// place is where a path leads: the vhost, the queue if it is about one, and whether it is to a whole collection.
type place struct {
	cluster.QueueID
	whole bool
}

func placeOf(path string) (p place) {
	path, _, _ = strings.Cut(path, "?")
	segments := slice.Map(strings.Split(path, "/"), func(s string) string { s, _ = url.PathUnescape(s); return s })
	switch route := segments[0]; {
	case route == "queues" && len(segments) > 4 && segments[1] == "quorum":
		p.Vhost, p.Name = segments[2], segments[3]
	case route == "queues" && len(segments) > 2:
		p.Vhost, p.Name = segments[1], segments[2]
	case route == "parameters" && len(segments) > 2:
		p.Vhost = segments[2]
	case len(segments) > 1 && slices.Contains(collections, route):
		p.Vhost, p.whole = segments[1], len(segments) == 2 || route == "vhosts" && len(segments) == 3
	}
	return p
}

// doubt gives the 404 back if the listings agree with it, and else says what it really means.
func (c *api) doubt(ctx context.Context, at *endpoint, path string, read bool, notFound error) error {
	p := placeOf(path)
	if p.Vhost == "" || !errors.Is(notFound, ErrNotFound) {
		return notFound
	}
	witness := Path("policies", p.Vhost) + "?columns=name"
	if p.whole && read {
		witness = path
	}
	shut, err := c.vhostShut(ctx, at, p.Vhost, witness, witness == path)
	unsure := func() bool { return strings.Contains(p.Vhost, "/") && c.passes(ctx, at, "%2F") == untold }
	listed := false
	if err == nil && !shut && p.Name != "" && (strings.Contains(p.Name, "/") || unsure()) {
		listed, err = c.queueListed(ctx, at, p.QueueID)
	}
	switch {
	case err != nil:
		return err
	case listed, shut && unsure():
		return text.Fail(ErrProxy, "%s answers 404 for what the broker lists, as a proxy does that alters %%2F; %s",
			at.url.Host, cluster.ProxyCure)
	case shut:
		return text.Fail(ErrDenied, "user %s may not use the vhost %q, which the broker lists and then answers 404 for; "+
			"grant it permissions there, or connect as an administrator", c.User(), p.Vhost)
	}
	return notFound
}

// vhostShut reports whether a vhost is listed although the witness, which exists with it, is not found.
// It looks twice, since the vhost may be just being made or deleted.
func (c *api) vhostShut(ctx context.Context, at *endpoint, vhost, witness string, missed bool) (bool, error) {
	c.mu.Lock()
	open := time.Since(at.openVhosts[vhost]) < identityLifetime
	c.mu.Unlock()
	if open && !missed {
		return false, nil
	}
	for look := range 2 {
		if look > 0 && !sleep(ctx, listPause) {
			return false, context.Cause(ctx)
		}
		if look > 0 || !missed {
			err := c.readWatched(ctx, at, witness, readLimit, skipBody)
			if Lost(err) || ctx.Err() != nil {
				return false, cmp.Or(ctx.Err(), err)
			}
			if !errors.Is(err, ErrNotFound) {
				c.mu.Lock()
				at.openVhosts[vhost] = time.Now()
				c.mu.Unlock()
				return false, nil
			}
		}
		if names, err := c.vhostNames(ctx, at); err != nil || !slices.Contains(names, vhost) {
			return false, err
		}
	}
	return true, nil
}

func (c *api) vhostNames(ctx context.Context, at *endpoint) ([]string, error) {
	var rows []listedVhost
	err := askAgain(ctx, listPause, func() error {
		return c.readWatched(ctx, at, "vhosts?disable_stats=true&columns=name", readLimit, decodeInto(&rows))
	})
	return slice.Map(rows, func(v listedVhost) string { return v.Name }), err
}

// queueListed is the costly way, for a name that a proxy may have altered in a way that passes does not see.
func (c *api) queueListed(ctx context.Context, at *endpoint, id cluster.QueueID) (bool, error) {
	var queues []cluster.QueueID
	err := c.readWatched(ctx, at, "queues?disable_stats=true&columns=vhost,name", listLimit, decodeInto(&queues))
	if err != nil || !slices.Contains(queues, id) {
		return false, absentIsEmpty(err)
	}
	// It may have been declared since.
	return Gone(c.readWatched(ctx, at, queuePath(id)+topologyQuery, readLimit, decodeInto(&struct{}{})))
}
