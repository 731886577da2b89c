package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Composer is the request of an action that makes its whole plan out of other plans, and so needs the Session:
// a resumption, a rollback or a runbook. No runbook can have one as a step.
type Composer interface {
	catalogue.Request
	Compose(context.Context, *Session) (plan.Plan, error)
}

// Form is what the console asks for in place of a command's own parameters, as for a runbook's.
type Form struct {
	command.Spec
	Args command.Args
	// Request makes the command's request from the answers.
	Request func(command.Args) plan.Request
}

func (s *Session) OwnForm(request plan.Request) *Form {
	entry, found := catalogue.Find(request.Action)
	if !found || entry.New == nil {
		return nil
	}
	typed, err := entry.Read(request.Args)
	if asking, ok := typed.(interface{ Form(*Session) *Form }); ok && err == nil {
		return asking.Form(s)
	}
	return nil
}

// Outline completes the plan of a runbook. onMain says whether it needs the main cluster.
func (s *Session) Outline(ctx context.Context, p *plan.Plan, onMain bool) (err error) {
	var o plan.Observation
	if onMain {
		if o, err = s.Main(ctx, cluster.Want{}); err != nil {
			return err
		}
		for _, word := range s.TargetFlags() {
			p.Command += " " + text.Command(word)
		}
		checkWritable(p, o.Main())
	} else if s.ReadOnly() {
		checkWritable(p, plan.Side{Snapshot: &cluster.Snapshot{Context: "warren"}, ReadOnly: true})
	}
	identify(p, o)
	s.announcer.checkRivals(p, o, engineOf(p).Claim(p))
	return nil
}
