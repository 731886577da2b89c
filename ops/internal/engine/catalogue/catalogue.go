// Package catalogue is where subjects register their commands: actions, which have a plan, and lists and reports.
package catalogue

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

// Request is a command's arguments, as a struct. Params points at its fields.
type Request interface{ Params() []command.Param }

// Planner is the request of an action.
type Planner interface {
	Request
	// Observe reads what Plan needs. The arguments are checked, with their defaults filled in.
	Observe(context.Context, *observe.Clusters) (plan.Observation, error)
	// Plan is pure. Its error is for bad input; what is unsafe is a blocking check.
	Plan(plan.Observation) (plan.Plan, error)
}

// Reader is the request of a list or a report. A screen keeps one for as long as it is open, and reads it again
// and again, in the background and one read at a time, so it may remember what it saw. A Report must never change.
type Reader interface {
	Request
	Read(context.Context, *Env) (*resource.Report, error)
}

// ErrNeedsPlan marks the error of a Reader that is a Planner too, and cannot read without an effect. Its text says
// why. The front end then plans the same request, asks, runs the plan, and reads again.
var ErrNeedsPlan = errors.New("it cannot be read without an effect")

// Asker is a request, filled in as far as it was given, whose form depends on the cluster. With nil it has the usual.
type Asker interface {
	Form(*cluster.Snapshot) *command.Form
}

// Entry is one command. Without New it is a family, such as "dr", which only holds others.
type Entry struct {
	command.Spec
	New func() Request
}

var entries []Entry

// Register adds a command; call it from init. Action, Report and List do so for the usual ones.
func Register(spec command.Spec, request func() Request) {
	if _, taken := Find(spec.Name); taken {
		panic("two commands are named " + spec.Name)
	}
	if request != nil {
		_, reads := request().(Reader)
		_, plans := request().(Planner)
		spec.Params, spec.Writes, spec.MayPlan = command.Describe(request().Params()), !reads, reads && plans
	}
	if spec.Writes {
		spec.Group = cmp.Or(spec.Group, command.Change)
	}
	spec.Group = cmp.Or(spec.Group, command.Look)
	entries = append(entries, Entry{spec, request})
}

func Action[T any, P interface {
	*T
	Planner
}](spec command.Spec) {
	Register(spec, func() Request { return P(new(T)) })
}

func Report[T any, P interface {
	*T
	Reader
}](spec command.Spec) {
	Register(spec, func() Request { return P(new(T)) })
}

// Family registers the first word of some commands, for the help.
func Family(name, summary, help string) {
	Register(command.Spec{Name: name, Summary: summary, Help: help, Group: command.Jobs}, nil)
}

// All lists the entries, in the order in which they were registered.
func All() []Entry { return entries }

func Find(name string) (Entry, bool) {
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i], true
	}
	return Entry{}, false
}

// Fill gives the typed request for arguments that Check has passed.
func (e Entry) Fill(args command.Args) (Request, error) {
	request := e.New()
	return request, command.Fill(request.Params(), args)
}

func (e Entry) Read(given command.Args) (Request, error) {
	args, err := e.Check(given)
	if err != nil {
		return nil, err
	}
	return e.Fill(args)
}
