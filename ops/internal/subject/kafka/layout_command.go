package kafka

import (
	"context"
	"os"
	"time"

	"github.com/google/renameio/v2"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type layoutRequest struct {
	file, vhost, mapFile, writeMap string
	window                         time.Duration
	full                           bool
}

func (r *layoutRequest) Params() []command.Param {
	return []command.Param{
		{Name: "file", Into: &r.file, Positional: true, Help: "a definitions export, or - for a pipe"},
		command.VhostFilter(&r.vhost),
		{Name: "map", Into: &r.mapFile, Shape: "FILE", Common: true, Help: "follow the choices in this map file"},
		{Name: "write-map", Into: &r.writeMap, Shape: "FILE",
			Help: "write a map file to edit; it replaces only the one given to --map"},
		{Name: "window", Into: &r.window,
			Help: "count traffic for this long, such as 5m (default: the broker's own counters)"},
		{Name: "full", Into: &r.full, Help: "list everything, however long, with the bindings and the topics"},
		{Name: "brokers", Repeated: true, Hidden: true}, // a script can then give every kafka command the same flags
	}
}

func (r *layoutRequest) Read(ctx context.Context, env *catalogue.Env) (_ *resource.Report, err error) {
	in := layoutInput{Vhost: r.vhost, Live: r.file == "", Window: r.window}
	if in.Map, err = readMap(r.mapFile); err != nil {
		return nil, err
	}
	switch {
	case r.window > 0 && (!in.Live || env.Recorded()):
		err = plan.BadInput("--window takes a time above 0, and a live cluster; leave it out")
	case in.Live:
		in.Earlier, in.Snapshot, err = r.readCluster(ctx, *env)
	default:
		in.Snapshot, err = r.readFile(env)
	}
	if err != nil {
		return nil, err
	}
	layout, err := newLayout(in)
	if err == nil && r.writeMap != "" {
		err = r.saveMap(env, layout)
	}
	if err != nil || env.Format == resource.AsJSON {
		return &resource.Report{JSON: layout}, err
	}
	return layout.report(r.full, env.Format == resource.AsMarkdown), nil
}

// readCluster reads afresh in the console too, since every binding and connection is too much to poll.
func (r *layoutRequest) readCluster(ctx context.Context, env catalogue.Env) (earlier, now *cluster.Snapshot, _ error) {
	if env.Watched = nil; r.window > 0 {
		d, err := env.Look(ctx, cluster.Want{Vhost: r.vhost, Parts: []cluster.Part{cluster.PartExchanges}})
		if err != nil {
			return nil, nil, err
		}
		earlier = d.Snapshot
		env.Tell(text.Dim.Textf("Counting traffic for %s", r.window))
		if err := run.Pause(ctx, r.window); err != nil {
			return nil, nil, err
		}
	}
	d, err := env.Look(ctx, wanted(r.vhost), topologyParts()...)
	if err != nil {
		return nil, nil, err
	}
	return earlier, d.Snapshot, nil
}

func (r *layoutRequest) readFile(env *catalogue.Env) (*cluster.Snapshot, error) {
	file, err := definitions.Load(r.file, env.Audience)
	if err != nil {
		return nil, err
	}
	return file.Snapshot, plan.CheckVhost(file.Snapshot, r.vhost)
}

// saveMap never overwrites choices that it has not read.
func (r *layoutRequest) saveMap(env *catalogue.Env, layout *Layout) error {
	if existing, err := os.Stat(r.writeMap); err == nil {
		if read, err := os.Stat(r.mapFile); err != nil || !os.SameFile(existing, read) {
			return plan.BadInput("%s exists; to bring it up to date give it to --map too, or choose another name", r.writeMap)
		}
	}
	content, err := layout.mapFile()
	if err == nil {
		err = renameio.WriteFile(r.writeMap, content, 0o644) // it holds no secret, and is meant to be shared
	}
	if err != nil {
		return plan.BadInput("cannot write the map file: %w; check --write-map", err)
	}
	env.Tell(text.Plainf("Wrote %s. Edit it, and give it to the other kafka commands with --map.", r.writeMap))
	return nil
}
