package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/text"
)

const (
	// rereadAfter is the age at which the pods are read again, in the background.
	rereadAfter = 10 * time.Second
	// retryAfter keeps the many requests of a console from each starting a kubectl that will fail.
	retryAfter = 2 * time.Second
)

// Cluster is the pods of one StatefulSet, and the ways into them. It is safe for concurrent use.
type Cluster struct {
	kubectl
	readOnly bool
	// broken is why kubectl cannot be used at all.
	broken error
	// tls is completed before the first URL is given out.
	tls      *tls.Config
	reading  singleflight.Group
	forwards forwards

	mu     sync.Mutex
	seen   *sighting
	readAt time.Time
	err    error // of the last reading
	user   string
	// lacking are the rights that were denied at reviewedAt.
	lacking    []cluster.KubeRight
	reviewedAt time.Time
	// podOf has the pods of nodes that were seen to answer there.
	podOf map[string]string
}

// sighting is one reading of the set and its pods. Nothing changes it.
type sighting struct {
	set    *statefulSet
	broker container
	// pods are by their ordinals, with those that are missing and those that are on their way out.
	pods  []cluster.Pod
	zones map[string]string // by host
}

// Open touches no network. The access that it returns has the cluster's login, unless it had one of its own.
func Open(access config.Access) (*Cluster, config.Access) {
	ref, err := Pin(access.Kube)
	c := &Cluster{kubectl: kubectl(ref), readOnly: access.ReadOnly, broken: err, tls: access.TLS}
	c.podOf = map[string]string{}
	c.forwards.kubectl, c.forwards.by = c.kubectl, map[[2]string]*forward{}
	if access.Secret == nil {
		access.Secret = c.login()
	}
	return c, access.On(ref)
}

// Kubectl is the words that run kubectl on this cluster's context and namespace.
func (c *Cluster) Kubectl() []string { return c.words() }

// known gives the last sighting at once, and has an old one renewed. Only the first is waited for.
func (c *Cluster) known(ctx context.Context) (*sighting, error) {
	c.mu.Lock()
	seen, err, age := c.seen, c.err, time.Since(c.readAt)
	c.mu.Unlock()
	switch {
	case seen != nil && age > rereadAfter:
		c.reading.DoChan("", c.sight)
	case seen == nil && age > retryAfter:
		return c.await(ctx, c.reading.DoChan("", c.sight))
	case seen == nil:
		return nil, err
	}
	return seen, nil
}

// fresh is a sighting that begins now, or else the first.
func (c *Cluster) fresh(ctx context.Context) (*sighting, error) {
	if c.last() == nil {
		return c.known(ctx)
	}
	return c.await(ctx, c.reading.DoChan(time.Now().String(), c.sight))
}

func (*Cluster) await(ctx context.Context, result <-chan singleflight.Result) (*sighting, error) {
	select {
	case r := <-result:
		seen, _ := r.Val.(*sighting)
		return seen, r.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Cluster) last() *sighting {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}

// sight serves every caller that waits for it, and so is no one's to cancel.
func (c *Cluster) sight() (any, error) {
	began := time.Now()
	seen, err := c.read(context.Background(), c.last())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readAt.After(began) && err == nil && c.err == nil { // a later one has overtaken it
		return seen, nil
	}
	if c.readAt, c.err = time.Now(), err; err == nil {
		c.seen = seen
	}
	return seen, err
}

func (c *Cluster) read(ctx context.Context, before *sighting) (*sighting, error) {
	if c.broken != nil {
		return nil, c.broken
	}
	set, err := c.findSet(ctx)
	if err != nil {
		return nil, err
	}
	seen := &sighting{set: set, zones: map[string]string{}}
	seen.broker, _ = set.Spec.Template.broker()
	var pods list[*pod]
	var first sync.WaitGroup
	var untrusted error
	if before == nil {
		first.Go(func() { _, _ = c.denied(ctx, seen) }) // where that is unknown, each refusal says so
		first.Go(func() { untrusted = c.trust(ctx, seen) })
	} else {
		seen.zones = maps.Clone(before.zones)
	}
	err = c.get(ctx, &pods, "pods", "--selector="+set.Spec.Selector.String())
	if first.Wait(); err != nil || untrusted != nil {
		return nil, cmp.Or(err, untrusted)
	}
	if seen.list(pods.Items); len(seen.pods) == 0 {
		return nil, text.Fail(nil, "%s has no pods, since it is scaled to 0; scale it up again", config.Kube(c.kubectl))
	}
	return seen, c.readZones(ctx, seen)
}

func (s *sighting) list(pods []*pod) {
	for _, p := range pods {
		if ordinal, own := strings.CutPrefix(p.Metadata.Name, s.set.Metadata.Name+"-"); own &&
			strings.Trim(ordinal, "0123456789") == "" {
			s.pods = append(s.pods, p.describe(s.set))
		}
	}
	for _, name := range s.set.podNames() {
		if _, exists := s.pod(name); !exists {
			s.pods = append(s.pods, cluster.Pod{Name: name, State: "missing", Hook: s.broker.hook()})
		}
	}
	slices.SortFunc(s.pods, func(a, b cluster.Pod) int { return cluster.CompareNodes(a.Name, b.Name) })
}

func (s *sighting) pod(name string) (cluster.Pod, bool) {
	i := slices.IndexFunc(s.pods, func(p cluster.Pod) bool { return p.Name == name })
	if i < 0 {
		return cluster.Pod{}, false
	}
	return s.pods[i], true
}
