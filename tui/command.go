package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// typedCommand is something that can be typed after the colon: one of the catalogue, a screen, or the console's own.
type typedCommand struct {
	command.Spec
	do func(command.Args) error
}

func (c *console) typedCommands() (all []typedCommand) {
	own := func(name string, do func(value string), params ...command.Param) {
		all = append(all, typedCommand{command.Spec{Name: name, Params: params}, func(args command.Args) error {
			do(args.Text("name"))
			return nil
		}})
	}
	for _, spec := range c.catalogue {
		all = append(all, typedCommand{spec, func(args command.Args) error { return c.openTyped(spec, args) }})
	}
	for i, t := range c.tabs {
		own(strings.ToLower(t.Title), func(string) { c.goTo(i) })
	}
	own("context", func(name string) {
		if name == "" {
			c.openContexts()
		} else {
			c.switchTo(name)
		}
	}, command.Param{Name: "name", Kind: command.Target, Positional: true})
	own("at", func(typed string) {
		if typed == "" {
			c.askForTime()
		} else if err := c.goToTyped(typed); err != nil {
			c.fail(err)
		}
	}, command.Param{Name: "name", Kind: command.Text, Positional: true})
	own("help", func(string) { c.openHelp() })
	own("quit", func(string) { c.quit() })
	return all
}

// openTyped goes to the tab that shows a list, if it has no arguments. To be looked at, a queue needs no --vhost.
func (c *console) openTyped(spec command.Spec, args command.Args) error {
	if i := c.tabShowing(spec.Name); i >= 0 && len(args) == 0 {
		t := c.tabs[i]
		t.keep(1)
		if t.chosen = true; t.shows[0] != spec.Name {
			t.swap()
		}
		c.goTo(i)
		return nil
	}
	if name := args.Text("queue"); name != "" && args["vhost"] == nil && !spec.Writes {
		switch found := c.queuesNamed(name); len(found) {
		case 0:
			return fmt.Errorf("no queue is named %q; filter the Queues screen to find it", name)
		case 1:
			args["queue"], args["vhost"] = []string{found[0].Name}, []string{found[0].Vhost}
		default:
			return fmt.Errorf("several vhosts have that queue; write it as %s", text.Command(found[0].String()))
		}
	}
	c.open(plan.Request{Action: spec.Name, Args: args}, false)
	return nil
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

func (c *console) openCommandLine() {
	all := c.typedCommands()
	c.prompt = &prompt{sign: ":", field: newField(""), cancel: func() {},
		complete: func(line string) []string { return c.completeCommand(all, line) },
		submit: func(line string) error {
			if err := runCommand(all, line); err != nil {
				c.fail(err)
			}
			return nil
		}}
}

func runCommand(all []typedCommand, line string) error {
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
	args, err := found.Parse(rest)
	if err != nil {
		return err
	}
	return found.do(args)
}

// findCommand takes the command with the longest name that words start with.
func findCommand(all []typedCommand, words []string) (found typedCommand, rest []string, ok bool) {
	for _, candidate := range all {
		name := strings.Fields(candidate.Name)
		if len(name) <= len(words) && slices.Equal(name, words[:len(name)]) && len(candidate.Name) > len(found.Name) {
			found, rest, ok = candidate, words[len(name):], true
		}
	}
	return found, rest, ok
}

// completeCommand lists the lines that carry on from line.
func (c *console) completeCommand(all []typedCommand, line string) (lines []string) {
	for _, candidate := range all {
		if strings.HasPrefix(candidate.Name, line) && !slices.Contains(lines, candidate.Name+" ") {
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
	given, _ := found.Parse(rest)
	for _, value := range c.nextWords(found.Params, given, rest, word) {
		lines = append(lines, before+text.Command(value)+" ")
	}
	return lines
}

func (c *console) nextWords(params []command.Param, given command.Args, rest []string, word string) (words []string) {
	for _, p := range params {
		if len(rest) > 0 && rest[len(rest)-1] == p.Label() && !p.Positional && p.Kind != command.Bool {
			return c.suggest(p, word)
		}
	}
	for _, p := range params {
		switch open := given[p.Name] == nil || p.Repeated; {
		case open && p.Positional && !strings.HasPrefix(word, "-"):
			words = c.suggest(p, word)
			if p.Kind == command.Node && len(words) == 0 {
				return slices.DeleteFunc(c.cluster.NodeNames(), func(node string) bool { return !strings.Contains(node, word) })
			}
			return words
		case open && !p.Positional && !p.Hidden && strings.HasPrefix(p.Label(), word):
			words = append(words, p.Label())
		}
	}
	return words
}
