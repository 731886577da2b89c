package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// twinGrace is how long dead letters and statistics may trail before twins that differ are taken to differ for good.
const twinGrace = 15 * time.Second

// twinRun is one seed: two twins with the same traffic, and the operator of one of them.
type twinRun struct {
	*twinScenario
	t                testing.TB
	untouched, acted *twinApp
	// other and kafka are there for the routes that need them.
	other *testCluster
	kafka *lab.Kafka
	// vhosts are those in which warren may act.
	vhosts []*testVhost

	sent, sentLive, batch int
	// bulkFrom is the number of the bulk's first message, once that is sent.
	bulkFrom int
	// lanes name, for each message, those with which it must keep its order.
	lanes map[int]string

	w        *testWarren
	contexts map[string]string
	accepted []string
	// arrived is what each run's account says, since requireArrived last looked.
	arrived map[string]int
	story   []string
	// trouble is nil outside the fault run.
	trouble *messageRound
	twinOutcome
}

// twinOutcome is what a seed adds to the table.
type twinOutcome struct {
	blockedBy string
	// overcome has every block that was met.
	overcome map[string]bool
	compared int
}

// mixed scenarios need plugins. The others keep off those clusters, where warren sees signs of other protocols.
func (s *twinScenario) mixed() bool {
	return s.has(withHash, withAMQP10, withMQTT) || s.route.twoNodes || s.crowded
}

func newTwinRun(t testing.TB, s *twinScenario, site *twinSite) *twinRun {
	first, second := sharedCluster, secondCluster
	if s.mixed() {
		first, second = mixedCluster, secondMixedCluster
	}
	untouched := first(t, s.from)
	source := untouched
	if s.route.twoNodes {
		source = site.takeTwoNodes(t, s.from)
	}
	r := newTwins(s, untouched, source, source.warren())
	if s.route.crosses {
		r.other = second(t, s.to)
	}
	if s.route.kafka {
		r.kafka = site.kafka
	}
	return r
}

func newTwins(s *twinScenario, untouched, acted *testCluster, w *testWarren) *twinRun {
	r := &twinRun{
		twinScenario: s, t: acted.t, w: w, lanes: map[int]string{}, contexts: map[string]string{}, arrived: map[string]int{},
	}
	r.overcome = map[string]bool{}
	r.untouched, r.acted = newTwinApp(s, untouched.newVhost()), newTwinApp(s, r.watch(acted.newVhost()))
	if s.nodeCommand {
		r.w = w.withNodeCommand()
	}
	return r
}

// watch notes a vhost in which warren may act.
func (r *twinRun) watch(v *testVhost) *testVhost {
	migrateForget(v)
	r.vhosts, v.home = append(r.vhosts, v), r.home
	return v
}

// otherCluster is known to warren as "green".
func (r *twinRun) otherCluster() *testCluster {
	r.name("green", r.other)
	return r.other
}

// name leaves a context that is there as it is.
func (r *twinRun) name(context string, c *testCluster) {
	if r.contexts[context] == "" {
		r.nameAt(context, c.url(), "")
	}
}

// nameAt gives a context these management and AMQP URLs.
func (r *twinRun) nameAt(context, urls, amqpURLs string) {
	r.contexts[context] = fmt.Sprintf("[contexts.%s]\nurls = [%q]\namqp_url = %q\n", context, urls, amqpURLs)
	if r.nodeCommand {
		r.contexts[context] += fmt.Sprintf("node_command = %q\n", labNodeCommand(r.t))
	}
	config := r.contexts["blue"] + r.contexts["green"]
	if r.trouble != nil {
		config = "current = \"blue\"\n" + config
	}
	r.w.Env = append(r.w.Env, "WARREN_CONFIG="+r.w.writeFile(testConfigFile, config))
}

func (r *twinRun) log(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf(format, args...))
}

func (r *twinRun) both(do func(*twinApp)) {
	do(r.untouched)
	do(r.acted)
}

// play takes the twins through the route, and returns how they differ.
func (r *twinRun) play() []string {
	r.send(r.backlog, "in")
	if !r.bulkIsLate {
		r.sendBulk()
	}
	if r.has(withByName) {
		r.send(6, "")
	}
	r.both((*twinApp).startConsumer)
	if r.route.play(r); r.trouble != nil {
		r.trouble.routeEnded()
	}

	r.both((*twinApp).stopConsumer)
	r.send(24, "in")
	if r.acted.late {
		r.send(4, "late")
	}
	differences := r.compare()
	// A queue that refuses publishes takes a few more than its limit, by chance.
	if len(differences) == 0 && r.has(withLimit) && !r.has(withAtLeastOnce, withPriorities) &&
		r.acted.also[twinQueue] == nil {
		r.burst()
		differences = r.compare()
	}
	if r.compared = r.untouched.view.deliveries(); r.compared == 0 {
		r.t.Fatal("no message reached an application, so nothing was compared")
	}
	return differences
}

func (r *twinRun) publish(exchange string, reaching bool, lane string) {
	m := r.next(exchange, reaching, lane)
	r.untouched.publish(m)
	if r.trouble != nil && r.trouble.running {
		r.trouble.publish(m)
	} else {
		r.acted.publish(m)
	}
}

