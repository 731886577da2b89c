package runbook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
)

const waitLimit = 300 * time.Millisecond

// stage is a management API that holds records and three nodes, for moments at which no real run can be caught.
type stage struct {
	*testing.T
	url, dir string
	session  *actions.Session

	mu      sync.Mutex
	records map[string]json.RawMessage
	down    bool // the first node
	short   bool // the third is down
	booted  time.Time
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	s := &stage{T: t, dir: t.TempDir(), records: map[string]json.RawMessage{}, booted: time.Now().Add(-time.Hour)}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	s.session = s.operator()
	return s
}

// operator is somebody else, with a journal of their own.
func (s *stage) operator() *actions.Session {
	session, err := actions.Open(actions.Options{
		Config: &config.File{}, Flags: config.Context{URLs: []string{s.url}},
		Journal: s.TempDir(), WaitLimit: waitLimit,
	})
	if err != nil {
		s.Fatal(err)
	}
	return session
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	type parameter struct {
		Name  string          `json:"name"`
		Value json.RawMessage `json:"value"`
	}
	switch name, isRecord := strings.CutPrefix(r.URL.Path, "/api/global-parameters/"); {
	case isRecord && r.Method == http.MethodPut:
		var p parameter
		_ = json.NewDecoder(r.Body).Decode(&p)
		s.records[name] = p.Value
	case isRecord && r.Method == http.MethodDelete:
		delete(s.records, name)
	case isRecord && s.records[name] == nil:
		w.WriteHeader(http.StatusNotFound)
	case isRecord:
		_ = json.NewEncoder(w).Encode(parameter{name, s.records[name]})
	case name == "/api/global-parameters":
		all := []parameter{}
		for name, value := range s.records {
			all = append(all, parameter{name, value})
		}
		_ = json.NewEncoder(w).Encode(all)
	case name == "/api/overview", name == "/api/whoami":
		fmt.Fprint(w, `{"cluster_name": "stage", "rabbitmq_version": "4.2.5", "name": "guest"}`)
	case name == "/api/feature-flags":
		fmt.Fprint(w, `[{"name": "khepri_db", "state": "enabled"}]`)
	case name == "/api/nodes":
		// It reads as drained until it has restarted.
		fmt.Fprintf(w, `[{"name": "rabbit@mq1", "running": %t, "being_drained": %t, "uptime": %d},
			{"name": "rabbit@mq2", "running": true, "uptime": 900000}, {"name": "rabbit@mq3", "running": %t, "uptime": 900000}]`,
			!s.down, time.Since(s.booted) > time.Minute, time.Since(s.booted).Milliseconds(), !s.short)
	default:
		fmt.Fprint(w, "[]")
	}
}

func (s *stage) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// outline plans steps, in which {say} WORD logs the word.
func (s *stage) outline(session *actions.Session, steps string) plan.Plan {
	s.Helper()
	b := mustParse(s, "version: 1\nparams: {say: {kind: command}}\nsteps:\n"+steps)
	p, err := outline(s.Context(), session, b, command.Args{"say": {`sh -c 'echo $1 >> ` + s.dir + `/log' sh`}})
	if err != nil {
		s.Fatal(err)
	}
	return p
}

// run returns no result if a hook ends its goroutine, as a kill would.
func (s *stage) run(p plan.Plan, hooks actions.Hooks) (result plan.Result) {
	var wg sync.WaitGroup
	wg.Go(func() {
		var err error
		if result, err = s.session.Runner.Run(s.Context(), p, hooks); err != nil {
			s.Error(err)
		}
	})
	wg.Wait()
	return result
}

func (s *stage) resumption() plan.Plan {
	s.Helper()
	last, found, err := s.session.Recovery.Unfinished(s.Context())
	if !found {
		s.Fatalf("no run is unfinished (%v)", err)
	}
	p, err := s.session.Recovery.PlanResume(s.Context(), last.ID, "")
	if err != nil {
		s.Fatal(err)
	}
	return p
}

func (s *stage) require(result plan.Result, outcome plan.Outcome, said ...string) {
	s.Helper()
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	if got := strings.Fields(string(log)); result.Outcome != outcome || !slices.Equal(got, said) {
		s.Fatalf("got %s (%s) with %v, want %s with %v", result.Outcome, result.Summary, got, outcome, said)
	}
}

