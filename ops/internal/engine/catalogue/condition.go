package catalogue

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
)

// Judge is the request of a condition, which a runbook's step checks or waits for.
type Judge interface {
	Request
	Want() cluster.Want
	// Judge is pure, and is called only when every wanted part was read. A block that waiting may clear is Transient.
	Judge(*cluster.Snapshot) []plan.Check
}

// Deepener is a Judge that picks, from a first reading, the Raft state and the counts that it needs as well.
type Deepener interface {
	More(*cluster.Snapshot) cluster.Want
}

// ClusterParam is the parameter that every condition takes besides its own.
const ClusterParam = "cluster"

var conditions []Entry

// Condition registers a condition whose requests are copies of blank.
// Its summary completes "wait until", with {placeholders} for the parameters.
func Condition[T any, P interface {
	*T
	Judge
}](name, summary string, blank T) {
	request := func() Request { return P(new(blank)) }
	where := command.Param{Name: ClusterParam, Kind: command.Target, Help: "the cluster to look at, if not the main one"}
	params := command.Describe(append(request().Params(), where))
	conditions = append(conditions, Entry{command.Spec{Name: name, Summary: summary, Params: params}, request})
}

func Conditions() []Entry { return slices.Clip(conditions) }

// Holds is the check of a condition with one answer, which waiting may change.
func Holds(id string, ok bool, yes, no string, objects ...plan.Object) []plan.Check {
	if ok {
		return []plan.Check{{ID: id, Verdict: plan.Pass, Summary: yes}}
	}
	return []plan.Check{{ID: id, Verdict: plan.Block, Transient: true, Summary: no, Objects: objects}}
}

// Never is the check of a condition that neither waiting nor the operator's word can meet.
func Never(id, why string) []plan.Check {
	return []plan.Check{{ID: id, Verdict: plan.Block, Final: true, Summary: why}}
}
