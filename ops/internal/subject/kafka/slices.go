package kafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/resource"
)

// filtered leaves items as they are.
func filtered[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func joined[T any](items []T, separator string, word func(T) string) string {
	return strings.Join(resource.Map(items, word), separator)
}

// sortedSet works in place.
func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

func flatMap[T, U any](items []T, of func(T) []U) []U {
	return slices.Concat(resource.Map(items, of)...)
}
