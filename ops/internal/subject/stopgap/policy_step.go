package stopgap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	checkChanged = "changed-since"
	// effectLimit is how long the statistics get to show a change.
	effectLimit = 45 * time.Second
	// mostVerified bounds the queues that are read back for a policy that has many.
	mostVerified = 200
)

// changePolicies makes edits within one vhost, once their checks have passed again.
type changePolicies struct {
	Edits []edit `json:"edits"`
}

func policyStep(edits []edit) plan.Step {
	back := slice.Map(edits, func(e edit) edit { return edit{reversed(e.PolicyChange), e.Record.reversed()} })
	return plan.NewStep(plan.Main, summarise(edits), changePolicies{edits}).
		UndoneBy(plan.NewStep(plan.Main, summarise(back), changePolicies{back}))
}

func summarise(edits []edit) string {
	verb, changed := "Delete", slice.Filter(edits, func(e edit) bool { return !e.Before.Same(e.After) })
	if slices.ContainsFunc(changed, func(e edit) bool { return e.After != nil }) {
		verb = "Set"
	}
	switch len(changed) {
	case 0:
		return "Update the record of the stopgap"
	case 1:
		return verb + " policy " + changed[0].PolicyID().Name
	}
	return verb + " " + text.Count(len(changed), "policy") + ", one for each queue"
}

func (changePolicies) Kind() string { return "change-policies" }

// pending are the edits that are left to make, from the policies as they are now, and those that no longer fit.
func (c changePolicies) pending(s *cluster.Snapshot, mayBeHalfDone bool) (left []edit, changed []plan.Object) {
	for _, e := range c.Edits {
		now := s.WithoutAdded(s.FindPolicy(e.PolicyID()), e.Before, e.After)
		next, ok := rebase(e.PolicyChange, now)
		if !ok && mayBeHalfDone && now != nil && e.Queue != "" && now.SameReach(cmp.Or(e.Before, e.After)) {
			next, ok = e.After, true // only its overflow was set
		}
		switch id := e.PolicyID(); {
		case e.Before.Same(e.After) && e.Record.After == nil: // only a record goes, whatever became of its policy
		case !ok:
			changed = append(changed, plan.Object{Vhost: id.Vhost, Name: id.Name, Detail: describePolicy(now)})
		case !now.Same(next):
			e.Before, e.After = now, next
			left = append(left, e)
		}
	}
	return left, changed
}

func describePolicy(policy *cluster.Policy) string {
	if policy == nil {
		return "it is gone"
	}
	return fmt.Sprintf("it now has %s, with the pattern %q and priority %d", policy.Definition.Words(), policy.Pattern,
		policy.Priority)
}

func (c changePolicies) read(ctx context.Context, conn *run.Conn) (*cluster.Snapshot, error) {
	return steps.Observe(ctx, conn, c.Edits[0].PolicyID().Vhost, policyParts...)
}

// checkUnlocked refuses the change of an operator policy where only the provider may make one.
func checkUnlocked(p *plan.Plan, s *cluster.Snapshot, id cluster.PolicyID) {
	if id.Operator && s.Overview.OperatorPoliciesLocked {
		p.Refuse("operator-policies-locked", "ask the broker's provider to change it. A queue's own policy can set a "+
			"lower limit: name the queue, and leave out --operator-policy", "Operator policy %s is locked", id.Name)
	}
}

// check judges what is left to do by a fresh look.
func (c changePolicies) check(ctx context.Context, conn *run.Conn, p *plan.Plan, mayBeHalfDone bool) error {
	s, err := c.read(ctx, conn)
	if err != nil {
		return err
	}
	left, changed := c.pending(s, mayBeHalfDone)
	if p.Flag(plan.Check{
		ID: checkChanged, Verdict: plan.Block, Final: true, Summary: "The policy has been changed since",
		Remedy: "roll back the later run first, or set the values that you want with set-policy",
	}, changed) || len(left) == 0 {
		return nil
	}
	// The details say which of the policies that tie is in force.
	policies, tied := s.CompilePolicies(), []cluster.QueueID{}
	for _, e := range left {
		checkUnlocked(p, s, e.PolicyID())
		if q, ok := s.Queue(cluster.QueueID{Vhost: e.PolicyID().Vhost, Name: e.Queue}); ok &&
			!policies.ForQueue(q.QueueID, q.Type).Certain() {
			tied = append(tied, q.QueueID)
		}
	}
	if s, err = conn.Extend(ctx, s, cluster.Want{Details: tied}); err != nil {
		return err
	}
	if s, err = deepen(ctx, conn, s, left); err == nil {
		newPreview(s, left).judge(p)
	}
	return err
}

func (c changePolicies) Review(ctx context.Context, conn *run.Conn, p *plan.Plan, mayBeHalfDone bool) error {
	return c.check(ctx, conn, p, mayBeHalfDone)
}

// refusal is the first block of a fresh look that the confirmed plan did not accept, or nil.
func refusal(env *run.Env, fresh *plan.Plan) error {
	if fresh.Accepted = env.Plan.Accepted; fresh.Blocked() {
		return run.Refuse("%s", fresh.Blocks()[0].Brief())
	}
	return nil
}

func (c changePolicies) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	var fresh plan.Plan
	if err := c.check(ctx, env.Conn, &fresh, env.MayBeHalfDone()); err != nil {
		return false, err
	}
	if err := refusal(env, &fresh); err != nil {
		return false, err
	}
	if env.Count("dropped", fresh.Counts[wouldDrop]); fresh.Counts[wouldDrop] > 0 {
		env.Warn("The change drops %s, by a count just before it", text.Count(fresh.Counts[wouldDrop], "message"))
	}
	return c.Done(ctx, env)
}

