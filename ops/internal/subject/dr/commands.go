package dr

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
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
