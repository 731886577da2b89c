package broker

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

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
