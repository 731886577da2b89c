package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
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
	why, names := blocks[0].Summary, slice.Map(blocks[0].Objects, plan.Object.String)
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

// The answers to a pause. Only stop and skip start alike, and of those the safer is offered first.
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
func (s *stepRun) decide(ctx context.Context, p *pause) decision {
	kind, question := plan.Warned, fmt.Sprintf("Paused at %q: %s.", s.step.Summary, p.why)
	switch {
	case p.byHand:
		question = s.Manual
	case p.outcome == plan.Failed:
		kind = plan.StepFailed
	case p.outcome == plan.Unknown:
		kind = plan.StepUnknown
	}
	if !p.byHand {
		event := s.event(kind, "Paused: "+p.why)
		event.Paused = true
		_ = s.record(event) // a broken journal stops the run at its next intent
	}
	if len(p.blocks) > 0 && p.blocks[0].Remedy != "" {
		question += " Remedy: " + p.blocks[0].Remedy
	}
	decided := s.ask(ctx, plan.Question{Text: question, Choices: p.choices(s.Plan.Undoes == "")})
	if decided.choice != nobody && decided.choice != chooseSkip {
		s.log("%s chose: %s", s.Session.Operator(), strings.TrimSuffix(decided.choice+": "+decided.reason, ": "))
	}
	s.patient, s.again = decided.choice == chooseWait, decided.choice == chooseRetry
	if decided.choice == chooseAccept {
		for _, block := range p.blocks {
			s.accepted = append(s.accepted, plan.Acceptance{Check: block.ID, Objects: block.Objects, Reason: decided.reason})
		}
	}
	return decided
}

// ask puts a question, and asks for the reason behind an answer that overrides a check.
func (s *stepRun) ask(ctx context.Context, question plan.Question) decision {
	for s.Ask != nil {
		choice, err := s.Ask(ctx, question)
		if err != nil {
			break
		}
		if choice != chooseSkip && choice != chooseAccept {
			return decision{choice: choice}
		}
		why := "Why " + choice + "? Your reason goes in the journal; leave it empty to go back."
		reason, err := s.Ask(ctx, plan.Question{Text: why})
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
func (s *stepRun) offer(ctx context.Context) error {
	if s.Offer == "" || s.saved.Agreed {
		return nil
	}
	answer := "no"
	if s.Confirm != nil && s.Ask != nil {
		question := plan.Question{Text: s.step.Summary + "? This step is optional.", Choices: []string{"no", "yes"}}
		var err error
		if answer, err = s.Ask(ctx, question); err != nil {
			return err
		}
	}
	if s.saved.Agreed = answer == "yes"; !s.saved.Agreed {
		return skipStep(fmt.Sprintf("left out; --set %s=true asks for it", s.Offer))
	}
	return s.save()
}

// remainingBlocks applies this step's acceptances to p, shows its checks, and returns what still blocks.
func (s *stepRun) remainingBlocks(p *plan.Plan) []plan.Check {
	p.Accepted = slices.Concat(p.Accepted, s.Plan.Accepted, s.accepted)
	p.Accepted = slices.DeleteFunc(p.Accepted, func(accepted plan.Acceptance) bool {
		overridden := func(c plan.Check) bool { return c.ID == accepted.Check && c.Verdict == plan.Block }
		return !slices.ContainsFunc(p.Checks, overridden)
	})
	s.applyAcceptFlags(p)
	blocks := p.Blocks()
	shown := s.event(plan.Progressed, "")
	shown.Checks = append([]plan.Check{}, p.Checks...)
	for i, c := range shown.Checks {
		if c.Verdict == plan.Block && !slices.ContainsFunc(blocks, func(b plan.Check) bool { return b.ID == c.ID }) {
			shown.Checks[i].Verdict, shown.Checks[i].Summary = plan.Warn, c.Summary+" (accepted)"
		}
	}
	s.Publish(shown)
	return blocks
}

// applyAcceptFlags applies the --accept flags to p. One that names no object is used up by the first block that it
// meets, and holds from then on for that block's objects: a queue that gets into trouble later pauses the run.
func (x *execution) applyAcceptFlags(p *plan.Plan) {
	x.Accept = slices.DeleteFunc(slices.Clone(x.Accept), func(spec string) bool {
		before := len(p.Accepted)
		_ = p.Accept(spec, "--accept") // a block that cannot be accepted stands
		if strings.Contains(spec, "=") {
			return false
		}
		x.Plan.Accepted = append(x.Plan.Accepted, p.Accepted[before:]...)
		return len(p.Accepted) > before
	})
}
