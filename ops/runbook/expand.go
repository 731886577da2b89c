package runbook

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const maxTasks = 10_000

// expansion unrolls a runbook into a plan, with a stage for each turn of a loop and for each step outside a loop.
type expansion struct {
	// nodes lists the main cluster's nodes. It is called only for a runbook that needs them.
	nodes func() ([]string, error)
	// stored gives a target without its password.
	stored func(string) (string, error)
	// pods reads the nodes with their pods, and kubectl is the words that reach those. Both are nil without Kubernetes.
	pods    func() (*cluster.Snapshot, error)
	kubectl []string

	plan  plan.Plan
	tasks []task
}

func (x *expansion) book(b *Book, args command.Args) error {
	for _, param := range b.Params {
		for i, value := range args[param.Name] {
			var err error
			if args[param.Name][i], err = x.exact(param, value); err != nil {
				return err
			}
		}
	}
	top := x.withKube(scope{b, args})
	if node, _ := b.Param("node"); node.Kind == command.Node && len(args["node"]) == 1 && args["host"] == nil {
		top = top.onNode(args.Text("node"))
	}
	for _, s := range b.steps {
		if s.Do == eachKind {
			if err := x.loop(s, top); err != nil {
				return err
			}
			continue
		}
		steps, err := x.steps([]step{s}, top, nil)
		if err != nil {
			return err
		}
		if len(steps) > 0 {
			x.plan.Then(steps[0].Summary, "", steps...)
		}
	}
	return nil
}

// exact gives a node's full name, and a target as it may be stored.
func (x *expansion) exact(param command.Param, value string) (string, error) {
	switch param.Kind {
	case command.Node:
		return x.node(value)
	case command.Target:
		return x.stored(value)
	default:
		return value, refuseSecrets(value)
	}
}

func refuseSecrets(values ...string) error {
	if i := slices.IndexFunc(values, func(v string) bool { return text.RedactURLs(v) != v }); i >= 0 {
		return plan.BadInput("%s holds a secret, which would be written to the journal; keep it in a script or a context",
			text.Redact(values[i]))
	}
	return nil
}

// safeName keeps a name from the broker from becoming an option or shell syntax in a command.
var safeName = regexp.MustCompile(`^\w[\w.:@-]*$`)

func (x *expansion) node(part string) (string, error) {
	names, err := x.nodes()
	if err != nil {
		return "", err
	}
	name, err := cluster.ResolveNode(names, part)
	switch {
	case err != nil:
		return "", plan.BadInput("%w", err)
	case !safeName.MatchString(name):
		return "", plan.BadInput("%q is not a node name that can go into a command", name)
	}
	return name, nil
}

func (x *expansion) loop(s step, outer scope) error {
	if !s.applies(outer) {
		return nil
	}
	turns, err := x.turns(s, outer)
	if err != nil {
		return err
	}
	var seen []string
	for _, turn := range turns {
		var on *host
		var inner scope
		if s.Subject == eachNode {
			turn, err = x.node(turn)
			inner = outer.onNode(turn)
		} else if on, inner, err = x.host(turn, s, outer); on != nil {
			turn = on.Name
		}
		if err != nil {
			return err
		}
		if slices.Contains(seen, turn) {
			return plan.BadInput("%s is listed twice; list each %s once", turn, s.Subject)
		}
		seen = append(seen, turn)
		steps, err := x.steps(s.steps, inner, on)
		if err != nil {
			return err
		}
		x.plan.Then(cmp.Or(inner.sentence(s.name), turn), turn, steps...)
	}
	return nil
}

// turns lists what a loop repeats over: what it names, or else all nodes or their hosts.
func (x *expansion) turns(s step, outer scope) ([]string, error) {
	names, err := x.nodes()
	switch listed := splitCommas(outer.arguments(s.in...)); {
	case len(listed) > 0 || err != nil:
		return listed, err
	case s.beyond != "":
		return x.beyond(outer.sentence(s.beyond))
	case s.Subject == eachNode:
		return names, nil
	case x.pods != nil:
		return x.podHosts()
	}
	var hosts []string
	for _, name := range names {
		if !slices.Contains(hosts, cluster.Host(name)) {
			hosts = append(hosts, cluster.Host(name))
		}
	}
	return hosts, err
}

