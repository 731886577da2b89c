package e2e

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

const (
	twinSuccessor = "orders.v2"
	twinAside     = "orders.kept"
)

// twinRoute is one way in which warren moves messages, as the manual tells an operator to take it.
type twinRoute struct {
	name           string
	play           func(*twinRun)
	needs, without []twinFeature

	crosses     bool // to another cluster
	converts    bool // classic queues to quorum queues
	classicOnly bool
	redeclares  bool // so its consumers must stop
	wholeVhost  bool
	keepsOrder  bool // of all messages, and not only within a backlog
	replays     bool
	chooses     bool // some messages, and passes over the others
	files       bool // its messages pass through a file
	fences      bool
	failsOver   bool
	stamps      bool // its messages come by a copy link
	twoNodes    bool
	kafka       bool
}

var (
	moveToQueue   = &twinRoute{name: "move --to-queue", play: playMoveToQueue, keepsOrder: true}
	moveToVhost   = &twinRoute{name: "move --to-vhost", play: playMoveToVhost, keepsOrder: true}
	moveToCluster = &twinRoute{name: "move --to", play: playMoveToCluster, keepsOrder: true, crosses: true}
	renameQueue   = &twinRoute{name: "migrate queue --to-queue", play: playRename, converts: true}
	inPlace       = &twinRoute{name: "migrate queue --in-place", play: playInPlace, converts: true, classicOnly: true,
		redeclares: true}
	wholeVhost   = &twinRoute{name: "migrate vhost", play: playVhost, converts: true, wholeVhost: true}
	wholeCluster = &twinRoute{name: "migrate cluster", play: playCluster, converts: true, wholeVhost: true, crosses: true}
	moveClassic  = &twinRoute{name: "move-classic", play: playMoveClassic, classicOnly: true, redeclares: true,
		twoNodes: true}
	purgeAside = &twinRoute{name: "purge --aside", play: playPurge, without: []twinFeature{withWorker}}
	// An operator who binds a queue again changes a hash ring.
	deleteAside = &twinRoute{name: "delete-queue --aside", play: playDelete, redeclares: true,
		without: []twinFeature{withHash}}
	// The broker takes a message's TTL off when it dies, and its CC header if the queue has a dead-letter key.
	replay = &twinRoute{name: "replay", play: playReplay, replays: true, needs: []twinFeature{withDeadLetters},
		without: slices.Concat(twinDelays, twinConsumers, []twinFeature{withMessageTTL, withCC})}
	replayWhere = &twinRoute{name: "replay --where", play: playReplay, replays: true, chooses: true, needs: replay.needs,
		without: replay.without}
	drCopy = &twinRoute{name: "dr switchover", play: func(r *twinRun) { r.switchover("copy") }, crosses: true,
		converts: true, keepsOrder: true, fences: true}
	// The link would compete with a consumer.
	drMove = &twinRoute{name: "dr switchover, --mode move", play: func(r *twinRun) { r.switchover("move") }, crosses: true,
		converts: true, keepsOrder: true, fences: true,
		without: twinConsumers}
	drFailover = &twinRoute{name: "dr failover", play: func(r *twinRun) { r.failover("copy") }, crosses: true,
		converts: true, keepsOrder: true, fences: true, failsOver: true, stamps: true}
	drFailoverMove = &twinRoute{name: "dr failover, --mode move", play: func(r *twinRun) { r.failover("move") },
		crosses: true, converts: true, keepsOrder: true, fences: true, failsOver: true, without: twinConsumers}
	// The manual leaves delays and hashing to Kafka's clients.
	kafkaCut = &twinRoute{name: "kafka cut", play: playKafka, kafka: true,
		without: slices.Concat(twinDelays, []twinFeature{withHash, withLateTopology})}
	saveRestore = &twinRoute{name: "save --remove, restore", play: playSave, files: true,
		without: []twinFeature{withWorker}}
	// A copy would have to overtake a consumer.
	saveCopy = &twinRoute{name: "save, purge, restore", play: playCopy, files: true, keepsOrder: true,
		without: slices.Concat(twinConsumers, twinDelays)}
	deleteSave = &twinRoute{name: "delete-queue --save, restore", play: playDeleteSave, files: true, redeclares: true,
		without: []twinFeature{withHash}}
	noRoute = &twinRoute{name: "no route", play: (*twinRun).meanwhile, keepsOrder: true}

	// twinRota gives seed n the route n modulo its length.
	twinRota = []*twinRoute{
		moveToQueue, moveToVhost, moveToCluster, renameQueue, inPlace, wholeVhost, wholeCluster, purgeAside,
		deleteAside, replay,
		drCopy, renameQueue, inPlace, wholeVhost, wholeCluster, drMove, moveToCluster, replay, moveClassic, kafkaCut,
	}
	// twinFailoverRota does so from seed twinFailovers on, since a longer rota would give every seed another route.
	twinFailoverRota = []*twinRoute{drFailover, drFailover, drFailoverMove}
	twinFileRota     = []*twinRoute{saveRestore, saveCopy, deleteSave}
)

