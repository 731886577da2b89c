package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// twinGrace is how long dead letters and statistics may trail before twins that differ are taken to differ for good.
const twinGrace = 15 * time.Second

// twinRun is one seed: two twins with the same traffic, and the operator of one of them.
type twinRun struct {
	*twinScenario
	t                testing.TB
	site             *twinSite
	untouched, acted *twinApp
	// vhosts are those in which warren may act.
	vhosts []*testVhost

	sent, sentLive, batch int
	// lanes name, for each message, those with which it must keep its order.
	lanes map[int]string

	w        *testWarren
	accepted []string
	arrived  int
	story    []string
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
func (s *twinScenario) mixed() bool { return s.has(withHash, withAMQP10, withMQTT) || s.route.twoNodes }

func newTwinRun(t testing.TB, s *twinScenario, site *twinSite) *twinRun {
	r := &twinRun{twinScenario: s, t: t, site: site, lanes: map[int]string{}}
	r.overcome = map[string]bool{}
	c := sharedCluster
	if s.mixed() {
		c = mixedCluster
	}
	r.untouched = newTwinApp(s, c(t, s.from).newVhost())
	source := r.untouched.home.c
	if s.route.twoNodes {
		source = site.takeTwoNodes(t, s.from)
	}
	r.acted = newTwinApp(s, r.watch(source.newVhost()))
	if r.w = source.warren(); s.nodeCommand {
		r.w = r.w.withNodeCommand()
	}
	return r
}

// watch notes a vhost in which warren may act.
func (r *twinRun) watch(v *testVhost) *testVhost {
	migrateForget(v)
	r.vhosts = append(r.vhosts, v)
	return v
}

// otherCluster is known to warren as "green".
func (r *twinRun) otherCluster() *testCluster {
	second := secondCluster
	if r.mixed() {
		second = secondMixedCluster
	}
	c := second(r.t, r.to)
	r.name("green", c)
	return c
}

func (r *twinRun) name(context string, c *testCluster) { r.nameAt(context, c.url()) }

func (r *twinRun) nameAt(context, url string) {
	if r.w.addConfig(fmt.Sprintf("[contexts.%s]\nurls = [%q]", context, url)); r.nodeCommand {
		r.w.addConfig(fmt.Sprintf("node_command = %q", labNodeCommand(r.t)))
	}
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
	if r.has(withByName) {
		r.send(6, "")
	}
	r.both((*twinApp).startConsumer)
	r.route.play(r)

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
	r.both(func(a *twinApp) { a.publish(m) })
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

// compare has the applications read until their queues are empty and the twins agree, or until that is overdue.
func (r *twinRun) compare() (differences []string) {
	r.log("applications read their queues")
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
