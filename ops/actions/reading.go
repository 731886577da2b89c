package actions

import (
	"cmp"
	"context"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Reader reads one list or report, once or again and again, but one read at a time.
type Reader struct {
	session *Session
	spec    command.Spec
	request catalogue.Reader
}

// Pending is the error of a report that waits for the console's first reading of a part of the cluster.
type Pending = catalogue.Pending

// ErrNeedsPlan marks the error of a Read that would have an effect: plan the same request, run it, and read again.
var ErrNeedsPlan = catalogue.ErrNeedsPlan

// Reader checks the request, and reads nothing yet.
func (s *Session) Reader(request plan.Request) (*Reader, error) {
	entry, args, err := s.check(request)
	if err != nil {
		return nil, err
	}
	typed, err := entry.Fill(args)
	reader, reads := typed.(catalogue.Reader)
	if err != nil || !reads {
		return nil, cmp.Or(err, plan.BadInput("%s is an action, and no list or report", request.Action))
	}
	return &Reader{s, entry.Spec, reader}, nil
}

func (r *Reader) run(ctx context.Context, request plan.Request) (plan.Result, error) {
	p, err := r.session.Plan(ctx, request)
	if err != nil {
		return plan.Result{}, err
	}
	return r.session.Runner.Run(ctx, p, Hooks{})
}

// Read gives the report. If that rests on the watched cluster, wanted is what to poll for it, also beside an error.
func (r *Reader) Read(ctx context.Context, to resource.Audience) (_ *resource.Report, wanted *cluster.Want, err error) {
	if to.Tell == nil {
		to.Tell = func(text.Line) {}
	}
	if r.spec.Only != command.Shell { // those may run until they are stopped
		var stop func()
		ctx, stop = Attend(ctx, to.Tell)
		defer stop()
	}
	if moment := r.session.Moment(); moment.Known {
		_, to.Stale = r.session.Recording().Freshness(moment.Value)
		to.Now = moment.Value
	}
	env := &catalogue.Env{Clusters: r.session.Clusters, Audience: to, Run: r.run}
	report, err := r.request.Read(ctx, env)
	if err == nil && report.Title == "" {
		report.Title = strings.ToUpper(r.spec.Name[:1]) + r.spec.Name[1:]
	}
	return report, env.Wanted, err
}
