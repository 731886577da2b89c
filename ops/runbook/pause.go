package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// pause is why a step cannot go on by itself.
type pause struct {
	// outcome is the run's, if it ends here.
	outcome plan.Outcome
	why     string
	blocks  []plan.Check
	// byHand marks an instruction that only the operator can call done.
	byHand bool
}

func (p *pause) Error() string { return p.why }

func blocked(blocks []plan.Check) *pause {
	why := blocks[0].Summary
	var names []string
	for _, o := range blocks[0].Objects {
		names = append(names, o.String())
	}
	if len(names) > 0 && !strings.Contains(why, names[0]) {
		why += " (" + text.List(names, 3) + ")"
	}
	return &pause{outcome: plan.Paused, why: why, blocks: blocks}
}

func pauseFor(ctx context.Context, err error) *pause {
	if ctx.Err() != nil {
		return &pause{outcome: plan.Stopped}
	}
	if p, ok := errors.AsType[*pause](err); ok {
		return p
	}
	return &pause{outcome: plan.Failed, why: text.Error(err)}
}

// The answers to a pause. No two that are offered together start alike, but for stop and skip, where the safer comes first.
const (
	nobody         = ""
	chooseWait     = "wait"
	chooseRetry    = "retry"
	chooseStop     = "stop"
	chooseSkip     = "skip"
	chooseDone     = "done"
	chooseAccept   = "accept the risk"
	chooseRollBack = "roll back"
)

type decision struct{ choice, reason string }

func (p *pause) choices(mayRollBack bool) []string {
	choices := []string{chooseStop, chooseRetry, chooseSkip}
	switch {
	case p.byHand:
		choices = []string{chooseStop, chooseDone, chooseSkip}
	case p.outcome == plan.Unknown:
		choices = []string{chooseStop, chooseDone, chooseRetry, chooseSkip}
	case p.outcome == plan.Paused:
		choices = []string{chooseWait, chooseRetry, chooseStop, chooseSkip}
	}
	if len(p.blocks) > 0 && !slices.ContainsFunc(p.blocks, func(c plan.Check) bool { return c.Final }) {
		choices = append(choices, chooseAccept)
	}
	if mayRollBack {
		choices = append(choices, chooseRollBack)
	}
	return choices
}

// decide journals a pause and asks the operator what to do about it.
func (a *attempt) decide(ctx context.Context, p *pause) decision {
	kind, question := plan.Warned, fmt.Sprintf("Paused at %q: %s.", a.step.Summary, p.why)
	switch {
	case p.byHand:
		question = a.Manual
	case p.outcome == plan.Failed:
		kind = plan.StepFailed
	case p.outcome == plan.Unknown:
		kind = plan.StepUnknown
	}
	if !p.byHand {
		_ = a.record(a.event(kind, "Paused: "+p.why)) // a broken journal stops the run at its next intent
	}
	if len(p.blocks) > 0 && p.blocks[0].Remedy != "" {
		question += " Remedy: " + p.blocks[0].Remedy
	}
	decided := a.ask(ctx, plan.Question{Text: question, Choices: p.choices(a.plan.Undoes == "")})
	if decided.choice != nobody && decided.choice != chooseSkip {
		a.log("%s chose: %s", a.session.Operator(), strings.TrimSuffix(decided.choice+": "+decided.reason, ": "))
	}
	a.patient, a.again = decided.choice == chooseWait, decided.choice == chooseRetry
	if decided.choice == chooseAccept {
		for _, block := range p.blocks {
			a.accepted = append(a.accepted, plan.Acceptance{Check: block.ID, Objects: block.Objects, Reason: decided.reason})
		}
	}
	return decided
}

// ask puts a question, and asks for the reason behind an answer that overrides a check.
func (a *attempt) ask(ctx context.Context, question plan.Question) decision {
	for a.Ask != nil {
		choice, err := a.Ask(ctx, question)
		if err != nil {
			break
		}
		if choice != chooseSkip && choice != chooseAccept {
			return decision{choice: choice}
		}
		reason, err := a.Ask(ctx, plan.Question{Text: "Why " + choice + "? Your reason goes in the journal; leave it empty to go back."})
		if err != nil {
			break
		}
		if reason = strings.TrimSpace(reason); reason != "" {
			return decision{choice, reason}
		}
	}
	return decision{}
}

// offer leaves a step out unless the operator wants it.
func (a *attempt) offer(ctx context.Context) error {
	if a.Offer == "" || a.memo.Agreed {
		return nil
	}
	answer := "no"
	if a.Confirm != nil && a.Ask != nil {
		var err error
		if answer, err = a.Ask(ctx, plan.Question{Text: a.step.Summary + "? This step is optional.", Choices: []string{"no", "yes"}}); err != nil {
			return err
		}
	}
	if a.memo.Agreed = answer == "yes"; !a.memo.Agreed {
		return passedOver(fmt.Sprintf("left out; --set %s=true asks for it", a.Offer))
	}
	return a.save()
}

// standing applies every acceptance that holds for this step to p, shows its checks, and returns the blocks that remain.
func (a *attempt) standing(p *plan.Plan) []plan.Check {
	p.Accepted = slices.Concat(p.Accepted, a.plan.Accepted, a.accepted)
	p.Accepted = slices.DeleteFunc(p.Accepted, func(accepted plan.Acceptance) bool {
		return !slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.ID == accepted.Check && c.Verdict == plan.Block })
	})
	a.spend(p)
	blocks := p.Blocks()
	if a.Checks != nil {
		shown := slices.Clone(p.Checks)
		for i, c := range shown {
			if c.Verdict == plan.Block && !slices.ContainsFunc(blocks, func(b plan.Check) bool { return b.ID == c.ID }) {
				shown[i].Verdict, shown[i].Summary = plan.Warn, c.Summary+" (accepted)"
			}
		}
		a.Checks(shown)
	}
	return blocks
}

// spend applies the --accept flags to p. One that names no object is used up by the first block that it
// meets, and holds from then on for that block's objects: a queue that gets into trouble later pauses the run.
func (x *execution) spend(p *plan.Plan) {
	x.Accept = slices.DeleteFunc(slices.Clone(x.Accept), func(spec string) bool {
		before := len(p.Accepted)
		_ = p.Accept(spec, "--accept") // a block that cannot be accepted stands
		if strings.Contains(spec, "=") {
			return false
		}
		x.plan.Accepted = append(x.plan.Accepted, p.Accepted[before:]...)
		return len(p.Accepted) > before
	})
}
