package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
)

// These tests cover faults that a real broker cannot be made to show.

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func jsonReply(status int, body string) http.HandlerFunc {
	return replying(status, "application/json", body)
}

func accessTo(urls ...string) config.Access {
	access := config.Access{User: "ops", Secret: config.Literal("s3cret")}
	for _, raw := range urls {
		u, _ := url.Parse(raw)
		access.URLs = append(access.URLs, u)
	}
	return access
}

func TestWhatIsNotABrokerGetsOneSentence(t *testing.T) {
	const page = "<html><body>Sign in</body></html>"
	for want, handler := range map[string]http.HandlerFunc{
		"is not a RabbitMQ management API (it answered 200": replying(200, "text/html", page),
		"is not a RabbitMQ management API (it answered 404": replying(404, "text/html", page),
		"is not a RabbitMQ management API (it answered 302": replying(302, "text/html", ""),
		"answered 502 in place of the broker":               replying(502, "text/html", page),
		"check the port":                                    jsonReply(200, `{"hello":"world"}`),
		"and the path prefix":                               jsonReply(404, `{"error":"Object Not Found"}`),
		"turned down the login of ops": jsonReply(401,
			`{"error":"not_authorized","reason":"Not_Authorized"}`),
	} {
		s, err := New(accessTo(serve(t, handler))).Observe(t.Context(),
			cluster.Want{Parts: []cluster.Part{cluster.PartOverview}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "<") || s.Reachable() {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPathThatAProxyClosesIsNotALostCluster(t *testing.T) {
	open := serve(t, jsonReply(200, `[{"name":"a"}]`))
	for _, status := range []int{200, 302, 403, 404, 502} {
		closed := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/whoami" {
				jsonReply(200, `{"name":"ops"}`)(w, r)
			} else {
				replying(status, "text/html", "<html>No</html>")(w, r)
			}
		})
		_, err := New(accessTo(closed)).Queues(t.Context(), "")
		// One request of a balancer's may have gone to a node that is down, and is worth another try.
		outage := status == 502
		if err == nil || Lost(err) != outage || !outage && !strings.Contains(err.Error(), "answers for /api/queues in") {
			t.Errorf("%d gives %v", status, err)
		}
		if queues, err := New(accessTo(closed, open)).Queues(t.Context(), ""); err != nil || len(queues) != 1 {
			t.Errorf("%d, with another URL, gives %v, %v", status, queues, err)
		}
	}
}

func TestAMemberThatIsListedTwiceHasOneVote(t *testing.T) {
	const listing = `[{"name":"a","type":"quorum","members":["r@b","r@a","r@b"],"online":["r@a"]}]`
	queues, err := New(accessTo(serve(t, jsonReply(200, listing)))).Queues(t.Context(), "")
	if err != nil || !slices.Equal(queues[0].Members, []string{"r@a", "r@b"}) ||
		!slices.Equal(queues[0].Offline, []string{"r@b"}) {
		t.Errorf("got %+v, %v", queues, err)
	}
}

func TestAReplyThatNeverEndsIsCutOff(t *testing.T) {
	endless := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, err := io.WriteString(w, "[")
		for row := `{"name":"` + strings.Repeat("x", 1000) + `"},`; err == nil && r.Context().Err() == nil; {
			_, err = io.WriteString(w, row)
		}
	})
	c := New(accessTo(endless))
	c.maxReply = 1 << 20
	if _, err := c.Queues(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "passed the limit of 1.0 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAReplyThatIsCutShortIsNoListing(t *testing.T) {
	if queues, err := New(accessTo(serve(t, jsonReply(200, `[{"name":"a"}`)))).Queues(t.Context(), ""); err == nil {
		t.Errorf("got %v", queues)
	}
}

