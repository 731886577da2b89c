package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

const drExchange = "events"

// drPair is one vhost on two clusters, with an application user of its own on both.
type drPair struct {
	t              testing.TB
	a, b           *testVhost // a starts as the primary
	user, password string
	// w knows the clusters as the contexts a and b, and the pair as drill. Its flags name the pair and the vhost.
	w, bare *testWarren
}

func newDRPair(t testing.TB, a, b *testCluster, queues ...string) *drPair {
	t.Helper()
	name := uniqueName("dr é/#")
	p := &drPair{t: t, a: a.newVhostNamed(name), b: b.newVhostNamed(name), bare: newWarren(t)}
	p.user, p.password = p.a.newUser("")
	b.removeAtEnd(apiPath("users", p.user))
	b.put(apiPath("users", p.user), object{"password": p.password, "tags": ""})
	p.b.permit(p.user)
	for _, queue := range queues {
		p.a.declare(queue, "quorum", nil)
		p.a.bind(drExchange, "direct", queue, queue)
	}
	for _, v := range []*testVhost{p.a, p.b} {
		v.c.removeAtEnd(apiPath("global-parameters", "warren.dr-made."+name))
		v.c.removeAtEnd(apiPath("global-parameters", "warren.dr-change."+name))
		for _, record := range []string{"warren.dr." + name, "warren.dr-taps." + name, "warren.dr-fence." + p.user} {
			v.c.removeAtEnd(apiPath("global-parameters", record))
		}
		if v.c.shared {
			t.Cleanup(func() { drRemoveLinkUsers(v) })
		}
	}
	p.bare.addContext("a", a)
	p.bare.addContext("b", b)
	p.bare.addConfig("[pairs.drill]\nprimary = \"a\"\nstandby = \"b\"")
	p.w = p.bare.with("--pair", "drill", "--vhost", name)
	return p
}

// switchoverThrough gives a warren that reaches the standby through a trap, and the arguments of a switchover.
func (p *drPair) switchoverThrough(trap *requestTrap) (*testWarren, []string) {
	w := newWarren(p.t)
	w.addContext("a", p.a.c)
	w.addConfig(fmt.Sprintf("[contexts.b]\nurls = [%q]\n[pairs.drill]\nprimary = \"a\"\nstandby = \"b\"", trap.URL))
	return w, []string{"dr", "switchover", "--pair", "drill", "--vhost", p.a.Name, "--yes"}
}

func drForgetWatcher(vhosts ...*testVhost) {
	for _, v := range vhosts {
		for _, record := range []string{"warren.dr-watcher.", "warren.dr-progress."} {
			v.c.removeAtEnd(apiPath("global-parameters", record+v.Name))
		}
	}
}

func drLinkUsers(v *testVhost) (users []string) {
	var permissions []struct{ User string }
	v.c.get(apiPath("vhosts", v.Name, "permissions"), &permissions)
	for _, p := range permissions {
		if strings.HasPrefix(p.User, "warren-dr-") {
			users = append(users, p.User)
		}
	}
	return users
}

func drRemoveLinkUsers(v *testVhost) {
	for _, user := range drLinkUsers(v) {
		v.c.delete(apiPath("users", user))
	}
}

// appURLs are where the application connects: the first cluster that will have it.
func (p *drPair) appURLs() []string {
	return []string{asUser(p.a.amqpURL(), p.user, p.password), asUser(p.b.amqpURL(), p.user, p.password)}
}

func (p *drPair) admits(v *testVhost) bool {
	conn, err := amqp091.Dial(asUser(v.amqpURL(), p.user, p.password))
	if err == nil {
		hangUp(conn)
	}
	return err == nil
}

// requireServing fails unless the application can connect to v, and not to the other cluster.
func (p *drPair) requireServing(v, fenced *testVhost) {
	p.t.Helper()
	if !p.admits(v) || p.admits(fenced) {
		p.t.Fatalf("want only %s to admit the application; it does: %v, and %s: %v",
			v.c.Name, p.admits(v), fenced.c.Name, p.admits(fenced))
	}
}

// send publishes the numbers from to to, through the exchange.
func (p *drPair) send(v *testVhost, queue string, from, to int) (numbers []int) {
	p.t.Helper()
	var messages []amqp091.Publishing
	for n := from; n <= to; n++ {
		messages, numbers = append(messages, numbered(n)), append(numbers, n)
	}
	v.publish(drExchange, queue, messages...)
	return numbers
}

type drShovel struct {
	Name  string
	Value struct {
		Sources any `json:"src-uri"`
	}
}

func drShovels(v *testVhost) (shovels []drShovel) {
	v.c.t.Helper()
	v.c.get(apiPath("parameters", "shovel", v.Name), &shovels)
	return shovels
}

