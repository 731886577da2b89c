package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/resource"
)

// TestRouteAnswersAsTheBrokerDoes publishes random messages into random routing, and asks `route` about each.
// It asks a recording, since a process for each would cost too much.
func TestRouteAnswersAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w, d := c.newVhost(), c.warren(), kafkaDice{rand.New(rand.NewPCG(14, 8))}
		var exchanges, queues []string
		for i := range 8 {
			exchanges, queues = append(exchanges, fmt.Sprint("x", i)), append(queues, fmt.Sprint("q", i))
			v.declare(queues[i], "classic", nil)
		}
		v.withChannel(func(ch *amqp091.Channel) error {
			return errors.Join(d.build(ch, exchanges, queues),
				ch.ExchangeDeclare("ruled", "direct", true, false, false, false, nil),
				ch.QueueBind("q1", "", "amq.headers", false, amqp091.Table{"p": nil}),
				ch.QueueBind("q2", "", "amq.headers", false, amqp091.Table{"q": time.Unix(1, 0)}))
		})
		c.put(apiPath("policies", v.Name, "spare"),
			object{"pattern": "^ruled$", "apply-to": "exchanges", "definition": object{"alternate-exchange": "x0"}})
		recording, err := actions.ReadRecording(strings.NewReader(w.ok("snapshot", "-p", v.Name).Stdout))
		noError(t, err)
		session, err := actions.Open(actions.Options{Recording: recording, Config: &config.File{}, Journal: t.TempDir()})
		noError(t, err)

		said, nowhere, ch := map[string][]int{}, 0, v.channel()
		noError(t, ch.Confirm(false))
		var confirms []*amqp091.DeferredConfirmation
		for n := range 400 {
			exchange := d.pick(append(exchanges, "", "ruled", "amq.headers")...)
			m, key := numbered(n), d.key("a", "b", "c", "", "*")
			if m.Headers, m.DeliveryMode = d.headers(), amqp091.Transient; exchange == "" {
				key = d.pick("q3", "none")
			}
			if d.IntN(6) == 0 {
				m.Headers["CC"] = []any{d.pick("a", "a.b", "q4")}
			}
			answer := routeFor(t, session, v.Name, exchange, key, m.Headers)
			for _, path := range answer.Paths {
				if said[path.Queue] = append(said[path.Queue], n); path.Hops[0].Exchange != exchange {
					t.Errorf("the path from %q begins at %q", exchange, path.Hops[0].Exchange)
				}
			}
			if len(answer.Queues) != len(answer.Paths) || (len(answer.Queues) == 0) != (len(answer.Reasons) > 0) {
				t.Errorf("%q with key %q: %+v", exchange, key, answer)
			}
			nowhere += min(len(answer.Reasons), 1)
			confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
			noError(t, err)
			confirms = append(confirms, confirm)
		}
		if slices.ContainsFunc(confirms, func(c *amqp091.DeferredConfirmation) bool { return !c.Wait() }) {
			t.Fatal("a message was not confirmed")
		}
		for _, queue := range queues {
			requireEqual(t, "what reached "+queue, numbersOf(t, v.consumeAll(queue)), said[queue])
		}
		if nowhere < 20 || nowhere > 300 {
			t.Errorf("%d went nowhere, which compares too little", nowhere)
		}
		w.ok("route", "", "none", "-p", v.Name, "--json").requireOutput(`"queues": []`, `"no-queue"`)
		w.ok("route", "amq.default", "q3", "-p", v.Name).requireOutput("reaches 1 queue")
	})
}

type routeAnswer struct {
	Queues []string
	Paths  []struct {
		Queue string
		Hops  []struct{ Exchange string }
	}
	Reasons []struct{ Kind string }
}

func routeFor(t *testing.T, s *actions.Session, vhost, exchange, key string, headers amqp091.Table) (a routeAnswer) {
	request := command.Request("route", "exchange", exchange, "key", key, "vhost", vhost)
	for name, value := range headers {
		typed, _ := json.Marshal(value)
		request.Args["header"] = append(request.Args["header"], name+":="+string(typed))
	}
	reader, err := s.Reader(request)
	noError(t, err)
	report, _, err := reader.Read(t.Context(), resource.Audience{Format: resource.AsJSON})
	noError(t, err)
	encoded, _ := json.Marshal(report.JSON)
	noError(t, json.Unmarshal(encoded, &a))
	return a
}

