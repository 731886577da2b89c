package e2e

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// twinTolerated is every field that may differ between the twins. Applications of 0-9-1, AMQP 1.0
// and MQTT know the same thing by different names.
var twinTolerated = regexp.MustCompile(strings.Join([]string{
	// The exchange that delivered it, which a dead letter also records.
	`^Exchange$`, `\.x-exchange$`, `deaths?\.\d+\.exchange$`, `-death-exchange$`,
	// Whether and how often it was delivered before.
	`^Redelivered$`, `\.x-(delivery|acquired)-count$`, `^Header\.(FirstAcquirer|DeliveryCount)$`,
	// When it died.
	`deaths?\.\d+\.(first-|last-)?time$`,
	// What is left of a TTL, whose clock starts again.
	`^Properties\.MessageExpiry$`,
}, "|"))

var (
	// A message can die in a queue that holds or succeeds "orders", and records that name.
	twinDeathQueue = regexp.MustCompile(`(deaths?\.\d+\.|-death-)queue$`)
	twinOtherNames = strings.NewReplacer("warren.holding.orders", twinQueue, twinSuccessor, twinQueue,
		twinAside, twinQueue)
	// A replayed message has died once more than its twin.
	twinDeaths = regexp.MustCompile(`\.x-(opt-deaths|death|first-death-|last-death-)`)
)

// twinFields is a message as an application read it: each value with its type, by path.
type twinFields map[string]string

func (s *twinScenario) fieldsOf(message any) twinFields {
	fields := twinFields{}
	fields.add("", reflect.ValueOf(message))
	for path, value := range fields {
		switch {
		case twinTolerated.MatchString(path), s.route.replays && twinDeaths.MatchString(path):
			delete(fields, path)
		case s.route.stamps && strings.HasSuffix(path, ".x-shovelled-timestamp"): // when the standby got its copy
			delete(fields, path)
		case path == "Timestamp" && s.has(withMQTT) &&
			value != twinTime.UTC().String(): // the broker's own, of an MQTT message's arrival in each twin
			delete(fields, path)
		case twinDeathQueue.MatchString(path):
			fields[path] = twinOtherNames.Replace(value)
		}
	}
	return fields
}

func (f twinFields) add(path string, v reflect.Value) {
	below := func(name any) string { return strings.TrimPrefix(fmt.Sprint(path, ".", name), ".") }
	switch kind := v.Kind(); {
	case !v.IsValid():
		f[path] = "void"
	case kind == reflect.Pointer && v.IsNil():
	case kind == reflect.Pointer, kind == reflect.Interface:
		f.add(path, v.Elem())
	case v.Type() == reflect.TypeFor[time.Time]():
		f[path] = v.Interface().(time.Time).UTC().String()
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				f.add(below(field.Name), value)
			}
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			f.add(below(key), value)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			f.add(below(i), v.Index(i))
		}
	case kind == reflect.Slice, kind == reflect.String:
		f[path] = fmt.Sprintf("%s %q", v.Type(), v)
	default:
		f[path] = fmt.Sprintf("%s %v", v.Type(), v)
	}
}

func (f twinFields) String() string { return fmt.Sprint(map[string]string(f)) }

// twinView is all that one twin's applications have seen.
type twinView struct {
	// answers are the broker's to each publish, by the message's number.
	answers map[int]string
	// copies are the deliveries of each message, and order the numbers as they came, by queue.
	copies map[string]map[int][]twinFields
	order  map[string][]int
	// held are the messages that a consumer took while warren could be running, and so out of turn.
	held     map[int]bool
	settings map[string]twinFields
	// mayLack are the messages, by queue, that warren has said a failover would lose.
	mayLack map[string][]int
	// mayRepeat is how many further copies a fault allows, by queue.
	mayRepeat map[string]int
	// unsure are the messages of which a fault left it open whether the broker took them.
	unsure map[int]bool
}

func newTwinView() twinView {
	return twinView{
		answers: map[int]string{}, copies: map[string]map[int][]twinFields{}, order: map[string][]int{},
		held: map[int]bool{}, settings: map[string]twinFields{}, mayLack: map[string][]int{}, mayRepeat: map[string]int{},
		unsure: map[int]bool{},
	}
}

