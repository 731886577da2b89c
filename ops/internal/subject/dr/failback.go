package dr

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type failbackRequest struct {
	pairRequest
	want protectOptions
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

func (r *failbackRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := newProtection(o, r.vhost, r.want)
	p.Title = fmt.Sprintf("Make %s the standby of %s, for vhost %s", p.standby, p.primary, r.vhost)
	if !p.possible() {
		return p.done(), nil
	}
	if p.record.Version == 0 {
		p.Refuse("not-promoted", "fail over first; to protect queues afresh, use `warren dr protect`",
			"Neither cluster has a record of a promotion in vhost %s", r.vhost)
		return p.done(), nil
	}
	err := p.build()
	if p.StepCount() > 0 {
		p.Note("%s goes on serving. To return the roles, run `warren dr switchover` afterwards.", p.primary)
	}
	return p.done(), err
}

// checkReadable blocks on the old primary's queues whose messages cannot be taken out.
func (p *protection) checkReadable(names []string) {
	stuck := p.standby.impaired(slice.Map(slice.Filter(names, p.standby.hasQueue), p.standby.id)...)
	p.flag(plan.Block, "standby-impaired", stuck, "queue",
		"start its nodes. One that has no leader although they all run has lost its log and its messages, "+
			"as in a crash just after its declaration: delete it with `rabbitmqctl delete_queue`, and run this again",
		"Messages cannot be set aside from what is not working on %s", p.standby)
}

// rejoin fences the old primary and sets aside all that it held. Every queue is then new to protection.
func (p *protection) rejoin() {
	old, r := p.standby, &p.next
	p.checkDelivered()
	p.checkReadable(append(r.names(), p.taps(old).names()...))
	p.fence(old).shutOut(plan.Block, false)
	r.Queues = slice.Filter(r.Queues, func(q protected) bool { return p.primary.hasQueue(q.Name) })
	p.added = r.names()
	p.taps(old).retireAll(r.Serial)

	late := drainQueues{p.guard, map[string]string{}, plan.Primary}
	lane := p.stage("Set aside what %s still holds", old)
	for i, q := range r.Queues {
		kind := Stale
		if q.Mode == Move {
			kind = Undelivered // only what had not reached the other side was left
		}
		if old.hasQueue(q.Name) && p.record.Emptied {
			late.Queues[q.Name] = q.Name
		} else if old.hasQueue(q.Name) {
			lane(q.Name, p.setAside(old, kind, r.Serial, q.Name, q.Name))
			p.showAside(old, kind, r.Serial, q.Name, q.Name)
		}
		usual := Copy
		if len(p.primary.bindings.of(q.Name)) == 0 {
			usual = Move
		}
		// Held was what the other cluster needed.
		r.Queues[i].Mode, r.Queues[i].Held = cmp.Or(p.want.Mode, q.Mode, usual), false
	}
	if len(late.Queues) > 0 {
		p.checkMovable(old, slice.Keys(late.Queues))
		p.single(old.step(late, "Move what has reached the queues of %s since the switchover to %s", old, p.primary))
	}
	p.then("Remove what is left of the old link", p.removeSource(old, true)...)
	p.Note("Nothing is discarded. `warren dr status` lists what was set aside; replay what never arrived with `%s`.",
		text.Command(slices.Concat([]string{"warren", "move", "QUEUE", "--vhost", p.vhost}, config.TargetFlags(old.Target),
			[]string{"--to", p.primary.Target, "--to-queue", "NAME"})...))
}
