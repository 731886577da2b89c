package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// checkRetained speaks of MQTT's retained messages, which are in no queue, and which the management API does not show.
// The verdict is for a vhost that is seen to have MQTT clients, on either side. Any other may have had some.
func (p *planner) checkRetained(verdict plan.Verdict, summary string) {
	from, to := p.m.direction()
	used := map[string]bool{}
	for _, e := range []end{from, to} {
		side := p.o.Sides[e.side]
		for _, q := range queuesAt(side.Snapshot, e.Place) {
			if definitions.Owner(q) == definitions.MQTT {
				used[cmp.Or(from.Vhost, q.Vhost)] = true
			}
		}
		for _, c := range side.Connections {
			if e.hasVhost(c.Vhost) && strings.Contains(c.Protocol, "MQTT") {
				used[cmp.Or(from.Vhost, c.Vhost)] = true
			}
		}
	}
	leaving := p.o.Sides[from.side]
	vhosts := slice.Map(slice.Filter(slice.Keys(used), leaving.HasVhost), func(name string) plan.Object {
		return plan.Object{Name: name, Detail: "has MQTT clients"}
	})
	check := plan.Check{
		ID: "retained-messages", Verdict: verdict, Summary: summary,
		Remedy: "have their publishers send them again to " + to.name,
	}
	if verdict == plan.Block {
		check.Remedy += ", then accept this"
	}
	isMQTT := func(l cluster.Listener) bool { return strings.Contains(l.Protocol, "mqtt") }
	if !p.Flag(check, vhosts) && slices.ContainsFunc(leaving.Overview.Listeners, isMQTT) {
		check.Verdict, check.Remedy = plan.Warn, ""
		p.Check(check)
	}
}
