package lab

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
)

var tools = []string{
	"rabbitmqctl", "rabbitmq-diagnostics", "rabbitmq-plugins", "rabbitmq-queues", "rabbitmq-streams", "rabbitmq-upgrade",
}

// Command prepares one of the broker's command-line tools, of the node's own
// version and aimed at it.
func (n *Node) Command(ctx context.Context, tool string, args ...string) (*exec.Cmd, error) {
	if !slices.Contains(tools, tool) {
		return nil, plan.BadInput("%q is not a broker tool: use one of %s", tool, strings.Join(tools, ", "))
	}
	rel, err := n.release()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(rel.Scripts, tool), append([]string{"-n", n.Name}, args...)...)
	cmd.Env = n.environment(rel)
	return cmd, nil
}

// Command prepares a tool for the node that args name with -n or --node,
// whichever cluster it is in.
func (l *Lab) Command(ctx context.Context, tool string, args ...string) (*exec.Cmd, error) {
	name, rest := cutNodeOption(args)
	if name == "" {
		return nil, plan.BadInput("say which node to run %s on, with -n NODE", tool)
	}
	nodes, err := l.Select(name)
	if err != nil {
		return nil, err
	}
	return nodes[0].Command(ctx, tool, rest...)
}

func cutNodeOption(args []string) (node string, rest []string) {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if node, ok := strings.CutPrefix(arg, "--node="); ok {
			return node, slices.Concat(args[:i], args[i+1:])
		}
		if (arg == "-n" || arg == "--node") && i+1 < len(args) {
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
	}
	return "", args
}
