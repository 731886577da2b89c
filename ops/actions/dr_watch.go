package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/dr"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// DRChange is a change in the state of a pair, or something that its watcher did.
type DRChange struct {
	At    time.Time `json:"at"`
	Vhost string    `json:"vhost,omitempty"`
	// State is "ready", "not-ready", "unknown", "fenced", "fence-failed" or "command-failed".
	State   string `json:"state"`
	Summary string `json:"summary"`
}

// DRWatch says how to watch a pair.
type DRWatch struct {
	Args  Args
	Every time.Duration
	// Command is run on each change, with {state}, {vhost} and {summary} filled in.
	Command []string
	Report  func(DRChange)
}

type drWatcher struct {
	DRWatch
	session *Session
	// known is what was last reported, by subject.
	known map[string]string
}

// WatchDR reports changes until ctx ends, and fences an old primary that comes
// back. It never promotes. Only bad input ends it early.
func (s *Session) WatchDR(ctx context.Context, watch DRWatch) error {
	pair, err := s.findPair(ctx, watch.Args)
	if err != nil {
		return err
	}
	vhost := watch.Args["vhost"]
	watch.Args = pair.Args() // so that it is still known when the main cluster is lost
	watch.Args["vhost"] = vhost
	w := drWatcher{watch, s, map[string]string{}}
	for first := true; ; first = false {
		statuses, err := s.DRStatus(ctx, w.Args)
		if first && errors.Is(err, plan.ErrBadInput) {
			return err
		}
		if ctx.Err() == nil {
			w.take(ctx, statuses, err)
		}
		if run.Pause(ctx, w.Every) != nil {
			return nil // to be stopped is a watcher's proper end
		}
	}
}

func (w *drWatcher) take(ctx context.Context, statuses []dr.Status, err error) {
	if err != nil {
		if w.known["pair"] == "" {
			clear(w.known)
		}
		w.change(ctx, "pair", "unknown", DRChange{State: "unknown", Summary: text.Error(err)})
		return
	}
	delete(w.known, "pair")
	for _, status := range statuses {
		// The fence comes first, since the operator's command may be slow.
		var fenced DRChange
		if slices.ContainsFunc(status.Checks, func(c plan.Check) bool { return c.ID == dr.CheckOldPrimaryOpen }) {
			fenced = w.fence(ctx, status)
		} else {
			delete(w.known, "fence of "+status.Vhost)
		}
		identity, change := describeStatus(status)
		w.change(ctx, "state of "+status.Vhost, identity, change)
		if fenced.State != "" {
			w.change(ctx, "fence of "+status.Vhost, fenced.State, fenced)
		}
	}
}

// describeStatus gives a change, and an identity that stays the same while only figures move.
func describeStatus(status dr.Status) (identity string, change DRChange) {
	change = DRChange{Vhost: status.Vhost, State: "not-ready"}
	var said []string
	if status.Ready {
		change.State, said = "ready", []string{status.Standby.Name + " could take over from " + status.Primary.Name}
	}
	identity = fmt.Sprint(change.State, status.Phase, status.Primary.Name, status.Primary.Reachable, status.Standby.Reachable)
	for _, check := range status.Checks {
		identity, said = identity+fmt.Sprint(" ", check.ID, len(check.Objects)), append(said, check.Summary)
	}
	change.Summary = strings.Join(said, ". ")
	return identity, change
}

func (w *drWatcher) fence(ctx context.Context, status dr.Status) DRChange {
	args := Args{"vhost": {status.Vhost}, "primary": {status.Primary.Target}, "standby": {status.Standby.Target}}
	p, err := w.session.Plan(ctx, plan.Request{Action: "dr fence", Args: args})
	var result plan.Result
	if err == nil {
		result, err = w.session.Runner.Run(ctx, p, Hooks{})
	}
	if err != nil || result.Outcome != plan.Done {
		return DRChange{Vhost: status.Vhost, State: "fence-failed", Summary: "Could not fence " + status.Standby.Name + ", and will try again: " + text.Error(err) + result.Summary}
	}
	return DRChange{Vhost: status.Vhost, State: "fenced", Summary: "Fenced the old primary, " + status.Standby.Name + " (run " + result.Run + ")"}
}

func (w *drWatcher) change(ctx context.Context, subject, identity string, change DRChange) {
	if w.known[subject] == identity {
		return
	}
	w.known[subject], change.At = identity, time.Now()
	w.Report(change)
	if len(w.Command) == 0 {
		return
	}
	fill := strings.NewReplacer("{state}", change.State, "{vhost}", change.Vhost, "{summary}", text.Safe(text.Redact(change.Summary)))
	words := make([]string, len(w.Command))
	for i, word := range w.Command {
		words[i] = fill.Replace(word)
	}
	// The command only tells people, so read-only mode does not forbid it.
	if _, err := (nodecmd.Runner{}).Run(ctx, onChangeLimit, words); err != nil && ctx.Err() == nil {
		w.Report(DRChange{At: time.Now(), Vhost: change.Vhost, State: "command-failed", Summary: text.Error(err)})
	}
}

const onChangeLimit = 30 * time.Second
