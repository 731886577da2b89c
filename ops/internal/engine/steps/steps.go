// Package steps has the changes to topology and rights, and the waits, that many
// planners share. Each function returns a plan.Step with its way back; a
// rollback uses that only if the run itself made the change.
package steps

import "github.com/warren/warren/ops/internal/engine/run"

func init() {
	run.Register[putVhost]()
	run.Register[deleteVhost]()
	run.Register[declareExchange]()
	run.Register[deleteExchange]()
	run.Register[declareQueue]()
	run.Register[Deletion]()
	run.Formerly("delete-empty-queue", func(same Deletion) Deletion { return same })
	run.Register[Quiet]()
	run.Register[shelter]()
	run.Register[bind]()
	run.Register[unbind]()
	run.Register[Switch]()
	run.Register[copyRing]()
	run.Register[readRings]()
	run.Register[setPolicy]()
	run.Register[reapplyPolicies]()
	run.Register[setPermission]()
	run.Register[putTopicPermission]()
	run.Register[setLimit]()
	run.Register[enableFeatureFlag]()
}
