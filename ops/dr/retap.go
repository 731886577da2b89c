package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// The ids of the checks that Retap can clear.
const (
	CheckTapShort = "tap-short"
	CheckTapExtra = "tap-extra"
)

// Retap plans that each tap has its queue's bindings and no others. It changes nothing else, and needs only the primary.
func Retap(o plan.Observation, vhost string) plan.Plan {
	p := newPair(o, vhost)
	p.plan.Title = fmt.Sprintf("Bind the taps of vhost %s on %s as their queues are", vhost, p.primary.Context)
	if !p.sound([]cluster.Part{cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings}, plan.Primary) || p.record.Phase != Protected {
		return p.done()
	}
	p.bindTaps(slices.DeleteFunc(p.record.names(Copy), func(queue string) bool { return !p.exists(p.primary, tapName(queue)) }), false)
	return p.done()
}
