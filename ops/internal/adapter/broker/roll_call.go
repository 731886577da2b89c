package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// PartAnswers has a Reading only in a Snapshot that was read beside a silent node. Its error names the node.
const PartAnswers cluster.Part = "answers of all nodes"

const (
	// brokerPatience is how long a node waits for another to say that it runs.
	brokerPatience = 10 * time.Second
	// urlPatience is how long a URL may take before that is told. A port-forward may have to start first.
	urlPatience = 3 * time.Second
)

// silence is the error of a read that nodes hold up, which neither answer nor are given up by their cluster.
type silence struct {
	silent []string
	// nodes and overview are as the roll call read them, without figures.
	nodes    []cluster.Node
	overview cluster.Overview
}

func (s *silence) Error() string { return doNotAnswer(s.silent) + ", and may be frozen or cut off" }

func doNotAnswer(names []string) string {
	return text.List(names, 4) + text.Agree(len(names), " does", " do") + " not answer"
}

// mark counts the silent nodes as down, which Khepri does by now, and Mnesia only after a minute.
func (s *silence) mark(snapshot *cluster.Snapshot) {
	snapshot.Readings[PartAnswers] = cluster.Reading{Error: s.Error()}
	snapshot.Nodes = slices.Clone(snapshot.Nodes)
	for i, node := range snapshot.Nodes {
		snapshot.Nodes[i].Running = node.Running && !slices.Contains(s.silent, node.Name)
	}
}

// rollCall finds out why attended reads of one cluster are slow. It asks only what costs the same on any cluster.
type rollCall struct {
	api        *api
	attendance *attendance

	mu    sync.Mutex
	reads map[*pendingRead]bool
	// next is the earliest time for another call, unless one is under way.
	underWay bool
	next     time.Time
	// undecided is set while a node may turn out to be silent, and is closed then.
	undecided chan struct{}
	silence   *silence
	// lost has the error of each URL that could not be reached in the last call.
	lost map[*endpoint]error
	// moved is set once a URL has been left. That happens once, so that slow nodes do not pass a read around.
	moved bool
}

func (r *rollCall) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.underWay || time.Now().Before(r.next) {
		return
	}
	r.underWay = true
	go func() {
		if r.callURLs() && len(r.api.knownNodes()) != 1 {
			r.callNodes()
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.underWay, r.next, r.silence = false, time.Now().Add(suspectAfter), nil
	}()
}

// callURLs reports whether any URL answers. By then the one in use has answered or failed, or has been left.
func (r *rollCall) callURLs() bool {
	if _, err := r.api.access.Secret.Value(); err != nil { // a command may give it, which is not the cluster's delay
		return false
	}
	all := r.api.inOrder()
	settled, answering := make(chan struct{}), make(chan *endpoint, len(all))
	var calls sync.WaitGroup
	for i, at := range all {
		calls.Go(func() {
			late := time.AfterFunc(urlPatience, func() { r.attendance.say(doNotAnswer([]string{at.url.String()})) })
			err := r.api.probe(at)
			late.Stop()
			if r.noteURL(at, err); i == 0 {
				close(settled)
			}
			if err == nil {
				answering <- at
			}
		})
	}
	go func() { calls.Wait(); close(answering) }()
	first, answered := <-answering
	if answered {
		select {
		case <-settled:
		case <-time.After(lead):
			r.move(all[0], first)
		}
	}
	return answered
}

func (r *rollCall) noteURL(at *endpoint, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.lost, at); errors.Is(err, ErrUnreachable) && len(r.api.all()) > 1 {
		r.lost[at] = err
	}
}

func (r *rollCall) move(from, to *endpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.moved {
		return
	}
	r.moved = true
	r.api.use(to)
	for read := range r.reads {
		if read.movable && read.at == from {
			read.abandon(text.Fail(ErrUnreachable, "%s", doNotAnswer([]string{from.url.String()})))
		}
	}
}

