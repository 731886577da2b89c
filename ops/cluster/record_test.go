package cluster

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

type sampleRecord struct {
	Name  string                          `json:"name"`
	Inner struct{ Count int }             `json:"inner"`
	ByKey map[string]struct{ On bool }    `json:"by_key"`
	Rows  []struct{ Tags map[string]int } `json:"rows"`
	Table Table                           `json:"table"`
}

var sampleRecords = NewRecordKind("sample", 2, "a sample", func(r sampleRecord, key string) bool {
	return r.Name == key
})

func TestARecordThatCannotBeReadIsNotAbsent(t *testing.T) {
	for stored, cause := range map[string]string{
		`{"version":3,"name":[]}`:    "has version 3, and this warren reads up to 2; use a newer warren",
		`{"name":"a"}`:               "no version",
		`{"version":"2","name":"a"}`: "no version",
		`[]`:                         "no version",
		`null`:                       "no version",
		`{"version":2,"name":"a","inner":{"Count":"one"}}`: "its field inner.Count has the wrong type (string)",
		`{"version":2,"name":"a","inner":[1]}`:             "its field inner has the wrong type (array)",
		`{"version":2,"name":"a","inner":[[]]}`:            "its field inner has the wrong type (array)",
		`{"version":2,"inner":[],"name":[]}`:               "its field name has the wrong type (array)",
		`{"version":2,"name":"b"}`:                         "not as warren writes it",
	} {
		s := &Snapshot{Context: "eu", Records: map[string]json.RawMessage{
			"warren.sample.a": json.RawMessage(stored), "warren.unheard-of.a": json.RawMessage(stored),
		}}
		r := sampleRecords.In(s, "a")
		if r.Readable || r.Fault == nil || !strings.Contains(r.Fault.Error(), cause) ||
			!strings.HasPrefix(r.Fault.Error(), "warren.sample.a on eu") {
			t.Errorf("%s: got %+v, %v", stored, r, r.Fault)
		}
		if values, faults := sampleRecords.All(s); len(values) != 0 || len(faults) != 1 {
			t.Errorf("%s: all are %v and %v", stored, values, faults)
		}
		if risks := s.Risks(); len(risks) != 1 || risks[0].Kind != "unreadable-record" {
			t.Errorf("%s: the risks are %v", stored, risks)
		}
		if absent := sampleRecords.In(s, "b"); absent.Readable || absent.Fault != nil {
			t.Errorf("got %+v", absent)
		}
	}
}

func TestARecordIsReadAsABrokerGivesItBack(t *testing.T) {
	const stored = `{"version": 1, "name": "a", "later": 1, "inner": [ ], "by_key": {"x": [], "y": {"On": true}},` +
		` "rows": [[], {"Tags": []}], "table": {"list": []}}`
	raw := json.RawMessage(stored)
	r := sampleRecords.Decode("a", raw)
	if !r.Readable || len(r.Value.ByKey) != 2 || !r.Value.ByKey["y"].On || len(r.Value.Rows) != 2 ||
		!reflect.DeepEqual(r.Value.Table, Table{"list": []any{}}) || string(raw) != stored {
		t.Fatalf("got %+v, %v", r, r.Fault)
	}
	again := sampleRecords.Encode(r.Value)
	if !strings.Contains(string(again), `"version":2`) || !reflect.DeepEqual(sampleRecords.Decode("a", again), r) {
		t.Errorf("it is written as %s", again)
	}
}
