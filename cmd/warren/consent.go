package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// consent is the flags of every command that writes.
type consent struct {
	dryRun, yes bool
	accept      []string
}

func addConsentFlags(cmd *cobra.Command) *consent {
	c := &consent{}
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only print the plan, and exit as its checks decide")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask; accepts warnings, never a block")
	cmd.Flags().StringArrayVar(&c.accept, "accept", nil,
		"override the block of one `CHECK_ID`, or with =VHOST/NAME for one queue; journaled")
	return c
}

// asks reports whether there is someone to ask, who has not answered with a flag.
func (c *consent) asks(a *app) bool { return isTerminal(a.in) && !c.yes && !c.dryRun }

// planned is the outcome of a dry run that nothing blocks.
const planned plan.Outcome = "planned"

func (a *app) carryOut(ctx context.Context, session *actions.Session, p plan.Plan, c *consent) error {
	result, err := a.confirmAndRun(ctx, session, &p, c)
	if err != nil {
		return err
	}
	return a.report(&p, result)
}

func (a *app) confirmAndRun(
	ctx context.Context, session *actions.Session, p *plan.Plan, c *consent,
) (plan.Result, error) {
	result, ok, err := a.confirm(ctx, p, c)
	if err != nil || !ok {
		return result, err
	}
	return a.run(ctx, session, *p, c)
}

// confirm applies --accept to p, prints it and asks. When it is not to be run, the result says why.
func (a *app) confirm(ctx context.Context, p *plan.Plan, c *consent) (result plan.Result, ok bool, err error) {
	for _, spec := range c.accept {
		_ = p.Accept(spec, "--accept") // a block that cannot be accepted stands, and is shown
	}
	interactive := c.asks(a)
	if out := a.narration(); !a.json || interactive {
		fmt.Fprintln(out, out.theme.PlanText(p, out.width))
	}
	switch blocks := p.Blocks(); {
	case len(blocks) > 0:
		return plan.NothingChanged(blocks[0].Summary), false, nil
	case c.dryRun:
		return plan.Result{Outcome: planned, Summary: "Dry run: nothing was changed"}, false, nil
	case c.yes, len(p.Stages) == 0:
		return plan.Result{}, true, nil
	case a.recording != "":
		return result, false, plan.BadInput("a recording cannot be changed; add --dry-run")
	case !interactive:
		return result, false, plan.BadInput(
			"nothing was changed, because there is no terminal to ask on; add --yes to go ahead")
	}
	question, consents := "Go ahead? [y/N]", []string{"y", "Y", "yes"}
	if p.Confirm != "" {
		question, consents = "Type "+p.ShortConfirm()+" to go ahead:", []string{p.Confirm, p.ShortConfirm()}
	}
	answer, err := a.prompt(ctx, question)
	return plan.Result{Outcome: plan.Refused, Summary: "Cancelled: nothing was changed"},
		slices.Contains(consents, strings.TrimSpace(answer)), err
}

// report prints a result, and returns its exit code as an error.
func (a *app) report(p *plan.Plan, result plan.Result) error {
	var err error
	switch out := a.stdout(); {
	case a.json:
		err = a.printJSON(resultDocument(p, result))
	case result.Outcome == planned:
		out.say(text.Plain(result.Summary))
	default:
		fmt.Fprint(out, out.theme.ReportText(resource.Result(result), out.width))
	}
	switch result.Outcome {
	case plan.Done, planned, plan.RolledBack:
		return err
	case plan.Refused, plan.Waiting, plan.Paused:
		return exitBlocked
	}
	return exitFailed
}

// resultDocument is the result's fields, with its counts beside them and the plan under "plan".
func resultDocument(p *plan.Plan, result plan.Result) map[string]any {
	counts := result.Counts
	if len(counts) == 0 {
		counts = p.Counts
	}
	result.Counts = nil
	var fields map[string]json.RawMessage
	encoded, _ := json.Marshal(result) // plain data, both ways
	_ = json.Unmarshal(encoded, &fields)
	document := map[string]any{"plan": p}
	for name, value := range fields {
		document[name] = value
	}
	for name, count := range counts {
		document[name] = count
	}
	return document
}
