// Package stopgap changes a queue's settings or a node's limits for the time being, and undoes that again.
package stopgap

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

// kind is that of a row of `stopgaps`.
const kind resource.Kind = "stopgap"

func init() {
	run.Register[changePolicies]()
	run.Register[changeLimit]()

	catalogue.Action[policyRequest](command.Spec{
		Name: "set-policy", Summary: "Change a queue's limits, TTL or dead-lettering",
		Help: "The queue gets a policy of its own that keeps its other settings, and no other queue changes. " +
			"KEY= removes a key. A change that would drop messages blocks.\n\nKeys:" + keyHelp(),
		Example: "  warren set-policy orders max-length=500k overflow=reject-publish --vhost shop --for 2h\n" +
			"  warren set-policy emails --also sms message-ttl= --vhost shop\n" +
			"  warren set-policy --policy limits delivery-limit=50 --vhost shop",
		Takes: []resource.Kind{resource.Queue},
	})
	catalogue.Action[limitRequest](command.Spec{
		Name: "set-limit", Summary: "Change a node's memory watermark or free disk limit",
		Help: "It needs the node command; without one it shows the command to run. " +
			"The node forgets the limit when it restarts.",
		Example: "  warren set-limit mq2 --memory 70% --for 1h\n  warren set-limit mq2 --disk 500MB",
		Takes:   []resource.Kind{resource.Node}, OneOf: []string{"memory", "disk"},
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if node, ok := ref.Node(s); ok && !node.Running {
				return "it is down"
			}
			return ""
		},
		Likely: func(s *cluster.Snapshot, ref resource.Ref) bool {
			node, ok := ref.Node(s)
			return ok && node.Alarmed()
		},
	})
	catalogue.Action[endRequest](command.Spec{
		Name: "end-stopgap", Summary: "Undo a change that was made with --for, or keep it for good",
		Help:    "It works from the record on the cluster, and so from any host. It makes the checks that the change did.",
		Example: "  warren end-stopgap orders --vhost shop\n  warren end-stopgap 3fa94c01be --keep",
		Takes:   []resource.Kind{kind}, Key: "risk-remedy", Hint: "end",
	})
	catalogue.List(stopgaps)
}

// addStage adds a stage of one step.
func addStage(p *plan.Plan, subject string, step plan.Step) { p.Then(step.Summary, subject, step) }

const forHelp = "warn everyone after this long, such as 2h"

func forParam(into *cluster.Opt[time.Duration]) command.Param {
	return command.Param{Name: "for", Into: into, Common: true, Help: forHelp + "; nothing is undone"}
}
