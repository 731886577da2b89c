package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	InPlace   = "in-place"
	ByVhost   = "by-vhost"
	BlueGreen = "blue-green"
)

type Route struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
	// Hops are the releases that rolling upgrades would pass through, the target last.
	Hops  []string `json:"hops"`
	Steps []string `json:"steps"`
}

// upgradeHops lists the fewest upgrades from one release to another, the last being to.
// It is empty within one series, for a downgrade, and when from is unknown.
func upgradeHops(from, to cluster.Version) (hops []cluster.Version) {
	if !from.Known() || seriesOf(to).Compare(seriesOf(from)) <= 0 {
		return nil
	}
	leaves311 := release(3, 11, 18) // the first that 3.12 can follow
	if seriesOf(from) == seriesOf(leaves311) && from.Compare(leaves311) < 0 {
		hops = append(hops, leaves311)
	}
	for _, s := range series {
		skippable := s == release(4, 0, 0) || s == release(4, 1, 0)
		if s.Compare(from) <= 0 || s.Compare(seriesOf(to)) >= 0 || skippable {
			continue
		}
		if s == seriesOf(leaves311) {
			s = leaves311
		}
		hops = append(hops, s)
	}
	return append(hops, to)
}

func pathWords(from cluster.Version, hops []cluster.Version) string {
	return strings.Join(slices.Insert(slice.Map(hops, Series), 0, from.String()), " > ")
}

// Beyond these, one planned cutover costs less than doing each by itself.
const (
	mostHopsInPlace   = 2
	mostQueuesInPlace = 20
)

// canMigrate reports whether warren's own moves work from the source to the target. They need 3.10.
func (a *auditor) canMigrate() bool { return a.version.AtLeast(3, 10, 0) && a.Target.AtLeast(3, 10, 0) }

func (a *auditor) route() Route {
	from := a.Overview.Version
	hops := upgradeHops(from, a.Target)
	moving := slice.Count(a.queues, func(q queueFacts) bool { return q.moving })
	r := Route{Kind: BlueGreen, Hops: slice.Map(hops, Series), Steps: a.blueGreenSteps()}
	switch {
	case leaves313(a) && a.FlagEnabled(khepri).Value: // whether or not U3 is ignored
		r.Reason = "Khepri is enabled on 3.13, so no upgrade in place exists."
	case from.Known() && seriesOf(a.Target).Compare(seriesOf(from)) < 0:
		r.Reason = "A cluster cannot be downgraded."
	case len(hops) > mostHopsInPlace:
		r.Reason = fmt.Sprintf("Upgrading in place takes %d hops: %s.", len(hops), pathWords(from, hops))
	case moving > 0 && !a.Target.AtLeast(3, 10, 0):
		r.Reason = "Queues must change their type, which warren does in place only from 3.10 on."
	default:
		a.routeOnThisCluster(&r, moving, hops)
	}
	clients := slice.Count(a.queues, func(q queueFacts) bool { return q.moving && q.result.Verdict == NeedsClient })
	if clients > 0 {
		r.Steps = slices.Insert(r.Steps, 0, "First have the clients of "+text.Count(clients, "queue")+" changed.")
	}
	return r
}

func (a *auditor) blueGreenSteps() []string {
	target := Series(a.Target)
	if a.canMigrate() {
		return []string{"Build a new cluster on " + target + ", and move to it with `warren migrate cluster --to TARGET`."}
	}
	return []string{
		"Build a new cluster on " + target + ". Export the old one's definitions, and import what " +
			"`warren convert FILE --target " + target + "` makes of them.",
		"Start the consumers on the new cluster too, and then move the publishers there.",
		"Stop the old consumers. On the new cluster, add a shovel for each old queue that still holds messages: " +
			"warren moves messages only from 3.10 on.",
	}
}

func (a *auditor) routeOnThisCluster(r *Route, moving int, hops []cluster.Version) {
	queues := text.Count(moving, "queue") + " must become " + text.Agree(moving, "a quorum queue", "quorum queues")
	later := a.mirroringFutureQueues()
	switch {
	case moving == 0 && later != nil:
		r.Kind, r.Steps = InPlace, []string{}
		r.Reason = "No queue that the audit sees has to change its type, but those that clients declare under " +
			text.CountVerb(len(later), "mirroring policy", "become", "become") + " single copies."
	case moving == 0:
		r.Kind, r.Reason, r.Steps = InPlace, "No queue has to change its type.", []string{}
	case moving <= mostQueuesInPlace:
		r.Kind, r.Reason = InPlace, "Only "+queues+"."
		r.Steps = []string{"Convert each with `warren migrate queue QUEUE --in-place`, while its clients are stopped."}
	default:
		r.Kind, r.Reason = ByVhost, queues+": too many to stop one by one."
		r.Steps = []string{"Move each vhost with `warren migrate vhost OLD NEW`; clients change only their vhost."}
	}
	switch {
	case later == nil && moving == 0:
	case !a.Target.AtLeast(3, 11, 0):
		r.Steps = slices.Insert(r.Steps, 0, "Have the clients declare x-queue-type quorum: a default type takes 3.11.")
	case later != nil && r.Kind == InPlace:
		r.Steps = append(r.Steps, "Make quorum the default type of the queues that clients declare: `warren fix T1`.")
	}
	if moving == 0 && later != nil && !a.result.live {
		r.Steps = slices.Insert(r.Steps, 0, "Audit the running cluster, and convert the mirrored queues that it has.")
	}
	if slices.ContainsFunc(a.Policies, func(p cluster.Policy) bool {
		return a.inScope(p.Vhost) && p.MirroringKeys() != nil && !definitions.OfProvider(a.Snapshot, &p)
	}) {
		r.Steps = append(r.Steps, "Strip the mirroring keys with `warren fix P1`.")
	}
	upgrade := "Upgrade node by node, enabling the feature flags before each hop: "
	if a.hosted() {
		upgrade = "Have the provider upgrade it: "
	}
	switch from := a.Overview.Version; {
	case !from.Known():
		r.Steps = append(r.Steps, "The source's version is not known, so neither are the upgrade hops.")
	case len(hops) == 0:
	case from.AtLeast(3, 11, 0):
		r.Steps = append(r.Steps, upgrade+pathWords(from, hops)+".")
	default: // converting takes 3.10 and a default type 3.11, and so few hops end where mirroring still works
		r.Steps = slices.Insert(r.Steps, 0, upgrade+pathWords(from, hops)+".")
	}
}
