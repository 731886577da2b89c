package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/text"
)

// A seed loses a primary whose consumers misbehave, and fails over. The test's own consumers know what was processed,
// and the wire what had crossed. All that had crossed and was not processed must be delivered.

// These seeds need one node beside the shared ones: 4.2.5 with its clock behind, as primary and as standby.
func TestDRFailoverSkipsOnlyWhatWasProcessed(t *testing.T) {
	t.Parallel()
	playLosses(t, []int{3, 551})
}

func playLosses(t *testing.T, seeds []int) {
	if runtime.GOOS != "linux" {
		t.Skip("the lab shifts clocks only on Linux")
	}
	var mu sync.Mutex
	var total lossCounts
	t.Cleanup(func() { t.Logf("in all: %+v", total) })
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := &lossRun{lossScenario: newLossScenario(seed), t: t, began: time.Now()}
			defer func() {
				if t.Logf("%s\n%+v", r.lossScenario, r.counts); t.Failed() {
					t.Logf("%s\nto repeat it: WARREN_DR_SEEDS=%d go test -tags long ./ops/internal/e2e -run "+
						"TestDRFailoverOnManySeeds", strings.Join(r.story, "\n"), seed)
				}
				mu.Lock()
				defer mu.Unlock()
				total.add(r.counts)
			}()
			r.setUp()
			r.play()
		})
	}
}

// lossCounts are of messages that had crossed.
type lossCounts struct{ unprocessed, lost, skipped, repeated int }

func (c *lossCounts) add(more lossCounts) {
	*c = lossCounts{c.unprocessed + more.unprocessed, c.lost + more.lost, c.skipped + more.skipped,
		c.repeated + more.repeated}
}

type lossRun struct {
	*lossScenario
	t    *testing.T
	dice *rand.Rand
	pair *drPair
	// w reaches the primary only by ways that lose can cut.
	w          *testWarren
	management []*testProxy
	wire       *drWire
	watch      *warrenProcess
	workers    []*lossWorker
	// proven has the messages that warren has said it would skip.
	proven map[int]bool

	began  time.Time
	story  []string
	counts lossCounts
}

func (r *lossRun) log(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf("%5.1fs ", time.Since(r.began).Seconds())+fmt.Sprintf(format, args...))
}

// clocksChecked has the clusters whose clocks have been read.
var clocksChecked sync.Map

func (s lossSite) cluster(t testing.TB, own bool, unshifted func(testing.TB, string) *testCluster) (c *testCluster) {
	role := "clocks"
	for _, shift := range s.clocks {
		role += strings.NewReplacer("+", "p", "-", "m").Replace(fmt.Sprintf("%+.0f", shift.Hours()))
	}
	spec := standingSpec(role, s.version, len(s.clocks))
	switch spec.ClockShifts = s.clocks; {
	case own:
		c = ownCluster(t, lab.Spec{Version: s.version, ClockShifts: s.clocks})
	case slices.Equal(s.clocks, []time.Duration{0}):
		return unshifted(t, s.version)
	default:
		c = shareSpec(t, spec)
	}
	if _, checked := clocksChecked.LoadOrStore(c.Name, true); !checked {
		for i, n := range c.Nodes {
			requireClock(c, n, s.clocks[i])
		}
	}
	return c
}

// requireClock reads both clocks that the broker uses.
func requireClock(c *testCluster, n *lab.Node, shift time.Duration) {
	earliest := time.Now().Add(shift).Unix() - 1
	said := c.tool(n, "rabbitmqctl", "eval", "{os:system_time(second), erlang:system_time(second)}.")
	var ofOS, ofErlang int64
	_, err := fmt.Sscanf(said, "{%d,%d}", &ofOS, &ofErlang)
	if err != nil || min(ofOS, ofErlang) < earliest || max(ofOS, ofErlang) > time.Now().Add(shift).Unix()+1 {
		c.t.Fatalf("the clocks of %s read %s, and should be shifted by %s to %d", n.Name, said, shift, earliest)
	}
}

