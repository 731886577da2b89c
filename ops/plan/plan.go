package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Plan is what an action would do, why it is or is not safe, and the way back.
// Planners fill in Title to Stages; the catalogue fills in the rest. It holds no secret.
type Plan struct {
	Title   string   `json:"title"`
	Checks  []Check  `json:"checks"`
	Changes []Change `json:"changes,omitempty"`
	Bars    []Bars   `json:"bars,omitempty"`
	// Notes are sentences on what the operator should know or do; each is shown on its own line.
	Notes   []string `json:"notes,omitempty"`
	WayBack string   `json:"way_back,omitempty"`
	// Confirm is the name that a dialog makes the operator type. Empty for a plan of little risk.
	Confirm string `json:"confirm,omitempty"`
	// Urgent plans, such as a failover, are never held up by another operator's run.
	Urgent bool `json:"urgent,omitzero"`
	// Stepless marks the plan of a reading command that acts by itself, as a tap does.
	Stepless bool `json:"-"`
	// ErrorsOnly leaves the lanes that succeeded out of the result.
	ErrorsOnly bool `json:"errors_only,omitzero"`
	// Counts stand in for the result's when the plan is not run, such as "moved" and "remaining".
	Counts map[string]int64 `json:"counts,omitempty"`
	// Undoes is the run that this plan rolls back.
	Undoes string `json:"undoes,omitempty"`
	// Resumes is the run of which this plan shows the rest.
	Resumes string `json:"resumes,omitempty"`
	// Skip is the reason to pass over the step at which that run stands. Retry repeats it even if its outcome is unknown.
	Skip  string `json:"-"`
	Retry bool   `json:"-"`
	// Waiting says for what the job must wait once these steps are done. The command then exits 3.
	Waiting string  `json:"waiting,omitempty"`
	Stages  []Stage `json:"stages"`
	Carries []Carry `json:"-"`
	// Sample shows some of the messages that the plan is about, and Body is one that it sends. They are
	// users' data, so neither is stored: a resumed run has no Body.
	Sample []string `json:"-"`
	Body   []byte   `json:"-"`
	// Headers are those of the Body's message, and as private.
	Headers cluster.Table `json:"-"`
	// First is a look, itself with an effect, after which the plan could say more. Where someone can be asked,
	// a front end offers it and then plans again.
	First *Request `json:"-"`

	Action   string              `json:"action"`
	Args     map[string][]string `json:"args,omitempty"`
	Command  string              `json:"command"` // the headless command that makes the same plan
	Clusters map[Role]Identity   `json:"clusters"`
	Accepted []Acceptance        `json:"accepted,omitempty"`
}

// RunbookAction is the Action of every runbook's plan, resumption and rollback.
const RunbookAction = "runbook run"

func (p *Plan) IsRunbook() bool { return p.Action == RunbookAction }

// ShortConfirm is Confirm or, if that names a node, its name as the tables show it. Either may be typed.
func (p *Plan) ShortConfirm() string {
	return cmp.Or(cluster.ShortNodes(p.Clusters[Main].Nodes)[p.Confirm], p.Confirm)
}

// Identity pins a plan to the cluster that it was made for.
type Identity struct {
	Target string `json:"target"`
	Name   string `json:"name"`
	ID     string `json:"id,omitempty"`
	// Nodes tell it from a cluster that has imported its id.
	Nodes []string `json:"nodes,omitempty"`
	// KeepsMajority is set where a change lasts only if the node that took it still saw most of the others.
	KeepsMajority bool `json:"keeps_majority,omitzero"`
}

// Minority is the check that a plan's node sees most of its cluster.
const Minority = "minority"

// Differs reports whether s is seen to be another cluster.
func (i Identity) Differs(s *cluster.Snapshot) bool {
	return i.ID != "" && s.ClusterID != "" && i.ID != s.ClusterID || !cluster.MayBeNodesOf(i.Nodes, s.NodeNames())
}

// Is reports whether s is seen to be this cluster.
func (i Identity) Is(s *cluster.Snapshot) bool {
	return i.ID != "" && i.ID == s.ClusterID && !i.Differs(s)
}

type Change = cluster.Change

// Bars compares a count by node before and after, such as "Leaders".
type Bars struct {
	Label    string `json:"label"`
	Estimate bool   `json:"estimate,omitzero"` // the broker decides the outcome
	Rows     []Bar  `json:"rows"`
}

