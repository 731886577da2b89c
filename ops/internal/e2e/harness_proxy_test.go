package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// testProxy stands between a client and one endpoint, and can break the link.
type testProxy struct {
	// URL is the endpoint, with the proxy's port in place of its own.
	URL   string
	t     testing.TB
	proxy *toxiproxy.Proxy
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

// addToxic applies one of toxiproxy's toxics in both directions.
func (p *testProxy) addToxic(kind, attributes string) {
	p.t.Helper()
	for _, stream := range []string{"upstream", "downstream"} {
		_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(
			fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, kind, stream, attributes)))
		noError(p.t, err)
	}
}

// restore undoes cut, blackhole and every toxic. Connections that lost data are closed.
func (p *testProxy) restore() {
	p.t.Helper()
	p.proxy.Toxics.ResetToxics(p.t.Context())
	if !p.proxy.Enabled {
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
