package dr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const onChangeLimit = 30 * time.Second

type watchRequest struct {
	pairRequest
	interval  time.Duration
	onChange  string
	copyUsers bool
	keep      time.Duration
}

func (r *watchRequest) Params() []command.Param {
	return append(r.pairRequest.Params(),
		command.Param{Name: "interval", Into: &r.interval, Default: "5s", Help: "the pause between looks"},
		copyUsersParam(&r.copyUsers),
		command.Param{Name: "keep", Into: &r.keep, Default: "5m",
			Help: "how long the standby keeps a copy that is processed, for --replay-since"},
		command.Param{Name: "on-change", Into: &r.onChange, Shape: "COMMAND",
			Help: "a command to run on each change, without a shell; {state}, {vhost} and {summary} are filled in"})
}

// Read reports changes until ctx ends. Only bad input ends it early.
func (r *watchRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if r.interval < 100*time.Millisecond {
		return nil, plan.BadInput("--interval is too short; give 100ms or more")
	}
	words, err := text.Words(r.onChange)
	if err != nil {
		return nil, plan.BadInput("--on-change has an unclosed quote; close it")
	}
	if err := r.resolve(ctx, env.Clusters); err != nil { // once, so that it is known when the main cluster is lost
		return nil, err
	}
	inStep := &syncer{run: env.Run, copyUsers: r.copyUsers, vhosts: map[string]*syncState{}}
	defer inStep.running.Wait()
	w := watcher{env, words, map[string]string{}, inStep}
	jobs := backgroundJobs{clusters: env.Clusters, interval: r.interval, keep: r.keep}
	jobs.byVhost = map[string]backgroundJob{}
	defer jobs.running.Wait()
	for first := true; ; first = false {
		statuses, err := r.statuses(ctx, env.Clusters)
		if first && errors.Is(err, plan.ErrBadInput) {
			return nil, err
		}
		if ctx.Err() == nil {
			jobs.follow(ctx, statuses)
			w.take(ctx, statuses, err)
		}
		if run.Pause(ctx, r.interval) != nil {
			return &resource.Report{}, nil // to be stopped is a watcher's proper end
		}
	}
}

// event is a change in the state of a pair, or something that its watcher did.
type event struct {
	At    time.Time `json:"at"`
	Vhost string    `json:"vhost,omitempty"`
	// State is "ready", "not-ready", "unknown", "fenced", "fence-failed",
	// "synced", "sync-skipped", "sync-failed" or "command-failed".
	State   string `json:"state"`
	Summary string `json:"summary"`
}

// watcher tells what is new in each reading of a pair, and fences an old primary that comes back. It never promotes.
type watcher struct {
	env      *catalogue.Env
	onChange []string
	// told is what was last reported, by subject.
	told map[string]string
	sync *syncer
}

func (w watcher) take(ctx context.Context, statuses []Status, err error) {
	if err != nil {
		if w.told["pair"] == "" {
			clear(w.told)
		}
		w.tell(ctx, "pair", "unknown", event{State: "unknown", Summary: text.Error(err)})
		return
	}
	delete(w.told, "pair")
	for _, s := range statuses {
		// The fence comes first, since the operator's command may be slow.
		var fenced event
		if i := slices.IndexFunc(s.Checks, func(c plan.Check) bool { return c.ID == checkOldPrimaryOpen }); i >= 0 {
			fenced = w.fence(ctx, s, *s.Checks[i].Fix)
		} else {
			delete(w.told, "fence of "+s.Vhost)
		}
		synced, mending := w.sync.look(ctx, s)
		for _, e := range synced {
			w.report(ctx, e)
		}
		if mending {
			continue
		}
		identity, state := s.event()
		if w.tell(ctx, "state of "+s.Vhost, identity, state); fenced.State != "" {
			w.tell(ctx, "fence of "+s.Vhost, fenced.State, fenced)
		}
		_ = rememberGaps(ctx, w.env.Clusters, s) // the next look finds the same, and tries again
	}
}

// event words a status, with an identity that stays the same while only figures move.
func (s Status) event() (identity string, _ event) {
	state, said := "not-ready", []string{}
	if s.Ready {
		state, said = "ready", []string{s.Standby.Name + " could take over from " + s.Primary.Name}
	}
	identity = fmt.Sprint(state, s.Phase, s.Primary.Name, s.Primary.Reachable, s.Standby.Reachable)
	for _, check := range s.Checks {
		if check.ID == checkChangeUnfinished && check.Verdict == plan.Warn {
			continue // the syncer tells of one that lasts
		}
		if (check.ID == checkNoWatcher || check.ID == checkWatcherStopped) && !s.Standby.readOnly {
			continue // its own heartbeat is on the way
		}
		identity, said = identity+fmt.Sprint(" ", check.ID, len(check.Objects)), append(said, check.Summary)
	}
	return identity, event{Vhost: s.Vhost, State: state, Summary: strings.Join(said, ". ")}
}

func (w watcher) fence(ctx context.Context, s Status, request plan.Request) event {
	result, err := w.env.Run(ctx, request)
	if subject := "fence of " + s.Vhost; result.Run == "" && w.told[subject] == "" {
		w.told[subject] = "refused" // a failback may have come between the look and the plan
		return event{}
	}
	if err != nil || result.Outcome != plan.Done {
		why := text.Error(err) + result.Summary
		return event{Vhost: s.Vhost, State: "fence-failed",
			Summary: "Could not fence " + s.Standby.Name + ", and will try again: " + why}
	}
	return event{Vhost: s.Vhost, State: "fenced",
		Summary: "Fenced the old primary, " + s.Standby.Name + " (run " + result.Run + ")"}
}

func (w watcher) tell(ctx context.Context, subject, identity string, e event) {
	if w.told[subject] == identity {
		return
	}
	w.told[subject] = identity
	w.report(ctx, e)
}

func (w watcher) report(ctx context.Context, e event) {
	if w.log(e); len(w.onChange) == 0 {
		return
	}
	fill := strings.NewReplacer("{state}", e.State, "{vhost}", e.Vhost, "{summary}", text.Safe(text.Redact(e.Summary)))
	// The command only tells people, so read-only mode does not forbid it.
	_, err := nodecmd.Runner{}.Run(ctx, onChangeLimit, slice.Map(w.onChange, fill.Replace))
	if err != nil && ctx.Err() == nil {
		w.log(event{Vhost: e.Vhost, State: "command-failed", Summary: text.Error(err)})
	}
}

func (w watcher) log(e event) {
	e.At = time.Now()
	w.env.Emit(e, text.JoinWith("  ",
		text.Dim.Text(e.At.Format(time.RFC3339)), text.Plain(e.Vhost), text.Strong.Text(e.State), text.Plain(e.Summary)))
}