func (r *lossRun) setUp() {
	r.dice, r.proven = rand.New(rand.NewPCG(uint64(r.seed), 16)), map[int]bool{}
	a, b := r.primary.cluster(r.t, r.killed, sharedCluster), r.standby.cluster(r.t, false, secondCluster)
	r.pair, r.w = newDRPair(r.t, a, b), newWarren(r.t)
	drForgetWatcher(r.pair.a, r.pair.b)
	r.wire = newDRWire(r.t, hostOf(r.t, r.pair.a.amqpURL()))
	var urls []string
	for _, n := range a.Nodes {
		r.management = append(r.management, newProxy(r.t, n.URL()))
		urls = append(urls, fmt.Sprintf("%q", r.management[len(urls)].URL))
	}
	config := fmt.Sprintf("[contexts.b]\nurl = %q\n[contexts.a]\nurls = [%s]", b.url(), strings.Join(urls, ", "))
	if r.nodeCommand {
		unlessCut := shellquote.Join("sh", "-c", `test ! -e "$0" && exec "$@"`, r.cutFile())
		config += fmt.Sprintf("\nnode_command = %q", unlessCut+" "+labNodeCommand(r.t))
	}
	r.w.addConfig(config)
	r.w = r.w.with("--primary", "a", "--standby", "b", "--vhost", r.pair.a.Name)

	protect := []string{"dr", "protect", "--link-address", r.wire.Address, "--yes"}
	for i, q := range r.queues {
		w := newLossWorker(r.pair.a, q, i*lossSpan, rand.New(rand.NewPCG(uint64(r.seed), uint64(100+i))))
		if r.lowBound {
			w.room = lossBound / 2
		}
		r.workers, protect = append(r.workers, w), append(protect, q.name)
	}
	if r.lowBound {
		protect = append(protect, "--max-length", fmt.Sprint(lossBound))
	}
	r.w.ok(protect...)
	for _, w := range r.workers {
		w.connect(asUser(drawOne(r.dice, r.pair.a.amqpURLs()...), r.pair.user, r.pair.password))
	}
}

func (r *lossRun) cutFile() string { return filepath.Join(r.w.Home, "cut") }

func (r *lossRun) play() {
	if r.watcher != watcherAbsent {
		r.startWatcher()
		defer func() { r.log("the watcher said:\n%s", r.watch.output()) }()
	}
	steady, troubled := r.workers[:1], r.workers[1:]
	for r.round(r.workers, 10); r.lowBound && len(steady[0].sent) < lossBound; {
		r.round(r.workers, lossBound/4)
	}
	r.awaitSkipped(r.workers, nil)

	r.log("the troubles begin")
	for round := range lossRounds {
		for _, w := range r.workers {
			w.misbehave(round)
		}
		if slices.Contains(r.moves, round) {
			r.moveLeaders()
		}
		if r.round(r.workers, 3); slices.Contains(r.kills, round) {
			r.killWatcher()
		}
	}
	// A watcher that knows the present of one queue has had its chance to be wrong about the others.
	r.awaitSkipped(steady, troubled)
	for range r.dice.IntN(12) {
		r.round(r.workers, 3)
	}
	r.lose()
	r.log("%s", r.w.ok(slices.Concat([]string{"dr", "failover", "--yes"}, r.replay)...))
	if !r.pair.admits(r.pair.b) {
		r.t.Fatal("the standby is still fenced")
	}
	r.judge()
}

// round sends some workers' queues up to so many messages, and has every consumer work.
func (r *lossRun) round(sending []*lossWorker, most int) {
	pace := time.After(300 * time.Millisecond)
	for _, w := range sending {
		w.publish(most - r.dice.IntN(most/2+1))
	}
	for range 2 {
		for _, w := range r.workers {
			w.work()
		}
	}
	<-pace
}

func (r *lossRun) startWatcher() {
	keep := "2s"
	if r.replay != nil {
		keep = "2h"
	}
	r.watch = r.w.start("dr", "watch", "--interval", r.interval, "--keep", keep)
}

func (r *lossRun) killWatcher() {
	killed := r.watch.kill()
	if r.log("the watcher is killed, having said:\n%s", r.watch.output()); killed.Code != -1 {
		r.t.Fatalf("the watcher had ended by itself: %s", killed)
	}
	if r.watcher == watcherRestarted {
		r.startWatcher()
	}
}

// moveLeaders gives each quorum queue, and each tap, to another node and so to another clock.
func (r *lossRun) moveLeaders() {
	c, queues := r.pair.a.c, r.pair.a.queues()
	var moves []string
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		if q := queues[name]; q.Type == "quorum" {
			others := slices.DeleteFunc(q.Members, func(node string) bool { return node == q.Leader })
			moves = append(moves, fmt.Sprintf(`{<<"%s">>, '%s'}`, name, drawOne(r.dice, others...)))
		}
	}
	said := c.eval(fmt.Sprintf(`[rabbit_quorum_queue:transfer_leadership(Q, To) || {Name, To} <- [%s], `+
		`{ok, Q} <- [rabbit_amqqueue:lookup(rabbit_misc:r(%s, queue, Name))]].`,
		strings.Join(moves, ", "), text.ErlangBinary(r.pair.a.Name)))
	if r.log("leaders move: %v: %s", moves, said); !strings.Contains(said, "{migrated") {
		r.t.Fatalf("no leader moved: %s", said)
	}
}

