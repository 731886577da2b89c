package dr

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func init() {
	catalogue.Family("dr", "Keep a standby cluster ready, and change roles with it", "")
	catalogue.Report[statusRequest](command.Spec{
		Name: "dr status", Summary: "Show whether the standby could take over",
		Help: "It shows both clusters and each link, and exits 0 when the standby could take over, and 3 when it could not.",
	})
	catalogue.Report[watchRequest](command.Spec{
		Name: "dr watch", Summary: "Keep the standby true, note what is processed, and log changes", Only: command.Shell,
		Help: `It takes processed messages out of the standby's copy, keeps its topology in step,
and fences an old primary that comes back. It runs until it is stopped, and never
promotes, because two sites cannot tell a loss from a cut. With --json, each change
is one line.`,
		Example: "  warren dr watch --pair shop --on-change 'page-oncall {state} {vhost} {summary}'",
	})
	catalogue.Action[protectRequest](command.Spec{
		Name: "dr protect", Summary: "Keep queues' messages on a standby cluster",
		Help: `The standby gets the queues, what clients need of the topology, and a link for
each queue. Its application users are fenced until it is promoted. Without
queues, it repairs what has drifted or stopped. docs/dr.md says what each mode
guarantees. A --queue-pattern and --copy-users are remembered, and "dr watch"
applies them to new queues and users.`,
		Example: `  warren dr protect orders payments --vhost shop --primary eu --standby us
  warren dr protect --queue-pattern '.*' --vhost shop --pair shop`,
		Takes: []resource.Kind{resource.Queue},
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if q, ok := ref.Queue(s); ok && unprotectable(q, link{}) != "" {
				return "it is " + unprotectable(q, link{})
			}
			return ""
		},
	})
	catalogue.Action[unprotectRequest](command.Spec{
		Name: "dr unprotect", Summary: "End the protection of queues, losing no message",
		Help: `Without queues, it ends that of the whole vhost and lifts the standby's fence.
Messages that a link has moved go back to the primary; copies stay where they are.
A watcher does not protect these queues again, and the --queue-pattern is forgotten.`,
	})
	catalogue.Action[switchoverRequest](command.Spec{
		Name: "dr switchover", Summary: "Make the standby the primary, losing and replaying nothing",
		Help: `It fences the primary's applications, moves their unprocessed messages over, and
lets them into the standby. If it stops half way, run it again, or roll it back.`,
	})
	catalogue.Action[failoverRequest](command.Spec{
		Name: "dr failover", Summary: "Promote the standby when the primary is lost",
		Help: `It is refused while the primary is healthy, and while the standby's link still
reaches it. Copies that a watcher has found processed are set aside, and the rest
delivered. It works with any shovel on the standby that pulls from the primary.`,
		Example: "  warren dr failover --primary eu --standby us --vhost shop",
	})
	catalogue.Action[failbackRequest](command.Spec{
		Name: "dr failback", Summary: "Make the old primary the standby of the promoted cluster",
		Help: `It fences the old primary, sets what that still holds aside, and builds the
reverse link. The --link flags describe the way to the promoted cluster. A
switchover then returns the roles.`,
	})
	catalogue.Action[cleanRequest](command.Spec{
		Name: "dr clean", Summary: "Delete the queues that were set aside, on both clusters",
		Help: `Without queues, it deletes those that are empty or hold only copies. One that may
hold the only copy of a message goes only if you select it, and accept only-copy.`,
		Example: `  warren dr clean --pair shop
  warren dr clean warren.dr.stale.3.orders --pair shop --accept only-copy`,
	})
	catalogue.Action[fenceRequest](command.Spec{
		Name: "dr fence", Summary: "Shut applications out of an old primary that has come back",
	})
	catalogue.Action[unfenceRequest](command.Spec{Name: "dr unfence", Summary: "Lift warren's fence, whoever put it up"})
	catalogue.Action[probeRequest](command.Spec{
		Name: "dr probe", Summary: "Prove with a test message that the present primary serves",
	})
}

func (s *Selection) params() []command.Param {
	return []command.Param{
		{Name: "queue", Into: &s.Queues, Kind: command.Queue, Positional: true, Help: "the queues"},
		{Name: "queue-pattern", Into: &s.Pattern, Kind: command.Pattern, Common: true,
			Help: "also the queues whose names match"},
	}
}

type failbackRequest struct {
	pairRequest
	want Protection
}

