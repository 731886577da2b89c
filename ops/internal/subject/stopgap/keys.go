package stopgap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	maxLength       = "max-length"
	maxBytes        = "max-length-bytes"
	overflow        = "overflow"
	messageTTL      = "message-ttl"
	expires         = "expires"
	deliveryLimit   = "delivery-limit"
	deadExchange    = "dead-letter-exchange"
	deadKey         = "dead-letter-routing-key"
	deadStrategy    = "dead-letter-strategy"
	consumerTimeout = "consumer-timeout"
	retryType       = "delayed-retry-type"
	retryMin        = "delayed-retry-min"
	retryMax        = "delayed-retry-max"
	maxAge          = "max-age"
	segmentSize     = "stream-max-segment-size-bytes"
)

// unit is how a key's value is typed and shown.
type unit int

const (
	word unit = iota
	count
	size
	millis
	age // a stream's, which the broker takes as "7D"
)

// key is a policy key that set-policy changes.
type key struct {
	name    string
	unit    unit
	help    string
	choices []string
	// operator is true if an operator policy may have it.
	operator bool
}

var keys = []key{
	{name: maxLength, unit: count, operator: true, help: "most ready messages, such as 50k"},
	{name: maxBytes, unit: size, operator: true, help: "most bytes, such as 1GiB"},
	{name: overflow, operator: true, help: "what a full queue does",
		choices: []string{cluster.DropHead, cluster.RejectPublish, cluster.RejectPublishDLX}},
	{name: messageTTL, unit: millis, operator: true, help: "how long a message may wait, such as 5m"},
	{name: deliveryLimit, unit: count, operator: true, help: "most returns of a message, or unlimited"},
	{name: deadExchange, help: "where dead letters go, or amq.default"},
	{name: deadKey, help: "their routing key, if not their own"},
	{name: deadStrategy, help: "whether they are kept until confirmed",
		choices: []string{"at-most-once", "at-least-once"}},
	{name: consumerTimeout, unit: millis, help: "time to acknowledge, such as 2h"},
	{name: retryType, operator: true, help: "which returned messages wait, from 4.3",
		choices: []string{"all", "failed", "returned", "disabled"}},
	{name: retryMin, unit: millis, operator: true, help: "how long they wait for each failure, such as 30s"},
	{name: retryMax, unit: millis, operator: true, help: "how long they wait at most"},
	{name: expires, unit: millis, operator: true, help: "delete the queue when unused this long"},
	{name: maxAge, unit: age, help: "how long a stream keeps messages, such as 7d"},
	{name: segmentSize, unit: size, help: "the size of a stream's new segments"},
}

func findKey(name string) (key, bool) {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.name == name }); i >= 0 {
		return keys[i], true
	}
	return key{}, false
}

func keyHelp() (help string) {
	for _, k := range keys {
		help += fmt.Sprintf("\n  %-29s %s", k.name, cmp.Or(strings.Join(k.choices, ", "), k.help))
	}
	return help
}

// parseSettings reads KEY=VALUE words into a table in which nil removes a key.
func parseSettings(words []string) (cluster.Table, error) {
	settings := cluster.Table{}
	for _, word := range words {
		name, typed, paired := strings.Cut(word, "=")
		k, known := findKey(name)
		switch {
		case !paired:
			return nil, plan.BadInput("%q is not a setting; write KEY=VALUE, or KEY= to remove a key, "+
				"and name a further queue with --also", word)
		case !known:
			return nil, plan.BadInput("set-policy does not change %q; %s", name, suggestKey(name))
		case settings.Has(name):
			return nil, plan.BadInput("%s is given twice; give it once", name)
		}
		value, err := k.parse(typed)
		if err != nil {
			return nil, plan.BadInput("%s: %w", name, err)
		}
		settings[name] = value
	}
	return settings, nil
}

func suggestKey(name string) string {
	usual := map[string]string{
		"ttl": messageTTL, "dlx": deadExchange, "max-bytes": maxBytes, "limit": maxLength, "retention": maxAge,
	}
	name = strings.TrimPrefix(strings.ToLower(name), "x-")
	return text.Suggest(cmp.Or(usual[name], name), slice.Map(keys, func(k key) string { return k.name }))
}

// overlaid is a definition with settings laid over it.
func overlaid(definition, settings cluster.Table) cluster.Table {
	next := definition.Without(slice.Keys(settings)...)
	for name, value := range settings {
		if value != nil {
			next[name] = value
		}
	}
	return next
}
