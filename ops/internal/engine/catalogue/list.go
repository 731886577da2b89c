package catalogue

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
)

func List[R any](r resource.Resource[R]) {
	Register(command.Spec{Name: r.Name, Summary: r.Summary}, func() Request { return &listing[R]{Resource: r} })
}

type listing[R any] struct {
	resource.Resource[R]
	Memo
	vhost string
}

func (l *listing[R]) Params() []command.Param { return []command.Param{command.VhostFilter(&l.vhost)} }

func (l *listing[R]) Read(ctx context.Context, env *Env) (*resource.Report, error) {
	want := cluster.Want{Parts: l.Parts, Vhost: l.vhost}
	return l.Look(ctx, env, want, func(d *cluster.Digest) (*resource.Report, error) {
		rows := slices.DeleteFunc(append([]R{}, l.Rows(d)...), func(row R) bool {
			return l.vhost != "" && l.Ref(row).Vhost != l.vhost
		})
		return &resource.Report{List: l.Of(rows), JSON: rows, About: resource.ClusterRef(d.Snapshot)}, nil
	}, l.Optional...)
}

// Memo keeps a report that is costly to make, until one of its parts has been read again.
type Memo struct {
	readings []cluster.Reading
	report   *resource.Report
}

// Look gives the report that build makes of the cluster, of which it needs all the wanted parts,
// and takes the optional ones as they come.
func (m *Memo) Look(
	ctx context.Context, env *Env, want cluster.Want, build func(*cluster.Digest) (*resource.Report, error),
	optional ...cluster.Part,
) (*resource.Report, error) {
	needed := slices.Clip(want.Parts)
	want.Parts = slices.Concat(needed, optional)
	d, err := env.Look(ctx, want, needed...)
	if err != nil {
		return nil, err
	}
	readings := slice.Map(want.Parts, func(part cluster.Part) cluster.Reading { return d.Readings[part] })
	if m.report == nil || !slices.Equal(readings, m.readings) {
		if m.report, err = build(d); err != nil {
			m.report = nil
		}
		m.readings = readings
	}
	return m.report, err
}
