package tui

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// command is something that can be typed after the colon: an action, a screen, or one of the console's own.
type command struct {
	actions.Action
	do func(actions.Args) error
}

func (c *console) commands() (all []command) {
	own := func(name string, do func(value string) error, params ...actions.Param) {
		all = append(all, command{actions.Action{Name: name, Params: params}, func(args actions.Args) error { return do(args.Text("value")) }})
	}
	always := func(do func()) func(string) error { return func(string) error { do(); return nil } }
	value := func(kind actions.Kind) actions.Param {
		return actions.Param{Name: "value", Kind: kind, Positional: true}
	}
	for _, action := range actions.All() {
		all = append(all, command{action, func(args actions.Args) error {
			c.openPlan(plan.Request{Action: action.Name, Args: args})
			return nil
		}})
	}
	for i, t := range c.tabs {
		own(strings.ToLower(t.stack[0].title()), always(func() { c.goTo(i) }))
	}
	own("queue", c.findQueue, value(actions.Queue))
	own("node", func(part string) error {
		name, err := cluster.ResolveNode(c.cluster.NodeNames(), part)
		if err == nil {
			c.pushNode(name)
		}
		return err
	}, value(actions.Node))
	all = append(all, command{
		actions.Action{Name: "ok-to-stop", Params: []actions.Param{{Name: "node", Kind: actions.Node, Positional: true, Repeated: true}}},
		func(args actions.Args) error {
			if len(args["node"]) == 0 {
				return errors.New("name the nodes, as in :ok-to-stop mq1 mq2")
			}
			c.pushStopCheck(args["node"])
			return nil
		},
	})
	own("resume", func(id string) error { c.openResume(id); return nil }, value(actions.Text))
	own("rollback", func(id string) error { c.openRollback(id); return nil }, value(actions.Text))
	own("context", func(name string) error {
		if name == "" {
			c.openContexts()
		} else {
			c.switchTo(name)
		}
		return nil
	}, value(actions.Target))
	own("help", always(c.openHelp))
	own("quit", always(c.quit))
	return all
}

// queuesNamed takes a name with or without its vhost.
func (c *console) queuesNamed(name string) (found []cluster.QueueID) {
	for i := range c.cluster.Queues {
		if id := c.cluster.Queues[i].QueueID; id.Name == name || strings.HasSuffix(name, id.Name) && id.String() == name {
			found = append(found, id)
		}
	}
	return found
}

func (c *console) findQueue(name string) error {
	found := c.queuesNamed(name)
	switch len(found) {
	case 0:
		return fmt.Errorf("no queue is named %q; filter the Queues screen to find it", name)
	case 1:
		c.pushQueue(found[0])
		return nil
	}
	return fmt.Errorf("several vhosts have that queue; write it as %s", text.Command(found[0].String()))
}

func (c *console) openCommandLine() {
	all := c.commands()
	c.prompt = &prompt{sign: ":", field: newField(""), cancel: func() {},
		complete: func(line string) []string { return c.completeCommand(all, line) },
		submit: func(line string) {
			if err := runCommand(all, line); err != nil {
				c.fail(err)
			}
		}}
}

func runCommand(all []command, line string) error {
	words, err := text.Words(line)
	if err != nil {
		return fmt.Errorf("%w; close the quote", err)
	}
	if len(words) > 0 && words[0] == "warren" {
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	if full, ok := map[string]string{"q": "quit", "q!": "quit", "ctx": "context"}[words[0]]; ok {
		words[0] = full
	}
	found, rest, ok := findCommand(all, words)
	if !ok {
		return fmt.Errorf("%q is not a command; type : and then tab to complete one", words[0])
	}
	args, err := parseArgs(found.Params, rest)
	if err != nil {
		return fmt.Errorf("%s: %w", found.Name, err)
	}
	return found.do(args)
}

// findCommand takes the command with the longest name that words start with.
func findCommand(all []command, words []string) (found command, rest []string, ok bool) {
	for _, candidate := range all {
		name := strings.Fields(candidate.Name)
		if len(name) <= len(words) && slices.Equal(name, words[:len(name)]) && len(candidate.Name) > len(found.Name) {
			found, rest, ok = candidate, words[len(name):], true
		}
	}
	return found, rest, ok
}

// parseArgs reads words as the headless command does.
func parseArgs(params []actions.Param, words []string) (actions.Args, error) {
	args, flags := actions.Args{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, p := range params {
		add := func(value string) error { args[p.Name] = append(args[p.Name], value); return nil }
		switch {
		case p.Positional:
		case p.Kind == actions.Bool:
			flags.BoolFuncP(p.Name, p.Short, "", add)
		default:
			flags.FuncP(p.Name, p.Short, "", add)
		}
	}
	if err := flags.Parse(words); err != nil {
		return nil, fmt.Errorf("%w; tab completes its options", err)
	}
	words = flags.Args()
	for _, p := range params {
		switch {
		case !p.Positional, len(words) == 0:
		case p.Repeated:
			args[p.Name], words = words, nil
		default:
			args[p.Name], words = words[:1], words[1:]
		}
	}
	if len(words) > 0 {
		return nil, fmt.Errorf("%q is one word too many; put quotes around a name with spaces", words[0])
	}
	return args, nil
}

// completeCommand lists the lines that carry on from line.
func (c *console) completeCommand(all []command, line string) (lines []string) {
	for _, candidate := range all {
		if strings.HasPrefix(candidate.Name, line) {
			lines = append(lines, candidate.Name+" ")
		}
	}
	split := strings.LastIndexByte(line, ' ') + 1
	before, word := line[:split], line[split:]
	words, _ := text.Words(before)
	found, rest, ok := findCommand(all, words)
	if !ok {
		return lines
	}
	given, _ := parseArgs(found.Params, rest)
	for _, value := range c.nextWords(found.Params, given, rest, word) {
		lines = append(lines, before+text.Command(value)+" ")
	}
	return lines
}

func (c *console) nextWords(params []actions.Param, given actions.Args, rest []string, word string) (words []string) {
	for _, p := range params {
		if len(rest) > 0 && rest[len(rest)-1] == p.Label() && !p.Positional && p.Kind != actions.Bool {
			return c.suggest(p, word)
		}
	}
	for _, p := range params {
		switch open := given[p.Name] == nil || p.Repeated; {
		case open && p.Positional && !strings.HasPrefix(word, "-"):
			words = c.suggest(p, word)
			if p.Kind == actions.Node && len(words) == 0 {
				return slices.DeleteFunc(c.cluster.NodeNames(), func(node string) bool { return !strings.Contains(node, word) })
			}
			return words
		case open && !p.Positional && strings.HasPrefix(p.Label(), word):
			words = append(words, p.Label())
		}
	}
	return words
}
