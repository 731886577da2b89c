package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	doctorLimit   = 30 * time.Second
	renewalNotice = 30 * 24 * time.Hour
)

type examination struct {
	*catalogue.Env
	checks []plan.Check
}

func (e *examination) pass(id, format string, args ...any) {
	e.checks = append(e.checks, plan.Check{ID: id, Verdict: plan.Pass, Summary: fmt.Sprintf(format, args...)})
}

func (e *examination) lacks(id, problem, costs, remedy string) {
	e.checks = append(e.checks, plan.Check{
		ID: id, Verdict: plan.Warn, Summary: problem, Objects: []plan.Object{{Name: "Costs:", Detail: costs}}, Remedy: remedy,
	})
}

func init() {
	catalogue.Report[doctor](command.Spec{
		Name: "doctor", Group: command.SetUp, Summary: "Check every way into the cluster, and say what each failure costs",
		Help: "It checks Kubernetes and its rights, reachability, that the URLs lead to one cluster, TLS, proxies, " +
			"rights, statistics, plugins, the broker's health checks, AMQP, the node command and the journal. " +
			"It exits 1 only when the cluster cannot be used at all, or the URLs lead to two.",
	})
}

type doctor struct{}

func (*doctor) Params() []command.Param { return nil }

func (*doctor) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	if env.Recorded() {
		return nil, plan.BadInput("doctor examines the cluster as it is now, and not a recording or its past")
	}
	checks := (&examination{Env: env}).run(ctx)
	usable := !slices.ContainsFunc(checks, func(c plan.Check) bool { return c.Verdict == plan.Block })
	r := &resource.Report{JSON: struct {
		OK     bool         `json:"ok"`
		Checks []plan.Check `json:"checks"`
	}{usable, checks}}
	if !usable {
		r.Answer = resource.Incomplete
	}
	return r.Checks(checks, resource.Printed), nil
}

// run gives the checks, of which a block means that nothing works.
func (e *examination) run(ctx context.Context) []plan.Check {
	reached, before := e.kubernetes(ctx), len(e.checks)
	if !reached || e.endpoints(ctx) == 0 {
		for i := range e.checks {
			if c := &e.checks[i]; c.Verdict == plan.Warn && (i >= before || c.Objects[0].Detail == "everything") {
				c.Verdict, c.Final, c.Objects[0].Detail = plan.Block, true, "everything"
			}
		}
		return e.checks
	}
	snapshot, _ := e.MainConn().Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartVhosts, cluster.PartUsers, cluster.PartReach,
	}}) // what failed is in its readings
	if silence := snapshot.Readings[broker.PartAnswers].Error; silence != "" {
		e.lacks(observe.NodeSilent, silence, "whatever the broker asks of every node, until the cluster gives it up", "")
	}
	e.version(snapshot)
	e.changeOver(snapshot)
	e.rights(snapshot)
	e.statistics(snapshot)
	e.plugins(snapshot)
	e.health(ctx)
	e.amqp(ctx, snapshot)
	e.nodeCommand(ctx, snapshot)
	e.hosted(ctx, snapshot)
	if err := e.Journal().Probe(); err != nil {
		e.lacks("journal", text.Error(err), "every change", "")
	} else {
		e.pass("journal", "The journal can be written")
	}
	return e.checks
}

