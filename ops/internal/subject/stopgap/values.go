package stopgap

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// parse gives the value as a policy has it, or nil for none.
func (k key) parse(typed string) (any, error) {
	unlimited := typed == "-1" || typed == "unlimited"
	switch {
	case typed == "", typed == "none" && (k.unit != word || k.choices != nil):
		return nil, nil
	case k.choices != nil && !slices.Contains(k.choices, typed):
		return nil, fmt.Errorf("%q is not known; %s", typed, text.Suggest(typed, k.choices))
	case k.unit == word && (typed == `""` || k.name == deadExchange && typed == "amq.default"):
		return "", nil
	case k.unit == word && len(typed) > math.MaxUint8:
		return nil, errors.New("it is longer than the 255 bytes that AMQP allows")
	case k.unit == word:
		return typed, nil
	case unlimited && k.name == deliveryLimit:
		return int64(-1), nil
	case unlimited:
		return nil, nil
	case k.unit == age:
		return parseAge(typed)
	}
	n, err := map[unit]func(string) (int64, error){count: parseCount, size: parseSize, millis: parseMillis}[k.unit](typed)
	const largestSegment = 3_000_000_000
	switch {
	case err != nil:
	case n == 0 && (k.name == expires || k.name == segmentSize || k.name == consumerTimeout || isRetry(k.name)):
		err = fmt.Errorf("it cannot be 0; write %s= to remove it", k.name)
	case k.name == segmentSize && n > largestSegment:
		err = errors.New("the broker takes at most 3GB")
	}
	return n, err
}

// largest keeps a number exact wherever JSON carries it.
const largest = 1 << 53

func parseCount(typed string) (int64, error) {
	digits, factor := strings.NewReplacer(",", "", "_", "").Replace(strings.ToLower(typed)), 1.0
	for suffix, times := range map[string]float64{"k": 1e3, "m": 1e6} {
		if rest, ok := strings.CutSuffix(digits, suffix); ok && factor == 1 {
			digits, factor = rest, times
		}
	}
	n, err := strconv.ParseFloat(digits, 64)
	// A dot without a suffix, as in 10.000, or a comma with one, as in 1,5k, would be misread.
	foreign := factor == 1 && strings.Contains(typed, ".") || factor > 1 && strings.Contains(typed, ",")
	if n *= factor; err != nil || foreign || !(n >= 0 && n < largest) || math.Abs(n-math.Round(n)) > 1e-6 {
		return 0, fmt.Errorf("%q is not a whole number; write it as 5000, 50k or 1.5m", typed)
	}
	return int64(math.Round(n)), nil
}

func parseSize(typed string) (int64, error) {
	var n config.Size
	if err := n.UnmarshalText([]byte(typed)); err != nil || n >= largest {
		return 0, fmt.Errorf("%q is not a size; write it as 500MB, 1.5GiB or a number of bytes", typed)
	}
	return int64(n), nil
}

const day = 24 * time.Hour

func parseMillis(typed string) (int64, error) {
	const longest = 3650 * day // the broker's limit for an argument, which it does not check in a policy
	n, err := strconv.ParseInt(typed, 10, 64)
	if err != nil {
		var d time.Duration
		if d, err = text.ParseDuration(typed); d%time.Millisecond != 0 {
			return 0, fmt.Errorf("%q is not a whole number of milliseconds", typed)
		}
		n = d.Milliseconds()
	}
	if err == nil && (n < 0 || n > longest.Milliseconds()) {
		err = fmt.Errorf("%q is not between 0 and ten years", typed)
	}
	return n, err
}

var ageUnits = []struct {
	letter string
	length time.Duration
}{{"Y", 365 * day}, {"M", 30 * day}, {"D", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}}

// ageOf reads an age as the broker writes it.
func ageOf(written string) cluster.Opt[int64] {
	for _, u := range ageUnits {
		digits, ok := strings.CutSuffix(written, u.letter)
		if n, err := strconv.ParseInt(digits, 10, 24); ok && err == nil && n > 0 {
			return cluster.Known(n * u.length.Milliseconds())
		}
	}
	return cluster.Opt[int64]{}
}

func parseAge(typed string) (any, error) {
	if ageOf(typed).Known {
		return typed, nil
	}
	d, _ := text.ParseDuration(typed)
	for _, u := range ageUnits[2:] {
		if d > 0 && d%u.length == 0 {
			return fmt.Sprint(int64(d/u.length), u.letter), nil
		}
	}
	return nil, fmt.Errorf("%q is not an age; write it with a unit, as 12h, 7d, 1M or 1Y", typed)
}

// show words a key's value in a definition, exactly and as parse reads it. It is "" for a key that is not set.
func show(definition cluster.Table, name string) string {
	k, _ := findKey(name)
	switch n := definition.Int(name); {
	case definition[name] == nil:
		return ""
	case definition[name] == "" && name == deadExchange:
		return "amq.default"
	case !n.Known || k.unit == word:
		return cmp.Or(fmt.Sprint(definition[name]), `""`)
	case n.Value < 0:
		return "unlimited"
	default:
		short := map[unit]string{
			count: text.Number(n.Value), size: strings.ReplaceAll(text.Bytes(n.Value), " ", ""),
			millis: text.Duration(time.Duration(n.Value) * time.Millisecond),
		}[k.unit]
		for _, said := range []string{strings.Replace(short, ".0", "", 1), strings.NewReplacer(" ", "", ".0", "").
			Replace(humanize.Bytes(uint64(n.Value)))} {
			if back, _ := k.parse(said); back == n.Value {
				return said
			}
		}
		return strconv.FormatInt(n.Value, 10) + when(k.unit == millis, "ms")
	}
}

func showArgument(q *cluster.Queue, name string) string {
	return show(cluster.Table{name: q.Arguments["x-"+name]}, name)
}

// showKeys is "max-length 100, overflow none".
func showKeys(definition cluster.Table, names []string) string {
	return strings.Join(slice.Map(names, func(name string) string {
		return name + " " + cmp.Or(show(definition, name), "none")
	}), ", ")
}