const twinFailovers, twinFiles, twinChoices = 1000, 2000, 3000

func twinRouteOf(seed int) *twinRoute {
	if seed >= twinChoices {
		return replayWhere
	}
	if seed >= twinFiles {
		return twinFileRota[seed%len(twinFileRota)]
	}
	if seed >= twinFailovers {
		return twinFailoverRota[seed%len(twinFailoverRota)]
	}
	return twinRota[seed%len(twinRota)]
}

// depth is how many messages are ready in these of the acted twin's queues.
func (r *twinRun) depth(queues ...string) (ready int) {
	for _, queue := range queues {
		p := r.acted.atHome(queue)
		ready += p.v.depth(p.name)
	}
	return ready
}

// destinationType is that of a queue which the operator declares.
func (r *twinRun) destinationType() string {
	if r.has(withPriorities) {
		return "classic"
	}
	return "quorum"
}

func playMoveToQueue(r *twinRun) {
	r.declareOrders(r.acted.home, twinSuccessor, r.destinationType())
	r.move(twinPlace{r.acted.home, twinSuccessor}, nil, nil)
}

func playMoveToVhost(r *twinRun) { r.moveAway(r.acted.home.c.newVhost(), nil, nil) }

func playMoveToCluster(r *twinRun) {
	r.name("blue", r.acted.home.c)
	v := r.otherCluster().newVhost()
	r.moveAway(v, []string{"--to", "green"}, []string{"--url", v.c.url(), "--to", "blue"})
}

func (r *twinRun) moveAway(v *testVhost, there, back []string) {
	r.build(r.watch(v), r.destinationType())
	if r.has(withDeadLetters) {
		r.acted.also["dead"] = []twinPlace{{v, "dead"}}
	}
	r.move(twinPlace{v, twinQueue}, there, back)
}

// move leaves the publishers where they are, so the queue is then read in both places.
func (r *twinRun) move(to twinPlace, there, back []string) {
	command := func(from, to twinPlace, flags []string) []string {
		return append([]string{"move", from.name, "--vhost", from.v.Name, "--to-vhost", to.v.Name, "--to-queue", to.name},
			flags...)
	}
	from := r.acted.atHome(twinQueue)
	if r.try(live, command(from, to, there)...) == nil {
		return
	}
	r.meanwhile()
	r.stopConsumers()
	if r.accounted() == 0 && r.try(quiet, command(from, to, there)...) == nil {
		// the consumers had left nothing, so nothing has changed yet
		return
	}
	r.finish(quiet, command(from, to, there)...)
	if left := r.depth(twinQueue); left > 0 {
		r.t.Fatalf("the move left %d messages", left)
	}
	moved := to.v.depth(to.name)
	r.requireArrived(moved, moved)
	if !r.goesBack {
		r.acted.also[twinQueue] = []twinPlace{to}
		return
	}
	r.finish(quiet, command(to, from, back)...)
	r.requireArrived(moved, moved)
}

// migrate takes a migration that has two sides to its retirement, or rolls it back. name is how later commands know it.
func (r *twinRun) migrate(to twinPlace, queues, begin, name []string) {
	from, backlog := r.acted.atHome(twinQueue), r.depth(queues...)
	if r.try(live, begin...) == nil {
		return
	}
	r.meanwhile()
	r.moveClients(to.v, to.name)
	r.finish(live, begin...)
	r.requireArrived(backlog, math.MaxInt)
	r.requireEmpty(from, queues)
	retire := slices.Concat([]string{"migrate", "retire", "--retention", "0s"}, name)
	if r.goesBack {
		rollback := append([]string{"migrate", "rollback"}, name...)
		backlog = r.depth(queues...)
		r.must(live, rollback...)
		r.moveClients(from.v, from.name)
		r.finish(live, rollback...)
		r.requireArrived(backlog, math.MaxInt)
		r.requireEmpty(to, queues)
		if r.route.crosses {
			return
		}
		retire = append(retire, "--new-side")
	}
	r.finish(live, retire...)
}