// host reads HOST or HOST=NODE+NODE.
func (x *expansion) host(turn string, s step, outer scope) (*host, scope, error) {
	name, listed, explicit := strings.Cut(turn, "=")
	h, inner := &host{Name: name}, outer.onHost(name).with("nodes", hostNodes)
	if !safeName.MatchString(name) {
		return nil, inner, plan.BadInput("%q is not a host's name; write HOST, or HOST=NODE+NODE", turn)
	}
	names, err := x.nodes()
	if !explicit && err == nil {
		if h.From, err = inner.with("nodes").command(s.Command); len(h.From) > 0 || err != nil {
			return h, inner, cmp.Or(err, refuseSecrets(h.From...))
		}
		if h.Pods = x.pods != nil; h.Pods {
			return h, inner, nil
		}
		h.Nodes = slice.Filter(names, func(node string) bool {
			return cluster.Host(node) == name || strings.HasPrefix(cluster.Host(node), name+".")
		})
	}
	for _, part := range strings.FieldsFunc(listed, func(r rune) bool { return r == '+' }) {
		node, err := x.node(part)
		if err != nil {
			return nil, inner, err
		}
		h.Nodes = append(h.Nodes, node)
	}
	if len(h.Nodes) == 0 && err == nil {
		err = plan.BadInput("no node is named after host %s; name its brokers as %[1]s=NODE+NODE, "+
			"give the command that lists them, or connect with --kube", name)
	}
	return h, inner.with("nodes", h.Nodes...), err
}

func (s step) applies(in scope) bool {
	declined := s.Offer != "" && len(in.values[s.Offer]) > 0 && !in.isSet(s.Offer)
	return (s.when == "" || in.isSet(s.when)) && (s.unless == "" || !in.isSet(s.unless)) && !declined
}

func (x *expansion) steps(list []step, in scope, on *host) (steps []plan.Step, err error) {
	for _, s := range list {
		if !s.applies(in) {
			continue
		}
		made, t, err := x.step(s, in, on)
		if err != nil {
			return nil, err
		}
		if x.tasks = append(x.tasks, t); len(x.tasks) > maxTasks {
			return nil, plan.BadInput("the run would have more than %s steps; split the runbook up", text.Number(maxTasks))
		}
		// What a command or a person changed stays, unless the runbook says how to undo it.
		made.Irreversible = s.final || s.undo == nil && s.Do == runKind
		for _, back := range slice.Filter(s.undo, func(back step) bool { return back.applies(in) }) {
			undo, _, err := x.step(back, in, on)
			if err != nil {
				return nil, err
			}
			made.Undo = append(made.Undo, undo)
		}
		steps = append(steps, made)
	}
	return steps, nil
}

func (x *expansion) step(s step, in scope, on *host) (plan.Step, task, error) {
	t := s.task
	t.Manual, t.NoUndo, t.Host = in.sentence(s.Manual), s.final || s.undo != nil, on
	if in.isSet(s.Offer) {
		t.Offer = ""
	}
	var err error
	if t.With, err = x.arguments(s, in); err != nil {
		return plan.Step{}, t, err
	}
	if t.Command, err = in.command(s.Command); err != nil {
		return plan.Step{}, t, err
	}
	if s.Do == runKind && len(t.Command) == 0 && t.Manual == "" {
		return plan.Step{}, t, plan.BadInput("a step needs the command %s; give it with --set", s.Command[0])
	}
	t.Restarts = in.arguments(s.Restarts...)
	for i, part := range t.Restarts {
		if part != hostNodes && err == nil {
			t.Restarts[i], err = x.node(part)
		}
	}
	summary := cmp.Or(in.sentence(s.name), t.summary())
	return plan.NewStep(plan.Main, summary, t), t, cmp.Or(err, refuseSecrets(t.Command...))
}

// arguments fills in a step's `with` and checks it, so that no run stops half way for a bad value.
func (x *expansion) arguments(s step, in scope) (command.Args, error) {
	entry, named := s.Do.subject(s.Subject)
	if !named {
		return nil, nil
	}
	args := command.Args{}
	for _, param := range entry.Params {
		values := in.arguments(s.With[param.Name]...)
		if len(values) == 0 && param.Required && param.Default == "" {
			return nil, plan.BadInput("%s needs %s, and %s is empty; give it with --set",
				s.Subject, param.Name, strings.Join(s.With[param.Name], " "))
		}
		for _, value := range values {
			err := refuseSecrets(value)
			if param.Kind == command.Target {
				value, err = x.stored(value)
			}
			if err != nil {
				return nil, err
			}
			args[param.Name] = append(args[param.Name], value)
		}
	}
	for _, request := range (task{Do: s.Do, Subject: s.Subject, With: args}).requests() {
		if _, err := entry.Read(request.Args); err != nil {
			return nil, plan.BadInput("%s: %w", s.Subject, err)
		}
	}
	return args, nil
}

// anyBrokers stands in sentences for the brokers of a host that is not reached yet.
var anyBrokers = []string{"BROKERS"}

func (t task) commandLine() string { return text.Command(t.on(anyBrokers).Command...) }

func (t task) summary() string {
	t = t.on(anyBrokers)
	switch {
	case len(t.Command) > 0:
		return "Run " + t.commandLine()
	case t.Do == manualKind, t.Do == runKind:
		return t.Manual
	case t.Do == actionKind:
		words := []string{strings.ToUpper(t.Subject[:1]) + t.Subject[1:]}
		for _, name := range slice.Keys(t.With) {
			words = append(words, name+"="+strings.Join(t.With[name], ","))
		}
		return strings.Join(words, " ")
	case t.Do == checkKind:
		return "Check that " + t.awaited()
	}
	return "Wait until " + t.awaited()
}
