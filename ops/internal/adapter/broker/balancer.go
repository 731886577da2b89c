package broker

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// Behind a load balancer, one URL leads to another node with each connection or request. What a node says of itself
// then holds for none in particular.

const (
	// surveySize is how many answers are compared. Three nodes that are chosen at random all look like one once in 243.
	surveySize = 6
	// surveyLifetime is how long a URL is taken to be what the survey found.
	surveyLifetime = 5 * time.Minute
	// balancedTries covers a balancer that still sends a share of the requests to a node that has just gone.
	balancedTries = 3
)

// survey is what several answers from one URL show.
type survey struct {
	at time.Time
	// balanced is set if they came from several nodes, and unnamed if those gave the cluster several names.
	balanced, unnamed bool
}

// surveyed gives the survey of a cluster's only URL. Where there are several, they are taken for the nodes' own.
func (c *api) surveyed(ctx context.Context) survey {
	at := c.all()[0]
	c.mu.Lock()
	last := at.survey
	c.mu.Unlock()
	if len(c.all()) > 1 || c.route != nil || time.Since(last.at) < surveyLifetime {
		return last
	}
	asked := c.shared.DoChan("survey", func() (any, error) {
		found, answered := c.compareAnswers(at)
		if !answered {
			return last, nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		at.survey = found
		return found, nil
	})
	ctx, done := c.track(ctx, pendingRead{at: at, hangs: true})
	defer done()
	select {
	case result := <-asked:
		return result.Val.(survey)
	case <-ctx.Done():
		return last
	}
}

// compareAnswers asks on new connections, since a balancer of TCP keeps each on its node.
func (c *api) compareAnswers(at *endpoint) (_ survey, answered bool) {
	transport := c.http.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	fresh := *c
	fresh.http = &http.Client{Transport: transport, CheckRedirect: c.http.CheckRedirect}
	nodes, names := map[string]bool{}, map[string]bool{}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for range surveySize {
		wg.Go(func() {
			var row struct {
				Node        string `json:"node"`
				ClusterName string `json:"cluster_name"`
			}
			const path = lightOverview + "&columns=node,cluster_name"
			if fresh.readFrom(context.Background(), at, path, probeLimit, decodeInto(&row)) == nil {
				mu.Lock()
				defer mu.Unlock()
				nodes[row.Node], names[row.ClusterName] = true, true
			}
		})
	}
	wg.Wait()
	return survey{time.Now(), len(nodes) > 1, len(names) > 1}, len(nodes) > 0
}

// steadyName is made from the URL's host, for a cluster that would else go by the name of whichever node answers.
func (c *api) steadyName(ctx context.Context, name string) string {
	if cluster.NamedAfterNode(name) && c.surveyed(ctx).unnamed {
		return "rabbit@" + c.all()[0].url.Hostname()
	}
	return name
}

// persist repeats through a balancer what did not reach a node. A write that may have is ErrOutcomeUnknown instead.
func (c *api) persist(at *endpoint, try func(*endpoint) error) error {
	c.mu.Lock()
	balanced := at.survey.balanced
	c.mu.Unlock()
	err := try(at)
	for tries := 1; balanced && tries < balancedTries && errors.Is(err, ErrUnreachable); tries++ {
		err = try(at)
	}
	return err
}
