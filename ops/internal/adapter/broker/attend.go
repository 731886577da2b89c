package broker

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Most requests make the broker ask every node. Until the cluster gives a silent node up, which takes a minute, each
// of them takes 10 s or hangs. Polls and the steps of a run sit that out. Reads that someone waits for do not:
// a slow one starts a rollCall, and if that finds a silent node, they fail with its name.

const (
	// slowAfter is how long an attended read may take before the roll is called.
	slowAfter = 500 * time.Millisecond
	// lead is how long a URL or a node may lag behind one that was asked at the same time.
	lead = time.Second
)

// attendance is one wait for a plan or a report.
type attendance struct {
	// ctx is that of the roll calls, and is not attended itself.
	ctx  context.Context
	tell func(reason string)

	mu    sync.Mutex
	told  []string
	calls map[*http.Client]*rollCall // all the clients of one cluster share theirs
}

type attendanceKey struct{}

// Attend marks the reads under ctx as ones that someone waits for, until stop is called. tell, which may be nil,
// is given each reason for a delay once. Within another attendance it changes nothing.
func Attend(ctx context.Context, tell func(reason string)) (_ context.Context, stop func()) {
	if attendanceOf(ctx) != nil {
		return ctx, func() {}
	}
	calling, cancel := context.WithCancel(ctx)
	a := &attendance{ctx: calling, tell: tell, calls: map[*http.Client]*rollCall{}}
	return context.WithValue(ctx, attendanceKey{}, a), func() {
		a.mu.Lock() // so that nothing is told afterwards
		defer a.mu.Unlock()
		cancel()
	}
}

// Unattended undoes Attend, for work that should sit a silent node out.
func Unattended(ctx context.Context) context.Context {
	return context.WithValue(ctx, attendanceKey{}, nil)
}

func attendanceOf(ctx context.Context) *attendance {
	if a, ok := ctx.Value(attendanceKey{}).(*attendance); ok && a.ctx.Err() == nil {
		return a
	}
	return nil
}

func (a *attendance) say(reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tell != nil && a.ctx.Err() == nil && !slices.Contains(a.told, reason) {
		a.told = append(a.told, reason)
		a.tell(reason)
	}
}

// rollCall is nil unless ctx is attended.
func (c *api) rollCall(ctx context.Context) *rollCall {
	a := attendanceOf(ctx)
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.calls[c.http] == nil {
		a.calls[c.http] = &rollCall{api: c, attendance: a, reads: map[*pendingRead]bool{}, lost: map[*endpoint]error{}}
	}
	return a.calls[c.http]
}

// pendingRead is an attended read, with the faults for which a roll call may end it.
type pendingRead struct {
	at *endpoint
	// movable is set if another URL would do as well, and hangs if a silent node would hold it up.
	movable, hangs bool
	abandon        context.CancelCauseFunc
}

// track gives an attended read a context that the roll call can end.
func (c *api) track(ctx context.Context, read pendingRead) (_ context.Context, done func()) {
	r := c.rollCall(ctx)
	if r == nil {
		return ctx, func() {}
	}
	ctx, read.abandon = context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads[&read] = true
	r.endIfHeldUp(&read)
	slow := time.AfterFunc(slowAfter, func() {
		for r.start(); sleep(ctx, slowAfter); {
			r.start()
		}
	})
	return ctx, func() {
		slow.Stop()
		read.abandon(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.reads, &read)
	}
}

// localRoutes begin the paths that a node answers by itself.
var localRoutes = []string{
	"whoami", "users", "permissions", "topic-permissions", "user-limits", "vhost-limits", "policies",
	"operator-policies", "parameters", "global-parameters", "exchanges?disable_stats=true",
	"health/checks/alarms", "health/checks/virtual-hosts", "health/checks/ready-to-serve-clients",
	"health/checks/metadata-store",
}

// hangs reports whether a read is not worth waiting for beside a silent node. The listing of the queues is, if it is
// under way: it waits for the node only once, and what it takes beyond that is the cluster's size.
func (c *api) hangs(ctx context.Context, path string) bool {
	if strings.HasSuffix(path, topologyQuery) && strings.Count(path, "/") < 2 {
		return c.silenceFound(ctx) != nil
	}
	return !slices.ContainsFunc(localRoutes, func(route string) bool { return strings.HasPrefix(path, route) })
}
