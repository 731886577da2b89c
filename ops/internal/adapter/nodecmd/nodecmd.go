// Package nodecmd runs external commands: the broker's tools on its nodes, and
// the operator's own. No local shell is involved.
package nodecmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// MaxOutput is how much of the end of a command's output is kept.
const MaxOutput = 256 << 10

// Errors that callers tell apart with errors.Is.
var (
	ErrReadOnly = errors.New("read-only mode is on, so no command is run")
	// ErrCutOff means that the command was ended before it finished, and its effect is unknown.
	ErrCutOff = errors.New("it was cut off")
)

// Runner runs commands for one cluster.
type Runner struct {
	// Prefix is the node command, split into words.
	Prefix []string
	// Pods stands in for a Prefix on Kubernetes.
	Pods     Pods
	ReadOnly bool
}

// Pods runs programs where the nodes run.
type Pods interface {
	MayExec() bool
	// Exec is the node command for one node.
	Exec(node string) ([]string, error)
	// Explain words a failure that is not the program's own, or is nil.
	Explain(output string) error
}

// Available reports whether warren can run the broker's tools itself.
func (r Runner) Available() bool {
	if len(r.Prefix) > 0 {
		return true
	} else if r.Pods != nil {
		return r.Pods.MayExec()
	}
	_, err := exec.LookPath("rabbitmqctl")
	return err == nil
}

// nodeName is what Erlang allows. It keeps a name from the broker from becoming an option or shell syntax.
var nodeName = regexp.MustCompile(`^\w[\w.-]*@\w[\w.:-]*$`)

func fill(words []string, node string) ([]string, error) {
	if !nodeName.MatchString(node) {
		return nil, fmt.Errorf("%q is not a node name that can go into a command", node)
	}
	host := cluster.Host(node)
	placeholders := strings.NewReplacer("{node}", node, "{host}", host, "{short_host}", cluster.ShortHost(host))
	return slice.Map(words, placeholders.Replace), nil
}

// Command is the words that run one of the broker's tools against node.
func (r Runner) Command(node, tool string, args ...string) ([]string, error) {
	words, err := fill(r.Prefix, node)
	if err != nil {
		return nil, err
	}
	tail := append([]string{tool, "-n", node}, args...)
	if len(words) == 0 && r.Pods != nil {
		words, err = r.Pods.Exec(node)
		return slices.Concat(words, tail), err
	}
	// Each ssh joins its arguments and hands them to a shell on the far side.
	for _, word := range words {
		if filepath.Base(word) == "ssh" {
			tail = slice.Map(tail, func(word string) string { return text.Command(word) })
		}
	}
	return slices.Concat(words, tail), nil
}

// Tool runs one of the broker's tools against node and returns its output.
func (r Runner) Tool(ctx context.Context, limit time.Duration, node, tool string, args ...string) (string, error) {
	words, err := r.Command(node, tool, args...)
	if err != nil {
		return "", err
	}
	return r.Run(ctx, limit, words)
}

// QuestionLimit is the time for a short question. Most of it is for the tool's start, which takes ten seconds and
// more on an overloaded host, and that is where questions are asked.
const QuestionLimit = 30 * time.Second

// Ask is Tool for a question, which changes nothing and so is allowed in read-only mode.
func (r Runner) Ask(ctx context.Context, limit time.Duration, node, tool string, args ...string) (string, error) {
	r.ReadOnly = false
	return r.Tool(ctx, limit, node, tool, args...)
}

// Run runs a command for at most limit and returns the end of its output. It
// has no terminal, so a prompt for a password fails rather than hangs.
func (r Runner) Run(ctx context.Context, limit time.Duration, words []string) (string, error) {
	return r.execute(ctx, limit, words, func(cmd *exec.Cmd) ([]byte, error) {
		var output tail
		cmd.Stdout, cmd.Stderr = &output, &output
		err := cmd.Run()
		return output.data, err
	})
}

// Stdout is Run for a command whose output is data, which its warnings must stay out of.
func (r Runner) Stdout(ctx context.Context, limit time.Duration, words []string) (string, error) {
	var data, warnings tail
	_, err := r.execute(ctx, limit, words, func(cmd *exec.Cmd) ([]byte, error) {
		cmd.Stdout, cmd.Stderr = &data, &warnings
		err := cmd.Run()
		return warnings.data, err
	})
	return string(data.data), err
}

// execute gives run the command, in a session of its own, and words the way that it ended.
func (r Runner) execute(
	ctx context.Context, limit time.Duration, words []string, run func(*exec.Cmd) (output []byte, err error),
) (string, error) {
	if r.ReadOnly {
		return "", ErrReadOnly
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	program, started := words[0], time.Now()
	cmd := exec.CommandContext(ctx, program, words[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	output, err := run(cmd)
	slog.Debug("command", "program", program, "took", time.Since(started), "error", text.Error(err))
	switch said := text.Redact(string(bytes.TrimSpace(output))); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a daemon that it started may keep the output open
		return said, nil
	case ctx.Err() != nil:
		return said, fmt.Errorf("%s had not finished after %s: %w", program, text.Duration(time.Since(started)), ErrCutOff)
	case cmd.Process == nil:
		return said, fmt.Errorf("cannot start %s (%w); correct the command", program, err)
	default:
		return said, r.failure(program, said, err)
	}
}

func (r Runner) failure(program, said string, cause error) error {
	if r.Pods != nil && program == "kubectl" {
		if err := r.Pods.Explain(said); err != nil {
			return err
		}
	}
	if said == "" {
		return fmt.Errorf("%s failed (%w)", program, cause)
	}
	return fmt.Errorf("%s failed (%w): %s", program, cause, gist(said))
}

// gist is the line of a failed command's output that most likely says why.
func gist(output string) string {
	lines := strings.Split(output, "\n")
	if len(lines) > 1 && strings.HasPrefix(lines[len(lines)-1], "command terminated with exit code") { // kubectl's
		lines = lines[:len(lines)-1]
	}
	line := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, "Error") }); i >= 0 {
		line = strings.Join(lines[i:min(i+2, len(lines))], " ")
	}
	return strings.TrimSpace(line[:min(len(line), 300)])
}

type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > 2*MaxOutput {
		t.data = slices.Clone(t.data[len(t.data)-MaxOutput:])
	}
	return len(p), nil
}
