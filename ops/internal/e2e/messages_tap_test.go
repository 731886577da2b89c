package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// tapSite is a vhost with a publisher that sees all that the broker answers.
type tapSite struct {
	*testVhost
	t       *testing.T
	ch      *amqp091.Channel
	returns chan amqp091.Return
}

func newTapSite(t *testing.T, c *testCluster) *tapSite {
	v := c.newVhost()
	s := &tapSite{testVhost: v, t: t, ch: v.channel()}
	noError(t, s.ch.Confirm(false))
	s.returns = s.ch.NotifyReturn(make(chan amqp091.Return, 1))
	return s
}

func (s *tapSite) exchange(name, kind string, arguments amqp091.Table) {
	noError(s.t, s.ch.ExchangeDeclare(name, kind, true, false, false, false, arguments))
}

func (s *tapSite) queueOn(exchange, key, queue string, arguments amqp091.Table) {
	noError(s.t, declareOn(s.ch, queue, "classic", nil))
	noError(s.t, s.ch.QueueBind(queue, key, exchange, false, arguments))
}

// send publishes a mandatory message whose body names its exchange and key, and says how it fared.
func (s *tapSite) send(exchange, key string, headers amqp091.Table) string {
	m := amqp091.Publishing{Headers: headers, Body: []byte(exchange + "/" + key)}
	confirm, err := s.ch.PublishWithDeferredConfirm(exchange, key, true, false, m)
	noError(s.t, err)
	if !confirm.Wait() {
		return "rejected"
	}
	select {
	case <-s.returns:
		return "returned"
	default:
		return "taken"
	}
}

func (s *tapSite) tap(args ...string) *warrenProcess {
	p := s.c.warren().start(append([]string{"tap", "--vhost", s.Name, "--json"}, args...)...)
	p.awaitOutput("Tapping")
	return p
}

func (s *tapSite) tapQueues() (names []string) {
	for name := range s.queues() {
		if strings.HasPrefix(name, "warren.tap.") {
			names = append(names, name)
		}
	}
	return names
}

// tappedUpTo gives the bodies that a tap has shown, once it shows the last.
func tappedUpTo(t *testing.T, p *warrenProcess, last string) (bodies []string) {
	t.Helper()
	p.awaitOutput(`"body":"` + last + `"`)
	for line := range strings.Lines(p.stdout.String()) {
		var m struct{ Body string }
		noError(t, json.Unmarshal([]byte(line), &m))
		bodies = append(bodies, m.Body)
	}
	return bodies
}

func TestATapChangesNothingThatPublishersSee(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		s := newTapSite(t, mixedCluster(t, version))
		s.exchange("in", "topic", nil)
		s.queueOn("in", "order.*", "orders", nil)
		for name, kind := range map[string]string{
			"nowhere": "fanout", "direct": "direct", "headers": "headers", "hash": "x-consistent-hash", "spare": "fanout",
		} {
			s.exchange(name, kind, nil)
		}
		s.exchange("guarded", "direct", amqp091.Table{"alternate-exchange": "spare"})
		for _, name := range []string{"nowhere", "direct", "headers", "hash", "guarded"} {
			noError(t, s.ch.ExchangeBind(name, name+".#", "in", false, nil))
		}
		s.queueOn("direct", "direct.yes", "exact", nil)
		s.queueOn("headers", "", "present", amqp091.Table{"x-match": "all", "n": int16(3), "any": nil})
		s.queueOn("hash", "1", "shard", nil)
		s.queueOn("guarded", "guarded.yes", "kept", nil)
		s.queueOn("spare", "", "strays", nil)

		traffic := func() (fates []string) {
			for _, key := range strings.Fields("none nowhere.a direct.no direct.yes guarded.no guarded.yes headers.no") {
				fates = append(fates, s.send("in", key, amqp091.Table{"n": 3}))
			}
			fates = append(fates, s.send("in", "headers.yes", amqp091.Table{"n": 3, "any": "x"}))
			for i := range 8 {
				fates = append(fates, s.send("hash", fmt.Sprint(i), nil))
			}
			fates = append(fates, s.send("in", "hash.a", nil), s.send("direct", "direct.yes", nil), s.send("in", "order.z", nil))
			for _, queue := range strings.Fields("orders exact present shard kept strays") {
				purged, err := s.ch.QueuePurge(queue, false)
				noError(t, err)
				fates = append(fates, fmt.Sprint(queue, purged))
			}
			return fates
		}
		untapped := traffic()
		all, some := s.tap("in"), s.tap("in", "*.yes", "--where", `body != "in/direct.yes"`)
		requireEqual(t, "what the publisher and the queues saw", traffic(), untapped)
		requireEqual(t, "tapped", tappedUpTo(t, all, "in/order.z"),
			strings.Fields("in/direct.yes in/guarded.no in/guarded.yes in/headers.yes in/hash.a in/order.z"))
		requireEqual(t, "tapped by key", tappedUpTo(t, some, "in/headers.yes"), []string{"in/guarded.yes", "in/headers.yes"})

		// Neither tap may keep the other's copy of a binding alive.
		noError(t, s.ch.QueueUnbind("exact", "direct.yes", "direct", nil))
		s.queueOn("in", "late", "orders", nil)
		eventually(t, "the taps to follow the bindings", func() error {
			s.send("in", "late", nil)
			if fate := s.send("in", "direct.yes", nil); fate != "returned" || !strings.Contains(all.output(), "in/late") {
				return fmt.Errorf("it was %s", fate)
			}
			return nil
		})

		some.signal(syscall.SIGINT)
		some.wait().requireOutput("2 matched")
		all.kill()
		eventually(t, "the taps' queues to go", func() error {
			if left := s.tapQueues(); left != nil {
				return fmt.Errorf("left: %v", left)
			}
			return nil
		})
	})
}

