package audit

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
)

func importRules() []Rule {
	return []Rule{{
		ID: "F1", Title: "the way a file is written", Severity: "block", Versions: "all; files only",
		When: "An import would refuse or misread it: a number or `true` in quotes, `60000.0`, a `null`, a missing " +
			"field, a vhost or user that is not listed, a queue type that an import does not read.",
		Fix:     "Correct it at that place, or let `warren convert` do so.",
		applies: func(a *auditor) bool { return a.file != nil }, cluster: fileFlaws,
	}, {
		ID: "X1", Title: "plugins that the target must have", Severity: "warn; info for a running cluster's own plugins",
		Versions: "all",
		When: "An exchange type, queue type, policy key or parameter needs a plugin, or a node runs one that does not " +
			"come with RabbitMQ.",
		Fix:   "Enable it on the target before the definitions are imported or copied.",
		needs: reads(cluster.PartExchanges), cluster: neededPlugins,
	}, {
		ID: "X2", Title: "the delayed-message plugin", Severity: "block from 4.3, and for a topic on 4.2; warn",
		Versions: "all",
		When: "An exchange has the type `x-delayed-message`, or a node runs its plugin. That is archived, keeps one " +
			"copy of each waiting message in Mnesia, and has no release for 4.3. Under Khepri, the default of 4.2, " +
			"it routes nothing by topic.",
		Fix: "Delay with a queue that has a TTL and a dead-letter exchange instead. Until then install the plugin's " +
			"build for each series, and let it empty before Khepri is enabled or a node is replaced.",
		needs: reads(cluster.PartExchanges), cluster: delayedMessages,
	}, {
		ID: "X3", Title: "exchanges and bindings that the target refuses", Severity: "block", Versions: "all",
		When: "A topic binding has more than two `#` (from 4.3.5), or an exchange's type, `x-match` or a hash " +
			"binding's weight is not valid.",
		Fix:   "Change it where it is declared. `warren convert` joins `#.#`, and leaves out the rest.",
		needs: reads(cluster.PartExchanges, cluster.PartBindings), cluster: refusedRouting,
	}}
}

func fileFlaws(a *auditor) {
	for _, flaw := range a.file.Flaws {
		if flaw.Vhost == "" || a.inScope(flaw.Vhost) {
			a.add(Kind(flaw.Kind), flaw.Vhost, flaw.Name,
				Block.issue("Written in a way that an import refuses or misreads").about(flaw.Place+": "+flaw.Text))
		}
	}
}

const buildForTarget = "Find its build for the target's series, and install that with each upgrade."

func neededPlugins(a *auditor) {
	needs := definitions.Needs(a.Snapshot, a.Target)
	if a.file != nil {
		needs = a.file.Needs(a.Target)
	}
	for _, n := range needs {
		i := Warn.issue("Needs " + n.Plugin + " on the target")
		switch {
		case n.Vhost != "" && !a.inScope(n.Vhost), n.Plugin == "the plugin "+definitions.DelayedPlugin:
			continue
		case !n.Shipped:
			i.summary, i.fix = i.summary+", which does not come with RabbitMQ", buildForTarget
		case a.result.live: // an upgrade in place keeps it
			i.severity = Info
		}
		a.add(Kind(n.Kind), n.Vhost, n.Name, i)
	}
	if slices.ContainsFunc(needs, func(n definitions.Need) bool { return n.Kind == "parameter" }) {
		a.skip("the settings of shovels and other parameters", "only their plugins can judge them")
	}
	if !a.result.live || !a.needs("the plugins that nodes run", cluster.PartNodes) {
		return
	}
	for _, plugin := range enabledPlugins(a.Snapshot) {
		if !definitions.Shipped(plugin) && plugin != definitions.DelayedPlugin {
			i := Warn.issue("Does not come with RabbitMQ, so the target needs a build of its own").fixedBy(buildForTarget)
			a.add(AboutPlugin, "", plugin, a.unlessHosted(i))
		}
	}
}

func enabledPlugins(s *cluster.Snapshot) []string {
	return slice.Distinct(slice.FlatMap(s.Nodes, func(n cluster.Node) []string { return n.Plugins }))
}

func delayedMessages(a *auditor) {
	i := Warn.issue("Needs the delayed-message plugin, which is archived, does not come with RabbitMQ and ends with 4.2")
	if a.Target.AtLeast(4, 3, 0) {
		i = Block.issue("Needs the delayed-message plugin, which was archived with no release for 4.3")
	}
	used := false
	for _, x := range a.Exchanges {
		if x.Type != definitions.DelayedType || !a.inScope(x.Vhost) {
			continue
		}
		used = true
		a.add(AboutExchange, x.Vhost, x.Name, i)
		if definitions.DelayedTopic(&x) && seriesOf(a.Target) == release(4, 2, 0) {
			a.add(AboutExchange, x.Vhost, x.Name, Block.issue("A delayed topic exchange drops every message under Khepri, "+
				"which a new 4.2 cluster has").fixedBy("Make it a delayed fanout exchange that is bound to a plain topic "+
				"exchange. A cluster that is upgraded in place and stays on Mnesia can `--ignore X2`."))
		}
	}
	if !used && a.Vhost == "" && slices.Contains(enabledPlugins(a.Snapshot), definitions.DelayedPlugin) {
		i.summary, i.fix = "Archived, with no release after 4.2; no exchange uses it", "Disable it."
		a.add(AboutPlugin, "", definitions.DelayedPlugin, a.unlessHosted(i))
	}
}

func refusedRouting(a *auditor) {
	refused := Block.issue("The target refuses it, in an import and from a client")
	for i := range a.Exchanges {
		x := &a.Exchanges[i]
		if why := definitions.RefusedExchange(x, a.Target); why != "" && x.Type != definitions.DelayedType &&
			a.inScope(x.Vhost) && (!a.result.live || x.Type == "x-local-random") { // a running one's type is a plugin's
			a.add(AboutExchange, x.Vhost, x.Name, refused.about(why))
		}
	}
	types := definitions.TypesOf(a.Exchanges)
	for i := range a.Bindings {
		b := &a.Bindings[i]
		if why := definitions.RefusedBinding(b, types.Of(b.Vhost, b.Source), a.Target); why != "" && a.inScope(b.Vhost) {
			a.add(AboutBinding, b.Vhost, definitions.BindingName(b), refused.about(why))
		}
	}
}
