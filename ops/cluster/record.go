package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/text"
)

// RecordPrefix starts the name of every global parameter that warren writes.
const RecordPrefix = "warren."

// RecordKind is one kind of thing that warren keeps on a cluster: a struct T under each of some keys.
type RecordKind[T any] struct {
	prefix, subject string
	version         int
	sound           func(value T, key string) bool
}

// recordJudges can tell of a record, by the prefix of its name, whether it can be read.
var recordJudges = map[string]func(name string, raw json.RawMessage) *RecordFault{}

// NewRecordKind declares, in a package's variables, the records named "warren.NAME.KEY". They are written with
// version, and read with that or an earlier one. subject completes "the record of". sound, which may be nil,
// tells a value that warren could have written under a key from one that only has the right types.
func NewRecordKind[T any](
	name string, version int, subject string, sound func(value T, key string) bool,
) RecordKind[T] {
	k := RecordKind[T]{RecordPrefix + name + ".", subject, version, sound}
	for prefix := range recordJudges {
		if strings.HasPrefix(prefix, k.prefix) || strings.HasPrefix(k.prefix, prefix) {
			panic(fmt.Sprintf("the records %s* and %s* cannot be told apart", prefix, k.prefix))
		}
	}
	recordJudges[k.prefix] = func(name string, raw json.RawMessage) *RecordFault {
		return k.Decode(strings.TrimPrefix(name, k.prefix), raw).Fault
	}
	return k
}

// Record is what a cluster holds under one key: nothing, a Value, or something with a Fault.
type Record[T any] struct {
	// Value is zero unless the record is Readable.
	Value    T
	Readable bool
	Fault    *RecordFault
}

// RecordFault says why a record cannot be read. Such a record is never taken for absent, overwritten or deleted.
type RecordFault struct {
	Name, Subject string
	// Cluster is the name to show for the cluster that holds it, if that is known.
	Cluster string
	// Newer is true for the record of a later warren, and false for a damaged one.
	Newer bool
	Cause string
}

func (f *RecordFault) Summary() string {
	name := f.Name
	if f.Cluster != "" {
		name += " on " + f.Cluster
	}
	return fmt.Sprintf("%s, the record of %s, %s", name, f.Subject, f.Cause)
}

func (f *RecordFault) Remedy() string {
	if f.Newer {
		return "use a newer warren"
	}
	return "correct that global parameter, which `rabbitmqctl list_global_parameters` shows; " +
		"if nothing needs it any more, `" +
		text.Command("rabbitmqctl", "clear_global_parameter", f.Name) + "` deletes it"
}

func (f *RecordFault) Error() string { return f.Summary() + "; " + f.Remedy() }

// Name is that of the global parameter for a key.
func (k RecordKind[T]) Name(key string) string { return k.prefix + key }

// Encode gives a value the form in which it is stored, with the kind's version.
func (k RecordKind[T]) Encode(value T) json.RawMessage {
	var fields map[string]json.RawMessage
	encoded, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(encoded, &fields)); err != nil {
		panic(fmt.Sprintf("a record of %s is not a struct of plain data: %v", k.subject, err))
	}
	fields["version"] = json.RawMessage(strconv.Itoa(k.version))
	encoded, _ = json.Marshal(fields) // they came from an encoder
	return encoded
}

// Decode reads what is stored under a key; nil is nothing.
func (k RecordKind[T]) Decode(key string, raw json.RawMessage) Record[T] {
	if raw == nil {
		return Record[T]{}
	}
	fault := &RecordFault{Name: k.Name(key), Subject: k.subject}
	var head struct{ Version int }
	var value T
	if json.Unmarshal(raw, &head) != nil || head.Version < 1 {
		fault.Cause = "is damaged: it has no version"
	} else if head.Version > k.version {
		fault.Newer = true
		fault.Cause = fmt.Sprintf("has version %d, and this warren reads up to %d", head.Version, k.version)
	} else if err := decodeStored(raw, &value); err != nil {
		fault.Cause = "is damaged: " + wrongField(err)
	} else if k.sound != nil && !k.sound(value, key) {
		fault.Cause = "is damaged: a field is missing, or is not as warren writes it"
	} else {
		return Record[T]{Value: value, Readable: true}
	}
	return Record[T]{Fault: fault}
}

// decodeStored takes [] for {} wherever an object belongs, since that is how a broker gives an empty one back.
func decodeStored[T any](raw []byte, into *T) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return err
	}
	for raw = compact.Bytes(); ; *into = *new(T) {
		err := json.Unmarshal(raw, into)
		wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
		if !ok || wrong.Value != "array" || wrong.Type.Kind() != reflect.Struct && wrong.Type.Kind() != reflect.Map {
			return err
		}
		array := raw[max(wrong.Offset-1, 0):] // the offset is just past the bracket
		if !bytes.HasPrefix(array, []byte("[]")) {
			return err
		}
		copy(array, "{}")
	}
}

func wrongField(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Sprintf("its field %s has the wrong type (%s)", wrong.Field, wrong.Value)
	}
	return text.Error(err)
}

// In finds the record with a key. Ask Has(PartRecords) before taking one for absent.
func (k RecordKind[T]) In(s *Snapshot, key string) Record[T] {
	r := k.Decode(key, s.Records[k.Name(key)])
	if r.Fault != nil {
		r.Fault.Cluster = s.Context
	}
	return r
}

// Keys lists, sorted, those under which a cluster holds anything, readable or not.
func (k RecordKind[T]) Keys(s *Snapshot) (keys []string) {
	for name := range s.Records {
		if key, ok := strings.CutPrefix(name, k.prefix); ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// All gives the values that can be read, by key, and the faults of the rest.
func (k RecordKind[T]) All(s *Snapshot) (values []T, faults []*RecordFault) {
	for _, key := range k.Keys(s) {
		if r := k.In(s, key); r.Readable {
			values = append(values, r.Value)
		} else if r.Fault != nil {
			faults = append(faults, r.Fault)
		}
	}
	return values, faults
}

// JudgeRecord gives the fault of a record of any declared kind, or nil.
func JudgeRecord(name string, raw json.RawMessage) *RecordFault {
	for prefix, judge := range recordJudges {
		if strings.HasPrefix(name, prefix) {
			return judge(name, raw)
		}
	}
	return nil
}

func recordRisks(s *Snapshot) (risks []Risk) {
	for name, raw := range s.Records {
		if fault := JudgeRecord(name, raw); fault != nil {
			risks = append(risks, Risk{
				Kind: "unreadable-record", Severity: Warning, Headline: "unreadable record", Summary: fault.Summary(),
				Remedy: "Plans that depend on it are blocked. To clear that, " + fault.Remedy() + ".",
			})
		}
	}
	slices.SortFunc(risks, func(a, b Risk) int { return strings.Compare(a.Summary, b.Summary) })
	return risks
}
