package dr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// verifyPromoted reads back the policies in force on the promoted queues, and tells where clients go.
type verifyPromoted struct {
	Vhost     string                   `json:"vhost"`
	Policies  map[string]cluster.Table `json:"policies,omitempty"`
	Endpoints []string                 `json:"endpoints"`
}

func (verifyPromoted) Kind() string { return "dr-verify-promoted" }

func (s verifyPromoted) Run(ctx context.Context, env *run.Env) error {
	env.Note("Clients now connect to %s, vhost %s: %s", env.Access.Name, s.Vhost, text.List(s.Endpoints, 18))
	if len(s.Policies) == 0 {
		return nil
	}
	var wrong error
	const what = "the primary's policies to be in force"
	err := env.Until(ctx, 30*time.Second, what, func(ctx context.Context) (bool, error) {
		inForce, err := env.Broker.PoliciesInForce(ctx, s.Vhost)
		for _, name := range sortedKeys(s.Policies) {
			if now, ok := inForce[name]; ok && !now.Equal(s.Policies[name]) {
				wrong = fmt.Errorf("%s serves, but its queue %s is under %s where the primary's had %s; correct its policies",
					env.Access.Name, name, now.Words(), s.Policies[name].Words())
				return false, err
			} else if !ok {
				wrong = nil
				return false, err
			}
		}
		return true, err
	})
	if errors.Is(err, run.ErrTimedOut) && wrong != nil {
		return wrong
	}
	return err
}
