package stopgap

import (
	"context"
	"maps"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// recordChange takes a stopgap's record from Before to After, of which nil is absent. The zero value does nothing.
// It is part of the step that makes the change, so that a step that refuses leaves no record behind.
type recordChange struct {
	ID     string           `json:"id,omitempty"`
	Before *cluster.Stopgap `json:"before,omitempty"`
	After  *cluster.Stopgap `json:"after,omitempty"`
}

func checkLasts(lasts cluster.Opt[time.Duration]) error {
	if lasts.Known && lasts.Value < time.Second {
		return plan.BadInput("--for would be over at once; give a time such as 2h, or leave it out")
	}
	return nil
}

// recordOf works out the record for a change. One that stands already keeps what there was before it, and
// without a new time its own.
func recordOf(o plan.Observation, g cluster.Stopgap, lasts cluster.Opt[time.Duration]) (recordChange, error) {
	stored := cluster.StopgapRecords.In(o.Main().Snapshot, g.ID())
	if stored.Fault != nil {
		return recordChange{}, stored.Fault
	}
	change, was, now := recordChange{ID: g.ID()}, stored.Value, o.Now.UTC().Truncate(time.Second)
	if stored.Readable {
		change.Before = &was
	}
	g.Operator, g.Since, g.Due = o.Operator, now, now.Add(lasts.Value)
	standing := stored.Readable && was.Lapsed(o.Main().Snapshot) == ""
	if standing && !lasts.Known {
		g.Operator, g.Since, g.Due = was.Operator, was.Since, was.Due
	}
	var undone bool
	if g.Policy != nil {
		whole := *g.Policy
		if standing {
			whole.Before, whole.Settings = withoutStopgap(*was.Policy, whole.Before), map[string]string{}
			maps.Copy(whole.Settings, was.Policy.Settings)
			maps.Copy(whole.Settings, g.Policy.Settings)
		}
		g.Policy, undone = &whole, whole.Before.Same(whole.After)
	} else {
		whole := *g.Limit
		if g.Limit = &whole; standing {
			whole.Before = was.Limit.Before
		}
		undone = whole.Before == whole.After
	}
	if !undone && (standing || lasts.Known) {
		change.After = &g
	}
	if change.Before == nil && change.After == nil {
		return recordChange{}, nil
	}
	return change, nil
}

// withoutStopgap is the policy as it would be now without a stopgap: with others' edits since, where those can be kept.
func withoutStopgap(stopgap cluster.PolicyChange, now *cluster.Policy) *cluster.Policy {
	if back, ok := rebase(reversed(stopgap), now); ok {
		return back
	}
	return stopgap.Before
}

func (c recordChange) reversed() recordChange { return recordChange{c.ID, c.After, c.Before} }

func (c recordChange) idle() bool { return sameRecord(c.Before, c.After) }

func sameRecord(a, b *cluster.Stopgap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Due.Equal(b.Due) && a.Words() == b.Words() && (a.Policy == nil || a.Policy.After.Same(b.Policy.After))
}

// done is also true for a record that somebody has ended since, which must not come back.
func (c recordChange) done(ctx context.Context, b *broker.Client) (bool, error) {
	if c.ID == "" {
		return true, nil
	}
	now, err := record.Read(ctx, b, cluster.StopgapRecords, c.ID)
	if err != nil || !now.Readable {
		return err == nil && (c.After == nil || c.Before != nil), err
	}
	return sameRecord(&now.Value, c.After), nil
}

// withRecords makes a change between the writes of its record, so that a crash never leaves a stopgap without one.
func withRecords(ctx context.Context, b *broker.Client, records []recordChange, change func() error) error {
	for _, c := range records {
		done, err := c.done(ctx, b)
		if err == nil && !done && c.After != nil {
			err = record.Write(ctx, b, cluster.StopgapRecords, c.ID, *c.After)
		}
		if err != nil {
			return err
		}
	}
	if err := change(); err != nil {
		return err
	}
	for _, c := range records {
		if c.ID != "" && c.After == nil {
			if err := record.Delete(ctx, b, cluster.StopgapRecords, c.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func noteRecord(p *plan.Plan, o plan.Observation, c recordChange, lasts cluster.Opt[time.Duration]) {
	p.WayBack = "`warren rollback` with this run's id"
	switch {
	case c.After != nil:
		p.WayBack = "r on its row in the Overview, `warren end-stopgap`, or `warren rollback` with this run's id"
		if lasts.Known {
			p.Note("Every operator sees it as a stopgap, with a warning after %s. Nothing undoes it by itself.",
				text.Duration(lasts.Value))
		} else {
			p.Note("This becomes part of the stopgap that %s set %s, and is undone with it.",
				c.After.Operator, text.Ago(c.After.Since, o.Now))
		}
	case c.Before != nil:
		p.Note("This ends the stopgap that %s set %s.", c.Before.Operator, text.Ago(c.Before.Since, o.Now))
	default:
		p.Note("Without --for, nobody is reminded to undo it.")
	}
}