// requireEmpty is for the side that a migration has left. There, "orders" has the name that side gives.
func (r *twinRun) requireEmpty(side twinPlace, queues []string) {
	for _, queue := range queues {
		if queue == twinQueue {
			queue = side.name
		}
		if left := side.v.depth(queue); left > 0 {
			r.t.Errorf("warren is done, and %s of %s still holds %d messages", queue, side.v.Name, left)
		}
	}
}

func playRename(r *twinRun) {
	v := r.acted.home
	name := []string{"queue", twinQueue, "--vhost", v.Name}
	r.migrate(twinPlace{v, twinSuccessor}, []string{twinQueue},
		slices.Concat([]string{"migrate"}, name, []string{"--to-queue", twinSuccessor}), name)
}

func playVhost(r *twinRun) {
	old := r.acted.home
	next := r.watch(old.c.vhostNamed(uniqueName("new")))
	r.migrate(twinPlace{next, twinQueue}, r.queues(), []string{"migrate", "vhost", old.Name, next.Name},
		[]string{"vhost", old.Name})
}

func playCluster(r *twinRun) {
	next := r.watch(r.otherCluster().vhostNamed(r.acted.home.Name))
	name := []string{"cluster", "--vhost", next.Name, "--to", "green"}
	r.migrate(twinPlace{next, twinQueue}, r.queues(), append([]string{"migrate"}, name...), name)
}

// redeclare takes a route that ends with the queue under its own name.
func (r *twinRun) redeclare(there []string, back func(*twinResult) []string) {
	backlog, was := r.depth(twinQueue), r.acted.home.queue(twinQueue)
	result := r.try(live, there...)
	if result == nil {
		return
	}
	if now := r.acted.home.queue(twinQueue); now.Type == was.Type && now.Node == was.Node {
		r.t.Fatalf("the queue is still %s, on %s", now.Type, now.Node)
	}
	r.requireArrived(backlog, math.MaxInt)
	r.meanwhile()
	if r.goesBack {
		backlog = r.depth(twinQueue)
		r.finish(live, back(result)...)
		r.requireArrived(backlog, math.MaxInt)
	}
}

func playInPlace(r *twinRun) {
	name := []string{"queue", twinQueue, "--vhost", r.acted.home.Name, "--idle", "1s"}
	r.redeclare(slices.Concat([]string{"migrate"}, name, []string{"--in-place"}),
		func(*twinResult) []string { return append([]string{"migrate", "rollback"}, name...) })
}

func playMoveClassic(r *twinRun) {
	r.redeclare([]string{"move-classic", r.acted.home.queue(twinQueue).Node},
		func(result *twinResult) []string { return []string{"rollback", result.Run} })
}

func playPurge(r *twinRun) {
	backlog := r.depth(twinQueue)
	if r.try(live, "purge", twinQueue, "--vhost", r.acted.home.Name, "--aside", twinAside) != nil {
		r.takeBack(backlog)
	}
}

func playDelete(r *twinRun) {
	v, backlog := r.acted.home, r.depth(twinQueue)
	if r.try(quiet, "delete-queue", twinQueue, "--vhost", v.Name, "--aside", twinAside) == nil {
		return
	}
	r.both((*twinApp).stopConsumer)
	r.declareOrders(v, twinQueue, r.queueType)
	v.withChannel(r.bindOrders)
	r.takeBack(backlog)
}

func (r *twinRun) takeBack(backlog int) {
	v := r.acted.home
	r.meanwhile()
	if _, made := v.queues()[twinAside]; !made { // the backlog had expired; the twins would differ if it were lost
		return
	}
	kept := v.depth(twinAside)
	r.requireArrived(max(kept, backlog), kept)
	r.finish(live, "move", twinAside, "--vhost", v.Name, "--to-queue", twinQueue)
	r.requireArrived(kept, kept)
}

const twinFile = "orders.jsonl"

