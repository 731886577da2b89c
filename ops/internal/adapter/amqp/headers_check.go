package amqp

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// checkHeaders finds what the broker would answer by closing the whole connection, as often as it was tried.
func checkHeaders(c *Content, frameMax int) error {
	if size := headerFrameSize(c); frameMax > 0 && size > frameMax {
		return fmt.Errorf("%w: its headers need a frame of %d bytes, and the limit is %d", ErrUnfit, size, frameMax)
	} else if notFinite(c.Headers) {
		return fmt.Errorf("%w: a header is NaN or infinite, which the broker cannot read", ErrUnfit)
	}
	return nil
}

func notFinite(field any) bool {
	switch v := field.(type) {
	case float32:
		return notFinite(float64(v))
	case float64:
		return math.IsNaN(v) || math.IsInf(v, 0)
	case []any:
		return slices.ContainsFunc(v, notFinite)
	case Table:
		for _, item := range v {
			if notFinite(item) {
				return true
			}
		}
	}
	return false
}

// headerFrameSize is the bytes of the one frame that must hold a message's properties and headers.
func headerFrameSize(c *Content) int {
	size := 8 + 14 // the frame's own, then the class, the body's length and the flags
	for _, p := range textProperties(c) {
		if *p.value != "" {
			size += 1 + len(*p.value)
		}
	}
	if len(c.Headers) > 0 {
		size += wireSize(c.Headers)
	}
	if !c.Timestamp.IsZero() {
		size += 8
	}
	return size + int(min(c.DeliveryMode, 1)+min(c.Priority, 1))
}

// wireSize leaves out the byte that gives the field's type.
func wireSize(field any) (size int) {
	switch v := field.(type) {
	case bool, int8, uint8:
		return 1
	case int16, uint16:
		return 2
	case int, int32, uint32, float32:
		return 4
	case Decimal:
		return 5
	case int64, float64, time.Time:
		return 8
	case string:
		return 4 + len(v)
	case []byte:
		return 4 + len(v)
	case []any:
		for _, item := range v {
			size += 1 + wireSize(item)
		}
		return 4 + size
	case Table:
		for name, item := range v {
			size += 1 + len(name) + 1 + wireSize(item)
		}
		return 4 + size
	}
	return 0
}