func (r *failbackRequest) Params() []command.Param {
	w, onNodes := &r.want, ", as a path on the standby's nodes"
	return append(r.pairRequest.Params(), []command.Param{
		{Name: "mode", Into: (*string)(&w.Mode), Choices: []string{string(Copy), string(Move)}, Common: true,
			Help: "copy (the default) taps the bindings; move shovels the queue itself"},
		{Name: "max-length", Into: &w.CopyLength, Positive: true,
			Help: fmt.Sprintf("the newest messages that the standby keeps of each copy (default %d)", defaultCopyLength)},
		{Name: "tap-length", Into: &w.TapLength, Positive: true,
			Help: fmt.Sprintf("the newest messages that a tap keeps while its link is down (default %d)", defaultTapLength)},
		{Name: "link-address", Into: &w.Addresses, Shape: "HOST:PORT",
			Help: "a node of the primary as the standby sees it, with or without the port; repeat it"},
		{Name: "link-user", Into: &w.User, Shape: "NAME",
			Help: "your own user for the link, with its password in " + passwordVariable},
		{Name: "link-password-file", Into: &w.PasswordFile, Shape: "FILE", Inferred: true,
			Help: "a file with that user's password"},
		{Name: "link-ca-file", Into: &w.CAFile, Shape: "PATH", Inferred: true,
			Help: "the primary's CA" + onNodes + " (default: warren's own path)"},
		{Name: "link-cert-file", Into: &w.CertFile, Shape: "PATH", Help: "the link's client certificate" + onNodes},
		{Name: "link-key-file", Into: &w.KeyFile, Shape: "PATH", Help: "that certificate's key" + onNodes},
		{Name: "link-plain", Into: &w.Plain, Help: "use amqp although the primary offers amqps"},
	}...)
}

func (r *failbackRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	w := &r.want
	w.PasswordFile = absolute(w.PasswordFile) // a resumed run may start elsewhere
	if err := w.check(); err != nil {
		return plan.Observation{}, plan.BadInput("%w", err)
	}
	o, err := r.observePlanned(ctx, c, w.Queues...)
	if err == nil {
		readSizeLimits(ctx, c, o, r.vhost)
		if known, _ := recordInForce(o, r.vhost); known != nil && known.Phase == Promoted {
			dropFalseLeaders(ctx, c, o.Sides[plan.Standby], r.vhost)
		}
	}
	if err != nil || w.CAFile != "" || w.Plain {
		return o, err
	}
	// A new link trusts the primary as warren does, unless the record says how.
	if known, _ := recordInForce(o, r.vhost); known == nil ||
		known.Phase != Protected && known.Primary.Upstream.CAFile == "" && !known.Primary.Upstream.Plain {
		conn, _ := c.Conn(o.Sides[plan.Primary].Target) // it has just been read
		w.CAFile = absolute(conn.Access.CAFile)
	}
	return o, nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && path != "" {
		return full
	}
	return path
}

type protectRequest struct {
	failbackRequest
	asWatcher bool
}

func (r *protectRequest) Params() []command.Param {
	return slices.Concat(r.want.params(), r.failbackRequest.Params(), []command.Param{
		copyUsersParam(&r.want.CopyUsers), {Name: "as-watcher", Into: &r.asWatcher, Hidden: true},
	})
}

// Observe counts nothing for a watcher that adds no queue, since a tap that is out of step should not wait for that.
func (r *protectRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	if !r.asWatcher || len(r.want.Queues) > 0 {
		return r.failbackRequest.Observe(ctx, c)
	}
	o, err := r.pairRequest.Observe(ctx, c)
	if err != nil {
		return o, err
	}
	return extend(ctx, c, o, cluster.Want{Parts: vhostParts, Vhost: r.vhost}, impairedLimit)
}

func copyUsersParam(into *bool) command.Param {
	return command.Param{Name: "copy-users", Into: into,
		Help: "give the standby the applications' users and permissions that it lacks, fenced"}
}

type unprotectRequest struct {
	pairRequest
	which Selection
}

func (r *unprotectRequest) Params() []command.Param {
	return append(r.which.params(), r.pairRequest.Params()...)
}

func (r *unprotectRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.observePlanned(ctx, c, r.which.Queues...)
}

type switchoverRequest struct {
	pairRequest
	shovels []string
}

func (r *switchoverRequest) Params() []command.Param {
	return append(r.pairRequest.Params(), command.Param{Name: "shovel", Into: &r.shovels, Shape: "NAME",
		Help: "of the shovels that warren did not make, take only this one for a link; repeat it"})
}

func (r *switchoverRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	o, err := r.observePlanned(ctx, c)
	if err == nil {
		readSizeLimits(ctx, c, o, r.vhost)
		for _, side := range o.Sides {
			dropFalseLeaders(ctx, c, side, r.vhost)
		}
	}
	return o, err
}

type failoverRequest struct {
	switchoverRequest
	replay replay
}

func (r *failoverRequest) Params() []command.Param {
	return append(r.switchoverRequest.Params(), r.replay.params()...)
}

// Observe makes do with the statistics of a cluster that cannot be counted at once.
func (r *failoverRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	if err := r.replay.check(); err != nil {
		return plan.Observation{}, err
	}
	o, err := r.pairRequest.Observe(ctx, c)
	for role, side := range o.Sides {
		if err == nil && side.Reachable() {
			brief, cancel := context.WithTimeout(ctx, 2*time.Second)
			if counted, err := count(brief, c, side, r.vhost); err == nil && counted.AMQPFault == "" {
				o.Sides[role] = counted
			}
			cancel()
		}
	}
	return o, cmp.Or(err, ctx.Err())
}
