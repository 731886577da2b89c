package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[check](command.Spec{
		Name: "check", Summary: "Give the risks of status to Nagios, cron or Prometheus", Only: command.Shell,
		Help: "It adds the thresholds of the config's [check] table. Unlike any other command it exits as Nagios expects: " +
			"0 OK, 1 warning, 2 critical or unreachable, and 3 unknown, which covers what could not be read and bad usage. " +
			"With --format prometheus it exits 0 once the metrics are written, unless --fail-on is given.",
		Example: "  warren check --context prod --ignore no-listener\n  warren check --quiet --fail-on critical\n" +
			"  warren check --format prometheus > warren.tmp && mv warren.tmp warren.prom",
		Failed: checkFailed,
	})
}

const asNagios, asPrometheus = "nagios", "prometheus"

type check struct {
	format, failOn string
	ignore         []string
	timeout        time.Duration
	quiet          bool
}

func (c *check) Params() []command.Param {
	return []command.Param{
		{Name: "format", Into: &c.format, Choices: []string{asNagios, asPrometheus}, Default: asNagios,
			Help: "a Nagios line with performance data, or Prometheus's text format"},
		{Name: "fail-on", Into: &c.failOn, Choices: config.Severities, Shape: "SEVERITY",
			Help: "the mildest risk that is not OK; by default warning"},
		{Name: "ignore", Into: &c.ignore, Shape: "KIND", Help: "leave out the risks of this kind; repeat it, or use commas"},
		{Name: "timeout", Into: &c.timeout, Default: "50s", Help: "answer with what has been read by then"},
		{Name: "quiet", Short: "q", Into: &c.quiet, Help: "print nothing when all is OK, for cron"},
	}
}

// state is a Nagios state, and its exit code.
type state int

const (
	stateOK state = iota
	stateWarning
	stateCritical
	stateUnknown
)

func (s state) String() string { return [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[s] }

// verdict is what a check found.
type verdict struct {
	*cluster.Digest
	state state
	// up is set if the cluster answered, and took the login.
	up bool
	// failing are the risks that are not OK, the one that sets the state first.
	failing, passing, ignored []cluster.Risk
}

func (v *verdict) risks() []cluster.Risk { return slices.Concat(v.failing, v.passing) }

func (c *check) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	settings := env.MainConn().Access.Check
	ignore, err := c.ignored(settings, env.Tell)
	switch {
	case err != nil:
		return nil, err
	case c.timeout == 0:
		return nil, plan.BadInput("--timeout 0 leaves no time to read anything; give a duration such as 50s")
	case c.format == asPrometheus && (env.Format == resource.AsJSON || c.quiet):
		return nil, plan.BadInput("--format prometheus always prints its metrics; drop --json and --quiet")
	}
	ctx, stop := broker.Attend(ctx, nil)
	defer stop()
	v, risks, err := c.read(ctx, env, settings)
	if err != nil {
		return nil, err
	}
	v.judge(risks, ignore, cluster.Severity(cmp.Or(c.failOn, settings.FailOn, string(cluster.Warning))))
	report := &resource.Report{Answer: resource.Answer(v.state)}
	switch {
	case c.quiet && v.state == stateOK:
	case env.Format == resource.AsJSON:
		report.JSON = v.document()
	case c.format == asNagios:
		report.Raw = printing(v.nagios())
	case c.failOn == "": // a collector's `&& mv` must publish bad news too
		report.Answer = resource.Yes
		fallthrough
	default:
		report.Raw = printing(v.prometheus())
	}
	return report, nil
}

func printing(output string) func(io.Writer) error {
	return func(out io.Writer) error { _, err := io.WriteString(out, output); return err }
}

// checkFailed answers a check that could not be made. Nagios shows only what is on standard output.
func checkFailed(args command.Args, format resource.Format, err error) *resource.Report {
	report := &resource.Report{Answer: resource.Answer(stateUnknown)}
	switch message := text.Error(err); {
	case format == resource.AsJSON:
		report.JSON = map[string]string{"state": strings.ToLower(stateUnknown.String()), "error": message}
	case args.Text("format") == asPrometheus:
		report.Say(text.Plain("warren: " + message)).Raw = printing("")
	default:
		report.Raw = printing(nagiosLine(stateUnknown, message) + "\n")
	}
	return report
}