// awaitSkipped sends the quiet workers nothing, until all of theirs is processed and has crossed. If a watcher runs,
// it then waits until warren would replay none of that.
func (r *lossRun) awaitSkipped(quiet, sending []*lossWorker) {
	watched := r.watch != nil && (r.watcher != watcherDies || sending == nil)
	noError(r.t, retryUntil(2*waitLimit, func() error {
		for range 3 {
			r.round(sending, 2)
		}
		crossed := r.wire.crossed()
		for _, w := range quiet {
			if i := slices.IndexFunc(w.sent, func(n int) bool { return !crossed[n] || !w.processed[n] }); i >= 0 {
				return fmt.Errorf("message %d of %s has not crossed, or is not processed", w.sent[i], w.name)
			}
		}
		if !watched {
			return nil
		}
		return r.checkSkipped(quiet)
	}))
	if r.log("%d queues are quiet; watched: %v", len(quiet), watched); watched {
		for _, w := range quiet {
			for _, n := range w.sent {
				r.proven[n] = true
			}
		}
	}
}

func (r *lossRun) checkSkipped(quiet []*lossWorker) error {
	status := drReadStatus(r.w)
	for _, w := range quiet {
		if l := status.link(w.name); l.ProcessedBy == "" || l.WouldReplay == nil || *l.WouldReplay > 0 {
			return fmt.Errorf("status would replay messages of %s: %s", w.name, status)
		}
	}
	// Status rests on statistics, which may not have counted the copies yet.
	for name := range r.pair.b.queues() {
		ofQuiet := func(w *lossWorker) bool { return name == w.name || name == "warren.dr.held."+w.name }
		if slices.ContainsFunc(quiet, ofQuiet) && r.pair.b.depth(name) > 0 {
			return errors.New("the standby still has processed copies in " + name)
		}
	}
	return nil
}

// lose ends the primary for the standby and for warren, while messages are on their way.
func (r *lossRun) lose() {
	for _, w := range r.workers {
		w.publish(5)
	}
	<-time.After(time.Duration(r.dice.IntN(30)) * time.Millisecond)
	if r.killed {
		r.pair.a.c.kill(r.pair.a.c.Nodes...)
	}
	r.wire.cut()
	for _, proxy := range r.management {
		proxy.cut()
	}
	noError(r.t, os.WriteFile(r.cutFile(), nil, 0o600))
	r.log("the primary is lost")
	for _, w := range r.workers {
		drAwaitShovel(r.pair.b, "warren.dr.link."+w.name, false)
	}
}

func (r *lossRun) judge() {
	crossed := r.wire.crossed()
	for _, w := range r.workers {
		delivered := map[int]bool{}
		for _, n := range numbersOf(r.t, r.pair.b.consumeAll(w.name)) {
			if delivered[n] = true; w.confirms[n] == nil {
				r.t.Errorf("%s has message %d of another queue", w.name, n)
			}
		}
		var lost, notReplayed, notSkipped []int
		unprocessed := 0
		for _, n := range w.sent {
			switch {
			case !crossed[n]:
			case !w.processed[n] && !w.confirms[n].Acked():
			case !w.processed[n]:
				if unprocessed++; !delivered[n] {
					lost = append(lost, n)
				}
			case delivered[n]:
				if r.counts.repeated++; r.proven[n] && r.replay == nil {
					notSkipped = append(notSkipped, n)
				}
			default:
				if r.counts.skipped++; r.replay != nil || r.watcher == watcherAbsent && !r.lowBound {
					notReplayed = append(notReplayed, n)
				}
			}
		}
		r.counts.add(lossCounts{unprocessed: unprocessed, lost: len(lost)})
		for what, numbers := range map[string][]int{
			"LOST, though unprocessed and across":      lost,
			"missing, though all were to be replayed":  notReplayed,
			"replayed, though status had them skipped": notSkipped,
		} {
			if len(numbers) > 0 {
				r.t.Errorf("%s: %d messages are %s: %v", w.name, len(numbers), what, numbers[:min(len(numbers), 20)])
			}
		}
		if w.trouble != troubleNone && unprocessed == 0 {
			r.t.Errorf("%s had no unprocessed message across, so it proves nothing", w.name)
		}
	}
}
