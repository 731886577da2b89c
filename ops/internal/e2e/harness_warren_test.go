package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/warren/warren/ops/lab"
)

// commandLimit is longer than waitLimit because one command can start several nodes.
const commandLimit = 5 * waitLimit

var buildWarren = sync.OnceValues(func() (string, error) {
	const root = "../../.."
	// go test reuses a result until a file that the test looked at changes, and
	// it cannot see what the compiler reads.
	for _, dir := range []string{"cmd", "keymap", "ops", "tui", "views"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
	binary := filepath.Join(runDir, "warren")
	out, err := exec.Command("go", "build", "-ldflags=-w", "-buildvcs=false", "-o", binary, root+"/cmd/warren").
		CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build warren: %w\n%s", err, out)
	}
	return binary, nil
})

// warrenBinary is the path of warren, built once a run.
func warrenBinary(t testing.TB) string {
	t.Helper()
	binary, err := buildWarren()
	noError(t, err)
	return binary
}

// binaryUnderTest is the built warren, or the one that WARREN_TEST_BINARY names,
// such as an earlier release that a new test should fail on.
func binaryUnderTest(t testing.TB) string {
	t.Helper()
	other := os.Getenv("WARREN_TEST_BINARY")
	if other == "" {
		return warrenBinary(t)
	}
	if !filepath.IsAbs(other) {
		t.Fatalf("WARREN_TEST_BINARY must be an absolute path, not %s", other)
	}
	return other
}

// labNodeCommand is the value of --node-command for any cluster of the harness.
func labNodeCommand(t testing.TB) string {
	t.Helper()
	return labCommand(t, "exec")
}

// labCommand is the start of a command line that acts on a node of the harness.
func labCommand(t testing.TB, verb string) string {
	t.Helper()
	return shellquote.Join(warrenBinary(t), "lab", "--dir", testLab.Dir, verb)
}

// testWarren runs the binary as one operator, with a home, config and journal
// of their own, and no terminal.
type testWarren struct {
	Home string
	// Env holds further variables, as KEY=VALUE.
	Env []string
	// Stdin is what each run reads.
	Stdin string

	t     testing.TB
	flags []string
}

// newWarren knows no cluster until it is given --url or a context.
func newWarren(t testing.TB) *testWarren { return &testWarren{Home: t.TempDir(), t: t} }

// warren is aimed at every node of the cluster, through WARREN_URL. It has no
// node command: add one with withNodeCommand.
func (c *testCluster) warren() *testWarren {
	w := newWarren(c.t)
	w.Env = []string{"WARREN_URL=" + c.url()}
	return w
}

// with is the same operator, who adds these flags to every command.
func (w *testWarren) with(flags ...string) *testWarren {
	next := *w
	next.Env, next.flags = slices.Clone(w.Env), slices.Concat(w.flags, flags)
	return &next
}

func (w *testWarren) withNodeCommand() *testWarren {
	w.t.Helper()
	return w.with("--node-command", labNodeCommand(w.t))
}

// writeFile puts a file in the operator's home, and returns its path.
func (w *testWarren) writeFile(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.Home, name)
	noError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	noError(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

const testConfigFile = ".config/warren/config.toml"

// addConfig appends TOML to the config file that this operator's warren reads.
func (w *testWarren) addConfig(toml string) {
	w.t.Helper()
	old, _ := os.ReadFile(filepath.Join(w.Home, testConfigFile))
	w.Env = append(w.Env, "WARREN_CONFIG="+w.writeFile(testConfigFile, string(old)+toml+"\n"))
}

// addContext names a cluster for --context and as a TARGET, with the lab's node
// command. Further lines of TOML go in the context's table.
func (w *testWarren) addContext(name string, c *testCluster, lines ...string) {
	w.t.Helper()
	urls, err := json.Marshal(c.URLs())
	noError(w.t, err)
	w.addConfig(fmt.Sprintf("[contexts.%q]\nurls = %s\nnode_command = %q\n%s", name, urls, labNodeCommand(w.t),
		strings.Join(lines, "\n")))
}

func (w *testWarren) environment() []string {
	w.t.Helper()
	cache, err := lab.CacheDir()
	noError(w.t, err)
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.Home, "USER=oncall", "LANG=C.UTF-8",
		"XDG_CONFIG_HOME=" + filepath.Join(w.Home, ".config"),
		"XDG_STATE_HOME=" + filepath.Join(w.Home, ".local", "state"),
		"WARREN_CACHE_DIR=" + cache, "WARREN_LAB_DIR=" + testLab.Dir,
	}, w.Env...)
}

