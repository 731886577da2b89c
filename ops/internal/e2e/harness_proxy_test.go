package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// testProxy stands between a client and one endpoint, and can break the link.
type testProxy struct {
	// URL is the endpoint, with the proxy's port in place of its own.
	URL    string
	t      testing.TB
	proxy  *toxiproxy.Proxy
	damage []*toxics.ToxicWrapper
}

// newProxy takes a management or AMQP URL.
func newProxy(t testing.TB, endpoint string) *testProxy {
	t.Helper()
	u, err := url.Parse(endpoint)
	noError(t, err)
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &testProxy{t: t}
	// Below the ephemeral range and the lab's, so that restore gets the port back.
	port := 0
	eventually(t, "a port for the proxy", func() error {
		port = 10000 + rand.IntN(5000)
		p.proxy = toxiproxy.NewProxy(server, "link", fmt.Sprintf("127.0.0.1:%d", port), "127.0.0.1:"+u.Port())
		return p.proxy.Start()
	})
	t.Cleanup(p.cut)
	u.Host = fmt.Sprintf("%s:%d", u.Hostname(), port)
	p.URL = u.String()
	return p
}

// cut closes every connection and refuses new ones.
func (p *testProxy) cut() { p.proxy.Stop() }

// blackhole keeps connections open and drops what is sent, as a firewall would.
func (p *testProxy) blackhole() {
	p.t.Helper()
	p.addToxic("timeout", `{"timeout": 0}`)
}

// throttle limits each connection to so many kilobytes a second, each way.
func (p *testProxy) throttle(kilobytes int) {
	p.t.Helper()
	p.addToxic("bandwidth", fmt.Sprintf(`{"rate": %d}`, kilobytes))
}

// addToxic applies one of toxiproxy's toxics in both directions, until restore.
func (p *testProxy) addToxic(kind, attributes string) {
	p.t.Helper()
	p.damage = append(p.damage, p.bothWays(kind, attributes)...)
}

func (p *testProxy) bothWays(kind, attributes string) []*toxics.ToxicWrapper {
	p.t.Helper()
	return mapSlice([]string{"upstream", "downstream"}, func(stream string) *toxics.ToxicWrapper {
		toxic, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(
			fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, kind, stream, attributes)))
		noError(p.t, err)
		return toxic
	})
}

// watch shows see all that passes, which waits until see returns. Call it before anyone connects.
func (p *testProxy) watch(see func(chunk []byte)) {
	p.t.Helper()
	for _, toxic := range p.bothWays("watch", "{}") {
		toxic.Toxic.(*watchToxic).see = see
	}
}

type watchToxic struct{ see func(chunk []byte) }

func init() { toxics.Register("watch", new(watchToxic)) }

func (w *watchToxic) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			w.see(chunk.Data)
			stub.Output <- chunk
		}
	}
}

// restore undoes cut, blackhole and every toxic. Connections that lost data are closed.
func (p *testProxy) restore() {
	p.t.Helper()
	for _, toxic := range p.damage {
		noError(p.t, p.proxy.Toxics.RemoveToxic(p.t.Context(), toxic.Name))
	}
	if p.damage = nil; !p.proxy.Enabled {
		eventually(p.t, "the proxy's port", p.proxy.Start)
	}
}

// forward is a plain tunnel between two loopback addresses, until the test ends.
func forward(t testing.TB, from, to string) {
	t.Helper()
	tunnel := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()),
		"tunnel", from, to)
	noError(t, tunnel.Start())
	t.Cleanup(tunnel.Stop)
}
