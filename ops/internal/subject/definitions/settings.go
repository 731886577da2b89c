package definitions

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// form is what a broker takes as the value of a setting.
type form struct {
	kind        formKind
	least, most int64
	choices     []string
}

type formKind int

const (
	anything formKind = iota
	wholeNumber
	truth
	words
	age
)

// tenYears is the longest TTL that a queue argument may have, in milliseconds.
const tenYears = 315_360_000_000

func from(least int64) form          { return form{kind: wholeNumber, least: least, most: math.MaxInt64} }
func between(least, most int64) form { return form{kind: wholeNumber, least: least, most: most} }
func oneOf(choices ...string) form   { return form{kind: words, choices: choices} }

var (
	anyNumber = from(math.MinInt64)
	anyText   = form{kind: words}
	overflows = oneOf(cluster.DropHead, cluster.RejectPublish, cluster.RejectPublishDLX)
	locators  = oneOf("client-local", "balanced", "random", "least-leaders", "min-masters")
	strategy  = oneOf("at-most-once", "at-least-once")
	retries   = oneOf("all", "failed", "returned", "disabled")
	modes     = oneOf("default", "lazy")
	unitCase  = strings.NewReplacer("y", "Y", "d", "D", "H", "h", "S", "s")
	ageSyntax = regexp.MustCompile(`^0*[1-9][0-9]*[YMDhms]$`)
)

// policyKey has the first releases that take a key in a policy, and in an operator policy. "" is never.
type policyKey struct {
	form
	since, operatorSince string
}

// policyKeys are those that the broker and its own plugins register, but for the mirroring keys.
var policyKeys = map[string]policyKey{
	"alternate-exchange":            {anyText, "3", ""},
	"consumer-disconnected-timeout": {from(0), "4.3", ""},
	"consumer-timeout":              {from(0), "3.12", ""},
	"dead-letter-exchange":          {anyText, "3", ""},
	"dead-letter-routing-key":       {anyText, "3", ""},
	"dead-letter-strategy":          {strategy, "3.10", ""},
	"delayed-retry-max":             {from(1), "4.3.1", "4.3.1"},
	"delayed-retry-min":             {from(1), "4.3.1", "4.3.1"},
	"delayed-retry-type":            {retries, "4.3.1", "4.3.1"},
	"delivery-limit":                {anyNumber, "3", "3"},
	"expires":                       {from(1), "3", "3"},
	"federation-upstream":           {anyText, "3", ""},
	"federation-upstream-pattern":   {anyText, "3", ""},
	"federation-upstream-set":       {anyText, "3", ""},
	"initial-cluster-size":          {from(0), "3.9", ""},
	"max-age":                       {form{kind: age}, "3.9", ""},
	"max-in-memory-bytes":           {from(0), "3", "3"},
	"max-in-memory-length":          {from(0), "3", "3"},
	"max-length":                    {from(0), "3", "3"},
	"max-length-bytes":              {from(0), "3", "3"},
	"message-ttl":                   {from(0), "3", "3"},
	"overflow":                      {overflows, "3", "3.12"},
	"queue-leader-locator":          {oneOf(locators.choices[:4]...), "3.9", ""},
	"queue-master-locator":          {locators, "3", "4"},
	"queue-mode":                    {modes, "3", ""},
	"queue-version":                 {between(1, 2), "3.10", "3.11"},
	"routing-key":                   {anyText, "3", ""},
	"shards-per-node":               {from(0), "3", ""},
	"stream-filter-size-bytes":      {between(16, 255), "3.13", ""},
	"stream-max-segment-size-bytes": {between(0, 3_000_000_000), "3.9", ""},
	"target-group-size":             {from(1), "3.13", "3.13"},
}

// argument is a queue argument that the broker checks. From the release since on, only these types take it.
type argument struct {
	form
	types []cluster.QueueType
	since string
}

var (
	classicOnly = []cluster.QueueType{cluster.Classic}
	quorumOnly  = []cluster.QueueType{cluster.Quorum}
	streamOnly  = []cluster.QueueType{cluster.Stream}
	notStreams  = []cluster.QueueType{cluster.Classic, cluster.Quorum}
	everyType   = []cluster.QueueType{cluster.Classic, cluster.Quorum, cluster.Stream}
)

