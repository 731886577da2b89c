//go:build long

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/lab"
)

const (
	whoPlugin    = "rabbitmq_event_exchange"
	whoListening = "and who makes changes"
)

// whoUser changes things through the management API, as a user of their own.
type whoUser struct {
	t         *testing.T
	name, url string
}

func newWhoUser(t *testing.T, v *testVhost) whoUser {
	name, password := v.newUser("administrator")
	return whoUser{t, name, asUser(v.c.Nodes[0].URL(), name, password)}
}

func (u whoUser) do(method string, body object, path ...string) {
	u.t.Helper()
	payload, err := json.Marshal(body)
	noError(u.t, err)
	req, err := http.NewRequest(method, u.url+"/api/"+apiPath(path...), bytes.NewReader(payload))
	noError(u.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := harnessHTTP.Do(req)
	noError(u.t, err)
	if noError(u.t, resp.Body.Close()); resp.StatusCode >= http.StatusBadRequest {
		u.t.Fatalf("%s %v: %s", method, path, resp.Status)
	}
}

// requireAuthors waits for events, each given by words of its summary, and checks whom they name.
func requireAuthors(t *testing.T, w *testWarren, want map[string]string) {
	t.Helper()
	var events []struct{ Summary, By string }
	got := map[string]string{}
	noError(t, retryUntil(commandLimit, func() error {
		w.ok("history", "--json").decode(&events)
		for words := range want {
			i := slices.IndexFunc(events, func(e struct{ Summary, By string }) bool {
				return strings.Contains(e.Summary, words)
			})
			if i < 0 {
				return fmt.Errorf("no event says %q: %v", words, events)
			}
			got[words] = events[i].By
		}
		return nil
	}))
	for words, by := range want {
		if got[words] != by {
			t.Errorf("%q is by %q, and should be by %q", words, got[words], by)
		}
	}
}

func awaitListeners(v *testVhost, want int) {
	v.c.t.Helper()
	eventually(v.c.t, "the listeners' queues", func() error {
		if queues := v.queues(); len(queues) != want {
			return fmt.Errorf("there are %v", queues)
		}
		return nil
	})
}

func awaitTold(t *testing.T, p *warrenProcess, words string, times int) {
	t.Helper()
	noError(t, retryUntil(commandLimit, func() error {
		if strings.Count(p.output(), words) < times {
			return errors.New(p.output())
		}
		return nil
	}))
}

func TestHistorySaysWhoMadeAChangeOrNobody(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{
			Version: version, Plugins: []string{whoPlugin, "rabbitmq_federation", "rabbitmq_federation_management"},
			Config: []string{"event_exchange.vhost = events"},
		})
		events, v, w := c.vhostNamed("events"), c.newVhostNamed("shop"), c.warren()
		events.permit(lab.User)
		ann, bob := newWhoUser(t, v), newWhoUser(t, v)
		policy := func(limit int) object {
			return object{"pattern": "^orders$", "apply-to": "queues", "definition": object{"max-length": limit}}
		}
		v.declare("orders", "quorum", nil)

		plain := w.start("record")
		plain.awaitOutput("Recording")
		awaitListeners(events, 0)
		link := newProxy(t, c.Nodes[0].AMQPURL("/"))
		recorder := w.start("record", "--who", "--amqp-url", link.URL)
		recorder.awaitOutput(whoListening)
		plain.awaitOutput("Another warren records")
		second := w.start("record", "--who")
		second.awaitOutput("Another warren records")
		awaitListeners(events, 1)
		second.kill()

		const secret = "s3cret-of-a-link"
		away := "amqp://someone:" + secret + "@" + strings.TrimPrefix(c.Nodes[0].AMQPURL("shop"), "amqp://guest:guest@")
		ann.do(http.MethodPut, policy(10), "policies", "shop", "cap")
		bob.do(http.MethodPut, policy(20), "operator-policies", "shop", "cap")
		for i, kind := range []string{"classic", "quorum", "stream"} {
			queue := object{"durable": true, "arguments": object{"x-queue-type": kind}}
			[]whoUser{ann, bob}[i%2].do(http.MethodPut, queue, "queues", "shop", kind)
			bob.do(http.MethodPut, queue, "queues", "shop", kind)
		}
		ann.do(http.MethodPut, object{"type": "topic", "durable": true}, "exchanges", "shop", "sales")
		bob.do(http.MethodPut, object{"type": "topic", "durable": true}, "exchanges", "shop", "sales")
		bob.do(http.MethodPost, object{"routing_key": "eu"}, "bindings", "shop", "e", "sales", "q", "orders")
		ann.do(http.MethodPost, object{"routing_key": "us"}, "bindings", "shop", "e", "amq.topic", "e", "sales")
		ann.do(http.MethodPut, object{"value": object{
			"src-uri": away, "src-queue": "orders", "dest-uri": away, "dest-queue": "far",
		}}, "parameters", "shovel", "shop", "out")
		bob.do(http.MethodPut, object{"value": object{"uri": away}}, "parameters", "federation-upstream", "shop", "up")
		requireAuthors(t, w, map[string]string{
			"Policy shop/cap added": ann.name, "Operator policy shop/cap added": bob.name,
			"Queue shop/classic added": ann.name, "Queue shop/quorum added": bob.name, "Queue shop/stream added": ann.name,
			"Exchange shop/sales added": ann.name, `"eu" added`: bob.name, `"us" added`: ann.name,
			"Shovel shop/out added": ann.name, "Federation from shop/up added": bob.name,
		})

		bob.do(http.MethodPut, policy(11), "policies", "shop", "cap")
		ann.do(http.MethodDelete, nil, "operator-policies", "shop", "cap")
		bob.do(http.MethodDelete, nil, "queues", "shop", "classic")
		ann.do(http.MethodDelete, nil, "queues", "shop", "quorum")
		bob.do(http.MethodDelete, nil, "queues", "shop", "stream")
		ann.do(http.MethodDelete, nil, "bindings", "shop", "e", "sales", "q", "orders", "eu")
		bob.do(http.MethodDelete, nil, "exchanges", "shop", "sales")
		bob.do(http.MethodDelete, nil, "parameters", "shovel", "shop", "out")
		ann.do(http.MethodDelete, nil, "parameters", "federation-upstream", "shop", "up")
		requireAuthors(t, w, map[string]string{
			"to max-length=11": bob.name, "Operator policy shop/cap removed": ann.name,
			"Queue shop/classic removed": bob.name, "Queue shop/quorum removed": ann.name,
			"Queue shop/stream removed": bob.name, "Exchange shop/sales removed": bob.name, `"eu" removed`: ann.name,
			`"us" removed`: bob.name, "Shovel shop/out removed": bob.name, "Federation from shop/up removed": ann.name,
		})

		// Ann's binding is made unheard, and Bob's repeat of it may be heard.
		link.cut()
		recorder.awaitOutput("but not who makes changes")
		ann.do(http.MethodPost, object{"routing_key": "unheard"}, "bindings", "shop", "e", "amq.topic", "q", "orders")
		heard := strings.Count(recorder.output(), whoListening)
		link.restore()
		eventually(t, "the listener to bind", func() error {
			var bound []object
			if c.get(apiPath("exchanges", "events", "amq.rabbitmq.event", "bindings", "source"), &bound); len(bound) < 10 {
				return fmt.Errorf("it has %v", bound)
			}
			return nil
		})
		bob.do(http.MethodPost, object{"routing_key": "unheard"}, "bindings", "shop", "e", "amq.topic", "q", "orders")
		awaitTold(t, recorder, whoListening, heard+1)
		ann.do(http.MethodDelete, nil, "policies", "shop", "cap")
		requireAuthors(t, w, map[string]string{`"unheard" added`: "", "Policy shop/cap removed": ann.name})

		said := w.ok("history", "--json").Stdout + w.ok("snapshot", "--at", "1s").Stdout + recorder.output()
		if strings.Contains(said, secret) || strings.Contains(w.ok("history").Stdout, "warren.tap") {
			t.Errorf("the history has a secret, or the listener's queue:\n%s", said)
		}
		recorder.kill()
		awaitListeners(events, 0)
	})
}

