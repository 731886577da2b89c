package steps

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
)

// These have moved to package record. They go when their last callers have followed.

// ReadRecord is record.Read.
func ReadRecord[T any](ctx context.Context, b *broker.Client, k cluster.RecordKind[T], key string) (cluster.Record[T], error) {
	return record.Read(ctx, b, k, key)
}

// WriteRecord is record.Write.
func WriteRecord[T any](ctx context.Context, b *broker.Client, k cluster.RecordKind[T], key string, value T) error {
	return record.Write(ctx, b, k, key, value)
}

// DeleteRecord is record.Delete.
func DeleteRecord[T any](ctx context.Context, b *broker.Client, k cluster.RecordKind[T], key string) error {
	return record.Delete(ctx, b, k, key)
}

// SetRecord is record.Set.
func SetRecord[T any](r plan.Role, summary string, s *cluster.Snapshot, k cluster.RecordKind[T], key string, v *T) plan.Step {
	return record.Set(r, summary, s, k, key, v)
}