func (e *examination) endpoints(ctx context.Context) (answering int) {
	var probed cluster.Snapshot
	for _, probe := range e.MainConn().Broker.ProbeEndpoints(ctx) {
		probed.Probes = append(probed.Probes, probe.Probe)
		if probe.Err != nil {
			e.lacks("endpoint", text.Error(probe.Err), "change-over to this node", "")
			continue
		}
		answering++
		e.pass("endpoint", "%s answers as %s", probe.URL, probe.Node)
		e.encryption(probe)
		if probe.Garbles {
			e.lacks("proxy", "A proxy at "+probe.URL+" decodes %2F in a path",
				"all that is in the vhost /, or has a / in its name: it can be listed, but not opened or changed",
				cluster.ProxyCure)
		}
	}
	if split, found := probed.Split(); found {
		e.lacks("one-cluster", split.Summary, "every change, and what is shown may be of either", split.Remedy)
		last := &e.checks[len(e.checks)-1]
		last.Verdict, last.Final = plan.Block, true
	} else if answering > 1 && len(probed.Sides()[0][0].Members) > 0 {
		e.pass("one-cluster", "The URLs that answer lead to one cluster")
	}
	return answering
}

func (e *examination) encryption(probe broker.Probe) {
	switch left := time.Until(probe.CertificateEnds); {
	case probe.CertificateEnds.IsZero() && probe.Loopback:
	case probe.CertificateEnds.IsZero():
		e.lacks("tls", probe.URL+" is not encrypted", "the password crosses the network in clear",
			"use the broker's https port")
	case left < renewalNotice:
		e.lacks("tls", "The certificate of "+probe.URL+" ends in "+text.Duration(left), "everything, from then on",
			"renew it")
	default:
		e.pass("tls", "Its certificate is trusted, and lasts until %s", probe.CertificateEnds.Format(time.DateOnly))
	}
}

func (e *examination) changeOver(s *cluster.Snapshot) {
	if len(s.Nodes) > 1 && len(s.Endpoints) == 1 && !s.Balanced() {
		e.lacks("endpoints", fmt.Sprintf("warren knows one URL for %d nodes", len(s.Nodes)),
			"the console if that node fails, draining it, and the other nodes' own health checks",
			"list the other nodes' URLs too, unless this is a load balancer")
	}
}

func (e *examination) rights(s *cluster.Snapshot) {
	switch {
	case s.SeesOnlyOwn():
		e.lacks("rights", s.User+" lacks the monitoring tag",
			"nodes, links, other users' clients, migrations, DR, and without the policymaker tag most changes",
			"give it the monitoring or administrator tag")
	case s.Readings[cluster.PartUsers].Denied:
		e.lacks("rights", s.User+" is not an administrator",
			"changes of members, vhosts and users, and DR; without the policymaker tag, every change",
			"give it the administrator tag, if it is to make changes")
	case e.ReadOnly():
		e.lacks("rights", "Read-only mode is on", "every change", "")
	default:
		e.pass("rights", "%s is an administrator", s.User)
	}
	closed := slices.DeleteFunc(s.VhostNames(), func(vhost string) bool { return s.MayUse(s.User, vhost) })
	if s.Has(cluster.PartUsers) && !e.MainConn().Access.Bearer && len(closed) > 0 {
		e.lacks("vhosts", s.User+" has no permissions in "+text.List(closed, 5), "moves, migrations and first aid there",
			"grant them with rabbitmqctl set_permissions")
	} else if s.Unlisted() != "" {
		e.lacks("vhosts", "The "+s.Unlisted(), "their queues and risks, which the broker leaves out without a word",
			cluster.GrantToSee("VHOST", s.User))
	}
}

func (e *examination) statistics(s *cluster.Snapshot) {
	switch {
	case s.Overview.StatisticsOff:
		e.lacks("statistics", "Management statistics are off, by management.disable_stats or "+
			"management_agent.disable_metrics_collector", cluster.StatisticsCost+"; status exits 1", cluster.StatisticsCure)
	case s.Overview.RatesMode == "none":
		e.lacks("statistics", "management.rates_mode is none", "all rates; "+cluster.RatesCost, cluster.RatesCure)
	case s.Has(cluster.PartOverview):
		e.pass("statistics", "Management statistics are on")
	}
}

