package actions

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const notAdministrator = "not-administrator"

// administratorsSteps are the kinds whose route the broker closes to a policymaker, who may write the records.
var administratorsSteps = []string{
	"put-vhost", "delete-vhost", "delete-empty-vhost", "start-vhost", "set-permission", "put-topic-permission",
	"delete-topic-permission", "set-limit", "enable-feature-flag", "add-member", "delete-member", "broker-rebalance",
}

// checkRights refuses a step that the user's tags do not allow. Where the user may not even read the records, an
// action that writes none can be accepted without them. A monitoring user is one who is meant to watch.
func (s *Session) checkRights(ctx context.Context, p *plan.Plan, o plan.Observation, need catalogue.Need) error {
	for _, role := range slice.Keys(o.Sides) {
		side, takesAdministrator := o.Sides[role], false
		for step := range p.Steps() {
			takesAdministrator = takesAdministrator || step.Role == role && slices.Contains(administratorsSteps, step.Kind)
		}
		refused := slices.IndexFunc(p.Checks, func(c plan.Check) bool { return c.ID == notAdministrator })
		mayDoWithout := refused >= 0 && need == catalogue.NeedsVhost
		if s.Recorded() || !side.Reachable() || !mayDoWithout && (!takesAdministrator || refused >= 0) {
			continue
		}
		conn, err := s.Conn(side.Target)
		if err != nil {
			return err
		}
		switch tags, err := conn.Broker.Tags(ctx); {
		case err != nil:
			return err
		case takesAdministrator && !slices.Contains(tags, "administrator"):
			p.Refuse(notAdministrator, plan.AdministratorCure, "This takes an administrator, which %s is not on %s",
				side.User, side.Context)
		case mayDoWithout && !slices.Contains(tags, "monitoring"):
			p.Checks[refused] = plan.Check{
				ID: notAdministrator, Verdict: plan.Block,
				Summary: "User " + side.User + " may not see whether a migration, DR or another run relies on this",
				Remedy:  "connect as a policymaker or an administrator; where you have neither, accept this",
			}
		}
	}
	return nil
}

// carryAcceptance lets whoever accepted going without the records resume that run, or roll it back.
func carryAcceptance(p, earlier *plan.Plan) {
	for _, accepted := range earlier.Accepted {
		if accepted.Check == notAdministrator {
			p.Checks = slices.DeleteFunc(p.Checks, func(c plan.Check) bool { return c.ID == notAdministrator })
			p.Accepted = append(p.Accepted, accepted)
		}
	}
}