// ignored warns of a kind that warren does not know. That hides nothing, so the check goes on.
func (c *check) ignored(settings config.Check, tell func(text.Line)) (kinds []string, err error) {
	for _, written := range slices.Concat(c.ignore, settings.Ignore) {
		kinds = append(kinds, slice.Map(strings.Split(written, ","), strings.TrimSpace)...)
	}
	for _, kind := range slice.Distinct(kinds) {
		if kind == cluster.Unreachable {
			return nil, plan.BadInput("the risk %s cannot be ignored: a check that reads nothing would be OK", kind)
		}
		if !slices.Contains(riskKinds, kind) {
			tell(text.Warn.Textf("warren: %q is no kind of risk that warren knows; `warren status --json` gives "+
				"each risk's kind", kind))
		}
	}
	return kinds, nil
}

// read takes a cluster that is lost, or slow, as a finding.
func (c *check) read(ctx context.Context, env *catalogue.Env, settings config.Check) (*verdict, []cluster.Risk, error) {
	late := fmt.Errorf("no answer came within the --timeout of %s", text.Duration(c.timeout))
	reading, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	s, err := env.Observe(reading, "", cluster.Want{Parts: watch.Always, AllCauses: true})
	if s == nil || ctx.Err() != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	v := &verdict{Digest: cluster.NewDigest(s)}
	if err != nil && (!s.Reachable() || !s.Has(cluster.PartOverview) && !s.Has(cluster.PartPolicies)) {
		return v, []cluster.Risk{lostRisk(cmp.Or(context.Cause(reading), err))}, nil
	}
	v.up = s.Reachable()
	risks := slices.Concat(v.Risks, thresholdRisks(withConsumers(reading, env, s, settings), settings))
	if reading.Err() != nil && !slices.ContainsFunc(risks, func(r cluster.Risk) bool { return r.Incomplete }) {
		risks = append(risks, cluster.Risk{
			Kind: cluster.Unread, Severity: cluster.Warning, Incomplete: true, Headline: "not all read",
			Summary: "Not all was read: " + late.Error(), Remedy: "Give it longer.",
		})
	}
	return v, risks, ctx.Err()
}

// lostRisk is critical unless the login failed, which says nothing of the cluster.
func lostRisk(err error) cluster.Risk {
	risk := cluster.Risk{
		Kind: cluster.Unreachable, Severity: cluster.Critical, Incomplete: true, Headline: "unreachable",
		Summary: text.Error(err), Remedy: "`warren doctor` checks the way to the cluster.",
	}
	if errors.Is(err, broker.ErrLogin) {
		risk.Severity, risk.Headline = cluster.Warning, "login refused"
	}
	return risk
}

// judge lets a known fault outrank what is unknown, and that outrank OK, whatever is to fail.
func (v *verdict) judge(risks []cluster.Risk, ignore []string, failOn cluster.Severity) {
	byState := map[state][]cluster.Risk{}
	slices.SortStableFunc(risks, func(a, b cluster.Risk) int { return b.Severity.Rank() - a.Severity.Rank() })
	for _, risk := range risks {
		s := stateOK
		switch {
		case slices.Contains(ignore, risk.Kind):
			v.ignored = append(v.ignored, risk)
			continue
		case risk.Severity == cluster.Critical:
			s = stateCritical
		case risk.Incomplete:
			s = stateUnknown
		case risk.Severity.Rank() >= failOn.Rank():
			s = stateWarning
		}
		byState[s] = append(byState[s], risk)
	}
	for _, s := range []state{stateCritical, stateWarning, stateUnknown} {
		if len(v.failing) == 0 && len(byState[s]) > 0 {
			v.state = s
		}
		v.failing = append(v.failing, byState[s]...)
	}
	v.passing = byState[stateOK]
}
