package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// setPhase writes the migration's record, unless somebody else has taken it to another phase.
type setPhase struct {
	Migration Migration `json:"migration"`
	// From are the phases in which the record may be found; "" is no record.
	From []Phase `json:"from"`
	// Begins replaces the record of an earlier migration of the same source.
	Begins bool `json:"begins,omitzero"`
}

func (setPhase) Kind() string { return "migration-phase" }

func (s setPhase) step() plan.Step {
	return plan.NewStep(plan.Main, "Record the migration as "+string(s.Migration.Phase), s)
}

func (m Migration) enter(phase Phase, from ...Phase) plan.Step {
	return setPhase{Migration: m.inPhase(phase), From: from}.step()
}

func (s setPhase) Run(ctx context.Context, env *run.Env) error {
	m := s.Migration
	now, err := readRecord(ctx, env, m.Record())
	switch same := now.Started.Equal(m.Started); {
	case err != nil:
		return err
	case same && now.Phase == m.Phase:
		return nil
	case !slices.Contains(s.From, now.Phase), !same && !s.Begins:
		return overtaken(now)
	}
	m.ChangedBy, m.Changed, m.IdleSince = env.Operator, time.Now().UTC(), time.Time{}
	if m.Phase == Drained || m.Phase == RolledBack {
		m.IdleSince = m.Changed
	}
	// The write is not given up half way, and the broker's copy is the proof.
	ctx = context.WithoutCancel(ctx)
	sent := record.Write(ctx, env.Cluster(plan.Main).Broker, records, m.key(), m)
	if sent != nil && !errors.Is(sent, broker.ErrOutcomeUnknown) {
		return sent
	}
	return env.Until(ctx, 30*time.Second, "the record to show", func(ctx context.Context) (bool, error) {
		now, err := readRecord(ctx, env, m.Record())
		return now.Phase == m.Phase && now.Started.Equal(m.Started), err
	})
}
