package kafka

import (
	"cmp"
	"slices"
	"strings"
)

// mapped never gives nil, so that JSON has a list.
func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// filtered leaves items as they are.
func filtered[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func joined[T any](items []T, separator string, word func(T) string) string {
	return strings.Join(mapped(items, word), separator)
}

// sortedSet works in place.
func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
