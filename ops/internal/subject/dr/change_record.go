package dr

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// changeRecords keep watchers from mending what a person's run takes apart. One stands from the run's first step to
// its last, and has no time limit, since what a run that died has half done must not be mended either.
var changeRecords = cluster.NewRecordKind[changeRecord]("dr-change", 1, "a change to a DR pair", nil)

type changeRecord struct {
	Title    string `json:"title"`
	By       string `json:"by"`
	Failover bool   `json:"failover,omitzero"`
}

// unfinished is the change that somebody has begun, if any.
func (p *pair) unfinished() (change changeRecord, found bool) {
	for _, s := range p.sites() {
		if r := changeRecords.In(s.Snapshot, p.vhost); r.Readable {
			return r.Value, true
		}
	}
	return change, false
}

// keepWatchersOut makes the plan such a change. It also ends one that an earlier run has left.
func (p *planner) keepWatchersOut() {
	on := p.standby
	if !on.Reachable() {
		on = p.primary
	}
	mark := func(s *site, change *changeRecord) plan.Step {
		step := s.step(markChange{p.guard, change}, "Have watchers leave the pair alone")
		if change == nil {
			step.Summary = "Let watchers keep the pair in step again"
		}
		step.BestEffort = p.emergency
		return step
	}
	own, changes := &changeRecord{p.Title, p.records.by, p.emergency}, len(p.Stages) > 0
	if changes {
		p.insertSingle(0, mark(on, own).UndoneBy(mark(on, nil)))
		p.single(mark(on, nil).UndoneBy(mark(on, own)))
	}
	for _, s := range p.sites() {
		if changeRecords.In(s.Snapshot, p.vhost).Readable && !(changes && s == on) && !p.emergency {
			p.single(mark(s, nil))
		}
	}
}

// markChange stores the record of a change, or deletes it.
type markChange struct {
	guard
	Change *changeRecord `json:"change"`
}

func (markChange) Kind() string { return "dr-mark-change" }

func (s markChange) Done(ctx context.Context, env *run.Env) (bool, error) {
	stored, err := record.Read(ctx, env.Broker, changeRecords, s.Vhost)
	if s.Change == nil {
		return !stored.Readable && err == nil, err
	}
	return stored.Value == *s.Change, err
}

func (s markChange) Do(ctx context.Context, env *run.Env) error {
	if s.Change == nil {
		return record.Delete(ctx, env.Broker, changeRecords, s.Vhost)
	}
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	return record.Write(ctx, env.Broker, changeRecords, s.Vhost, *s.Change)
}

// undisturbed stops a watcher's run once a person's has begun.
type undisturbed struct{ guard }

func (undisturbed) Kind() string { return "dr-undisturbed" }

func (s undisturbed) Run(ctx context.Context, env *run.Env) error {
	for _, role := range []plan.Role{plan.Standby, plan.Primary} {
		conn := env.Cluster(role)
		change, err := record.Read(ctx, conn.Broker, changeRecords, s.Vhost)
		if change.Readable {
			return run.Refuse("%s has begun %q", change.Value.By, change.Value.Title)
		} else if err != nil {
			return err
		}
		r, err := s.stored(ctx, conn)
		if r == nil {
			return cmp.Or(err, run.Refuse("the pair's record is gone from %s", conn.Access.Name))
		} else if err := s.overtakenBy(r); err != nil {
			return err
		}
	}
	return nil
}
