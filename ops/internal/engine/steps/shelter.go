package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// A shelter is a queue in which warren keeps messages: aside, parked or held. It is a quorum queue
// without a delivery limit. Where a policy of the vhost would apply to it, one of its own outranks that.
// RemoveQueue deletes the two together. A message's own expiration is the mover's concern.

// ShelterPolicyPrefix and the name of a shelter make that of its policy.
const ShelterPolicyPrefix = "warren.shelter."

// AsidePrefix starts every AsideName.
const AsidePrefix = "warren.aside."

// AsideName is the shelter that a plan offers for keeping a queue's messages.
func AsideName(queue string) string {
	name := []rune(AsidePrefix + queue)
	return string(name[:min(len(name), amqp.MaxName/4)]) // a rune is at most 4 bytes
}

// Shelter makes the queue a shelter, declaring it if need be. It goes by the policies of the moment when it
// runs, so a step can call it through Env.Do. It has no way back, since the queue will hold messages.
func Shelter(role plan.Role, id cluster.QueueID) plan.Step {
	return plan.NewStep(role, "Make "+id.Name+" a queue that is exempt from the vhost's policies", shelter{QueueID: id})
}

// ShelterExpiringInto is Shelter for messages whose own expirations cannot be suspended. They go to
// another queue when those are up.
func ShelterExpiringInto(role plan.Role, id cluster.QueueID, queue string) plan.Step {
	return plan.NewStep(role, "Have "+id.Name+" dead-letter to "+queue, shelter{id, queue})
}

// WithShelter is a copy of s as the Shelter step would leave it. It needs the overview, queues and policies.
// warren never outranks an operator policy, so threat says what could still drop messages there, or is "": block on it.
func WithShelter(s *cluster.Snapshot, id cluster.QueueID) (after *cluster.Snapshot, threat string) {
	next, none := *s, cluster.Known[int64](0)
	if _, exists := s.Queue(id); !exists {
		q := OwnQueue(id, s.Overview.Version)
		q.Messages, q.Ready, q.Unacked = none, none, none
		next.Nodes, next.Queues = slices.Clone(s.Nodes), append(slices.Clone(s.Queues), q)
		next.Details = append(slices.Clone(s.Details), cluster.QueueDetail{QueueID: id, Bytes: none})
		next.Sort()
	}
	q, _ := next.Queue(id)
	if policy := shelterPolicy(s.Policies, s.Overview.Version, q, ""); policy != nil {
		next.Policies = append(slices.DeleteFunc(slices.Clone(s.Policies), func(p cluster.Policy) bool {
			return !p.Operator && p.Vhost == policy.Vhost && p.Name == policy.Name
		}), *policy)
	}
	return &next, Threat(&next, q)
}

// Threat says which of a queue's settings could drop its messages, or is "".
func Threat(s *cluster.Snapshot, q *cluster.Queue) string {
	for _, definition := range s.CompilePolicies().ForQueue(q.QueueID, q.Type).Possible() {
		has := cluster.SettingsOf(q.Type, q.Arguments, definition, s.Overview.Version)
		drops := cluster.Settings{MessageTTL: has.MessageTTL, Expires: has.Expires}
		if has.Overflow == cluster.DropHead { // a queue that rejects only stops the move
			drops.MaxLength, drops.MaxBytes = has.MaxLength, has.MaxBytes
		}
		if said := wordSettings(drops); said != "" {
			return said
		}
	}
	return ""
}

// wordSettings lists those that are set, such as "max-length 100".
func wordSettings(s cluster.Settings) string {
	return strings.ReplaceAll(strings.Join(cluster.Settings{}.Differences(s), "; "), " none becomes ", " ")
}

// shelterPolicy is nil where no policy needs outranking. An operator's length limit needs one too, to reject at it.
func shelterPolicy(all []cluster.Policy, version cluster.Version, q *cluster.Queue, expired string) *cluster.Policy {
	others := slice.Filter(all, func(p cluster.Policy) bool {
		return p.Vhost == q.Vhost && (p.Operator || !strings.HasPrefix(p.Name, ShelterPolicyPrefix))
	})
	definition := cluster.Table{"overflow": cluster.RejectPublish}
	applied := cluster.CompilePolicies(others, version).ForQueue(q.QueueID, q.Type)
	if expired != "" {
		definition["dead-letter-exchange"], definition["dead-letter-routing-key"] = "", expired
		definition["dead-letter-strategy"] = "at-least-once"
	} else if applied.Definition == nil && applied.Certain() {
		return nil
	}
	return TopPolicy(others, q.Vhost, ShelterPolicyPrefix+q.Name, cluster.ExactPattern(q.Name), definition)
}

type shelter struct {
	cluster.QueueID
	Expired string `json:"expired,omitempty"`
}

func (shelter) Kind() string { return "declare-shelter" }

// Run sets the policy first, so that the queue is never without it.
func (s shelter) Run(ctx context.Context, env *run.Env) error {
	now, err := Observe(ctx, env.Conn, "", cluster.PartOverview, cluster.PartPolicies)
	if err != nil {
		return err
	}
	q, err := env.Broker.Queue(ctx, s.QueueID)
	exists, err := broker.Found(err)
	if err != nil {
		return err
	} else if !exists {
		q = OwnQueue(s.QueueID, now.Overview.Version)
	}
	old, err := ownPolicy(ctx, env, s.QueueID)
	if old != nil {
		s.Expired = cmp.Or(s.Expired, old.Definition.Text("dead-letter-routing-key"))
	}
	if policy := shelterPolicy(now.Policies, now.Overview.Version, &q, s.Expired); err == nil && policy != nil {
		err = env.Do(ctx, policyStep(env.Role(), old, policy))
	}
	if err != nil {
		return err
	}
	return env.Do(ctx, DeclareQueue(env.Role(), q))
}

// ownPolicy is nil unless the queue is a shelter that was given one.
func ownPolicy(ctx context.Context, env *run.Env, id cluster.QueueID) (*cluster.Policy, error) {
	return setPolicy{Old: &cluster.Policy{Vhost: id.Vhost, Name: ShelterPolicyPrefix + id.Name}}.current(ctx, env)
}