func TestAWriteWithoutAnAnswerIsUnknownAndNotSentElsewhere(t *testing.T) {
	var elsewhere atomic.Int32
	hangsUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	other := serve(t, func(http.ResponseWriter, *http.Request) { elsewhere.Add(1) })
	err := New(accessTo(hangsUp, other)).AddMember(t.Context(), cluster.QueueID{Vhost: "/", Name: "q"}, "n")
	if !errors.Is(err, ErrOutcomeUnknown) || elsewhere.Load() > 0 {
		t.Errorf("got %v, and %d more writes", err, elsewhere.Load())
	}
}

func TestNoWriteLeavesInReadOnlyModeOrForAnotherCluster(t *testing.T) {
	var writes atomic.Int32
	access := accessTo(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		jsonReply(200, `{"value":"theirs"}`)(w, r)
	}))
	if err := New(access).Pinned("ours", nil).DeleteVhost(t.Context(), "v"); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("got %v", err)
	}
	access.ReadOnly = true
	if err := New(access).DeleteVhost(t.Context(), "v"); !errors.Is(err, ErrReadOnly) || writes.Load() > 0 {
		t.Errorf("got %v after %d writes", err, writes.Load())
	}
}

func TestAPathPrefixAndATokenAreSent(t *testing.T) {
	var got string
	access := accessTo(serve(t, func(w http.ResponseWriter, r *http.Request) {
		got = r.Header.Get("Authorization") + " " + r.URL.EscapedPath()
		jsonReply(200, `{}`)(w, r)
	}) + "/rabbit")
	access.Bearer = true
	_, err := New(access).Queue(t.Context(), cluster.QueueID{Vhost: "..", Name: "a/b c+?#%"})
	if want := "Bearer s3cret /rabbit/api/queues/%2E%2E/a%2Fb%20c%2B%3F%23%25"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAnExpiredCertificateSaysSo(t *testing.T) {
	server := httptest.NewTLSServer(jsonReply(200, `{}`))
	defer server.Close()
	access := accessTo(server.URL)
	access.TLS = &tls.Config{
		RootCAs: x509.NewCertPool(), Time: func() time.Time { return server.Certificate().NotAfter.Add(time.Hour) },
	}
	access.TLS.RootCAs.AddCert(server.Certificate())
	if _, err := New(access).Overview(context.Background()); err == nil || !strings.Contains(err.Error(), "expired") ||
		!strings.Contains(err.Error(), "renew") {
		t.Errorf("got %v", err)
	}
}

func TestOddValuesReadAsUnknown(t *testing.T) {
	const reply = `[{"name":"internal","peer_port":"undefined","peer_host":"undefined","client_properties":[]}]`
	got, err := New(accessTo(serve(t, jsonReply(200, reply)))).DescribedConnections(t.Context(), "")
	if err != nil || len(got) != 1 || got[0].PeerPort.Known {
		t.Errorf("got %+v, %v", got, err)
	}
}

// lostRoute never finds its pods.
type lostRoute struct{ Route }

func (lostRoute) URLs(context.Context) ([]*url.URL, error) {
	return nil, errors.New("no such namespace")
}
func (lostRoute) User() string { return "" }

func TestEveryWayToAClusterWithoutPodsGivesTheRoutesReason(t *testing.T) {
	c, ctx := NewRouted(accessTo("kube://prod/shop"), lostRoute{}), t.Context()
	errs := map[string]error{"a write": c.DeleteVhost(ctx, "v"), "identity": c.ConfirmIdentity(ctx)}
	_, errs["members"] = c.MembersLocked(ctx)
	_, errs["AMQP"] = c.AMQPURLs(ctx)
	for _, part := range []cluster.Part{
		cluster.PartOverview, cluster.PartEndpoints, cluster.PartHealth, cluster.PartSlowHealth, cluster.PartNodes,
		cluster.PartListeners, cluster.PartBacklog, cluster.PartUsers, cluster.PartConnections,
	} {
		_, errs[string(part)] = c.Read(ctx, part, cluster.Want{}, &cluster.Snapshot{})
	}
	for what, err := range errs {
		if !errors.Is(err, ErrUnreachable) || err.Error() != "no such namespace" {
			t.Errorf("%s: %v", what, err)
		}
	}
}
