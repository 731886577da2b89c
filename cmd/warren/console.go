package main

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/tui"
)

// consoleGCPercent keeps 100,000 queues under 250 MB: a poll holds the old listing and the new at once.
const consoleGCPercent = 25

func (a *app) runConsole(cmd *cobra.Command, _ []string) error {
	session, err := a.openSession()
	if err != nil {
		return err
	}
	return a.openConsole(cmd.Context(), session)
}

// openConsole shows the console until the operator quits or ctx ends.
func (a *app) openConsole(ctx context.Context, session *actions.Session, tips ...resource.Block) error {
	if !isTerminal(a.in) || !isTerminal(a.out) || a.json {
		return plan.BadInput("the console needs a terminal; use `ssh -t`, " +
			"or `warren status` for the same overview as text or JSON")
	}
	past, err := a.openPast(ctx, session)
	if err != nil {
		return err
	}
	a.opened = session
	debug.SetGCPercent(consoleGCPercent)
	return tui.Run(ctx, session, past, a.stdout().theme, tips...)
}
