package e2e

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/text"
)

// twinPair is the acted twin's vhost on two clusters, which warren knows as "blue" and "green".
type twinPair struct {
	*twinRun
	primary, standby *testVhost
	mode             string
	// protectFlags are those of each `dr protect`.
	protectFlags []string
}

// newPair gives the applications a user of their own on both clusters, since a fence needs one.
func (r *twinRun) newPair(mode string) *twinPair {
	primary := r.acted.home
	standby := r.watch(r.otherCluster().newVhostNamed(primary.Name))
	r.acted.disconnect()
	r.acted.user, r.acted.password = primary.newUser("")
	standby.c.removeAtEnd(apiPath("users", r.acted.user))
	standby.c.put(apiPath("users", r.acted.user), object{"password": r.acted.password, "tags": ""})
	standby.permit(r.acted.user)
	for _, v := range r.vhosts {
		v.c.removeAtEnd(apiPath("global-parameters", "warren.dr-fence."+r.acted.user))
		r.t.Cleanup(func() { drRemoveLinkUsers(v) })
	}
	r.moveClients(primary, twinQueue)
	r.send(6, "in")
	return &twinPair{twinRun: r, primary: primary, standby: standby, mode: mode}
}

func (p *twinPair) names() []string {
	return []string{"--primary", "blue", "--standby", "green", "--vhost", p.primary.Name}
}

func (p *twinPair) dr(args ...string) []string { return slices.Concat([]string{"dr"}, args, p.names()) }

func (p *twinPair) protected() []string {
	if p.acted.late {
		return append(p.queues(), "late")
	}
	return p.queues()
}

func (p *twinPair) protect() []string {
	return p.dr(slices.Concat([]string{"protect", "--mode", p.mode}, p.protectFlags, p.protected())...)
}

func (p *twinPair) switchTo(v *testVhost) bool {
	if p.has(withWorker) { // the fence could cut off an acknowledgement, and the message would rightly come again
		p.stopConsumers()
	}
	backlog := p.depth(p.queues()...)
	if p.try(quiet, p.dr("switchover")...) == nil {
		return false
	}
	if p.mode == "copy" { // otherwise the link takes the backlog
		p.requireArrived(backlog, math.MaxInt)
	}
	p.moveClients(v, twinQueue)
	return true
}

func (r *twinRun) switchover(mode string) {
	p := r.newPair(mode)
	r.name("blue", p.primary.c)
	if r.try(live, p.protect()...) == nil {
		return
	}
	if r.meanwhile(); r.acted.late {
		r.must(live, p.protect()...)
	}
	if p.switchTo(p.standby) && r.goesBack {
		r.must(live, p.dr("failback", "--mode", mode)...)
		p.switchTo(p.primary)
	}
}

// failover cuts the primary off once its links are idle, since what is in flight may be lost.
func (r *twinRun) failover(mode string) {
	p := r.newPair(mode)
	management, link := newProxy(r.t, p.primary.c.url()), newProxy(r.t, p.primary.amqpURL())
	r.nameAt("blue", management.URL, "")
	if p.protectFlags = []string{"--link-address", hostOf(r.t, link.URL)}; r.watcher {
		p.protectFlags = append(p.protectFlags, "--queue-pattern", "^(orders|late)$")
	}
	if r.try(live, p.protect()...) == nil {
		return
	}
	uncopied := numbersUpTo(r.sent)
	r.sendBulk()
	if r.watcher {
		drForgetWatcher(p.primary, p.standby)
		watcher := r.w.start(p.dr("watch", "--interval", "2s")...)
		defer func() { r.log("the watcher said:\n%s", watcher.kill().Stdout) }()
	}
	r.meanwhile()
	p.followLateTopology()
	var skipped twinCopies
	switch {
	case mode == "move":
	case r.catchesUp:
		skipped, uncopied = p.catchUp(), nil
	case r.has(withByName):
		uncopied = append(uncopied, r.sent+1, r.sent+2)
		r.send(2, "")
	}
	if r.send(8, "in"); r.acted.late {
		r.send(4, "late")
	}
	if r.has(withWorker) { // it must be known what was processed
		r.stopConsumers()
	}
	p.awaitIdleLinks()
	if mode == "copy" {
		p.allowMissing(uncopied)
	}

	management.cut()
	link.cut()
	for _, queue := range p.protected() {
		drAwaitShovel(p.standby, "warren.dr.link."+queue, false)
	}
	r.must(quiet, p.dr("failover")...)
	if r.both((*twinApp).disconnect); mode == "copy" {
		p.allowRepeats(skipped)
	}
	r.moveClients(p.standby, twinQueue)
	p.requireAgreement()

	management.restore()
	r.both((*twinApp).startConsumer)
	r.must(live, p.dr("failback", "--mode", mode)...)
	if clear(r.arrived); r.goesBack {
		p.switchTo(p.primary)
	} else if mode == "move" { // the applications can read nothing while a link takes it away
		r.must(quiet, p.dr("unprotect")...)
	}
}

