package broker

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
	"time"
)

// Probe is what one endpoint answers by itself.
type Probe struct {
	URL, Node string
	Loopback  bool
	// CertificateEnds is zero without TLS.
	CertificateEnds time.Time
	Err             error
}

// ProbeEndpoints tries every endpoint, without changing over.
func (c *api) ProbeEndpoints(ctx context.Context) []Probe {
	probes := make([]Probe, len(c.all))
	var wg sync.WaitGroup
	for i, at := range c.all {
		p := &probes[i]
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if address, ok := info.Conn.RemoteAddr().(*net.TCPAddr); ok {
				p.Loopback = address.IP.IsLoopback()
			}
			if secure, ok := info.Conn.(*tls.Conn); ok {
				p.CertificateEnds = secure.ConnectionState().PeerCertificates[0].NotAfter
			}
		}}
		wg.Go(func() {
			var overview struct{ Node string }
			traced := httptrace.WithClientTrace(ctx, trace)
			p.Err = c.readWatched(traced, at, lightOverview, readLimit, decodeInto(&overview))
			p.URL, p.Node = at.url.String(), overview.Node
		})
	}
	wg.Wait()
	return probes
}

// readEndpoints learns which node is behind each URL. One that does not answer has none.
func (c *api) readEndpoints(ctx context.Context) {
	probes := c.ProbeEndpoints(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, probe := range probes {
		c.all[i].node = probe.Node
	}
}
