package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// requestTrap stands before a node's HTTP API and holds one request back for good.
type requestTrap struct {
	URL string
	// hangUp cuts the link that the caught request came over.
	hangUp func()
	t      testing.TB
	caught chan struct{}
}

// newTrap catches the first request with this method whose path ends in suffix.
func newTrap(t testing.TB, n *lab.Node, method, suffix string) *requestTrap {
	held, hangUp := context.WithCancel(t.Context())
	trap := &requestTrap{t: t, caught: make(chan struct{}), hangUp: hangUp}
	var seen atomic.Bool
	trap.URL = beforeEachRequest(t, n, func(r *http.Request) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, suffix) && !seen.Swap(true) {
			close(trap.caught)
			<-held.Done()
			panic(http.ErrAbortHandler)
		}
	})
	return trap
}

// beforeEachRequest gives a URL of the node's HTTP API at which every request waits for hook.
func beforeEachRequest(t testing.TB, n *lab.Node, hook func(*http.Request)) string {
	target, _ := url.Parse(n.URL())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // warren is killed in mid-request
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hook(r)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return asUser(server.URL, lab.User, lab.Password)
}

// await returns p once it waits for an answer to the caught request.
func (trap *requestTrap) await(p *warrenProcess) *warrenProcess {
	trap.t.Helper()
	select {
	case <-trap.caught:
	case <-p.done:
		trap.t.Fatalf("warren ended without sending the request:\n%s", p.output())
	}
	return p
}

// halfDeleteParameter leaves what the broker does when its client hangs up on the deletion of a "policy"
// or a "shovel": no definition, and queues still under the policy or the shovel still running.
func (v *testVhost) halfDeleteParameter(component, name string) {
	v.c.eval(fmt.Sprintf(`rabbit_db_rtparams:delete(%s, %s, %s).`, erlangBinary(v.Name), erlangBinary(component),
		erlangBinary(name)))
}

// erlangBinary spells text as bytes, for the expressions that make half of a request's changes.
func erlangBinary(text string) string {
	return "<<" + strings.ReplaceAll(strings.Trim(fmt.Sprint([]byte(text)), "[]"), " ", ",") + ">>"
}