// followLateTopology leaves that to the watcher, if there is one.
func (p *twinPair) followLateTopology() {
	switch {
	case !p.acted.late:
	case !p.watcher:
		p.must(live, p.protect()...)
	default:
		p.awaitStatus("the watcher to follow the topology", func(s drStatus) bool {
			return s.link("late").Queue != "" && !s.has("drift", "tap-short", "link-down", "unprotected")
		})
	}
}

func (p *twinPair) awaitStatus(what string, holds func(drStatus) bool) {
	eventually(p.t, what, func() error {
		if s := drReadStatus(p.w, p.names()...); !holds(s) {
			return errors.New(s.String())
		}
		return nil
	})
}

// requireAgreement has the applications work off their queues.
func (p *twinPair) requireAgreement() {
	p.both((*twinApp).stopConsumer)
	if differences := p.compare(); len(differences) > 0 {
		p.t.Fatalf("the twins differ:\n%s", strings.Join(differences[:min(len(differences), 12)], "\n"))
	}
}

// catchUp works off what the standby lacks, after which it must be ready. It returns what must not be repeated.
func (p *twinPair) catchUp() (skipped twinCopies) {
	p.requireAgreement()
	p.awaitIdleLinks()
	p.awaitStatus("the standby to be ready", func(s drStatus) bool {
		replays := func(l drStatusLink) bool { return l.WouldReplay == nil || *l.WouldReplay > 0 }
		return s.printed.Code == 0 && !(p.watcher && slices.ContainsFunc(s.Links, replays))
	})
	if p.watcher {
		skipped = p.acted.processed()
	}
	p.both((*twinApp).startConsumer)
	return skipped
}

// awaitIdleLinks asks the queues themselves, since neither the statistics nor AMQP count what a link has in flight.
func (p *twinPair) awaitIdleLinks() {
	sources := p.protected()
	if p.mode == "copy" {
		sources = mapSlice(sources, func(queue string) string { return "warren.dr.tap." + queue })
		if p.has(twinDelays...) { // its dead letters are yet to reach a tap
			sources = slices.Insert(sources, 0, twinQueue)
		}
	}
	count := fmt.Sprintf(`lists:sum([case amqqueue:get_pid(Q) of
		Pid when is_pid(Pid) -> proplists:get_value(messages, rabbit_amqqueue:info(Q, [messages]));
		Id -> {ok, {_, N}, _} = ra:leader_query(Id, fun rabbit_fifo:query_messages_total/1), N
		end || Name <- [%s], {ok, Q} <- [rabbit_amqqueue:lookup(rabbit_misc:r(%s, queue, Name))]]).`,
		strings.Join(mapSlice(sources, text.ErlangBinary), ", "), text.ErlangBinary(p.primary.Name))
	eventually(p.t, "the links to be idle", func() error {
		if left := strings.TrimSpace(p.primary.c.eval(count)); left != "0" {
			return fmt.Errorf("%s messages are left", left)
		}
		return nil
	})
}

// allowMissing lets messages that no tap has seen be lost, from the queues for which status says so by its exit 3.
func (p *twinPair) allowMissing(uncopied []int) {
	s := drReadStatus(p.w, p.names()...)
	if p.log("before the failover: %s", s); s.printed.Code != 3 {
		return
	}
	for _, l := range s.Links {
		if l.Missing == nil || *l.Missing > 0 {
			p.acted.view.mayLack[l.Queue] = uncopied
			if l.Queue == twinQueue { // they would have died there
				p.acted.view.mayLack["dead"] = uncopied
			}
		}
	}
}

// allowRepeats lets what was processed come once more, unless status has said that it would be skipped.
func (p *twinPair) allowRepeats(skipped twinCopies) {
	repeats := p.acted.processed()
	if p.has(twinDelays...) { // the queue has processed them itself, and each dies again
		for _, n := range numbersUpTo(p.sent) {
			repeats[twinCopy{"dead", n}]++
		}
	}
	for processed := range skipped {
		delete(repeats, processed)
	}
	p.acted.repeats = repeats
}