func TestHistoryIsRecordedWhenNobodyCanBeNamed(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4})
	root, v, w := c.vhostNamed("/"), c.newVhostNamed("shop"), c.warren()
	w.run("record", "--who", "--read-only").requireExit(2).requireOutput("read-only")
	w.addConfig("[history]\nwho = true\n")
	looking := w.start("record", "--read-only")
	looking.awaitOutput("read-only mode forbids")
	looking.kill()

	name, password := v.newUser("administrator")
	c.put(apiPath("permissions", "/", name), object{"configure": "", "write": "", "read": ""})
	own := newWarren(t).with("--url", asUser(c.Nodes[0].URL(), name, password))
	recorder := own.start("record", "--who")
	recorder.awaitOutput("enable " + whoPlugin)
	v.declare("early", "classic", nil)
	requireAuthors(t, own, map[string]string{"Queue shop/early added": ""})

	c.tool(c.Nodes[0], "rabbitmq-plugins", "enable", whoPlugin)
	recorder.awaitOutput("needs all three permissions")
	root.permit(name)
	recorder.awaitOutput(whoListening)
	v.declare("late", "classic", nil)
	requireAuthors(t, own, map[string]string{"Queue shop/late added": lab.User})

	told := strings.Count(recorder.output(), "but not who")
	c.tool(c.Nodes[0], "rabbitmq-plugins", "disable", whoPlugin)
	awaitTold(t, recorder, "but not who", told+1)
	awaitListeners(root, 0)
}