func TestATapThatNobodyReadsRejectsAndDeadLettersNothingUnderAnyPolicy(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		s := newTapSite(t, sharedCluster(t, version))
		s.queueOn("amq.direct", "k", "app", nil)
		s.queueOn("amq.fanout", "", "dead", nil)
		s.setPolicy("all", "^warren", object{"overflow": "reject-publish-dlx", "dead-letter-exchange": "amq.fanout"})
		s.c.put(apiPath("operator-policies", s.Name, "all"), object{
			"pattern": "^warren", "apply-to": "queues", "definition": object{"max-length": 2, "overflow": "reject-publish"},
		})
		p := s.tap("amq.direct")
		defer p.kill()
		p.signal(syscall.SIGSTOP)
		for range 50 {
			if fate := s.send("amq.direct", "k", nil); fate != "taken" {
				t.Fatalf("a message was %s", fate)
			}
		}
		requireEqual(t, "depths", []int{s.counts("app").Messages, s.counts("dead").Messages}, []int{50, 0})
		requireEqual(t, "policy", []string{s.queue(s.tapQueues()[0]).Policy}, []string{"all"})
	})
}

func TestATapIsRefusedWhereItCouldDoHarm(t *testing.T) {
	t.Parallel()
	s := newTapSite(t, mixedCluster(t, v4))
	s.exchange("hash", "x-consistent-hash", nil)
	s.queueOn("hash", "1", "shard", nil)
	s.exchange("guarded", "topic", amqp091.Table{"alternate-exchange": "amq.fanout"})
	noError(t, s.ch.ExchangeDeclare("brief", "topic", true, true, false, false, nil))
	_, err := s.ch.QueueDeclare("subscriber", false, false, true, false, nil)
	noError(t, err)
	for _, exchange := range []string{"guarded", "brief"} {
		noError(t, s.ch.QueueBind("subscriber", "#", exchange, false, nil))
	}
	w := s.c.warren()
	tap := func(args ...string) warrenResult {
		return w.run(slices.Concat([]string{"tap", "--vhost", s.Name, "--for", "1ms", "--yes"}, args)...)
	}
	for exchange, why := range map[string]string{
		"": "default exchange", "hash": "x-consistent-hash", "guarded": "alternate exchange", "brief": "last binding",
	} {
		tap(exchange).requireExit(3).requireOutput(why)
	}
	tap("amq.topic", "--read-only").requireExit(3).requireOutput("read-only")
	tap("hsah").requireExit(2).requireOutput(`"hash"`)
	tap("amq.topic", "--where", "size >").requireExit(2).requireOutput("column")
	if r := tap("amq.topic", "--dry-run").requireExit(0); strings.Contains(r.String(), "Tapping") {
		t.Errorf("a dry run tapped:\n%s", r)
	}
	tap("amq.topic").requireExit(0).requireOutput("nothing to show", "0 messages seen")
}

func TestTheConsolesTapFollowsTrafficAndKeepsTheContextsMasks(t *testing.T) {
	t.Parallel()
	s := newTapSite(t, sharedCluster(t, v4))
	s.queueOn("amq.fanout", "", "app", nil)
	w := newWarren(t)
	w.addContext("prod", s.c, `mask = ["card"]`)
	console := w.onTerminal("--context", "prod").see("Overview")
	console.send(":").send("tap amq.fanout --vhost " + s.Name).send("\r").see("Tapping")
	for _, who := range []string{"first", "second"} {
		s.publish("amq.fanout", "", amqp091.Publishing{Body: []byte(`{"card":"private","who":"` + who + `"}`)})
		console.see(`{"card":"***","who":"` + who + `"}`)
	}
	if console.drew("private") == nil {
		t.Error("the masked field was drawn")
	}
}
