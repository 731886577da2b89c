package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/lab/demo"
)

// demoHistory records the demo's clusters from their start to their end, and a console reads along.
// The histories are in the user's folder of state, where any other warren finds them, and go with the demo.
type demoHistory struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	primary *actions.Watcher
	// found has the kinds of the primary's events, and folders the way to delete each history.
	found, folders sync.Map
}

// record returns once both clusters have a first moment.
func (h *demoHistory) record(ctx context.Context, in *lab.Lab, d *demo.Demo) error {
	colleague, err := openDemoPair(in, d)
	if err != nil {
		return err
	}
	ctx, h.cancel = context.WithCancel(ctx)
	var recorders []*actions.Recorder
	for _, name := range []string{demo.PrimaryName, demo.StandbyName} {
		session, err := actions.Open(actions.Options{
			Config: colleague.Config(), Context: name, Journal: actions.DefaultJournal(),
		})
		if err != nil {
			return err
		}
		archive, err := session.Archive()
		if err != nil {
			return err
		}
		watcher, err := session.Watch("")
		if err != nil {
			return err
		}
		// It is no console's, so that the first console tells what happened before it came.
		recorder := archive.Recorder(watcher, session.Config().History, false)
		if recorders = append(recorders, recorder); name == demo.PrimaryName {
			h.primary, recorder.Found = watcher, func(e cluster.Event) { h.found.Store(e.Kind, true) }
		}
		h.run(ctx, watcher, recorder)
	}
	for _, recorder := range recorders {
		awaitDemo(ctx, func() bool { return recorder.Status().Dir != "" || recorder.Status().Problem != "" })
	}
	return ctx.Err()
}

func (h *demoHistory) run(ctx context.Context, watcher *actions.Watcher, recorder *actions.Recorder) {
	h.running.Go(func() { watcher.Run(ctx) })
	h.running.Go(func() {
		watcher.Digests(ctx, &cluster.Digest{}, func(d *cluster.Digest) {
			// Without its id, the cluster could be taken for an earlier one at the same ports.
			if d.ClusterID != "" && (d.Reachable() || recorder.Status().Dir != "") {
				recorder.Take(d)
			}
			h.own(recorder.Status().Dir)
		})
	})
	h.running.Go(func() {
		recorder.Run(ctx)
		h.own(recorder.Status().Dir)
	})
}

// own sees to it that a history is deleted, even if the demo is killed.
func (h *demoHistory) own(dir string) {
	if dir == "" {
		return
	}
	if _, known := h.folders.LoadOrStore(dir, func() { _ = os.RemoveAll(dir) }); known {
		return
	}
	if now, err := demo.DeleteAtEnd(dir); err == nil {
		h.folders.Store(dir, now)
	}
}

func (h *demoHistory) await(ctx context.Context, kind string) {
	h.primary.Refresh()
	awaitDemo(ctx, func() bool {
		_, found := h.found.Load(kind)
		return found
	})
}

// awaitDemo gives up in time, since a poorer history is no reason to have no demo.
func awaitDemo(ctx context.Context, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil && !done(); {
		<-tick
	}
}

func (h *demoHistory) stop() {
	if h.cancel != nil {
		h.cancel()
	}
	h.running.Wait()
}

func (h *demoHistory) delete() {
	h.stop()
	for _, remove := range h.folders.Range {
		remove.(func())()
	}
}
