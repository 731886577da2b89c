package amqp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// ReadProperties reads the properties of a content header as they are on the wire, from their flags on.
// The values have the types that those of a delivery have. The library keeps its own reader to itself.
func ReadProperties(encoded []byte) (c Content, err error) {
	w := &wire{rest: encoded, err: &err}
	flags := w.number(2)
	has := func() bool { flags <<= 1; return flags&(1<<16) != 0 }
	texts := func(into ...*string) {
		for _, field := range into {
			if has() {
				*field = string(w.sized(1))
			}
		}
	}
	if texts(&c.ContentType, &c.ContentEncoding); has() {
		c.Headers = w.inner().table()
	}
	for _, field := range []*uint8{&c.DeliveryMode, &c.Priority} {
		if has() {
			*field = uint8(w.number(1))
		}
	}
	if texts(&c.CorrelationId, &c.ReplyTo, &c.Expiration, &c.MessageId); has() {
		c.Timestamp = w.time()
	}
	texts(&c.Type, &c.UserId, &c.AppId)
	return c, err
}

// wire is what is left to read of the properties, a table or an array. After a fault it gives zeros.
type wire struct {
	rest  []byte
	depth int
	err   *error
}

func (w *wire) fail(reason string) {
	if w.rest = nil; *w.err == nil {
		*w.err = errors.New(reason)
	}
}

func (w *wire) take(n uint64) (taken []byte) {
	if n > uint64(len(w.rest)) {
		w.fail("its properties end too early")
		return nil
	}
	taken, w.rest = w.rest[:n], w.rest[n:]
	return taken
}

func (w *wire) number(width uint64) uint64 {
	var padded [8]byte
	copy(padded[8-width:], w.take(width))
	return binary.BigEndian.Uint64(padded[:])
}

// sized reads bytes that follow their length, which has this width.
func (w *wire) sized(width uint64) []byte { return w.take(w.number(width)) }

func (w *wire) time() time.Time { return time.Unix(int64(w.number(8)), 0) }

func (w *wire) inner() *wire {
	const deepest = 33 // the headers, and the 32 levels in them that the library reads
	inner := &wire{rest: w.sized(4), depth: w.depth + 1, err: w.err}
	if inner.depth > deepest {
		inner.fail("its headers are nested too deep")
	}
	return inner
}

func (w *wire) table() Table {
	table := Table{}
	for len(w.rest) > 0 {
		name := string(w.sized(1))
		table[name] = w.field()
	}
	return table
}

func (w *wire) array() (items []any) {
	for len(w.rest) > 0 {
		items = append(items, w.field())
	}
	return items
}

func (w *wire) field() any {
	switch w.number(1) {
	case 't':
		return w.number(1) != 0
	case 'b':
		return int8(w.number(1))
	case 'B':
		return uint8(w.number(1))
	case 's':
		return int16(w.number(2))
	case 'u':
		return uint16(w.number(2))
	case 'I':
		return int32(w.number(4))
	case 'i':
		return uint32(w.number(4))
	case 'l':
		return int64(w.number(8))
	case 'f':
		return math.Float32frombits(uint32(w.number(4)))
	case 'd':
		return math.Float64frombits(w.number(8))
	case 'D':
		return Decimal{Scale: uint8(w.number(1)), Value: int32(w.number(4))}
	case 'T':
		return w.time()
	case 'S':
		return string(w.sized(4))
	case 'x':
		return bytes.Clone(w.sized(4))
	case 'A':
		return w.inner().array()
	case 'F':
		return w.inner().table()
	case 'V':
	default:
		w.fail("its headers have a field of an unknown type")
	}
	return nil
}
