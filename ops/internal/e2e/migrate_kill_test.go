package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// migrateTripwire stands before a node's management API, and holds back the reply to each write that it has not seen
// before.
type migrateTripwire struct {
	URL     string
	tripped chan struct{}
}

func newMigrateTripwire(t *testing.T, c *testCluster) *migrateTripwire {
	t.Helper()
	node, err := url.Parse(c.Nodes[0].URL())
	noError(t, err)
	wire, proxy := &migrateTripwire{tripped: make(chan struct{})}, httputil.NewSingleHostReverseProxy(
		&url.URL{Scheme: node.Scheme, Host: node.Host})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	var seen sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		// A run's announcement has a new name each time, and is no part of the migration.
		_, again := seen.LoadOrStore(r.Method+r.URL.Path+string(body), true)
		if again || r.Method == http.MethodGet || bytes.Contains([]byte(r.URL.Path), []byte("warren.run.")) {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		select {
		case wire.tripped <- struct{}{}:
			<-r.Context().Done()
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	password, _ := node.User.Password()
	wire.URL = asUser(server.URL, node.User.Username(), password)
	return wire
}

// killAfterWrites runs a command, each time as a new operator, and kills it once the broker has
// taken a new write. It stops after so many kills, or when the command ends by itself.
func (wire *migrateTripwire) killAfterWrites(t *testing.T, most int, args ...string) (kills int) {
	t.Helper()
	for ; kills < most; kills++ {
		p := newWarren(t).with("--url", wire.URL).start(args...)
		select {
		case <-wire.tripped:
			p.kill()
		case <-p.done:
			p.wait().requireExit(0)
			return kills
		}
	}
	return kills
}

func migrateInPlaceCommand(verb string, v *testVhost) []string {
	command := []string{"migrate", verb, "orders", "--vhost", v.Name, "--idle", "0s", "--accept",
		"default-exchange", "--yes"}
	if verb == "queue" {
		command = append(command, "--in-place")
	}
	return command
}
