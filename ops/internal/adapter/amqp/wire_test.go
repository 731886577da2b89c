package amqp

import (
	"encoding/binary"
	"reflect"
	"testing"
	"time"
)

func sizedOnWire(content string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(content)))) + content
}

// A content type, headers, a priority, a timestamp and an app id.
var someProperties = "\xa8\x48" + "\x01t" +
	sizedOnWire("\x01aA"+sizedOnWire("s\xff\xfeV")+"\x01dD\x02\xff\xff\xff\xff") +
	"\x07" + "\x00\x00\x00\x00\x00\x00\x00\x09" + "\x03app"

func TestPropertiesAreReadFromTheWire(t *testing.T) {
	want := Content{
		ContentType: "t", Headers: Table{"a": []any{int16(-2), nil}, "d": Decimal{Scale: 2, Value: -1}},
		Priority: 7, Timestamp: time.Unix(9, 0), AppId: "app",
	}
	if got, err := ReadProperties([]byte(someProperties)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	for n := range len(someProperties) {
		if _, err := ReadProperties([]byte(someProperties[:n])); err == nil {
			t.Errorf("the first %d bytes passed for all", n)
		}
	}
	if _, err := ReadProperties([]byte("\x20\x00" + sizedOnWire("\x01a?"))); err == nil {
		t.Error("a field of an unknown type passed")
	}
}

func TestHeadersAreReadAsDeepAsADeliveryIs(t *testing.T) {
	field := "V"
	for depth := 1; depth <= 33; depth++ {
		field = "A" + sizedOnWire(field)
		if _, err := ReadProperties([]byte("\x20\x00" + sizedOnWire("\x01a"+field))); (err == nil) != (depth <= 32) {
			t.Errorf("%d levels gave %v", depth, err)
		}
	}
}

func FuzzReadProperties(f *testing.F) {
	f.Add([]byte(someProperties))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if c, err := ReadProperties(encoded); err == nil && c.Headers.Validate() != nil {
			t.Errorf("%#v could not be published", c.Headers)
		}
	})
}