func TestAPathAndTheListsShowWhatTheBrokerHas(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w := c.newVhost(), c.warren()
		v.declare("work", "quorum", amqp091.Table{"x-dead-letter-exchange": "dlx"})
		v.declare("retry", "classic", amqp091.Table{"x-dead-letter-exchange": "jobs", "x-message-ttl": 60_000})
		v.declare("log", "stream", nil)
		v.bind("jobs", "direct", "work", "job")
		v.bind("dlx", "direct", "retry", "job")
		c.put(apiPath("parameters", "shovel", v.Name, "inbound"), object{"value": object{
			"src-uri": "amqp:///" + v.Name, "src-queue": "far", "dest-uri": "amqp:///" + v.Name, "dest-queue": "work",
		}})
		ch := v.channel()
		noError(t, ch.Qos(1, 0, false))
		for _, queue := range []string{"work", "log"} {
			_, err := ch.Consume(queue, "worker-of-"+queue, false, false, false, false, nil)
			noError(t, err)
		}
		publisher := startPublisher(t, v.amqpURLs(), "jobs", "job")

		type stop struct {
			Kind, Name, Connection string
			In                     float64
			Cycle                  bool
			From, To               []stop
		}
		var outline func(stops []stop) string
		outline = func(stops []stop) (said string) {
			for _, s := range stops {
				said += fmt.Sprintf("(%s %s %t%s)", s.Kind, s.Name, s.Cycle, outline(append(s.From, s.To...)))
			}
			return said
		}
		eventually(t, "the whole path", func() error {
			var path stop
			w.ok("path", "work", "-p", v.Name, "--json").decode(&path)
			const want = "(queue work false(shovel inbound false)(exchange jobs false(queue retry true))" +
				"(consumer worker-of-work false)(exchange dlx false(queue retry false(exchange jobs false(queue work true)))))"
			if got := outline([]stop{path}); got != want || path.In == 0 || path.From[1].In == 0 || path.To[0].Connection == "" {
				return fmt.Errorf("got %s in %+v", got, path)
			}
			return nil
		})

		// The listing of consumers shows a management user only their own.
		user, password := v.newUser("management")
		for _, operator := range []*testWarren{w, newWarren(t).with("--url", asUser(c.URLs()[0], user, password))} {
			eventually(t, "the consumers", func() error {
				var queues []map[string]any
				operator.ok("queues", "-p", v.Name, "--json").decode(&queues)
				retry, work := queues[2], queues[3]
				if _, rated := work["in"]; rated || work["consumers"] != 1.0 || work["held"] != 0.0 || retry["consumers"] != 0.0 {
					return fmt.Errorf("got %v", queues)
				}
				return nil
			})
			operator.ok("bindings", "-p", v.Name, "--json").requireOutput(`"destination": "retry"`)
			operator.ok("route", "jobs", "job", "-p", v.Name).requireOutput("work")
			operator.ok("path", "work", "-p", v.Name).requireOutput("retry")
		}
		eventually(t, "the rates", func() error {
			var queues, exchanges []map[string]any
			w.ok("queues", "-p", v.Name, "--json", "--rates").decode(&queues)
			w.ok("exchanges", "-p", v.Name, "--json").decode(&exchanges)
			in, _ := queues[3]["in"].(float64)
			if first := exchanges[0]; in == 0 || queues[2]["out"] != 0.0 || first["name"] != "jobs" ||
				first["bindings"] != 1.0 || exchanges[1]["in"] != 0.0 {
				return fmt.Errorf("got %v and %v", queues, exchanges)
			}
			return nil
		})
		publisher.stop()

		// A monitoring user is not shown the exchanges of a vhost without permissions in it.
		user, password = c.newVhost().newUser("monitoring")
		outsider := newWarren(t).with("--url", asUser(c.URLs()[0], user, password))
		if result := outsider.run("route", "jobs", "job", "-p", v.Name); result.Code == 0 {
			t.Errorf("an answer without the bindings: %s", result)
		}
	})
}