// health asks even the checks that status spares a large cluster.
func (e *examination) health(ctx context.Context) {
	ctx, cancel := context.WithTimeoutCause(ctx, doctorLimit, errors.New("they did not answer; a node may be frozen"))
	defer cancel()
	failed, err := e.MainConn().Broker.HealthChecks(ctx)
	if err != nil {
		e.lacks("health", "The broker's health checks cannot be asked: "+text.Error(err), "status exits 1", "")
	} else if len(failed) == 0 {
		e.pass("health", "The broker's health checks pass")
	}
	byCheck := slice.GroupBy(failed, func(f cluster.FailedCheck) cluster.HealthCheck { return f.Check })
	for _, name := range slice.Keys(byCheck) {
		e.checks = append(e.checks, plan.Check{
			ID: "health", Verdict: plan.Warn, Summary: "The broker's " + string(name) + " check fails",
			Remedy: "warren status says what is at risk",
			Objects: slice.Map(byCheck[name], func(f cluster.FailedCheck) plan.Object {
				return plan.Object{Name: f.URL, Detail: f.Reason}
			}),
		})
	}
}

func (e *examination) plugins(s *cluster.Snapshot) {
	for _, plugin := range []struct{ name, costs string }{
		{"rabbitmq_shovel_management", "being a DR standby"},
		{"rabbitmq_prometheus", "cheaper polling of a large cluster's backlogs"},
	} {
		var with, without []string
		for _, node := range s.Nodes {
			if slices.Contains(node.Plugins, plugin.name) {
				with = append(with, node.Name)
			} else if len(node.Plugins) > 0 {
				without = append(without, node.Name)
			}
		}
		if len(without) > 0 {
			e.lacks("plugins", plugin.name+" is off on "+text.List(without, 3), plugin.costs,
				"rabbitmq-plugins enable "+plugin.name)
		} else if len(with) > 0 {
			e.pass("plugins", "%s is on", plugin.name)
		}
	}
}

func (e *examination) amqp(ctx context.Context, s *cluster.Snapshot) {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	vhosts := append(s.VhostNames(), "/")
	vhost := vhosts[max(slices.IndexFunc(vhosts, func(v string) bool { return s.MayUse(s.User, v) }), 0)]
	endpoint, err := e.MainConn().AMQP(ctx, vhost)
	if err == nil {
		_, err = endpoint.CountAll(ctx)
	}
	if errors.Is(err, broker.ErrOtherCluster) {
		e.lacks("amqp", "AMQP reaches the wrong cluster: "+text.Error(err),
			"whatever counts, moves or deletes messages, which is refused", "")
	} else if err != nil {
		e.lacks("amqp", "AMQP fails: "+text.Error(err), "move, migrate, replay, DR switchover and the Kafka bridge", "")
	} else {
		e.pass("amqp", "AMQP works, in vhost %s", vhost)
	}
}

func (e *examination) nodeCommand(ctx context.Context, s *cluster.Snapshot) {
	const costs = "exact rebalancing; drain and revive wait for you to run the command"
	if conn := e.MainConn(); !conn.Tools.Available() && conn.Kube != nil {
		return // the missing right is named
	} else if !conn.Tools.Available() {
		e.lacks("node-command", "No node command is set, and rabbitmqctl is not on the PATH", costs,
			"set --node-command, such as 'ssh {host} sudo'")
		return
	}
	tools := e.MainConn().Tools
	for _, node := range s.Nodes {
		if !node.Running {
			continue
		}
		switch said, err := tools.Ask(ctx, doctorLimit, node.Name, "rabbitmqctl", "eval", "node()."); {
		case err != nil:
			e.lacks("node-command", "The node command fails for "+node.Name+": "+text.Error(err),
				"drain, revive and exact rebalancing there", "")
		case !strings.Contains(said, node.Name):
			e.lacks("node-command", "The node command does not reach "+node.Name, "drain, revive and exact rebalancing there",
				"check its placeholders")
		default:
			e.pass("node-command", "The node command reaches %s", node.Name)
		}
	}
}