func (c changePolicies) Done(ctx context.Context, env *run.Env) (bool, error) {
	s, err := steps.Observe(ctx, env.Conn, "", cluster.PartPolicies, cluster.PartOverview)
	if err != nil {
		return false, err
	}
	if left, changed := c.pending(s, false); len(left)+len(changed) > 0 {
		return false, nil
	}
	for _, e := range c.Edits {
		if done, err := e.Record.done(ctx, env.Broker); !done {
			return false, err
		}
	}
	return true, nil
}

func (c changePolicies) Do(ctx context.Context, env *run.Env) error {
	s, err := c.read(ctx, env.Conn)
	if err != nil {
		return err
	}
	left, changed := c.pending(s, env.MayBeHalfDone())
	if len(changed) > 0 {
		return run.Refuse("policy %s has been changed since the plan was made", changed[0].Name)
	}
	return withRecords(ctx, env.Broker, slice.Map(c.Edits, func(e edit) recordChange { return e.Record }), func() error {
		if v := newPreview(s, left); v.first != nil {
			if err := writePolicies(ctx, env.Broker, v.first); err != nil {
				return err
			}
			if err := awaitOverflow(ctx, env, v.ids(func(e effect) bool { return e.overflowFirst })); err != nil {
				return err
			}
		}
		return writePolicies(ctx, env.Broker, left)
	})
}

func writePolicies(ctx context.Context, b *broker.Client, edits []edit) (err error) {
	for _, e := range edits {
		if id := e.PolicyID(); e.After == nil {
			_, err = broker.Found(b.DeletePolicy(ctx, id.Vhost, id.Name, id.Operator))
		} else {
			err = b.PutPolicy(ctx, *e.After)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitOverflow waits until classic queues have taken their overflow up. Only their statistics come from the queues
// themselves, so without those they are given the time that a report would take.
func awaitOverflow(ctx context.Context, env *run.Env, ids []cluster.QueueID) error {
	began := time.Now()
	env.Progress("waiting for the overflow to take effect", plan.Progress{})
	return env.Until(ctx, effectLimit, "the overflow to take effect", func(ctx context.Context) (bool, error) {
		for ; len(ids) > 0; ids = ids[1:] {
			detail, err := env.Broker.Detail(ctx, ids[0])
			taken := cmp.Or(detail.Effective.Value.Text(overflow), cluster.DropHead) != cluster.DropHead
			if !detail.Bytes.Known {
				taken = time.Since(began) > cluster.GhostAge
			}
			if exists, err := broker.Found(err); err != nil || exists && !taken {
				return false, err
			}
		}
		return true, nil
	})
}

// Finish covers a request that was cut off once the policy was stored, and before its queues were told.
func (c changePolicies) Finish(ctx context.Context, env *run.Env) error {
	s, err := c.read(ctx, env.Conn)
	if err != nil || len(s.Queues) == 0 {
		return err
	}
	return env.Do(ctx, steps.ReapplyPolicies(env.Role(), c.Edits[0].PolicyID().Vhost))
}

// Verify compares what the broker says applies to each queue with what the policies should give.
func (c changePolicies) Verify(ctx context.Context, env *run.Env) error {
	if err := env.Until(ctx, effectLimit, "the broker to show the policy",
		func(ctx context.Context) (bool, error) { return c.Done(ctx, env) }); err != nil {
		return err
	}
	s, err := c.read(ctx, env.Conn)
	if err != nil {
		return err
	}
	policies, queues := s.CompilePolicies(), c.reached(s)
	if len(queues) > mostVerified {
		env.Note("Read back %d of the %s", mostVerified, text.Count(len(queues), "queue"))
		queues = queues[:mostVerified]
	}
	began, silent := time.Now(), []string{}
	env.Progress("waiting for the broker to show it in force", plan.Progress{})
	err = env.Until(ctx, effectLimit, "the change to be in force", func(ctx context.Context) (bool, error) {
		for ; len(queues) > 0; queues = queues[1:] {
			q := queues[0]
			detail, err := env.Broker.Detail(ctx, q.QueueID)
			applied := policies.ForQueue(q.QueueID, q.Type)
			switch exists, err := broker.Found(err); {
			case err != nil:
				return false, err
			case !exists, detail.Effective.Known && slices.ContainsFunc(applied.Possible(), detail.Effective.Value.Equal):
			case !q.Reports(), !detail.Effective.Known && time.Since(began) > cluster.GhostAge:
				silent = append(silent, q.String())
			default:
				return false, errors.New(q.String() + " has " + detail.Effective.Value.Words() + ", not " +
					applied.Definition.Words())
			}
		}
		return true, nil
	})
	if len(silent) > 0 {
		env.Conclude("Done, but the broker does not say which policy is in force on %s", text.List(silent, 3))
	}
	return err
}

// reached are the queues that the edited policies' patterns match.
func (c changePolicies) reached(s *cluster.Snapshot) (queues []cluster.Queue) {
	for _, e := range c.Edits {
		pattern, err := cluster.CompilePattern(cmp.Or(e.After, e.Before).Pattern)
		if err != nil || e.Before.Same(e.After) {
			continue
		}
		queues = append(queues, slice.Filter(s.Queues, func(q cluster.Queue) bool {
			matched, _ := pattern.Match(q.Name)
			return matched
		})...)
	}
	return queues
}