// command is for a test that wires up the process itself, to a terminal for example.
func (w *testWarren) command(args ...string) *exec.Cmd {
	w.t.Helper()
	cmd := exec.Command(binaryUnderTest(w.t), slices.Concat(args, w.flags)...)
	cmd.Dir, cmd.Env = w.Home, w.environment()
	return cmd
}

// run waits for warren, whatever its exit code.
func (w *testWarren) run(args ...string) warrenResult {
	w.t.Helper()
	return w.start(args...).wait()
}

// ok is run, for a command that must exit 0.
func (w *testWarren) ok(args ...string) warrenResult {
	w.t.Helper()
	return w.run(args...).requireExit(0)
}

// start runs warren in the background. It is killed when the test ends.
func (w *testWarren) start(args ...string) *warrenProcess {
	w.t.Helper()
	p := &warrenProcess{t: w.t, cmd: w.command(args...), done: make(chan struct{})}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(w.Stdin), &p.stdout, &p.stderr
	p.cmd.WaitDelay = time.Second // a node command that outlives a killed warren holds its pipes
	noError(w.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.done)
	}()
	w.t.Cleanup(func() { p.kill() })
	return p
}

type journaledRun struct {
	ID, Outcome, Parent string
	Plan                struct {
		Stages []struct {
			Lanes []struct {
				Steps []struct {
					ID, Kind string
					Args     json.RawMessage
				}
			}
		}
	}
	Events []struct{ Kind, Step string }
	Result struct{ Account *twinAccount }
}

// journal is this operator's runs as warren shows them, the oldest first.
func (w *testWarren) journal() (runs []journaledRun) {
	w.t.Helper()
	w.ok("runs", "--json").decode(&runs)
	for i := range runs {
		w.ok("runs", runs[i].ID, "--json").decode(&runs[i])
	}
	slices.Reverse(runs)
	return runs
}

// journalText is the lines of all of the journal's files.
func (w *testWarren) journalText() string {
	files, _ := filepath.Glob(filepath.Join(w.Home, ".local", "state", "warren", "runs", "*"))
	return strings.Join(mapSlice(files, func(file string) string {
		content, _ := os.ReadFile(file)
		return string(content)
	}), "\n")
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

type warrenProcess struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
}

// output is stdout and then stderr, so far.
func (p *warrenProcess) output() string { return p.stdout.String() + p.stderr.String() }

func (p *warrenProcess) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// awaitOutput waits until stdout or stderr holds text.
func (p *warrenProcess) awaitOutput(text string) {
	p.t.Helper()
	err := retryUntil(commandLimit, func() error {
		if p.exited() {
			p.wait().requireOutput(text)
		}
		if out := p.output(); !strings.Contains(out, text) {
			return fmt.Errorf("warren has not printed %q after %s:\n%s", text, commandLimit, out)
		}
		return nil
	})
	noError(p.t, err)
}

func (p *warrenProcess) signal(sig syscall.Signal) {
	p.t.Helper()
	noError(p.t, p.cmd.Process.Signal(sig))
}

// kill is kill -9. The result's Code is -1 unless warren had exited already.
func (p *warrenProcess) kill() warrenResult {
	_ = p.cmd.Process.Kill()
	return p.wait()
}

func (p *warrenProcess) wait() warrenResult {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(commandLimit):
		p.t.Fatalf("warren %q is still running after %s:\n%s", p.cmd.Args[1:], commandLimit, p.output())
	}
	return warrenResult{
		Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: p.cmd.ProcessState.ExitCode(),
		t: p.t, args: p.cmd.Args[1:],
	}
}

type warrenResult struct {
	Stdout, Stderr string
	Code           int

	t    testing.TB
	args []string
}

func (r warrenResult) String() string {
	return fmt.Sprintf("warren %s\nexit %d\n--- stdout\n%s--- stderr\n%s", shellquote.Join(r.args...), r.Code,
		r.Stdout, r.Stderr)
}

func (r warrenResult) requireExit(code int) warrenResult {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d from %s", code, r)
	}
	return r
}

// requireOutput looks for each text in stdout and stderr.
func (r warrenResult) requireOutput(texts ...string) warrenResult {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stdout, text) && !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q from %s", text, r)
		}
	}
	return r
}

// decode reads stdout as one JSON document.
func (r warrenResult) decode(out any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), out); err != nil {
		r.t.Fatalf("%v in %s", err, r)
	}
}