// callNodes returns when no node is silent, or no longer. It takes two witnesses to call one so: the broker has
// waited out its own patience, and a question that goes to that node alone is open while others have been answered.
func (r *rollCall) callNodes() {
	ctx, dismiss := context.WithTimeout(r.attendance.ctx, readLimit)
	defer dismiss()
	began := time.Now()
	overview := begin(func() (cluster.Overview, error) {
		overview, err := r.api.overview(ctx, lightOverview)
		if time.Since(began) < brokerPatience-lead {
			dismiss()
		}
		return overview, err
	})
	listing := begin(func() ([]cluster.Node, error) { return r.api.listNodes(ctx, lightNodes) })
	if !sleep(ctx, suspectAfter) {
		return
	}
	decide := r.suspect()
	defer decide(nil)

	names := r.api.knownNodes()
	if names == nil {
		if _, err := listing(); err != nil {
			return
		}
		names = r.api.knownNodes()
	}
	asked, missing := time.Now(), r.askEach(ctx, names)
	// Unless one has answered, it is the way to all of them that is slow.
	silent := func() []string {
		if open := missing(); len(open) < len(names) && ctx.Err() == nil {
			return open
		}
		return nil
	}
	if sleep(ctx, lead) && len(silent()) > 0 {
		r.attendance.say(doNotAnswer(silent()))
	}
	nodes, unlisted := listing()
	about, unread := overview()
	sleep(ctx, time.Until(began.Add(brokerPatience+lead))) // by then, what waits only once for a node has come
	// One that is listed as running may only be busy, and gets longer.
	busy := func(n cluster.Node) bool { return n.Running && slices.Contains(missing(), n.Name) }
	for slices.ContainsFunc(nodes, busy) && time.Since(asked) < probeLimit && sleep(ctx, lead/10) {
	}
	if found := silent(); unlisted == nil && unread == nil && len(found) > 0 {
		decide(&silence{found, nodes, about})
		for len(missing()) >= len(found) && sleep(ctx, lead/10) {
		}
	}
}

// begin starts a read, whose outcome the result waits for.
func begin[T any](read func() (T, error)) func() (T, error) {
	outcome := sync.OnceValues(read)
	go func() { _, _ = outcome() }()
	return outcome
}

// suspect makes readers wait for the outcome, which is the first that decide is given.
func (r *rollCall) suspect() (decide func(*silence)) {
	r.attendance.say("the cluster is slow to answer, so each of its nodes is being asked")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.undecided = make(chan struct{})
	return func(found *silence) {
		if found != nil {
			r.attendance.say(doNotAnswer(found.silent))
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.undecided == nil {
			return
		}
		close(r.undecided)
		r.undecided, r.silence = nil, found
		for read := range r.reads {
			r.endIfHeldUp(read)
		}
	}
}

// endIfHeldUp ends a read that would only wait for a silent node again. The caller holds mu.
func (r *rollCall) endIfHeldUp(read *pendingRead) {
	switch {
	case r.silence == nil:
	case r.lost[read.at] != nil:
		read.abandon(r.lost[read.at])
	case read.hangs:
		read.abandon(r.silence)
	}
}

// askEach puts a question to each node through the one in use. Its memory is the one thing that the broker
// fetches from a single node, on every release. One that is down counts as an answer, since that is known at once.
func (r *rollCall) askEach(ctx context.Context, names []string) (missing func() []string) {
	var answered sync.Map
	for _, name := range names {
		go func() {
			_ = r.api.read(ctx, Path("nodes", name, "memory")+"?disable_stats=true", readLimit, skipBody)
			answered.Store(name, true)
		}()
	}
	return func() []string {
		return slice.Filter(names, func(name string) bool { _, ok := answered.Load(name); return !ok })
	}
}

// silenceFound is what the roll call for ctx has found so far, or nil.
func (c *api) silenceFound(ctx context.Context) *silence {
	r := c.rollCall(ctx)
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.silence
}

// awaitSilence is silenceFound, once a suspicion has been settled.
func (c *api) awaitSilence(ctx context.Context) *silence {
	if r := c.rollCall(ctx); r != nil {
		r.mu.Lock()
		undecided := r.undecided
		r.mu.Unlock()
		if undecided != nil {
			select {
			case <-undecided:
			case <-ctx.Done():
			}
		}
	}
	return c.silenceFound(ctx)
}
