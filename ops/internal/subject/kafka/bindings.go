package kafka

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

func binding(exchange string, to cluster.QueueID, key string) cluster.Binding {
	return cluster.Binding{
		Vhost: to.Vhost, Source: exchange, Destination: to.Name, DestinationType: cluster.ToQueue, RoutingKey: key,
	}
}

func destination(b *cluster.Binding) cluster.QueueID {
	return cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}
}

func toUsersQueue(b *cluster.Binding) bool {
	return b.DestinationType == cluster.ToQueue && !isOwn(b.Destination)
}

func describeBinding(b cluster.Binding) string {
	if len(b.Arguments) > 0 {
		return b.Source + " with " + b.Arguments.Words()
	}
	return b.Source + " with key " + strconv.Quote(b.RoutingKey)
}

// distinctBindings sorts bindings in place, and keeps each once.
func distinctBindings(bindings []cluster.Binding) []cluster.Binding {
	slices.SortFunc(bindings, compareBindings)
	return slices.CompactFunc(bindings, cluster.Binding.Same)
}

func compareBindings(a, b cluster.Binding) int {
	first := [...]string{a.Vhost, a.Source, a.Destination, a.RoutingKey, a.DestinationType}
	second := [...]string{b.Vhost, b.Source, b.Destination, b.RoutingKey, b.DestinationType}
	if order := slices.Compare(first[:], second[:]); order != 0 {
		return order
	}
	return strings.Compare(argumentsKey(a.Arguments), argumentsKey(b.Arguments))
}

func argumentsKey(arguments cluster.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(arguments)
	return string(encoded)
}
