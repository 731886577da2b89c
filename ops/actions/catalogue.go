// Package actions is the one catalogue of what warren can do, and the Session
// through which the console, the commands and runbooks observe, plan and run.
package actions

import (
	"context"
	"slices"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Subject is the kind of selection that an action is offered for in the console.
type Subject string

// The subjects.
const (
	OnCluster    Subject = "cluster"
	OnNode       Subject = "node"
	OnQueue      Subject = "queue"
	OnConnection Subject = "connection"
	OnFinding    Subject = "finding"
	OnCutover    Subject = "cutover"
	OnPair       Subject = "pair"
)

// Action is one entry of the catalogue. Its dialog, command and runbook step follow from it.
type Action struct {
	// Name is the command: "grow", "dr failover".
	Name string
	// Summary is one short line, for menus and help.
	Summary string
	// Help is the rest of the command's help; it may be empty.
	Help     string
	Example  string
	Subjects []Subject
	Params   []Param
	// OneOf names parameters of which one must be given, so that a dialog asks first.
	OneOf []string

	// unavailable gives the reason why the action cannot apply, or "". The queue and node may be nil.
	unavailable func(s *cluster.Snapshot, q *cluster.Queue, n *cluster.Node) string
	// observe reads what plan needs; see Session.observe. The Args are checked, with defaults filled in.
	observe func(context.Context, *Session, Args) (plan.Observation, error)
	// plan is pure. Its error is for bad input; what is unsafe is a blocking check.
	plan func(plan.Observation, Args) (plan.Plan, error)
}

var catalogue = sync.OnceValue(func() []Action {
	return slices.Concat(
		membershipActions(),
		maintenanceActions(),
		nodeSetActions(),
		kafkaActions(),
		moveActions(),
		firstAidActions(),
		migrateActions(),
		auditActions(),
		drActions(),
	)
})

// All lists the actions, in the order of the menus.
func All() []Action { return catalogue() }

// Find looks an action up by name.
func Find(name string) (Action, bool) {
	i := slices.IndexFunc(All(), func(a Action) bool { return a.Name == name })
	if i < 0 {
		return Action{}, false
	}
	return All()[i], true
}

// Unavailable says why the action cannot apply to the selected queue or node,
// either of which may be nil. It is "" when a plan is worth opening.
func (a Action) Unavailable(s *cluster.Snapshot, q *cluster.Queue, n *cluster.Node) string {
	if a.unavailable == nil {
		return ""
	}
	return a.unavailable(s, q, n)
}
