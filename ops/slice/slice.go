// Package slice has what the standard slices package lacks. Nothing here changes its argument.
package slice

import (
	"cmp"
	"maps"
	"slices"
)

// Map is never nil, so that JSON has an empty list.
func Map[T, U any](items []T, of func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = of(item)
	}
	return mapped
}

// Filter is nil if it keeps nothing.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func FlatMap[T, U any](items []T, of func(T) []U) []U { return slices.Concat(Map(items, of)...) }

func Count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func GroupBy[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

// Distinct is the sorted union of some lists. Of an empty list that is not nil, it is not nil either.
func Distinct[T cmp.Ordered](list []T, more ...[]T) []T {
	all := append(slices.Clone(list), slices.Concat(more...)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Keys are in order.
func Keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
