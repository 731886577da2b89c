package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/recorder"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

type recordRequest struct {
	keep    cluster.Opt[time.Duration]
	maxSize string
	who     bool
}

func (r *recordRequest) Params() []command.Param {
	return []command.Param{
		{Name: "keep", Into: &r.keep, Help: "how long a moment is kept; at first 48h"},
		{Name: "max-size", Into: &r.maxSize, Shape: "SIZE", Help: "the most that the history takes on disk; at first 512MiB"},
		{Name: "who", Into: &r.who, Help: "say who made a change, through a temporary queue on the broker's event exchange"},
	}
}

func (r *recordRequest) settings(file *config.File) (config.History, error) {
	settings := file.History
	settings.Record = nil // that is about the console
	settings.Who = settings.Who || r.who
	if r.keep.Known {
		settings.Keep = new(config.Duration(r.keep.Value))
	}
	if r.maxSize != "" {
		settings.MaxSize = new(config.Size)
		if err := settings.MaxSize.UnmarshalText([]byte(r.maxSize)); err != nil {
			return settings, plan.BadInput("--max-size %s: %w", r.maxSize, err)
		}
	}
	if err := settings.Check(); err != nil {
		return settings, plan.BadInput("%w", err)
	}
	return settings, nil
}

func (r *recordRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	settings, err := r.settings(env.Config())
	if err != nil {
		return nil, err
	} else if env.Recorded() {
		return nil, plan.BadInput("only the present can be recorded; leave out --at and --from")
	} else if r.who && env.ReadOnly() {
		return nil, plan.BadInput("cannot say who made a change: %w; leave out --who", recorder.ErrWhoReadOnly)
	}
	// A service must outlast a cluster that is down, but not hide a login that will never work.
	if _, err := env.Observe(ctx, "", cluster.Want{}); errors.Is(err, broker.ErrUnreachable) {
		env.Tell(text.Warn.Text(text.Error(err) + ". The recorder keeps trying."))
	} else if err != nil {
		return nil, err
	}
	archive, errArchive := env.Archive()
	watcher, err := env.Watch("")
	if err = cmp.Or(errArchive, err); err != nil {
		return nil, err
	}
	rec := archive.Recorder(watcher, settings, false)
	rec.Changed = func(status recorder.Status) { env.Tell(statusWords(env.MainConn().Access.Name, status)) }
	rec.Found = func(e cluster.Event) { env.Emit(e, logLine(e)) }
	var wg sync.WaitGroup
	wg.Go(func() { watcher.Digests(ctx, &cluster.Digest{}, rec.Take) })
	wg.Go(func() { rec.Run(ctx) })
	watcher.Run(ctx)
	wg.Wait()
	return &resource.Report{}, nil
}

func statusWords(name string, status recorder.Status) text.Line {
	into := status.Dir
	if status.Limits.Keep > 0 {
		into += fmt.Sprintf(" (at most %s and %s)", text.Duration(status.Limits.Keep), text.Bytes(status.Limits.MaxSize))
	}
	switch {
	case status.Problem != "":
		return text.Warn.Text("The recorder keeps trying, but " + status.Problem + ".")
	case status.Shared:
		return text.Plainf("Another warren records %s into %s. This one takes over when that stops.", name, into)
	case status.Nameless != "":
		return text.Warn.Textf("Recording %s into %s, but not who makes changes: %s.", name, into, status.Nameless)
	case status.Naming:
		return text.Plainf("Recording %s into %s, and who makes changes.", name, into)
	}
	return text.Plainf("Recording %s into %s.", name, into)
}

// logLine tells of an event as it begins, grows or ends.
func logLine(e cluster.Event) text.Line {
	when, label, lasted := e.Start, severity(e), text.Line(nil)
	if e.End.Known {
		lasted = view{}.lasted(e)
	}
	if lasted != nil && e.Kind != cluster.Gap {
		when, label = e.End.Value, text.Good.Text("ENDED")
	}
	return text.Facts(text.JoinWith(" ", text.Dim.Text(when.Format(time.RFC3339)), label, what(e)), lasted)
}