func answers(list ...string) func(context.Context, plan.Question) (string, error) {
	return func(_ context.Context, q plan.Question) (string, error) {
		if len(list) == 0 || len(q.Choices) > 0 && !slices.Contains(q.Choices, list[0]) {
			return "", plan.ErrNoOperator
		}
		answer := list[0]
		list = list[1:]
		return answer, nil
	}
}

func killAt(kinds ...plan.EventKind) func(plan.Event) {
	return func(e plan.Event) {
		if slices.Contains(kinds, e.Kind) {
			runtime.Goexit()
		}
	}
}

func TestAKillAtEveryBoundaryRepeatsNothing(t *testing.T) {
	s := newStage(t)
	p := s.outline(s.session, "- run: '{say} a'\n- wait: healthy\n  unless: say\n"+
		"- each: node\n  steps: [{run: '{say} {host}'}, {run: '{say} c'}]")
	for range 3 {
		s.run(p, actions.Hooks{Events: killAt(plan.StepStarted)})
		s.run(s.resumption(), actions.Hooks{Events: killAt(plan.StepDone)})
		p = s.resumption()
	}
	s.require(s.run(p, actions.Hooks{}), plan.Done, "a", "mq1", "c", "mq2", "c", "mq3", "c")
}

const blockedHalfWay = "- run: '{say} a'\n  undo: {run: '{say} undo-a'}\n" +
	"- run: '{say} b'\n  undo: {run: '{say} undo-b'}\n" +
	"- wait: stopped\n  with: {node: mq1}\n- run: '{say} c'\n  undo: {run: '{say} undo-c'}"

func TestWhatAnOperatorCanDoAtAPause(t *testing.T) {
	for name, c := range map[string]struct {
		answers []string
		outcome plan.Outcome
		said    []string
	}{
		"nobody":                {nil, plan.Paused, []string{"a", "b"}},
		"retry, then stop":      {[]string{"retry", "stop"}, plan.Paused, []string{"a", "b"}},
		"skip":                  {[]string{"skip", "it is a test"}, plan.Done, []string{"a", "b", "c"}},
		"skip without a reason": {[]string{"skip", " ", "stop"}, plan.Paused, []string{"a", "b"}},
		"accept":                {[]string{"accept the risk", "it is a test"}, plan.Done, []string{"a", "b", "c"}},
		"roll back":             {[]string{"roll back"}, plan.Done, []string{"a", "b", "undo-b", "undo-a"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			result := s.run(s.outline(s.session, blockedHalfWay), actions.Hooks{Ask: answers(c.answers...)})
			s.require(result, c.outcome, c.said...)
			run, _ := s.session.Journal().Load(result.Run)
			journaled := strings.Contains(fmt.Sprint(run.Events), "it is a test")
			if journaled != slices.Contains(c.answers, "it is a test") {
				t.Errorf("the reason is journaled: %t", journaled)
			}
		})
	}
}

func TestRollingBackAHostWaitsForItsBroker(t *testing.T) {
	s := newStage(t)
	s.change(func() { s.booted = time.Now().Add(-settledUptime) }) // so that it is not drained
	say := func(word string) []string { return []string{"sh -c 'echo " + word + " >> " + s.dir + "/log'"} }
	p, err := outline(t.Context(), s.session, openBuiltin(t, "kubernetes-nodes"), command.Args{
		"hosts": {"worker=mq1"}, "cordon": say("cordon"), "evict": say("evict"), "patch": {"false"},
		"uncordon": say("uncordon"),
	})
	if err != nil {
		t.Fatal(err)
	}
	failed := s.run(p, actions.Hooks{})
	s.require(failed, plan.Failed, "cordon", "evict")

	s.change(func() { s.down = true })
	back, err := s.session.Recovery.PlanRollback(t.Context(), failed.Run)
	if err != nil {
		t.Fatal(err)
	}
	s.require(s.run(back, actions.Hooks{}), plan.Paused, "cordon", "evict", "uncordon")
	s.change(func() { s.down = false })
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Done, "cordon", "evict", "uncordon")
}

func TestWaitingOutlastsTheLimit(t *testing.T) {
	s := newStage(t)
	var asked time.Time
	s.require(s.run(s.outline(s.session, blockedHalfWay), actions.Hooks{
		Ask: func(context.Context, plan.Question) (string, error) {
			if !asked.IsZero() {
				return "stop", nil
			}
			asked = time.Now()
			return "wait", nil
		},
		Events: func(plan.Event) {
			s.change(func() { s.down = !asked.IsZero() && time.Since(asked) > 2*waitLimit })
		},
	}), plan.Done, "a", "b", "c")
}

