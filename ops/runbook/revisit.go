package runbook

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// memo is what a step journals for its own resumption.
type memo struct {
	// Runs are the journaled runs of an action, in order, and Finished counts its requests that are done.
	Runs     []string `json:"runs,omitempty"`
	Finished int      `json:"finished,omitzero"`
	// Open is the run that has not been seen to end well, and Resumed whether it was resumed before.
	Open    string `json:"open,omitempty"`
	Resumed bool   `json:"resumed,omitzero"`

	// Sent is when a command was about to start, or a restart was asked for by hand.
	Sent time.Time `json:"sent,omitzero"`
	// PID is the command's process, once it has started. Ended is set when it has, and Failed if that was badly.
	PID    int  `json:"pid,omitzero"`
	Ended  bool `json:"ended,omitzero"`
	Failed bool `json:"failed,omitzero"`
	// Uptimes are those of the nodes to restart, just before Sent.
	Uptimes map[string]time.Duration `json:"uptimes,omitempty"`

	// Host is set when Nodes, which may be none, are its brokers.
	Host  string   `json:"host,omitempty"`
	Nodes []string `json:"nodes,omitempty"`

	Agreed bool             `json:"agreed,omitzero"` // to an offer
	Counts map[string]int64 `json:"counts,omitempty"`
}

// past is what the journal says about one step.
type past struct {
	memo
	started, ended time.Time
	skipped        bool
	said           string
}

type history map[string]*past

func (h history) of(step string) *past {
	if h[step] == nil {
		h[step] = &past{}
	}
	return h[step]
}

func (h history) apply(events ...plan.Event) history {
	for _, e := range events {
		switch p := h.of(e.Step); e.Kind {
		case plan.StepStarted:
			if p.started.IsZero() {
				p.started = e.At
			}
		case plan.StepDone, plan.StepSkipped:
			p.ended, p.skipped, p.said = e.At, e.Kind == plan.StepSkipped, e.Text
		case plan.Saved:
			p.memo = memo{}
			_ = json.Unmarshal(e.Data, &p.memo) // the journal drops torn lines
		default:
		}
	}
	return h
}

// brokersOf is the nodes that were found on a host when it was reached.
func (h history) brokersOf(on *host) (nodes []string, known bool) {
	if on == nil || on.From == nil {
		return nil, true
	}
	for _, p := range h {
		if p.Host == on.Name {
			return p.Nodes, true
		}
	}
	return nil, false
}

// PlanResume shows what is left of any journaled run. Nothing is planned again.
// Give a plan that IsRunbook to Run, and any other to the Session.
func PlanResume(ctx context.Context, s *actions.Session, id string) (plan.Plan, error) {
	earlier, err := s.Journal().Load(id)
	switch {
	case err != nil:
		return plan.Plan{}, err
	case earlier.Parent != "":
		return plan.Plan{}, plan.BadInput("run %s is a step of a runbook; carry that on with `warren resume %s`", earlier.ID, earlier.Parent)
	}
	p, err := s.PlanResume(ctx, earlier.ID)
	if err == nil && IsRunbook(earlier.Action) {
		p.Action = action
	}
	return p, err
}

// PlanRollback plans the undoing of any journaled run, in reverse order.
func PlanRollback(ctx context.Context, s *actions.Session, id string) (plan.Plan, error) {
	earlier, err := s.Journal().Load(id)
	if err != nil {
		return plan.Plan{}, err
	}
	p, err := s.PlanRollback(ctx, earlier.ID)
	if err != nil || !IsRunbook(earlier.Action) || earlier.Outcome == plan.RolledBack {
		return p, err
	}
	p.Action, p.Stages = action, []plan.Stage{}
	p.Checks = slices.DeleteFunc(p.Checks, func(c plan.Check) bool { return c.ID == finalCheck })
	r := reversal{session: s, past: history{}.apply(earlier.Events...)}
	for _, stage := range slices.Backward(earlier.Plan.Stages) {
		var undo []plan.Step
		for _, step := range slices.Backward(stage.Lanes[0].Steps) {
			undo = append(undo, r.undo(&step)...)
		}
		p.Then("Undo: "+stage.Title, stage.Lanes[0].Subject, undo...)
	}
	if len(r.final) > 0 {
		p.Check(plan.Check{ID: finalCheck, Verdict: plan.Warn, Summary: text.Count(len(r.final), "step") + " cannot be undone", Objects: r.final})
	}
	p.Number()
	return p, r.err
}

const finalCheck = "cannot-be-undone"

type reversal struct {
	session *actions.Session
	past    history
	final   []plan.Object
	err     error
}

// undo lists the steps that take back what one step did, if it did anything.
func (r *reversal) undo(step *plan.Step) (steps []plan.Step) {
	t, err := taskOf(step)
	if err != nil {
		r.err = err
	}
	was := r.past.of(step.ID)
	if acted := len(was.Runs) > 0 || !was.Sent.IsZero() || t.Do == manualKind && !was.started.IsZero() && !was.skipped; !acted {
		return nil
	}
	if step.Irreversible {
		r.final = append(r.final, plan.Object{Name: step.Summary})
	}
	for _, given := range step.Undo {
		undo, _ := taskOf(&given) // it is of the same version as its step
		nodes, _ := r.past.brokersOf(undo.Host)
		if undo.Host = nil; len(nodes) > 0 || !undo.needsNodes() {
			steps = append(steps, plan.NewStep(plan.Main, given.Summary, undo.on(nodes)))
		}
	}
	if t.NoUndo {
		return steps
	}
	for _, id := range slices.Backward(was.Runs) {
		steps = append(steps, r.undoRun(id)...)
	}
	return steps
}

func (r *reversal) undoRun(id string) []plan.Step {
	child, err := r.session.Journal().Load(id)
	if err != nil {
		r.err = err
		return nil
	}
	stages, final := run.Reverse(&child.Plan, child.Events)
	for _, step := range final {
		r.final = append(r.final, plan.Object{Name: step.Summary})
	}
	if len(stages) == 0 || child.Outcome == plan.RolledBack {
		return nil
	}
	return []plan.Step{plan.NewStep(plan.Main, "Roll back: "+child.Title, task{Do: undoKind, Subject: id})}
}
