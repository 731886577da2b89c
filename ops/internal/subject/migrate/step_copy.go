package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// copyAccounts copies what may hold a secret straight from one cluster to the other, past the plan and the journal.
type copyAccounts struct {
	Users      []string `json:"users"`
	Parameters bool     `json:"global_parameters,omitzero"`
}

func (copyAccounts) Kind() string { return "copy-accounts" }

type parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// ownParameters describe the old cluster itself.
var ownParameters = []string{"cluster_name", "internal_cluster_id", "cluster_tags", "imported_definition_hash_value"}

func (s copyAccounts) Run(ctx context.Context, env *run.Env) error {
	old := env.Cluster(plan.Main).Broker
	for i, name := range s.Users {
		env.Progress("copying", plan.Progress{Done: int64(i), Total: int64(len(s.Users)), Unit: "user"})
		user, err := old.Account(ctx, name)
		if err != nil {
			return fmt.Errorf("cannot read user %s: %w", name, err)
		}
		if err := putIfAbsent(ctx, env, broker.Path("users", name), user); err != nil {
			return fmt.Errorf("cannot copy user %s: %w", name, err)
		}
	}
	if !s.Parameters {
		return nil
	}
	var parameters []parameter
	if err := old.Get(ctx, "global-parameters", &parameters); err != nil {
		return err
	}
	for _, p := range parameters {
		if slices.Contains(ownParameters, p.Name) || strings.HasPrefix(p.Name, cluster.RecordPrefix) {
			continue
		}
		if err := putIfAbsent(ctx, env, broker.Path("global-parameters", p.Name), p); err != nil {
			return fmt.Errorf("cannot copy the global parameter %s: %w", p.Name, err)
		}
	}
	return nil
}

func putIfAbsent(ctx context.Context, env *run.Env, path string, body any) error {
	read := func(ctx context.Context) error { return env.Broker.Get(ctx, path, &json.RawMessage{}) }
	if err := read(ctx); !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	if err := env.Broker.Write(ctx, http.MethodPut, path, body); err != nil && !errors.Is(err, broker.ErrOutcomeUnknown) {
		return err
	}
	return env.Until(ctx, 30*time.Second, "it to show", func(ctx context.Context) (bool, error) { return true, read(ctx) })
}