type Bar struct {
	Node   string `json:"node"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Stage is a set of lanes that run at once. The next stage starts only when all have succeeded.
type Stage struct {
	Title string `json:"title"`
	// Limit is the most lanes in flight; 0 is the runner's default.
	Limit int    `json:"limit,omitzero"`
	Lanes []Lane `json:"lanes"`
}

// Lane is steps that run in order, usually for one queue. A failed lane stops only itself.
type Lane struct {
	Subject string `json:"subject"`
	// Bytes is what the lane puts in flight, for the runner's bound.
	Bytes int64  `json:"bytes,omitzero"`
	Steps []Step `json:"steps"`
}

// Step is one change or wait, as data. Its Kind names the executor.
type Step struct {
	ID      string          `json:"id"` // set by Number
	Kind    string          `json:"kind"`
	Role    Role            `json:"role"`
	Summary string          `json:"summary"`
	Args    json.RawMessage `json:"args"`
	// Undo puts back what this step changed. A wait has none.
	Undo []Step `json:"undo,omitempty"`
	// Irreversible marks a change that nothing can put back.
	Irreversible bool `json:"irreversible,omitzero"`
	// ReadsOnly marks a step that changes no cluster, and so may run in read-only mode.
	ReadsOnly bool `json:"reads_only,omitzero"`
	// Local marks a step that changes nothing of what the nodes share.
	Local bool `json:"local,omitzero"`
	// IfResumed is what a resumed run would do beyond what was confirmed, for the warning of that plan.
	IfResumed string `json:"if_resumed,omitempty"`
	// BestEffort turns a failure into a warning, and the lane goes on.
	BestEffort bool `json:"best_effort,omitzero"`
	// Patience, if set, shortens the time that such a step gets.
	Patience time.Duration `json:"patience,omitzero"`
	// UndoesUnfinished marks, in a rollback, the undoing of a step that was not seen to end well.
	UndoesUnfinished bool `json:"undoes_unfinished,omitzero"`
}

// StepArgs are the typed arguments of one kind of step.
type StepArgs interface{ Kind() string }

// NewStep makes a step from its arguments, which must hold no secret.
func NewStep(role Role, summary string, args StepArgs) Step {
	encoded, err := json.Marshal(args)
	if err != nil {
		panic(fmt.Sprintf("the arguments of a %s step are not plain data: %v", args.Kind(), err))
	}
	return Step{Kind: args.Kind(), Role: role, Summary: summary, Args: encoded}
}

func (s Step) UndoneBy(undo ...Step) Step {
	s.Undo = undo
	return s
}

func (s Step) Final() Step {
	s.Irreversible = true
	return s
}

func (s Step) Locally() Step {
	s.Local = true
	return s
}

// MustLast reports whether the plan has failed if the healing of a partition undoes the step.
func (s Step) MustLast() bool { return !s.ReadsOnly && !s.BestEffort && !s.Local }

func (s Step) Optional() Step {
	s.BestEffort = true
	return s
}

// Add appends a stage of the lanes that have steps, if any has.
func (p *Plan) Add(title string, limit int, lanes ...Lane) {
	if lanes = slice.Filter(lanes, func(lane Lane) bool { return len(lane.Steps) > 0 }); len(lanes) > 0 {
		p.Stages = append(p.Stages, Stage{Title: title, Limit: limit, Lanes: lanes})
	}
}

func (p *Plan) Then(title, subject string, steps ...Step) {
	p.Add(title, 1, Lane{Subject: subject, Steps: steps})
}

func (p *Plan) Change(subject, before, after string) {
	p.Changes = append(p.Changes, Change{Subject: subject, Before: before, After: after})
}

func (p *Plan) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Plan) Steps() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, stage := range p.Stages {
			for _, lane := range stage.Lanes {
				for i := range lane.Steps {
					if !yield(&lane.Steps[i]) {
						return
					}
				}
			}
		}
	}
}

// ReadsOnly reports whether there are steps, and none changes a cluster.
func (p *Plan) ReadsOnly() bool {
	for step := range p.Steps() {
		if !step.ReadsOnly {
			return false
		}
	}
	return len(p.Stages) > 0
}

// StepCount is the number of steps; 0 means that there is nothing to do.
func (p *Plan) StepCount() (n int) {
	for range p.Steps() {
		n++
	}
	return n
}

// Number gives each step the id "stage.lane.step", counting from 1.
func (p *Plan) Number() {
	for s, stage := range p.Stages {
		for l, lane := range stage.Lanes {
			for i := range lane.Steps {
				lane.Steps[i].ID = fmt.Sprintf("%d.%d.%d", s+1, l+1, i+1)
			}
		}
	}
}
