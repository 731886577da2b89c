// Package logs shows a node's log, through the node command or from its pod.
package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/kube"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[request](command.Spec{
		Name: "logs", Summary: "Show a node's log, without its secrets",
		Help: "It needs --kube, or a node command and a node that writes a log file. " +
			"With --follow and --json it prints one document a line.",
		Example: "  warren logs mq2 --level warning\n  warren logs mq2 --follow --grep 'closing AMQP|missed heartbeats'",
		Takes:   []resource.Kind{resource.Node}, Key: "logs", Hint: "log",
	})
}

const (
	// searched is how much of the end of the file a filter looks at.
	searched = 4 << 20
	// usualLines are printed, and keptLines are on a screen.
	usualLines, keptLines = 100, 5000
	usualLine             = 200 // bytes
	retryAfter            = 3 * time.Second
)

type request struct {
	node, grep, level string
	lines             cluster.Opt[int64]
	follow, previous  bool

	pattern *regexp.Regexp
	screen  *screen
}

func (r *request) Params() []command.Param {
	return []command.Param{
		command.NodeArg(&r.node),
		{Name: "follow", Short: "f", Into: &r.follow, Help: "go on printing new lines until stopped; a screen always does"},
		{Name: "lines", Short: "n", Into: &r.lines, Help: "how many of the last lines to show; by default 100"},
		{Name: "grep", Into: &r.grep, Shape: "REGEXP", Help: "only lines that match this, in any case"},
		{Name: "level", Into: &r.level, Choices: levels[:6], Help: "only lines of this level or a worse one"},
		{Name: "previous", Into: &r.previous, Help: "with --kube, the log from before the container's last restart"},
	}
}

func (r *request) keeps(l line) bool {
	return l.Message != "" && l.atLeast(r.level) && (r.grep == "" || r.pattern.MatchString(l.search))
}

// add keeps the last lines that pass the filter.
func (r *request) add(kept, lines []line, most int) []line {
	kept = append(kept, slices.DeleteFunc(lines, func(l line) bool { return !r.keeps(l) })...)
	return kept[max(len(kept)-most, 0):]
}

func (r *request) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if r.screen != nil {
		return r.screen.read(ctx, env)
	}
	t, err := r.open(ctx, env)
	if err != nil {
		return nil, err
	}
	most := int(r.lines.Or(usualLines))
	if env.Format == resource.OnScreen {
		most = keptLines
	}
	if t.back = searched; r.grep+r.level == "" && most < searched/usualLine {
		t.back = max(most*usualLine, 32*maxLine)
	}
	switch {
	case env.Format == resource.OnScreen:
		r.screen = &screen{request: r, tail: t}
		return r.screen.read(ctx, env)
	case r.follow && env.Emit != nil:
		return &resource.Report{}, r.emit(ctx, env, t, most)
	}
	kept := []line{}
	if err := t.read(ctx, 0, func(lines []line, _ bool) { kept = r.add(kept, lines, most) }); err != nil {
		return nil, explain(ctx, env, t.node, err)
	}
	if t.partly && len(kept) < most {
		env.Tell(text.Dim.Textf("Only the last %s of %s were read.", text.Bytes(int64(t.back)), t.file))
	} else if len(kept) == 0 && most > 0 {
		env.Tell(text.Dim.Textf("There is no such line in %s.", t.file))
	}
	code := resource.Code{Language: "text"}
	for _, l := range kept {
		code.Lines = append(code.Lines, text.Plain(l.text().String()))
	}
	return (&resource.Report{Title: "Log of " + t.node, JSON: kept}).Add(code), nil
}

// open takes a full name on trust, since the log is wanted most when the management API does not answer.
func (r *request) open(ctx context.Context, env *catalogue.Env) (t *tail, err error) {
	if r.pattern, err = regexp.Compile("(?i)" + r.grep); err != nil {
		return nil, plan.BadInput("--grep: %w", err)
	}
	t = &tail{tools: env.MainConn().Tools, node: r.node}
	switch {
	case env.Recorded():
		return nil, plan.BadInput("a recording holds no logs; open the cluster itself, with a node command")
	case env.MainConn().Kube != nil:
		return t, r.openPod(ctx, env, t)
	case r.previous:
		return nil, plan.BadInput("--previous is for a pod's log; connect with --kube, or leave it out")
	case !t.tools.Available():
		return nil, plan.BadInput("the log cannot be read: %w; of a hosted broker, the provider has it",
			nodecmd.ErrNone)
	}
	d, err := look(ctx, env)
	if err == nil {
		t.node, err = cluster.ResolveNode(d.NodeNames(), r.node)
		if err != nil {
			return nil, plan.BadInput("%w", err)
		}
	} else if !strings.Contains(r.node, "@") {
		return nil, fmt.Errorf("%w; or give the node's full name, such as rabbit@%s", err, r.node)
	}
	return t, nil
}

// openPod needs no broker for a pod's own name, since the log is wanted most when none has started.
func (r *request) openPod(ctx context.Context, env *catalogue.Env, t *tail) error {
	t.pods = env.MainConn().Kube
	pod, err := t.pods.PodOf(ctx, r.node)
	if errors.Is(err, kube.ErrNoPod) {
		if d, unseen := look(ctx, env); unseen == nil {
			if t.node, err = cluster.ResolveNode(d.NodeNames(), r.node); err != nil {
				return plan.BadInput("%w", err)
			}
			pod, err = t.pods.PodOf(ctx, t.node)
		}
	}
	if err == nil && pod.Host == "" && !r.follow && env.Format != resource.OnScreen {
		return fmt.Errorf("pod %s is %s, and has no log until it runs", pod.Name, pod.State)
	}
	t.output = kube.Log{Pod: pod.Name, Previous: r.previous}
	return err
}

func look(ctx context.Context, env *catalogue.Env) (*cluster.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, 12*time.Second)
	defer cancel()
	return env.Look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes}})
}

// explain blames a node for being down only after the attempt: one whose application has stopped still answers.
func explain(ctx context.Context, env *catalogue.Env, node string, cause error) error {
	if d, err := look(ctx, env); err == nil && !errors.Is(cause, errNoFile) && env.MainConn().Kube == nil {
		if n, listed := d.Node(node); listed && !n.Running {
			return fmt.Errorf("%s is down, and only a running node gives its log; "+
				"read it on its host, usually in /var/log/rabbitmq, or on Kubernetes with --kube", node)
		}
	}
	return fmt.Errorf("the log of %s cannot be read: %w", node, cmp.Or(ctx.Err(), cause))
}

// emit prints the last lines and then each new one. Once it has begun, it waits for a node that goes away.
func (r *request) emit(ctx context.Context, env *catalogue.Env, t *tail, most int) error {
	var kept []line
	begun, failing := false, false
	for ctx.Err() == nil {
		err := t.read(ctx, followTime, func(lines []line, caughtUp bool) {
			if begun {
				most = len(lines)
			}
			kept, begun, failing = r.add(kept, lines, most), begun || caughtUp, false
			for ; begun && len(kept) > 0; kept = kept[1:] {
				env.Emit(kept[0], kept[0].text())
			}
		})
		if err == nil || ctx.Err() != nil {
			continue
		} else if !begun {
			return explain(ctx, env, t.node, err)
		} else if !failing {
			env.Tell(text.Warn.Textf("Trying again, because %s", text.Error(explain(ctx, env, t.node, err))))
		}
		failing = true
		_ = run.Pause(ctx, retryAfter) // the loop sees its error
	}
	return nil
}
