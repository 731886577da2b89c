package links

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

const (
	// mostExplained bounds the links for which a reading makes requests of their own.
	mostExplained = 20
	// logLifetime is how long what a log said stands for a shovel that stays down in the same way.
	logLifetime = 2 * time.Minute
)

var faults = []struct {
	fault cluster.LinkFault
	words *regexp.Regexp
}{
	{cluster.FaultLogin, regexp.MustCompile(`(?i)login was (probably )?refused`)},
	{cluster.FaultAccess, regexp.MustCompile(`(?i)ACCESS_REFUSED|NOT_ALLOWED|^access to`)},
	{cluster.FaultMissing, regexp.MustCompile(
		`NOT_FOUND - no |PRECONDITION_FAILED - inequivalent|^no (queue|exchange) '`)},
	{cluster.FaultTLS, regexp.MustCompile(`TLS|CA file`)},
	{cluster.FaultNetwork, regexp.MustCompile(
		`(?i)connection (to target host )?(was|timed)|resolve|reached|unreachable|heartbeat`)},
}

func faultOf(reason string) cluster.LinkFault {
	for _, f := range faults {
		if f.words.MatchString(reason) {
			return f.fault
		}
	}
	return ""
}

// explain looks past the broker's reason, which is the same for a wrong password and a dead host. It asks only this
// cluster: warren never connects to a link's hosts.
func (r *reader) explain(ctx context.Context, links []cluster.Link) {
	var unexplained []*cluster.Link
	asked := 0
	for i := range links {
		l := &links[i]
		if !l.Down || l.State == cluster.LinkBlocked || l.State == cluster.LinkNoUpstream {
			continue
		}
		if asked++; asked <= mostExplained {
			r.findAbsent(ctx, l)
		}
		// From 4.0 a shovel that fails has a status, so what the log says of one without is old.
		if l.Kind == cluster.ShovelLink && l.Fault == "" && vague(l) &&
			(l.State != cluster.LinkStopped || !r.known.Overview.Version.AtLeast(4, 0, 0)) {
			unexplained = append(unexplained, l)
		}
	}
	r.searchLogs(ctx, unexplained)
	for _, l := range unexplained[:min(len(unexplained), mostExplained)] {
		if l.Cause == "" && r.onlyThePasswordIsLeft(ctx, l) {
			l.Cause, l.Fault = "its password is probably wrong, as the user, vhost and port exist", cluster.FaultLogin
		}
	}
}

// vague is true of a reason to which the log may add something.
func vague(l *cluster.Link) bool {
	return mayNotConnect(l) || l.State == cluster.LinkFlapping || l.Reason == "" || l.Reason == "needed a restart"
}

// suspectEnds are those that a link's reason does not clear.
func suspectEnds(l *cluster.Link) []*cluster.LinkEnd {
	switch {
	case l.Kind == cluster.FederationLink, strings.HasSuffix(l.Reason, "to source"):
		return []*cluster.LinkEnd{&l.Source}
	case strings.HasSuffix(l.Reason, "to destination"):
		return []*cluster.LinkEnd{&l.Destination}
	}
	return []*cluster.LinkEnd{&l.Source, &l.Destination}
}

// mayNotConnect is false only for a link that is known to get as far as its queues.
func mayNotConnect(l *cluster.Link) bool {
	return unstarted(l) || l.FailsToConnect() ||
		l.Fault == cluster.FaultLogin || strings.Contains(l.Reason, "the vhost was refused")
}

// findAbsent names what an end on this cluster needs and does not have.
func (r *reader) findAbsent(ctx context.Context, l *cluster.Link) {
	for _, end := range suspectEnds(l) {
		if !end.Local || l.Fault == cluster.FaultMissing {
			continue
		}
		user, connecting := "", mayNotConnect(l)
		if addresses := addressesOf(l, end); len(addresses) > 0 {
			user = addresses[0].User
		}
		lacks := func(path ...string) bool { return r.lacks(ctx, broker.Path(path...)).Value }
		switch {
		case connecting && user != "" && lacks("users", user):
			l.Cause, l.Fault = "this cluster has no user "+user, cluster.FaultLogin
		case connecting && lacks("vhosts", end.Vhost):
			l.Cause, l.Fault = "this cluster has no vhost "+end.Vhost, cluster.FaultAccess
		case connecting && user != "" && lacks("permissions", end.Vhost, user):
			l.Cause, l.Fault = "the user "+user+" has no permissions in "+end.Vhost, cluster.FaultAccess
		case !connecting && l.Fault == "" && end.Exchange != "" && lacks("exchanges", end.Vhost, end.Exchange):
			l.Cause, l.Fault = "there is no exchange "+end.Exchange+" in "+end.Vhost, cluster.FaultMissing
		default:
			continue
		}
		return
	}
}

// onlyThePasswordIsLeft is true of a shovel that fails again and again to log in to this very cluster, in the clear.
func (r *reader) onlyThePasswordIsLeft(ctx context.Context, l *cluster.Link) (left bool) {
	if !mayNotConnect(l) || l.ReconnectDelay.Value == 0 || l.State == cluster.LinkStopped {
		return false
	}
	for _, end := range suspectEnds(l) {
		addresses := addressesOf(l, end)
		if !end.Local || slices.ContainsFunc(addresses, func(a cluster.Address) bool { return a.Secure }) {
			return false
		}
		if a := addresses[0]; a.Host != "" && a.User != "" {
			left = r.lacks(ctx, broker.Path("permissions", a.Vhost, a.User)) == cluster.Known(false)
		}
	}
	return left
}

// lacks is unknown where the user may not ask.
func (r *reader) lacks(ctx context.Context, path string) cluster.Opt[bool] {
	if _, asked := r.absent[path]; !asked {
		if r.absent == nil {
			r.absent = map[string]cluster.Opt[bool]{}
		}
		gone, err := broker.Gone(r.Broker.Get(ctx, path+"?disable_stats=true&columns=name,vhost", new(any)))
		r.absent[path] = cluster.Opt[bool]{Value: gone, Known: err == nil}
	}
	return r.absent[path]
}
