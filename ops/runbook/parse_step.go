package runbook

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// What a loop repeats over.
const (
	eachNode = "node"
	eachHost = "host"
)

// stepKeys are the keys of each kind of step. The first kind whose key a step has is its kind.
var stepKeys = []struct {
	kind kind
	keys []string
}{
	{eachKind, []string{"in", "beyond", "nodes-from", "steps"}},
	{actionKind, []string{"with", "manual", "waiting", "within", "offer", "undo"}},
	{runKind, []string{"restarts", "manual", "within", "offer", "undo"}},
	{waitKind, []string{"with", "within"}},
	{manualKind, []string{"check", "with", "within", "offer", "undo"}},
	{checkKind, []string{"with"}},
}

// steps reads the list n of owner. loop is what it repeats over, if anything.
func (p *parser) steps(owner, n *yaml.Node, loop string) []step {
	if n == nil || n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
		p.wrong(cmp.Or(n, owner), "there are no steps; list them under `steps:`, each starting with a dash")
		return nil
	}
	return slice.Map(n.Content, func(item *yaml.Node) step { return p.step(resolveAlias(item), loop) })
}

func (p *parser) step(n *yaml.Node, loop string) (s step) {
	m, keys := p.mapping(n, "a step")
	for _, candidate := range stepKeys {
		if m.has(string(candidate.kind)) {
			s.Do = candidate.kind
			known := append([]string{string(s.Do), "name", "when", "unless"}, candidate.keys...)
			p.allowOnly(keys, "a step with `"+string(s.Do)+"`", known...)
			break
		}
	}
	s.when, s.unless = p.paramNamed(m["when"]), p.paramNamed(m["unless"])
	switch s.Do {
	case eachKind:
		p.loop(&s, n, m, loop)
		return s
	case actionKind:
		p.subject(&s, m["action"], m["with"], loop)
		if s.WaitingOK = m.has("waiting"); s.WaitingOK && p.text(m["waiting"]) != "ok" {
			p.wrong(m["waiting"], "write `waiting: ok`, or leave it out to repeat the action until it is done")
		}
	case runKind:
		s.Command, s.Restarts = p.command(m["run"], loop), []string{p.value(m["restarts"], loop)}
	case waitKind, checkKind:
		p.subject(&s, m[string(s.Do)], m["with"], loop)
	case manualKind:
		p.manual(&s, m, loop)
	default:
		if n.Kind == yaml.MappingNode || isNull(n) {
			p.wrong(n, "this step does nothing; give it one of action, wait, check, run, manual and each")
		}
		return s
	}
	s.name, s.Manual = p.sentence(m["name"], loop), p.sentence(m["manual"], loop)
	p.options(&s, m, loop)
	return s
}

func (p *parser) options(s *step, m mapping, loop string) {
	if at := m["within"]; at != nil {
		var err error
		if s.Within, err = text.ParseDuration(p.text(at)); err != nil || s.Within == 0 {
			p.wrong(at, "%q is not a time limit; write it with a unit, as 90s, 2h or 7d", at.Value)
		}
	}
	s.Offer = p.paramNamed(m["offer"])
	if param, ok := p.book.Param(s.Offer); ok && param.Kind != command.Bool {
		p.wrong(m["offer"], "%q must be a switch to settle an offer; give it `kind: switch`", s.Offer)
	}
	switch at := m["undo"]; {
	case at == nil:
	case at.Value == "never":
		s.final = true
	case at.Value == "nothing":
		s.undo = []step{}
	case at.Kind == yaml.ScalarNode || len(items(at)) == 0:
		p.wrong(at, "write `never`, `nothing` or a step here, such as {run: COMMAND}")
	default:
		for _, item := range items(at) {
			undo := p.step(resolveAlias(item), loop)
			if s.undo = append(s.undo, undo); undo.Do == eachKind || undo.undo != nil || undo.final {
				p.wrong(item, "an undo is one plain step; remove its `each` or `undo`")
			}
		}
	}
}

func (p *parser) loop(s *step, n *yaml.Node, m mapping, outer string) {
	s.Subject = p.text(m["each"])
	switch {
	case outer != "":
		p.wrong(m["each"], "loops do not nest; under `each: host`, give an action {nodes} to repeat it for each broker")
		return
	case s.Subject != eachNode && s.Subject != eachHost:
		p.wrong(m["each"], "steps cannot repeat over %q; %s", s.Subject,
			text.Suggest(s.Subject, []string{eachNode, eachHost}))
		return
	case s.Subject == eachNode && m.has("nodes-from"):
		p.wrong(m["nodes-from"], "nodes-from finds the brokers of a host; write `each: host`, or remove it")
	case m.has("beyond") && (s.Subject != eachNode || m.has("in")):
		p.wrong(m["beyond"], "beyond chooses the nodes by their pods; write it with `each: node`, and without `in`")
	case m.has("nodes-from"):
		s.Command = p.command(m["nodes-from"], eachHost)
	}
	s.in = slice.Map(items(m["in"]), func(item *yaml.Node) string { return p.value(item, "") })
	s.beyond = p.value(m["beyond"], "")
	s.name, s.steps = p.sentence(m["name"], s.Subject), p.steps(n, m["steps"], s.Subject)
}

