package audit

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

type auditRequest struct {
	Options
	path string
}

func (r *auditRequest) Params() []command.Param {
	return []command.Param{
		{Name: "file", Into: &r.path, Positional: true,
			Help: "a definitions export to audit instead of the cluster; - is standard input"},
		{Name: "target", Into: (*targetFlag)(&r.Target), Shape: "VERSION",
			Help: "the version being moved to (default 4.2, or the running one if that is later)"},
		{Name: "all", Into: &r.All,
			Help: "every durable classic queue is to become a quorum queue, not only the mirrored ones"},
		{Name: "vhost", Short: "p", Into: &r.Vhost, Kind: command.Vhost,
			Help: "only the queues, policies and clients of this vhost"},
		{Name: "ignore", Into: (*ignoreFlag)(&r.Ignore), Shape: "RULES", Repeated: true,
			Help: "leave these rules out, such as U2,D1; they are listed as not checked"},
		{Name: "full", Into: &r.Full, Help: "list every finding, every advisory and every queue's verdict"},
	}
}

func (r *auditRequest) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	result, err := r.audit(ctx, env)
	if err != nil {
		return nil, err
	}
	report := new(resource.Report)
	switch env.Format {
	case resource.OnScreen:
		report = r.screen(result)
		report.Every = 2 * time.Minute // an audit lists every consumer, channel and connection
	case resource.AsText, resource.AsMarkdown:
		report = result.document(env.Format, r.Full)
	case resource.AsJSON:
	}
	report.JSON, report.Answer = result, resource.YesIf(!result.Blocked())
	return report, nil
}

// unaudited is the error for a cluster or vhost whose queues cannot be seen, which is not one that has none.
func unaudited(s *cluster.Snapshot, vhost string) error {
	if err := plan.CheckVhost(s, vhost); err != nil {
		return err
	}
	if err := s.Missing(cluster.PartQueues); err != nil {
		return fmt.Errorf("not checked: %w", err)
	}
	if s.Reach.None {
		return fmt.Errorf("not checked: %s; audit as an administrator", s.Unlisted())
	}
	return nil
}

// audit needs only the queues of a cluster: anything else that cannot be read is listed as not checked.
func (r *auditRequest) audit(ctx context.Context, env *catalogue.Env) (*Result, error) {
	if r.path != "" {
		file, err := definitions.Load(r.path, env.Audience)
		if err != nil {
			return nil, err
		}
		return RunFile(file, r.Options), plan.CheckVhost(file.Snapshot, r.Vhost)
	}
	s, err := env.Observe(ctx, "", cluster.Want{Parts: append(Parts(), cluster.PartReach), Vhost: r.Vhost})
	if err == nil {
		err = unaudited(s, r.Vhost)
	}
	if err != nil {
		return nil, err
	}
	if result := Run(s, r.Options); s.Has(cluster.PartPolicies) && len(result.Of("P5")) == 0 {
		return result, nil
	}
	// Only the broker knows which of two tied policies it picked, and only its costly listing says.
	s, err = env.Extend(ctx, "", s, cluster.Want{Parts: []cluster.Part{cluster.PartQueueStats}, Vhost: r.Vhost})
	if err != nil {
		return nil, err
	}
	return Run(s, r.Options), nil
}

type targetFlag cluster.Version

func (f *targetFlag) UnmarshalText(value []byte) error {
	v, err := ParseTarget(string(value))
	*f = targetFlag(v)
	return err
}

// ignoreFlag is the ids of rules, with commas between them.
type ignoreFlag []string

func (f *ignoreFlag) UnmarshalText(value []byte) error {
	for id := range strings.SplitSeq(string(value), ",") {
		rule, ok := findRule(id)
		if !ok {
			return fmt.Errorf("there is no rule %q; give ids as the report shows them, such as U2", id)
		}
		*f = append(*f, rule.ID)
	}
	return nil
}