// repeated is how many more copies a queue gave than its twin did, of the messages that both gave.
func (v twinView) repeated(twin twinView, queue string) (more int) {
	for n, copies := range twin.copies[queue] {
		if !v.unsure[n] {
			more += max(len(v.copies[queue][n])-len(copies), 0)
		}
	}
	return more
}

func (v twinView) deliveries() (n int) {
	for _, numbers := range v.order {
		n += len(numbers)
	}
	return n
}

// twinDifferences has a line for each kind of difference. Messages with the same lane must keep their order.
func twinDifferences(want, got twinView, lanes map[int]string) (lines []string) {
	numbers, examples := map[string][]int{}, map[string]string{}
	differ := func(kind string, n int, example string) {
		if numbers[kind] = append(numbers[kind], n); len(numbers[kind]) == 1 {
			examples[kind] = example
		}
	}
	for _, n := range keysOfBoth(want.answers, got.answers) {
		if want.answers[n] != got.answers[n] && !got.unsure[n] {
			differ(fmt.Sprintf("publishes were %s, not %s", got.answers[n], want.answers[n]), n, "")
		}
	}
	for _, queue := range keysOfBoth(want.copies, got.copies) {
		repeated, allowed := got.repeated(want, queue), got.mayRepeat[queue]
		if allowed > 0 && repeated > allowed {
			lines = append(lines, fmt.Sprintf("%s: %d repeats, where the fault allows %d", queue, repeated, allowed))
		}
		for _, n := range keysOfBoth(want.copies[queue], got.copies[queue]) {
			a, b := sortedFields(want.copies[queue][n]), sortedFields(got.copies[queue][n])
			if got.unsure[n] || len(b) == 0 && slices.Contains(got.mayLack[queue], n) {
				continue
			}
			for allowed > 0 && len(a) > 0 && len(a) < len(b) { // a repeat too must be whole
				a = append(a, a[0])
			}
			if len(a) != len(b) {
				differ(fmt.Sprintf("%s: came %d times, not %d", queue, len(b), len(a)), n, "")
				continue
			}
			for i := range a {
				if paths, example := a[i].differences(b[i]); paths != "" {
					differ(queue+": altered in "+paths, n, example)
				}
			}
		}
		inTurn := func(v twinView) map[string][]int {
			byLane := map[string][]int{}
			for _, n := range v.order[queue] {
				if lanes[n] != "" && !want.held[n] && !got.held[n] && !got.unsure[n] &&
					len(want.copies[queue][n]) == 1 && len(got.copies[queue][n]) == 1 {
					byLane[lanes[n]] = append(byLane[lanes[n]], n)
				}
			}
			return byLane
		}
		// Dead letters come in the order of their deaths, which depends on where each message was at the time.
		if a, b := inTurn(want), inTurn(got); queue != "dead" {
			for lane := range a {
				got, want := b[lane], a[lane]
				for len(want) > 0 && got[0] == want[0] {
					got, want = got[1:], want[1:]
				}
				if shown := min(len(want), 30); shown > 0 {
					lines = append(lines, fmt.Sprintf("%s: the order is %v, not %v", queue, got[:shown], want[:shown]))
				}
			}
		}
	}
	for kind, found := range numbers {
		lines = append(lines, fmt.Sprintf("%s: %d messages, such as %v %s", kind, len(found), found[:min(len(found), 8)],
			examples[kind]))
	}
	for _, queue := range keysOfBoth(want.settings, got.settings) {
		if paths, example := want.settings[queue].differences(got.settings[queue]); paths != "" {
			lines = append(lines, fmt.Sprintf("%s: other settings for %s %s", queue, paths, example))
		}
	}
	slices.Sort(lines)
	return lines
}

// differences names the paths at which got differs, and shows the first.
func (f twinFields) differences(got twinFields) (paths, example string) {
	differing := slices.DeleteFunc(keysOfBoth(f, got), func(path string) bool { return f[path] == got[path] })
	if len(differing) == 0 {
		return "", ""
	}
	return strings.Join(differing, ", "), fmt.Sprintf("(`%s`, not `%s`)", got[differing[0]], f[differing[0]])
}

func sortedFields(copies []twinFields) []twinFields {
	return slices.SortedFunc(slices.Values(copies), func(a, b twinFields) int {
		return strings.Compare(a.String(), b.String())
	})
}

func keysOfBoth[K int | string, V any](a, b map[K]V) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