func (r *twinRun) next(exchange string, reaching bool, lane string) twinMessage {
	r.sent++
	m := r.message(r.sent, exchange, reaching)
	if r.route.keepsOrder {
		lane = "all"
	}
	if lane != "" && r.route.kafka { // the manual promises order by key
		lane += " " + m.key
	}
	// Each type of queue has its own idea of priorities.
	if lane != "" && r.has(withPriorities) {
		lane += fmt.Sprint(" priority ", m.priority)
	}
	r.lanes[m.n] = lane
	return m
}

// sendBulk sends the scenario's bulk, unless it has done so.
func (r *twinRun) sendBulk() {
	if r.bulk == 0 || r.bulkFrom > 0 {
		return
	}
	r.batch, r.bulkFrom = r.batch+1, r.sent+1
	r.log("messages %d to %d go to the exchange \"in\"", r.sent+1, r.sent+r.bulk)
	messages := make([]twinMessage, r.bulk)
	for i := range messages {
		messages[i] = r.next("in", true, fmt.Sprint("batch ", r.batch))
	}
	r.both(func(a *twinApp) { a.publishAll(messages) })
}

// send publishes a batch that must keep its order, though a later batch may overtake it.
func (r *twinRun) send(count int, exchange string) { r.sendBatch(count, exchange, false) }

// burst is more than the length limit allows.
func (r *twinRun) burst() { r.sendBatch(twinLimit+10, "in", true) }

func (r *twinRun) sendBatch(count int, exchange string, reaching bool) {
	r.batch++
	r.log("messages %d to %d go to the exchange %q", r.sent+1, r.sent+count, exchange)
	for range count {
		r.publish(exchange, reaching, fmt.Sprint("batch ", r.batch))
	}
}

// sendUntil publishes while warren runs. How many messages that makes is chance, but both twins get the same.
func (r *twinRun) sendUntil(done <-chan struct{}) {
	pace, most := 50*time.Millisecond, 300
	if r.has(withLimit) { // half of the room that is left for them
		pace, most = 300*time.Millisecond, (twinLimit/4-r.sentLive)/2
	}
	ticker, first := time.NewTicker(pace), r.sent+1
	defer ticker.Stop()
	defer func() { r.log("messages %d to %d go to the exchange \"in\" during:", first, r.sent) }()
	for range most {
		select {
		case <-done:
			return
		case <-ticker.C:
			r.sentLive++
			r.publish("in", false, "")
		}
	}
}

// meanwhile is what applications do between two of the operator's commands, wherever they are.
func (r *twinRun) meanwhile() {
	if r.has(withLateTopology) && !r.acted.late {
		r.log("applications declare an exchange, a queue and bindings")
		r.both(func(a *twinApp) {
			buildLate(a.home, a.orders)
			a.late = true
		})
	}
	if r.has(withLimit) && r.has(withWorker) && r.acted.endConsumer != nil {
		r.burst()
	} else {
		r.send(8, "in")
	}
}

// stopConsumers leaves a backlog, also where they had kept up.
func (r *twinRun) stopConsumers() {
	if r.acted.endConsumer != nil {
		r.log("the consumers stop")
		r.both((*twinApp).stopConsumer)
		r.send(12, "in")
	}
}

// moveClients points the applications at another vhost or queue. The untouched twin's restart where they are.
func (r *twinRun) moveClients(v *testVhost, orders string) {
	r.log("applications move to %s of %s on %s", orders, v.Name, v.c.Name)
	r.both((*twinApp).disconnect)
	r.acted.home, r.acted.orders = v, orders
	r.both((*twinApp).startConsumer)
}

// mayRepeat is how many of a queue's messages may come twice.
func (r *twinRun) mayRepeat(queue string) int {
	if r.trouble == nil {
		return 0
	}
	return r.trouble.documentedRepeats(queue)
}

// compare has the applications read until their queues are empty and the twins agree, or until that is overdue.
func (r *twinRun) compare() (differences []string) {
	r.log("applications read their queues")
	for _, queue := range r.queues() {
		r.acted.view.mayRepeat[queue] = r.mayRepeat(queue)
	}
	seen, progress, settled := -1, time.Now(), 0
	eventually(r.t, "the queues to empty", func() error {
		wantEmpty, gotEmpty := r.untouched.readAll(), r.acted.readAll()
		if now := r.untouched.view.deliveries() + r.acted.view.deliveries(); now != seen {
			seen, progress, settled = now, time.Now(), 0
		}
		differences = twinDifferences(r.untouched.view, r.acted.view, r.lanes)
		if wantEmpty && gotEmpty && len(differences) == 0 {
			settled++
		}
		overdue := wantEmpty && time.Since(progress) > twinGrace
		if overdue && !gotEmpty {
			differences = append(differences, "orders: its messages do not expire")
		}
		if settled < 2 && !overdue {
			return fmt.Errorf("they are not empty: %s", strings.Join(differences, "\n"))
		}
		return nil
	})
	return differences
}
