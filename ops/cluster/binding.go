package cluster

import (
	"encoding/base64"
	"encoding/binary"
	"reflect"
	"strings"
)

// The values of Binding.DestinationType.
const (
	ToQueue    = "queue"
	ToExchange = "exchange"
)

// InletPrefix starts the name of a private fanout exchange through which a move reaches one queue with any
// routing key. It is no part of a topology, so listings of exchanges and bindings leave it out.
const InletPrefix = "warren.into."

// Binding routes from the exchange Source to a queue or another exchange.
type Binding struct {
	Vhost           string `json:"vhost"`
	Source          string `json:"source"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	// Arguments are as the management API shows them, without their types.
	Arguments Table `json:"arguments,omitempty"`
	// PropertiesKey is the broker's handle for the binding. It ends in a hash of the real
	// arguments, so a copy must keep it: see ExactArguments.
	PropertiesKey string `json:"properties_key,omitempty"`
}

func (b Binding) argumentsHash() (hash uint32, ok bool) {
	_, encoded, _ := strings.Cut(b.PropertiesKey, "~")
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(raw) != 4 || len(b.Arguments) == 0 {
		return 0, false
	}
	return binary.BigEndian.Uint32(raw), true
}

// Identical reports whether two bindings are one to the broker.
func (b Binding) Identical(other Binding) bool {
	hash, known := b.argumentsHash()
	otherHash, otherKnown := other.argumentsHash()
	return b.looksLike(other) && (!known || !otherKnown || hash == otherHash)
}

// Same reports whether one binding is as true a copy of the other as can be made.
func (b Binding) Same(other Binding) bool {
	if identical := b.Identical(other); identical || !b.looksLike(other) {
		return identical
	}
	// The fields of a nested table cannot be sent in a given order.
	mine, theirs := b.ExactArguments(), other.ExactArguments()
	return mine.Lost != "" || theirs.Lost != "" || reflect.DeepEqual(mine.Typed, theirs.Typed)
}

func (b Binding) looksLike(other Binding) bool {
	return b.Vhost == other.Vhost && b.Source == other.Source && b.Destination == other.Destination &&
		b.DestinationType == other.DestinationType && b.RoutingKey == other.RoutingKey && b.Arguments.Equal(other.Arguments)
}
