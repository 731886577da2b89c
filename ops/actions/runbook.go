package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Stored is a target as it may be journaled: a context's name, or URLs without the password, which is remembered.
func (s *Session) Stored(target string) (string, error) {
	conn, err := s.conn(target)
	if err != nil {
		return "", err
	}
	return conn.Access.Target, nil
}

// Presets are the parameters that the main cluster's context sets for a runbook.
func (s *Session) Presets(runbook string) Args {
	args := Args{}
	for name, value := range s.Config().Contexts[s.Target()].Runbooks[runbook] {
		args[name] = []string{value}
	}
	return args
}

// Outline completes the plan of a runbook. onMain says whether it needs the main cluster.
func (s *Session) Outline(ctx context.Context, p *plan.Plan, onMain bool) error {
	o := plan.Observation{Sides: map[plan.Role]plan.Side{}}
	if onMain {
		var err error
		if o, err = s.observeMain(ctx, cluster.Want{}); err != nil {
			return err
		}
		for _, word := range s.connectionFlags(o) {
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
