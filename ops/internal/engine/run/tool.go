package run

import (
	"context"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// ToolLimit is above the 151 s for which a drain blocks beside a dead node.
	ToolLimit   = 5 * time.Minute
	byHandLimit = 30 * time.Minute
)

// Tool runs one of the broker's tools on node. Without a node command it shows
// the command and waits until done says that the operator has run it.
func (e *Env) Tool(ctx context.Context, done Condition, node, tool string, args ...string) error {
	words, err := e.Tools.Command(node, tool, args...)
	if err != nil {
		return err
	}
	if e.Tools.Available() {
		named := append([]string{tool}, args[:min(len(args), 1)]...)
		e.Progress("running "+text.Command(named...)+" on "+node, plan.Progress{})
		_, err := e.Tools.Run(ctx, e.Limit(ToolLimit), words)
		return err
	}
	command := text.Command(words...)
	instruction := e.event(plan.Noted, "No node command is set. Run this on a node of the cluster: "+command)
	instruction.ByHand = true
	e.run.Note(instruction)
	e.Progress("waiting for you to run: "+command, plan.Progress{})
	// Unlike a write in flight, this wait ends when the run is stopped.
	return e.Until(e.run.ctx, byHandLimit, "the command to be run by hand", done)
}
