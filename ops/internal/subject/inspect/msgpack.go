package inspect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
)

var errMessagePack = errors.New("it is not MessagePack")

// transcoder writes MessagePack as JSON. It goes value by value, so a length that lies allocates nothing.
type transcoder struct {
	in    *bytes.Reader
	from  *msgpack.Decoder
	out   strings.Builder
	limit int
}

// fromMessagePack gives, with an error, the JSON as far as it got.
func fromMessagePack(body []byte, limit int) (string, error) {
	t := transcoder{in: bytes.NewReader(body), limit: limit}
	t.from = msgpack.NewDecoder(t.in)
	err := t.value(1)
	if err == nil && t.in.Len() > 0 {
		err = errMessagePack
	}
	return t.out.String(), err
}

func packedMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func packedArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func (t *transcoder) value(depth int) error {
	code, err := t.from.PeekCode()
	switch {
	case err != nil:
		return err
	case t.out.Len() > t.limit:
		return inflate.ErrTooLarge
	case !packedMap(code) && !packedArray(code):
		token, err := t.scalar()
		t.out.WriteString(token)
		return err
	case depth > maxDepth:
		return errTooDeep
	}
	brackets, length := "[]", t.from.DecodeArrayLen
	if packedMap(code) {
		brackets, length = "{}", t.from.DecodeMapLen
	}
	n, err := length()
	t.out.WriteByte(brackets[0])
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			t.out.WriteByte(',')
		}
		if packedMap(code) {
			err = t.key()
		}
		if err == nil {
			err = t.value(depth + 1)
		}
	}
	if err == nil {
		t.out.WriteByte(brackets[1])
	}
	return err
}

func (t *transcoder) key() error {
	token, err := t.scalar()
	if err != nil {
		return err
	}
	if token[0] != '"' {
		token = quote(token)
	}
	t.out.WriteString(token + ":")
	return nil
}

func (t *transcoder) scalar() (string, error) {
	code, err := t.from.PeekCode()
	switch {
	case err != nil || packedMap(code) || packedArray(code):
		return "", errMessagePack
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		data, err := t.take(t.from.DecodeBytesLen())
		if err != nil {
			return "", err
		}
		return spell(data), nil
	case msgpcode.IsExt(code):
		return t.extension()
	}
	value, err := t.from.DecodeInterface()
	if err != nil {
		return "", err
	}
	token, err := json.Marshal(value)
	if err != nil { // NaN, or an infinity
		return quote(fmt.Sprint(value)), nil
	}
	return string(token), nil
}

func (t *transcoder) extension() (string, error) {
	const timestamp = -1
	from := t.in.Size() - int64(t.in.Len())
	kind, length, err := t.from.DecodeExtHeader()
	if err == nil && kind == timestamp {
		_, _ = t.in.Seek(from, io.SeekStart)
		if length > 12 {
			return "", errMessagePack
		}
		at, err := t.from.DecodeTime()
		return quote(at.UTC().Format(time.RFC3339Nano)), err
	}
	data, err := t.take(length, err)
	return quote(fmt.Sprintf("ext %d: %s", kind, base64.StdEncoding.EncodeToString(data))), err
}

func (t *transcoder) take(n int, err error) ([]byte, error) {
	switch {
	case err != nil || n < 0 || n > t.in.Len():
		return nil, errMessagePack
	case t.out.Len()+n > t.limit:
		return nil, inflate.ErrTooLarge
	}
	data := make([]byte, n)
	return data, t.from.ReadFull(data)
}

// spell gives bytes as text if they are that, and else in base64.
func spell(data []byte) string {
	if utf8.Valid(data) && !hasControls(data) {
		return quote(string(data))
	}
	return `"` + base64.StdEncoding.EncodeToString(data) + `"`
}
