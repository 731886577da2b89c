package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Probe is what one endpoint answers by itself, and how it is reached.
type Probe struct {
	cluster.Probe
	Loopback bool
	// CertificateEnds is zero without TLS.
	CertificateEnds time.Time
	Err             error
}

// ProbeEndpoints tries every endpoint, without changing over, and learns which node is behind each.
func (c *api) ProbeEndpoints(ctx context.Context) []Probe { return c.probeAll(ctx, true) }

// readEndpoints learns only which node is behind each URL. One that does not answer has none.
func (c *api) readEndpoints(ctx context.Context) { c.probeAll(ctx, false) }

func (c *api) probeAll(ctx context.Context, thorough bool) []Probe {
	if err := c.locate(ctx); err != nil {
		return []Probe{{Probe: cluster.Probe{URL: c.all()[0].url.String(), Error: text.Error(err)}, Err: err}}
	}
	all := c.all()
	probes := make([]Probe, len(all))
	var wg sync.WaitGroup
	for i, at := range all {
		p := &probes[i]
		wg.Go(func() {
			c.probeNode(ctx, at, p)
			p.Balanced = thorough && p.Err == nil && c.surveyed(ctx).balanced
		})
		if thorough {
			wg.Go(func() { p.Garbles = c.passes(ctx, at, "%2F") == garbled })
		}
		if thorough && len(all) > 1 {
			wg.Go(func() { p.ClusterID, p.Members = c.identify(ctx, at) })
		}
	}
	wg.Wait()
	return probes
}

func (c *api) probeNode(ctx context.Context, at *endpoint, p *Probe) {
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if address, ok := info.Conn.RemoteAddr().(*net.TCPAddr); ok {
			p.Loopback = address.IP.IsLoopback()
		}
		if secure, ok := info.Conn.(*tls.Conn); ok {
			p.CertificateEnds = secure.ConnectionState().PeerCertificates[0].NotAfter
		}
	}}
	var overview struct {
		Node        string `json:"node"`
		ClusterName string `json:"cluster_name"`
	}
	p.Err = askAgain(ctx, 0, func() error {
		return c.persist(at, func(at *endpoint) error {
			return c.readWatched(httptrace.WithClientTrace(ctx, trace), at, lightOverview, readLimit, decodeInto(&overview))
		})
	})
	if errors.Is(p.Err, ErrNotFound) {
		p.Err = notManagement(at, 404)
	}
	p.URL, p.Node, p.ClusterName = at.url.String(), overview.Node, overview.ClusterName
	p.Error, p.Refused = text.Error(p.Err), errors.Is(p.Err, ErrLogin)
	if _, silent := errors.AsType[*silence](p.Err); ctx.Err() == nil && !silent {
		c.mu.Lock()
		defer c.mu.Unlock()
		at.node = p.Node
	}
}

// identify reads what tells one cluster from another, as far as the user may. The broker logs each refusal,
// so the user's tags are asked first.
func (c *api) identify(ctx context.Context, at *endpoint) (id string, members []cluster.Member) {
	var me struct{ Tags rabbithole.UserTags }
	_ = c.readWatched(ctx, at, "whoami", readLimit, decodeInto(&me)) // probeNode tells of an error
	if slices.Contains(me.Tags, "administrator") {
		var parameter struct{ Value string }
		_ = c.readWatched(ctx, at, clusterIDPath, readLimit, decodeInto(&parameter))
		id = parameter.Value
	} else if !slices.Contains(me.Tags, "monitoring") {
		return "", nil
	}
	var rows []nodeRow
	const path = "nodes?columns=name,running,os_pid,uptime"
	// The figures hang beside a frozen node.
	if err := c.readFrom(ctx, at, path, suspectAfter, decodeInto(&rows)); err != nil && !Lost(err) {
		_ = c.readWatched(ctx, at, path+"&disable_stats=true", readLimit, decodeInto(&rows))
	}
	return id, slice.Map(rows, func(r nodeRow) cluster.Member {
		m := cluster.Member{Name: r.Name, Running: r.Running, Process: r.Process.Value}
		if r.UptimeMillis.Known {
			m.Started = time.Now().Add(-time.Duration(r.UptimeMillis.Value) * time.Millisecond).Truncate(time.Second)
		}
		return m
	})
}

// readProbes fails only if no URL answers. Where they lead to two clusters, it moves to the larger.
func (c *api) readProbes(ctx context.Context) (cluster.Patch, error) {
	found := c.ProbeEndpoints(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !slices.ContainsFunc(found, func(p Probe) bool { return p.Err == nil }) {
		if silent := c.silenceFound(ctx); silent != nil { // which one of them has told
			return nil, silent
		}
		return nil, slices.MaxFunc(found, func(a, b Probe) int { return weight(a.Err) - weight(b.Err) }).Err
	}
	probes := slice.Map(found, func(p Probe) cluster.Probe { return p.Probe })
	if sides := sidesOf(found); len(sides) > 1 {
		for _, at := range c.all() {
			if at.url.String() == sides[0][0].URL {
				c.use(at)
			}
		}
	}
	return func(s *cluster.Snapshot) {
		for i, earlier := range s.Probes {
			if i < len(probes) && probes[i].URL == earlier.URL && probes[i].Node == "" {
				probes[i].Node = earlier.Node
			}
		}
		s.Probes = probes
	}, nil
}

func sidesOf(probes []Probe) [][]cluster.Probe {
	return (&cluster.Snapshot{Probes: slice.Map(probes, func(p Probe) cluster.Probe { return p.Probe })}).Sides()
}