var queueArguments = map[string]argument{
	"x-consumer-disconnected-timeout": {from(0), quorumOnly, "4.3"},
	"x-consumer-timeout":              {from(0), quorumOnly, "4.3.2"},
	"x-dead-letter-exchange":          {anyText, notStreams, "3"},
	"x-dead-letter-routing-key":       {anyText, notStreams, "3"},
	"x-dead-letter-strategy":          {strategy, quorumOnly, "3.10"},
	"x-delayed-retry-max":             {anyNumber, quorumOnly, "4.3"},
	"x-delayed-retry-min":             {anyNumber, quorumOnly, "4.3"},
	"x-delayed-retry-type":            {retries, quorumOnly, "4.3"},
	"x-delivery-limit":                {anyNumber, quorumOnly, "3.9"},
	"x-expires":                       {between(1, tenYears), notStreams, "3"},
	"x-initial-cluster-size":          {from(1), streamOnly, "3.9"},
	"x-max-age":                       {form{kind: age}, streamOnly, "3.9"},
	"x-max-in-memory-bytes":           {from(0), quorumOnly, "3.10"},
	"x-max-in-memory-length":          {from(0), quorumOnly, "3.10"},
	"x-max-length":                    {from(0), notStreams, "3"},
	"x-max-length-bytes":              {from(0), everyType, "3"},
	"x-max-priority":                  {between(0, 255), classicOnly, "3"},
	"x-message-ttl":                   {between(0, tenYears), notStreams, "3"},
	"x-overflow":                      {overflows, notStreams, "3"},
	"x-queue-leader-locator":          {locators, everyType, "3.9"},
	"x-queue-master-locator":          {form{}, classicOnly, "3"},
	"x-queue-mode":                    {modes, classicOnly, "3"},
	"x-queue-version":                 {between(1, 2), classicOnly, "3.10"},
	"x-quorum-initial-group-size":     {from(1), quorumOnly, "3.9"},
	"x-single-active-consumer":        {form{kind: truth}, notStreams, "3"},
	"x-stream-filter-size-bytes":      {from(0), streamOnly, "4.2.9"},
	"x-stream-max-segment-size-bytes": {from(0), streamOnly, "3.9"},
}

// parameterNumbers are the whole numbers among limits, and in the settings of shovels and federation upstreams.
var parameterNumbers = []string{
	"max-connections", "max-channels", "max-queues", "prefetch-count", "src-prefetch-count", "reconnect-delay",
	"max-hops", "expires", "message-ttl",
}

func policyForm(key string) form   { return policyKeys[key].form }
func argumentForm(key string) form { return queueArguments[key].form }
func freeForm(string) form         { return form{} }

func parameterForm(key string) form {
	if slices.Contains(parameterNumbers, key) {
		return anyNumber
	}
	return form{}
}

// Reaches reports whether a target has what came with a release. Without a patch number it is its series' newest.
func Reaches(target cluster.Version, release string) bool {
	v, _ := cluster.ParseVersion(release)
	if target.Patch == 0 {
		v.Patch = 0
	}
	return target.Compare(v) >= 0
}

// meant is the value that was plainly meant by one of another type or case: 60000 for "60000" or 60000.0.
func (f form) meant(value any) any {
	written := strings.TrimSpace(fmt.Sprint(value))
	_, isNumber := value.(json.Number)
	switch lower := strings.ToLower(written); {
	case f.kind == wholeNumber:
		if n, ok := parseWhole(written); ok {
			return json.Number(strconv.FormatInt(n, 10))
		}
	case f.kind == truth && (lower == "true" || lower == "false"):
		return lower == "true"
	case slices.Contains(f.choices, lower):
		return lower
	case f.kind == age: // only m and M are two units
		if meant := unitCase.Replace(written); ageSyntax.MatchString(meant) {
			return meant
		}
	case f.kind == words && f.choices == nil && isNumber:
		return written
	}
	return value
}

func parseWhole(written string) (int64, bool) {
	if n, err := strconv.ParseInt(written, 10, 64); err == nil {
		return n, true
	}
	x, err := strconv.ParseFloat(written, 64)
	return int64(x), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<53
}

// lacks says what the value at key must be, or "" if it is that.
func (f form) lacks(t cluster.Table, key string) string {
	written, isText := t[key].(string)
	_, isTruth := t[key].(bool)
	switch n := t.Int(key); {
	case f.kind == wholeNumber && (!n.Known || n.Value < f.least || n.Value > f.most):
		if f.most < math.MaxInt64 {
			return fmt.Sprintf("a whole number from %d to %d", f.least, f.most)
		} else if f.least > math.MinInt64 {
			return fmt.Sprintf("a whole number from %d up", f.least)
		}
		return "a whole number"
	case f.kind == truth && !isTruth:
		return "true or false"
	case f.kind == age && !ageSyntax.MatchString(written):
		return "a number with one of the units Y, M, D, h, m and s"
	case f.choices != nil && !slices.Contains(f.choices, written):
		return "one of " + strings.Join(f.choices, ", ")
	case f.kind == words && !isText:
		return "text"
	}
	return ""
}
