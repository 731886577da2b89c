package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/lab"
)

// celeryApp is a real Celery 5.5 application, configured by the settings that
// warren prints. Old has classic queues; New has quorum queues and delay levels.
type celeryApp struct {
	Old, New *celerySide

	t           testing.TB
	dir, python string
	due         map[string]time.Time // by task name; zero for a plain task
}

// celerySide is the application with its switch one way.
type celerySide struct {
	app   *celeryApp
	vhost *testVhost
	isNew bool

	requests io.Writer
	replies  *bufio.Reader
	errors   lockedBuffer
}

// celeryTask is a task to send. Only Name and Queue are needed.
type celeryTask struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	// Countdown gives it an ETA so many seconds from now, in the past if negative.
	Countdown float64 `json:"countdown,omitzero"`
	// Form writes the ETA as "seconds", "tokyo", "naive" or "z".
	Form        string  `json:"form,omitzero"`
	Expires     float64 `json:"expires,omitzero"`
	Protocol    int     `json:"protocol,omitzero"`
	Compression string  `json:"compression,omitzero"`
	Serializer  string  `json:"serializer,omitzero"`
}

// celeryRun is one execution of a task.
type celeryRun struct {
	Name string
	At   float64 // Unix time
	New  bool    // on a worker of the new side
}

// newCeleryApp starts nothing. The new vhost need not exist yet.
func newCeleryApp(t testing.TB, old, next *testVhost, queues ...string) *celeryApp {
	t.Helper()
	prefix, err := lab.Install(t.Context(), nil, "celery=5.5")
	noError(t, err)
	app := &celeryApp{t: t, dir: t.TempDir(), python: filepath.Join(prefix, "bin", "python"), due: map[string]time.Time{}}
	app.Old, app.New = &celerySide{app: app, vhost: old}, &celerySide{app: app, vhost: next, isNew: true}

	var s cluster.Snapshot
	for _, name := range queues {
		s.Queues = append(s.Queues, cluster.Queue{QueueID: cluster.QueueID{Vhost: old.Name, Name: name}, Durable: true})
	}
	s.Sort()
	source, err := os.ReadFile("testdata/celery/shop.py")
	noError(t, err)
	noError(t, os.WriteFile(filepath.Join(app.dir, "shop.py"), source, 0o600))
	noError(t, os.WriteFile(filepath.Join(app.dir, "settings.py"),
		[]byte(strings.Join(celery.Settings(&s, old.Name, next.Name), "\n")), 0o600))
	return app
}

func (s *celerySide) command(args ...string) *exec.Cmd {
	url, on := s.vhost.amqpURL(), "0"
	if s.isNew {
		on = "1"
	}
	cmd := exec.Command(s.app.python, args...)
	cmd.Dir = s.app.dir
	cmd.Env = []string{
		"AMQP_SERVER=" + url[:strings.LastIndex(url, "/")], celery.Switch + "=" + on,
		"RUN_LOG=" + filepath.Join(s.app.dir, "runs"), "C_FORCE_ROOT=1", "LANG=C.UTF-8",
	}
	return cmd
}

// send publishes tasks, confirmed. The producer stays connected until hangUp.
func (s *celerySide) send(tasks ...celeryTask) {
	t := s.app.t
	t.Helper()
	if s.requests == nil {
		s.startProducer()
	}
	for _, task := range tasks {
		noError(t, json.NewEncoder(s.requests).Encode(task))
		var due float64
		if _, err := fmt.Fscanln(s.replies, &due); err != nil {
			t.Fatalf("sending %+v: %v\n%s", task, err, s.errors.String())
		}
		if s.app.due[task.Name] = (time.Time{}); due > 0 {
			s.app.due[task.Name] = time.UnixMicro(int64(due * 1e6))
		}
	}
}

func (s *celerySide) startProducer() {
	t, cmd := s.app.t, s.command("shop.py")
	t.Helper()
	requests, err := cmd.StdinPipe()
	noError(t, err)
	replies, err := cmd.StdoutPipe()
	noError(t, err)
	cmd.Stderr = &s.errors
	noError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	s.requests, s.replies = requests, bufio.NewReader(replies)
}

// hangUp ends the producer, and so its connection.
func (s *celerySide) hangUp() {
	if closer, ok := s.requests.(io.Closer); ok {
		_ = closer.Close()
		_, _ = io.Copy(io.Discard, s.replies)
		s.requests = nil
	}
}

// celeryWorker has one process and a prefetch of four.
type celeryWorker struct {
	t   testing.TB
	cmd *exec.Cmd
	log lockedBuffer
}

// startWorker returns when the worker has declared its topology and consumes.
func (s *celerySide) startWorker() *celeryWorker {
	t := s.app.t
	t.Helper()
	w := &celeryWorker{t: t, cmd: s.command("-m", "celery", "-A", "shop", "worker", "--concurrency=1",
		"--loglevel=INFO", "--without-mingle", "--hostname", uniqueName("worker")+"@test")}
	w.cmd.Stdout, w.cmd.Stderr = &w.log, &w.log
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	noError(t, w.cmd.Start())
	t.Cleanup(func() {
		if w.cmd.ProcessState == nil {
			_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL)
			_ = w.cmd.Wait()
		}
		if t.Failed() {
			t.Logf("log of the Celery worker on %s:\n%s", s.vhost.Name, w.log.String())
		}
	})
	w.awaitLog(" ready.")
	return w
}

func (w *celeryWorker) awaitLog(text string) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("the worker to log %q", text), func() error {
		if !strings.Contains(w.log.String(), text) {
			return fmt.Errorf("it has not")
		}
		return nil
	})
}

// stop is a warm shutdown, which gives back the ETA tasks that the worker holds.
func (w *celeryWorker) stop() {
	w.t.Helper()
	noError(w.t, w.cmd.Process.Signal(syscall.SIGTERM))
	_ = w.cmd.Wait()
}

// runs lists the executions so far, in order.
func (a *celeryApp) runs() (runs []celeryRun) {
	log, _ := os.ReadFile(filepath.Join(a.dir, "runs"))
	for line := range strings.Lines(string(log)) {
		var run celeryRun
		if json.Unmarshal([]byte(line), &run) == nil { // the last may be half written
			runs = append(runs, run)
		}
	}
	return runs
}

// awaitRuns waits until each of the named tasks has run.
func (a *celeryApp) awaitRuns(names ...string) {
	a.t.Helper()
	eventually(a.t, "tasks to run", func() error {
		missing := slices.Clone(names)
		for _, run := range a.runs() {
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == run.Name })
		}
		if len(missing) > 0 {
			return fmt.Errorf("%v have not", missing)
		}
		return nil
	})
}

// requireEachRanOnce waits for every task that was sent, except those named,
// and fails if one ran early or twice, or an excepted one ran.
func (a *celeryApp) requireEachRanOnce(except ...string) {
	a.t.Helper()
	var names []string
	for name := range a.due {
		if !slices.Contains(except, name) {
			names = append(names, name)
		}
	}
	a.awaitRuns(names...)
	seen := map[string]bool{}
	for _, run := range a.runs() {
		early := a.due[run.Name].Sub(time.UnixMicro(int64(run.At * 1e6)))
		switch {
		case seen[run.Name]:
			a.t.Errorf("%s ran twice", run.Name)
		case slices.Contains(except, run.Name):
			a.t.Errorf("%s ran, and should not have", run.Name)
		case early > 10*time.Millisecond: // the worker's timer is on another clock
			a.t.Errorf("%s ran %s early", run.Name, early)
		}
		seen[run.Name] = true
	}
}
