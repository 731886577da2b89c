package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// A 404 is also what comes of a proxy that alters a name and, from 4.2.9 and 4.3.3, of a vhost that is closed to the
// user. So every request passes through this file, and ErrNotFound means gone wherever it is met.

// fragile are the escapes that make a path another one if a proxy decodes them.
var fragile = []string{"%2F", "%25", "%3F", "%23"}

// pathLifetime is how long a URL is taken to treat an escape as it did.
const pathLifetime = time.Minute

type passage int

const (
	untold passage = iota // the health checks cannot be reached
	intact
	garbled
)

type passageSeen struct {
	passage
	at time.Time
}

// guardPath refuses a path that would not reach the broker as it is. It could name another object there:
// deleting the queue "a/contents" would purge the queue "a".
func (c *api) guardPath(ctx context.Context, at *endpoint, path string) error {
	path, _, _ = strings.Cut(path, "?")
	for _, escape := range fragile {
		if strings.Contains(path, escape) && c.passes(ctx, at, escape) == garbled {
			character, _ := url.PathUnescape(escape)
			return text.Fail(ErrProxy,
				"a proxy at %s alters %s in a path, so it cannot reach what has %s in its name or vhost; %s",
				at.url.Host, escape, character, cluster.ProxyCure)
		}
	}
	return nil
}

// passes finds out what becomes of an escape on the way, from a health check that takes a port in its path.
func (c *api) passes(ctx context.Context, at *endpoint, escape string) passage {
	c.mu.Lock()
	seen := at.passages[escape]
	c.mu.Unlock()
	if time.Since(seen.at) < pathLifetime {
		return seen.passage
	}
	asked := c.shared.DoChan("escape "+escape+at.url.String(), func() (any, error) {
		found, err := c.tryEscape(at, escape)
		if Lost(err) && !errors.Is(err, errNotTheBroker) || errors.Is(err, context.DeadlineExceeded) {
			return seen.passage, nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		at.passages[escape] = passageSeen{found, time.Now()}
		return found, nil
	})
	ctx, done := c.track(ctx, pendingRead{at: at})
	defer done()
	select {
	case result := <-asked:
		return result.Val.(passage)
	case <-ctx.Done():
		return untold
	}
}

func (c *api) tryEscape(at *endpoint, escape string) (passage, error) {
	// What is no port is a bad request at once, even beside a frozen node. Decoded, this is a port or no route.
	arrives := func(port string) (bool, error) {
		err := c.readFrom(context.Background(), at, "health/checks/port-listener/"+port, suspectAfter, skipBody)
		return errors.Is(err, errBadRequest) && strings.Contains(err.Error(), "Invalid port"), err
	}
	// The control comes between two tries, since the node may only just have come up.
	for _, port := range []string{"1" + escape + "31", "warren", "1" + escape + "31"} {
		arrived, err := arrives(port)
		switch control := port == "warren"; {
		case arrived && !control:
			return intact, nil
		case errors.Is(err, context.DeadlineExceeded), control && !arrived, Lost(err) && !errors.Is(err, errNotTheBroker):
			return untold, err
		}
	}
	return garbled, nil
}

func skipBody(io.Reader) error { return nil }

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

// reach finds the vhosts that the broker leaves out of this user's listings. Every vhost has exchanges.
func (c vhostsAPI) reach(ctx context.Context) (reach cluster.Reach, err error) {
	if administrator, err := c.administrator(ctx); administrator || err != nil {
		return reach, err
	}
	before, err := c.vhosts(ctx)
	if err != nil {
		return reach, err
	}
	type row struct{ Vhost string }
	open, err := list(ctx, c.api, "exchanges?disable_stats=true&columns=vhost", func(r *row) string { return r.Vhost })
	open = slice.Distinct(open)
	for _, v := range before {
		if _, found := slices.BinarySearch(open, v.Name); !found {
			reach.Closed = append(reach.Closed, v.Name)
		}
	}
	reach.None = len(open) == 0
	return reach, err
}

func (c *api) administrator(ctx context.Context) (bool, error) {
	tags, err := c.Tags(ctx)
	return slices.Contains(tags, "administrator"), err
}