// drPutShovel makes a shovel as an operator would, and waits until it runs.
func drPutShovel(on *testVhost, name, from, queue string) {
	on.c.t.Helper()
	on.c.put(apiPath("parameters", "shovel", on.Name, name), object{"value": object{
		"src-uri": from, "src-queue": queue, "dest-uri": "amqp:///" + apiPath(on.Name), "dest-queue": queue,
		"reconnect-delay": 1,
	}})
	drAwaitShovel(on, name, true)
}

func drAwaitShovel(on *testVhost, name string, running bool) {
	on.c.t.Helper()
	eventually(on.c.t, fmt.Sprintf("shovel %s to have running=%v", name, running), func() error {
		var rows []struct{ Name, State string }
		err := on.c.call(http.MethodGet, apiPath("shovels", on.Name), nil, &rows)
		if slices.Contains(rows, struct{ Name, State string }{name, "running"}) != running {
			return fmt.Errorf("%v %w", rows, err)
		}
		return err
	})
}

// drAside takes the messages of the queues of one kind that were set aside.
func drAside(v *testVhost, kind string) (numbers []int) {
	v.c.t.Helper()
	for name := range v.queues() {
		if strings.HasPrefix(name, "warren.dr."+kind+".") {
			numbers = append(numbers, numbersOf(v.c.t, v.consumeAll(name))...)
		}
	}
	return numbers
}

func drRequireNumbers(t testing.TB, what string, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d messages %v, want %d %v",
			what, len(got), got[:min(len(got), 30)], len(want), want[:min(len(want), 30)])
	}
}

// awaitStatus repeats dr status until it exits with code and prints texts, since statistics trail.
func (p *drPair) awaitStatus(code int, texts ...string) (result warrenResult) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("dr status to exit %d with %q", code, texts), func() error {
		result = p.w.run("dr", "status")
		lacks := func(text string) bool { return !strings.Contains(result.Stdout, text) }
		if result.Code != code || slices.ContainsFunc(texts, lacks) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	return result
}

// drAwaitCounted waits for the statistics, on which dr status rests, to show a queue's publishes.
func drAwaitCounted(v *testVhost, queue string, published int) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("the statistics to count %d messages into %s", published, queue), func() error {
		var q struct {
			Stats struct{ Publish int } `json:"message_stats"`
		}
		err := v.c.call(http.MethodGet, apiPath("queues", v.Name, queue), nil, &q)
		if err != nil || q.Stats.Publish < published {
			return fmt.Errorf("%d counted: %w", q.Stats.Publish, err)
		}
		return nil
	})
}

// drConsumer acknowledges all that it gets, from whichever cluster will have it.
type drConsumer struct {
	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// seen are the numbers delivered, and settled those whose acknowledgement the broker is known to have read.
	seen, settled map[int]bool
	again         []int
}

func startDRConsumer(t testing.TB, urls []string, queue string) *drConsumer {
	ctx, cancel := context.WithCancel(context.Background())
	c := &drConsumer{t: t, cancel: cancel, done: make(chan struct{}), seen: map[int]bool{}, settled: map[int]bool{}}
	t.Cleanup(c.stop)
	go func() {
		defer close(c.done)
		for i := 0; ctx.Err() == nil; i++ {
			c.consume(ctx, urls[i%len(urls)], queue)
			time.Sleep(50 * time.Millisecond)
		}
	}()
	return c
}

func (c *drConsumer) consume(ctx context.Context, url, queue string) {
	conn, err := amqp091.Dial(url)
	if err != nil {
		return
	}
	defer hangUp(conn)
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	ch, err := conn.Channel()
	if err != nil || ch.Qos(10, 0, false) != nil {
		return
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for d := range deliveries {
		n, _ := strconv.Atoi(string(d.Body))
		// An acknowledgement has no reply, so a request behind it shows that it arrived.
		arrived := d.Ack(false) == nil && ch.Qos(10, 0, false) == nil
		c.mu.Lock()
		if c.settled[n] {
			c.again = append(c.again, n)
		}
		c.seen[n], c.settled[n] = true, arrived
		c.mu.Unlock()
	}
}

func (c *drConsumer) stop() {
	c.cancel()
	<-c.done
}

// requireEachOnce waits for every confirmed message, and fails if an acknowledged one came again.
func (c *drConsumer) requireEachOnce(confirmed []int) {
	c.t.Helper()
	eventually(c.t, "the consumer to get every confirmed message", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if lost := slices.DeleteFunc(slices.Clone(confirmed), func(n int) bool { return c.seen[n] }); len(lost) > 0 {
			return fmt.Errorf("%d of %d are missing, the first being %d", len(lost), len(confirmed), lost[0])
		}
		return nil
	})
	if c.stop(); len(c.again) > 0 {
		c.t.Fatalf("%d acknowledged messages were delivered again: %v", len(c.again), c.again[:min(len(c.again), 20)])
	}
}
