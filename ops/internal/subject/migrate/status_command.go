package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// statusRequest is `migrate status`. A command prints every migration that fits, and a screen follows one.
type statusRequest struct {
	name   Name
	target string
	to     Place
	trends trends
}

func (r *statusRequest) Params() []command.Param {
	return []command.Param{
		{Name: "source", Into: &r.name.Words, Positional: true, Help: "the old queue or vhost, or the word cluster"},
		{Name: "vhost", Short: "p", Into: &r.name.Vhost, Kind: command.Vhost, Common: true,
			Help: "only migrations in this vhost"},
		{Name: "to", Into: &r.target, Kind: command.Target, Common: true, Help: "the new cluster"},
		{Name: "to-vhost", Into: &r.to.Vhost, Kind: command.Vhost, Common: true, Help: "watch SOURCE beside this vhost"},
		{Name: "to-queue", Into: &r.to.Queue, Shape: "QUEUE", Common: true,
			Help: "watch the queue SOURCE beside this queue"},
	}
}

func (r *statusRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	picked, all, unreadable, err := r.pick(ctx, env)
	if err != nil {
		return nil, err
	}
	onScreen, began := env.Format == resource.OnScreen, time.Now()
	if onScreen {
		exact := slices.IndexFunc(picked, func(m Migration) bool { return m.Name().String() == r.name.String() })
		picked = picked[max(exact, 0):min(max(exact, 0)+1, len(picked))]
	}
	statuses, err := r.statuses(ctx, env, picked)
	if err != nil {
		return nil, err
	}
	report := &resource.Report{JSON: statuses}
	for _, fault := range unreadable {
		if report.Answer = resource.Incomplete; onScreen {
			report.Say(text.Warn.Text(fault.Error()))
		} else {
			env.Tell(text.Warn.Text(fault.Error()))
		}
	}
	switch {
	case !onScreen:
		printAll(report, statuses)
	case len(statuses) == 0:
		showNoMigration(report, env)
	case statuses[0].Problem != "" && r.trends.follows(&statuses[0]): // so that the last figures stay
		return nil, errors.New(statuses[0].Problem)
	default:
		// A large cluster takes long to read, and is read less often.
		report.Every = min(max(2*time.Second, 4*time.Since(began)), time.Minute)
		r.trends.sample(&statuses[0])
		showScreen(report, &statuses[0], all, r.trends.byRow)
	}
	return report, nil
}

// pick gives the recorded migrations that fit, or else the two sides that the flags name.
func (r *statusRequest) pick(
	ctx context.Context, env *catalogue.Env,
) (picked, all []Migration, unreadable []*cluster.RecordFault, err error) {
	if len(r.name.Words) > 2 {
		return nil, nil, nil, plan.BadInput("%q is one word too many; put quotes around a name that has spaces",
			r.name.Words[2])
	}
	if r.to == (Place{}) {
		d, err := env.Look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartRecords}})
		if err != nil {
			return nil, nil, nil, err
		}
		if picked = r.name.pick(d.Snapshot); env.Recorded() {
			env.Now = d.TakenAt
		}
		recorded := slices.ContainsFunc(picked, func(m Migration) bool { return m.Route == ToCluster && m.Phase != Retired })
		if r.target == "" || recorded {
			if all, unreadable = listMigrations(d.Snapshot); picked == nil && r.name.Words != nil {
				err = r.name.unknown(d.Snapshot)
			}
			return picked, all, unreadable, err
		}
	}
	m, err := r.watched(env.Clusters)
	return []Migration{m}, nil, nil, err
}

// watched describes a cutover that someone else is doing. What the new side leaves unnamed is as on the old.
func (r *statusRequest) watched(c *observe.Clusters) (Migration, error) {
	m := Migration{Version: recordVersion, Phase: Watched, Route: ToCluster, From: Place{Vhost: r.name.Vhost}}
	switch words := r.name.Words; {
	case len(words) == 0, len(words) == 1 && words[0] == "cluster":
	case len(words) == 2 && words[0] == "queue", len(words) == 1 && r.to.Queue+r.name.Vhost != "":
		m.Route, m.From = ToQueue, Place{cmp.Or(r.name.Vhost, "/"), words[len(words)-1]}
	default:
		m.From.Vhost = words[len(words)-1]
	}
	switch m.To = (Place{cmp.Or(r.to.Vhost, m.From.Vhost), cmp.Or(r.to.Queue, m.From.Queue)}); {
	case m.From == m.To && r.target == "":
		return m, plan.BadInput("the two sides are the same; name another queue, vhost or cluster as the new one")
	case m.Route == ToQueue:
	case r.to.Queue != "":
		return m, plan.BadInput("a new queue is named, and no old one; name both")
	case r.to.Vhost != "" && m.From.Vhost == "":
		return m, plan.BadInput("a new vhost is named, and no old one; name both")
	case r.to.Vhost != "":
		m.Route = ToVhost
	}
	conn, err := c.Conn(r.target)
	if err == nil && r.target != "" {
		m.Target = plan.Identity{Target: conn.Access.Target, Name: conn.Access.Name}
	}
	return m, err
}

// statuses reads the sides of the open migrations, and of one that is asked about alone.
func (r *statusRequest) statuses(ctx context.Context, env *catalogue.Env, migrations []Migration) ([]Status, error) {
	statuses := make([]Status, len(migrations))
	var group errgroup.Group
	group.SetLimit(2)
	for i, m := range migrations {
		group.Go(func() error {
			s := recordedStatus(m, env.Now, "")
			if m.Phase.Open() || m.Phase != Retired && len(migrations) == 1 {
				s = observer{m, env.Clusters}.via(r.target).status(ctx)
			}
			statuses[i] = s
			if first := s.firstPair(); m.Phase == Watched && s.Problem == "" && !first.Old.Exists() && !first.New.Exists() {
				return plan.BadInput("there is no queue to watch in %s; `warren queues` lists the queues and their vhosts",
					m.Source())
			}
			return ctx.Err()
		})
	}
	return statuses, group.Wait()
}