func TestAFailedCommandRunsAgainOnlyWhenResumed(t *testing.T) {
	s := newStage(t)
	result := s.run(s.outline(s.session, "- run: test -e "+s.dir+"/ready\n- run: '{say} a'"), actions.Hooks{})
	s.require(result, plan.Failed)
	if err := os.WriteFile(s.dir+"/ready", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Done, "a")
}

func TestAnInstructionWithoutACheckNeedsAPerson(t *testing.T) {
	s := newStage(t)
	s.require(s.run(s.outline(s.session, "- manual: Call the team.\n- run: '{say} a'"), actions.Hooks{}), plan.Paused)
	s.require(s.run(s.resumption(), actions.Hooks{Ask: answers("done")}), plan.Done, "a")
}

const restartOnce = "- run: '{say} restart'\n  restarts: mq1\n- run: '{say} next'"

func TestARestartIsJudgedByUptime(t *testing.T) {
	s := newStage(t)
	// The command's success is no proof.
	s.require(s.run(s.outline(s.session, restartOnce), actions.Hooks{}), plan.Paused, "restart")
	s.change(func() { s.down = true })
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Paused, "restart")
	s.change(func() { s.down, s.booted = false, time.Now() })
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Done, "restart", "next")
}

func TestADrainedNodeIsNotRestartedWhileAnotherIsDown(t *testing.T) {
	s := newStage(t)
	p := s.outline(s.session, restartOnce)
	s.change(func() { s.short = true })
	s.require(s.run(p, actions.Hooks{}), plan.Paused)
	s.change(func() { s.short = false })
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Paused, "restart")
}

func TestARestartThatNeverStartedIsSentOnce(t *testing.T) {
	s := newStage(t)
	s.require(s.run(s.outline(s.session, restartOnce), actions.Hooks{Events: killAt(plan.Noted)}), "")
	s.require(s.run(s.resumption(), actions.Hooks{}), plan.Paused, "restart")
}

func TestOfTwoRunsThatTakeNodesDownOnlyOneGoesOn(t *testing.T) {
	s := newStage(t)
	other := s.operator()
	plannedEarlier, tried := s.outline(other, restartOnce), false
	s.run(s.outline(s.session, restartOnce), actions.Hooks{Events: func(plan.Event) {
		if tried {
			return
		}
		tried = true
		if late := s.outline(other, restartOnce); !late.Blocked() || late.Blocks()[0].ID != "another-run" {
			t.Errorf("a plan made meanwhile has the checks %v", late.Checks)
		}
		if harmless := s.outline(other, "- run: '{say} a'"); harmless.Blocked() {
			t.Errorf("a run that conflicts with nothing is blocked: %v", harmless.Checks)
		}
		if result, _ := other.Runner.Run(t.Context(), plannedEarlier, actions.Hooks{}); result.Outcome != plan.Refused {
			t.Errorf("a plan made before ended as %s", result.Outcome)
		}
	}})
	if after := s.outline(other, restartOnce); !tried || after.Blocked() {
		t.Errorf("after the run, a plan has the checks %v", after.Checks)
	}
}

func TestAnAcceptanceDoesNotSpreadToOtherObjects(t *testing.T) {
	const later = "- run: '{say} a'\n- check: stopped\n  with: {node: [mq1, mq2]}"
	const first = "- check: stopped\n  with: {node: mq1}\n"
	for name, steps := range map[string]string{
		"in the outline": first + later,
		"when reached":   "- run: 'true'\n" + first + later,
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			p := s.outline(s.session, steps)
			_ = p.Accept("stopped", "--accept")
			var blocked []plan.Object
			result := s.run(p, actions.Hooks{Accept: []string{"stopped"}, Events: func(e plan.Event) {
				if len(e.Checks) > 0 && e.Checks[0].Verdict == plan.Block {
					blocked = e.Checks[0].Objects
				}
			}})
			s.require(result, plan.Paused, "a")
			if !slices.Contains(blocked, plan.Object{Name: "rabbit@mq2"}) {
				t.Errorf("the run paused for %v", blocked)
			}
		})
	}
}
