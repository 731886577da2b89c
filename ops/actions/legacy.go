package actions

// What the entries that have not moved into their subjects still use. It goes with the last of them.

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

type (
	Subject = resource.Kind
	Param   = command.Param
	Kind    = command.Kind
	Args    = command.Args
)

const (
	OnCluster, OnNode, OnQueue, OnConnection = resource.Cluster, resource.Node, resource.Queue, resource.Connection
	OnFinding, OnCutover, OnPair             = Subject("finding"), Subject("cutover"), Subject("pair")

	Text, Int, Bool, Duration, Choice   = command.Text, command.Int, command.Bool, command.Duration, command.Choice
	Pattern, Node, Queue, Vhost, Target = command.Pattern, command.Node, command.Queue, command.Vhost, command.Target
)

var (
	ParseDuration = command.ParseDuration
	queueParam    = Param{Name: "queue", Kind: Queue, Positional: true, Required: true, Help: "the queue"}
	vhostParam    = Param{Name: "vhost", Short: "p", Kind: Vhost, Default: "/", Help: "the queue's vhost"}
)

func intOf(a Args, name string) int {
	n, _ := strconv.Atoi(a.Text(name))
	return n
}

func DurationOf(a Args, name string) time.Duration {
	d, _ := ParseDuration(a.Text(name))
	return d
}

func queueOf(a Args) cluster.QueueID {
	return cluster.QueueID{Vhost: a.Text("vhost"), Name: a.Text("queue")}
}

type Action struct {
	Name, Summary, Help, Example string
	Subjects                     []Subject
	Params                       []Param
	OneOf                        []string

	unavailable func(s *cluster.Snapshot, q *cluster.Queue, n *cluster.Node) string
	observe     func(context.Context, *Session, Args) (plan.Observation, error)
	plan        func(plan.Observation, Args) (plan.Plan, error)
}

func (a Action) Check(args Args) (Args, error) {
	return command.Spec{Name: a.Name, Params: a.Params}.Check(args)
}

type untyped struct {
	action  Action
	session *Session
	args    Args
}

func (u *untyped) Params() []Param { return slices.Clone(u.action.Params) }
func (u *untyped) Observe(ctx context.Context, _ *observe.Clusters) (plan.Observation, error) {
	return u.action.observe(ctx, u.session, u.args)
}
func (u *untyped) Plan(o plan.Observation) (plan.Plan, error) { return u.action.plan(o, u.args) }

func register(all []Action) {
	for _, a := range all {
		spec := command.Spec{Name: a.Name, Summary: a.Summary, Help: a.Help, Example: a.Example, Takes: a.Subjects, OneOf: a.OneOf}
		spec.Unavailable = func(s *cluster.Snapshot, ref resource.Ref) string {
			if q, ok := ref.Queue(s); ok && a.unavailable != nil {
				return a.unavailable(s, q, nil)
			}
			return ""
		}
		catalogue.Register(spec, func() catalogue.Request { return &untyped{action: a} })
	}
}

func (s *Session) conn(target string) (*run.Conn, error) { return s.Conn(target) }

func (s *Session) Learn(target string) error {
	_, err := s.Conn(target)
	return err
}

type look struct {
	role      plan.Role
	target    string
	want      cluster.Want
	mayBeLost bool
}

func (s *Session) observe(ctx context.Context, looks ...look) (plan.Observation, error) {
	var all []observe.Look
	for _, l := range looks {
		all = append(all, observe.Look{Role: l.role, Target: l.target, Want: l.want, MayBeLost: l.mayBeLost})
	}
	return s.Sides(ctx, all...)
}

func (s *Session) observeMain(ctx context.Context, want cluster.Want) (plan.Observation, error) {
	return s.Main(ctx, want)
}

func (s *Session) deepen(ctx context.Context, o plan.Observation, want cluster.Want) error {
	return s.Deepen(ctx, o, want)
}