func playSave(r *twinRun) {
	backlog := r.depth(twinQueue)
	if r.try(live, "save", twinQueue, twinFile, "--vhost", r.acted.home.Name, "--remove") != nil {
		r.requireArrived(max(backlog, len(r.savedLines())), len(r.savedLines()))
		r.meanwhile()
		r.restore(live)
	}
}

// playCopy lets the copy stand in for the messages themselves, or else has the queue judged as the copy left it.
func playCopy(r *twinRun) {
	v := r.acted.home
	if r.try(quiet, "save", twinQueue, twinFile, "--vhost", v.Name) != nil && r.goesBack {
		v.withChannel(func(ch *amqp091.Channel) error {
			_, err := ch.QueuePurge(twinQueue, false)
			return err
		})
		r.restore(quiet)
	}
	r.meanwhile()
}

func playDeleteSave(r *twinRun) {
	v, backlog := r.acted.home, r.depth(twinQueue)
	if r.try(quiet, "delete-queue", twinQueue, "--vhost", v.Name, "--save", twinFile) == nil {
		return
	}
	r.requireArrived(backlog, backlog)
	r.both((*twinApp).stopConsumer)
	r.declareOrders(v, twinQueue, r.queueType)
	v.withChannel(r.bindOrders)
	r.meanwhile()
	r.restore(live)
}

// savedLines are the messages in the file. With none, there may be no file.
func (r *twinRun) savedLines() [][]byte {
	content, _ := os.ReadFile(filepath.Join(r.w.Home, twinFile))
	_, messages, _ := bytes.Cut(content, []byte("\n"))
	return slices.Collect(bytes.Lines(messages))
}

func (r *twinRun) restore(traffic twinTraffic) {
	if saved := len(r.savedLines()); saved > 0 {
		r.finish(traffic, "restore", twinFile, "--vhost", r.acted.home.Name, "--to-queue", twinQueue)
		r.requireArrived(saved, saved)
	}
}

// playReplay has a bad release reject all that two queues hold. After the replay it must be as if that had not
// happened.
func playReplay(r *twinRun) {
	v, rejected := r.acted.home, map[string]int{}
	for _, queue := range []string{twinQueue, "audit"} {
		rejected[queue] = twinPlace{v, queue}.takeAll(func(d amqp091.Delivery) error { return d.Reject(false) })
	}
	all, command := rejected[twinQueue]+rejected["audit"], []string{"replay", "dead", "--vhost", v.Name}
	v.awaitDepth("dead", all)
	first, where := all, []string{}
	if r.route.chooses { // those of "audit" are behind all the others
		origin := map[bool]string{false: twinQueue, true: "audit"}[r.goesBack]
		first, where = rejected[origin], []string{"--where", fmt.Sprintf("origin == %q", origin)}
	}
	if r.try(live, slices.Concat(command, where)...) != nil {
		r.requireArrived(first, first)
		r.meanwhile()
		if left := v.depth("dead"); left < all-first || left > all-first+r.mayRepeat("dead") {
			r.t.Errorf("%d dead letters are left, and %d were not chosen", left, all-first)
		} else if left > 0 {
			r.finish(live, command...)
			r.requireArrived(left, left)
		}
		return
	}
	// With no replay, the untouched twin must suffer the same release. It has had newer messages since.
	for _, queue := range []string{twinQueue, "audit"} {
		r.both(func(a *twinApp) { a.atHome(queue).takeAll(func(d amqp091.Delivery) error { return d.Reject(false) }) })
	}
}

// playKafka always rolls back, since only then can the same applications read both twins.
func playKafka(r *twinRun) {
	kafka := func(args ...string) []string {
		return slices.Concat([]string{"kafka"}, args,
			[]string{"--vhost", r.acted.home.Name, "--brokers", r.kafka.Address()})
	}
	if r.try(quiet, kafka("apply", "in")...) == nil || r.try(live, kafka("bridge", "in", "--once")...) == nil {
		return
	}
	r.meanwhile()
	r.stopConsumers()
	r.must(quiet, kafka("bridge", "in", "--once")...)
	// What is published during a cut or a rollback may come twice, as the manual says.
	r.must(quiet, kafka("cut", twinQueue, "--move-backlog")...)
	r.sendBulk()
	if r.sendBatch(16, "in", true); r.depth(twinQueue) > 0 {
		r.t.Fatal("the queue holds messages after its cut")
	}
	r.must(quiet, kafka("bridge", "in", "--once")...)
	r.finish(quiet, kafka("rollback", "in")...)
}
