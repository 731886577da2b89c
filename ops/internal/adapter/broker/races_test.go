package broker

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// A real broker gives these replies about once in a thousand reads beside deletions, and never on demand.

var (
	crash  = jsonReply(500, "")
	absent = jsonReply(404, `{"error":"Object Not Found","reason":"Not Found"}`)
)

// inTurn is a client of a server that gives these replies in order, and the last one from then on.
func inTurn(t *testing.T, replies ...http.HandlerFunc) *Client {
	var asked atomic.Int32
	return New(accessTo(serve(t, func(w http.ResponseWriter, r *http.Request) {
		replies[min(int(asked.Add(1)), len(replies))-1](w, r)
	})))
}

func TestAVhostDeletedDuringTheListingIsLeftOut(t *testing.T) {
	s, err := inTurn(t, jsonReply(200, `[[],{"name":"a"},[],{"name":"b"}]`)).Observe(t.Context(),
		cluster.Want{Parts: []cluster.Part{cluster.PartVhosts}})
	var names []string
	for _, v := range s.Vhosts {
		names = append(names, v.Name)
	}
	if err != nil || !s.Has(cluster.PartVhosts) || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %q, %v, %+v", names, err, s.Readings)
	}
}

func TestAnObjectDeletedDuringItsReadIsAbsent(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{"a crash": crash, "an atom": jsonReply(200, `"not_found"`),
		"no fields": jsonReply(200, `[]`)} {
		if _, err := inTurn(t, first, absent).Vhost(t.Context(), "v"); !errors.Is(err, ErrNotFound) {
			t.Errorf("a vhost after %s: got %v", name, err)
		}
		channels, connections, err := inTurn(t, first, absent).ClientsOf(t.Context(), "v",
			[]cluster.Consumer{{Channel: "ch", Connection: "c"}})
		if err != nil || len(channels)+len(connections) > 0 {
			t.Errorf("clients after %s: got %v, %v, %v", name, channels, connections, err)
		}
	}
}

func TestALargeReplyThatRacedIsAskedForAgain(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{"a crash": crash,
		"an atom": jsonReply(200, `"vhost_not_found"`)} {
		if queues, err := inTurn(t, first, jsonReply(200, `[{"name":"a"}]`)).Queues(t.Context(), "v"); err != nil ||
			len(queues) != 1 {
			t.Errorf("queues after %s: got %v, %v", name, queues, err)
		}
	}
	var export struct{ Users []struct{} }
	if err := inTurn(t, crash, jsonReply(200, `{"users":[{}]}`)).GetLarge(t.Context(), "definitions",
		&export); err != nil || len(export.Users) != 1 {
		t.Errorf("definitions: got %v, %v", export, err)
	}
}

func TestAListingThatKeepsCrashingIsGivenUp(t *testing.T) {
	replies := append(slices.Repeat([]http.HandlerFunc{crash}, readAttempts), jsonReply(200, `[{"name":"a"}]`))
	if queues, err := inTurn(t, replies...).Queues(t.Context(), ""); err == nil || len(queues) > 0 {
		t.Errorf("got %v, %v", queues, err)
	}
}

func TestAReplyThatStaysWrongIsAnErrorAndNotAnAbsence(t *testing.T) {
	for want, reply := range map[string]http.HandlerFunc{"answered 500": crash,
		"not what a management API sends": jsonReply(200, `[["a"]]`)} {
		c := inTurn(t, reply)
		_, one := c.Vhost(t.Context(), "v")
		_, all := c.vhosts(t.Context())
		for _, err := range []error{one, all} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestReadsThroughTheLibraryKeepTheClientsRules(t *testing.T) {
	users := jsonReply(200, `[{"name":"c","user":"app"}]`)
	if open, err := inTurn(t, crash, jsonReply(200, `[[]]`), users).UserConnections(t.Context(), "app"); len(open) != 1 {
		t.Errorf("after two races: got %v, %v", open, err)
	}
	if open, err := inTurn(t, jsonReply(200, `null`)).UserConnections(t.Context(), "app"); err == nil {
		t.Errorf("what is no list was read as %v", open)
	}
	var asked string
	c := inTurn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			asked = r.RequestURI
			absent(w, r)
		} else {
			jsonReply(200, `[]`)(w, r)
		}
	})
	if err := c.DeleteExchange(t.Context(), "v", ".."); err != nil || asked != "/api/exchanges/v/%2E%2E" {
		t.Errorf("deleting the exchange .. asked for %s: %v", asked, err)
	}
}