func (p *parser) manual(s *step, m mapping, loop string) {
	switch {
	case strings.TrimSpace(p.text(m["manual"])) == "":
		p.wrong(m["manual"], "the instruction is empty; say what the operator is to do")
	case m.has("check"):
		p.subject(s, m["check"], m["with"], loop)
	case m.has("with"):
		p.wrong(m["with"], "these arguments belong to no condition; name one with `check`")
	}
}

// subject reads the action or the condition that is named at, and its arguments.
func (p *parser) subject(s *step, at, with *yaml.Node, loop string) {
	s.Subject = p.text(at)
	if entry, ok := s.Do.subject(s.Subject); ok {
		s.With = p.arguments(at, with, entry.Params, loop)
		return
	}
	what, names := "a condition", []string{}
	if s.Do == actionKind {
		what = "an action"
	}
	for _, entry := range s.Do.subjects() {
		if names = append(names, entry.Name); s.Do == actionKind && strings.HasPrefix(s.Subject, entry.Name+" ") {
			p.wrong(at, "%q is not an action; write `action: %s`, and its arguments under `with`", s.Subject, entry.Name)
			return
		}
	}
	p.wrong(at, "%q is not %s; %s", s.Subject, what, text.Suggest(s.Subject, names))
}

// arguments reads the `with` of the action or condition named at owner.
func (p *parser) arguments(owner, n *yaml.Node, params []command.Param, loop string) command.Args {
	args, mistakes := command.Args{}, len(p.mistakes)
	m, keys := p.mapping(n, "with")
	p.allowOnly(keys, owner.Value, paramNames(params)...)
	misspelt := len(p.mistakes) > mistakes
	for _, param := range params {
		values := items(m[param.Name])
		switch {
		case len(values) == 0 && param.Required && param.Default == "" && !misspelt:
			p.wrong(owner, "%s needs %s (%s); give it under `with`", owner.Value, param.Name, param.Help)
		case len(values) > 1 && !param.Repeated:
			p.wrong(values[1], "%s takes one %s; write a step for each", owner.Value, param.Name)
		}
		for _, at := range values {
			value := p.value(at, loop)
			if args[param.Name] = append(args[param.Name], value); value == "" || len(text.Placeholders(value)) > 0 {
				continue
			}
			if err := checkValue(param, value); err != nil {
				p.wrong(at, "%v", err)
			}
		}
	}
	return args
}

// command reads a command as a line to split, or as a list of words.
func (p *parser) command(n *yaml.Node, loop string) (words []string) {
	if n.Kind == yaml.SequenceNode {
		words = slice.Map(n.Content, p.text)
	} else if line := p.text(n); line != "" {
		var err error
		if words, err = text.SplitCommand(line); err != nil {
			p.wrong(n, "%v", err)
			return nil
		}
	}
	if len(words) == 0 {
		p.wrong(n, "the command is empty; write it, or remove the step")
	}
	for _, word := range words {
		p.checkPlaceholders(n, word, loop, true)
	}
	return words
}

func (p *parser) value(n *yaml.Node, loop string) string {
	value := p.text(n)
	p.checkPlaceholders(n, value, loop, true)
	return value
}

// sentence reads words for people.
func (p *parser) sentence(n *yaml.Node, loop string) string {
	sentence := strings.Join(strings.Fields(p.text(n)), " ")
	p.checkPlaceholders(n, sentence, loop, false)
	return sentence
}

func (p *parser) checkPlaceholders(at *yaml.Node, template, loop string, argument bool) {
	for _, name := range text.Placeholders(template) {
		known := p.book.placeholders(loop)
		param, declared := p.book.Param(name)
		several := param.Kind == commandParam || param.Repeated || loop == eachHost && name == "nodes" ||
			name == kubectlWords && !declared
		switch {
		case !slices.Contains(known, name):
			p.wrong(at, "{%s} is not known here; declare it under `params`, or write {{%[1]s}} for the braces themselves", name)
		case several && argument && template != "{"+name+"}":
			p.wrong(at, "{%s} stands for several words; give it a word of its own", name)
		}
	}
}

func (p *parser) paramNamed(n *yaml.Node) string {
	name := strings.Trim(p.text(n), "{}")
	if _, ok := p.book.Param(name); n != nil && !ok && name != kubeSwitch {
		p.wrong(n, "%q is not a parameter; declare it under `params`", name)
	}
	return name
}
