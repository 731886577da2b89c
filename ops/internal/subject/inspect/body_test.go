package inspect

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
	"github.com/vmihailenco/msgpack/v5"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func sent(content amqp.Content) *Message {
	return At(17, &amqp.Message{Content: content, From: amqp.Route{Exchange: "shop", Key: "billing.charge"}})
}

func typed(contentType, encoding, body string) *Message {
	return sent(amqp.Content{ContentType: contentType, ContentEncoding: encoding, Body: []byte(body)})
}

func headed(headers amqp.Table) *Message { return sent(amqp.Content{Headers: headers}) }

func cutTo(n int, m *Message) *Message {
	m.Body = m.Body[:n]
	return m
}

func surely[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var compressors = map[string]func(io.Writer) io.WriteCloser{
	"gzip":    func(w io.Writer) io.WriteCloser { return surely(gzip.NewWriterLevel(w, gzip.BestSpeed)) },
	"zlib":    func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	"deflate": func(w io.Writer) io.WriteCloser { return surely(flate.NewWriter(w, 6)) },
	"zstd":    func(w io.Writer) io.WriteCloser { return surely(zstd.NewWriter(w)) },
	"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
	"xz":      func(w io.Writer) io.WriteCloser { return surely(xz.NewWriter(w)) },
	"lzma":    func(w io.Writer) io.WriteCloser { return surely(lzma.NewWriter(w)) },
	"lz4":     func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
	"snappy":  func(w io.Writer) io.WriteCloser { return snappy.NewBufferedWriter(w) },
}

func compressed(method, body string) string {
	var out bytes.Buffer
	w := compressors[method](&out)
	surely(io.WriteString(w, body))
	surely(0, w.Close())
	return out.String()
}

func packed(value any) string { return string(surely(msgpack.Marshal(value))) }

// written is all the text of a report, a line for each line.
func written(r *resource.Report) string {
	var out strings.Builder
	var write func([]resource.Block)
	write = func(blocks []resource.Block) {
		for _, block := range blocks {
			switch block := block.(type) {
			case resource.Paragraph:
				fmt.Fprintln(&out, text.Line(block))
			case resource.Field:
				fmt.Fprintln(&out, block.Label, block.Value)
				write(block.Below)
			case resource.Code:
				for _, line := range block.Lines {
					fmt.Fprintln(&out, line)
				}
			case resource.Grid:
				for i := range block.Len {
					for _, column := range block.Columns {
						fmt.Fprint(&out, column.Cell(i), "|")
					}
					fmt.Fprintln(&out)
				}
			}
		}
	}
	fmt.Fprintln(&out, r.Title)
	for _, section := range r.Sections {
		write(section.Blocks)
	}
	return out.String()
}

func asJSON(value any) string { return string(text.ShownJSON(surely(json.Marshal(value)))) }

const order = `{"order":88213,"amount":null}`

func TestBodiesAreDecodedByWhatTheySayAndWhatTheyAre(t *testing.T) {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	surely(io.WriteString(surely(archive.Create("amqp")), order))
	assert.NilError(t, archive.Close())
	kombu := typed("application/json", "utf-8", compressed("zlib", order))
	kombu.SetHeader("compression", "application/x-gzip")
	bz2 := surely(base64.StdEncoding.DecodeString("QlpoOTFBWSZTWRkxZT0AAACBAAJEoAAhmmgzTQczi7kinChIDJiynoA="))
	packedOrder := "\x82\xa5order\xce\x00\x01\x58\x95\xa6amount\xc0"
	cases := []struct {
		m               *Message
		format, content string
	}{
		{typed("application/json", "", order), "json", order},
		{typed("", "", "\xef\xbb\xbf"+order), "json", order},
		{typed("application/vnd.masstransit+json", "", "42"), "json", "42"},
		{typed("", "", "42"), "text", "42"},
		{typed("", "", "[INFO] started"), "text", "[INFO] started"},
		{typed("", "", "BZh, said the fly"), "text", "BZh, said the fly"},
		{typed("application/json", "", `{"order":`), "text", `{"order":`},
		{typed("text/plain; charset=ISO-8859-1", "", "caf\xe9"), "iso-8859-1, text", "café"},
		{typed("text/plain", "Shift_JIS", "\x93\xfa\x96\x7b"), "shift_jis, text", "日本"},
		{typed("", "", "\xff\xfe[\x001\x00]\x00"), "utf-16, json", "[1]"},
		{typed("", "", "\xff\xfe\x01\x00\x02\x00"), "binary", "\xff\xfe\x01\x00\x02\x00"},
		{typed("application/protobuf", "", "\x08\x01\x12\x01a"), "binary", "\x08\x01\x12\x01a"},
		{typed("", "", ""), "empty", ""},
		{typed("application/x-python-serialize", "binary", "cos\nsystem"), "pickle", "cos\nsystem"},
		{typed("application/x-msgpack", "binary", packedOrder), "msgpack", order},
		{typed("", "", packedOrder), "msgpack", order},
		{typed("application/msgpack", "", packed(map[int]any{1: []any{noon, []byte{0, 1}, 1.5, uint64(1 << 63)}})),
			"msgpack", `{"1":["2030-01-01T12:00:00Z","AAE=",1.5,9223372036854775808]}`},
		{typed("", "", compressed("gzip", order)), "gzip, json", order},
		{typed("application/json", "gzip:UTF-8", compressed("gzip", order)), "gzip, json", order},
		{typed("", "br, gzip", compressed("gzip", compressed("br", order))), "gzip, brotli, json", order},
		{typed("application/json", "gzip", order), "json", order},
		{typed("", "zip", zipped.String()), "zip, json", order},
		{typed("", "snappy", string(snappy.Encode(nil, []byte(order)))), "snappy, json", order},
		{typed("", "bzip2", string(bz2)), "bzip2, text", "hello"},
		{kombu, "deflate, json", order},
	}
	for i, c := range cases {
		b := decode(c.m, 1000)
		assert.Check(t, b.format() == c.format && b.content == c.content && b.partial == nil, "case %d: %+v", i, b)
	}
	for method := range compressors {
		whole := compressed(method, order)
		b := decode(typed("", method, whole), 1000)
		assert.Check(t, b.kind == kindJSON && b.content == order && b.partial == nil, "%s: %+v", method, b)
		b = decode(typed("", method, compressed(method, strings.Repeat("a", 5000))), 1000)
		assert.Check(t, len(b.content) == 1000 && errors.Is(b.partial, errTooLarge), "%s: %v", method, b.partial)
		assert.Check(t, decode(typed("", method, whole[:len(whole)/2]), 1000).partial != nil, "half of %s", method)
	}
}

func TestDetailsTellHowAMessageDiedBeforeWhatItSays(t *testing.T) {
	m := sent(amqp.Content{
		ContentType: "application/json", DeliveryMode: 2, Body: []byte(`{"order":88213,"items":[{},[1]],"amount":null}`),
		Headers: amqp.Table{"n": int8(3), "x-death": []any{death("billing", "rejected", 3, noon.Add(-19*time.Minute))}},
	})
	first := noon.Add(-19 * time.Minute).Local().Format(time.DateTime)
	v := NewViewer(config.Access{})
	assert.Equal(t, written(v.Details(m, noon)), `#17 · 11:41:00 · 46 B · json
Died in billing: rejected, 3 times
shop → billing.charge · 19m old
{
  "order": 88213,
  "items": [
    {},
    [
      1
    ]
  ],
  "amount": null
}
billing|rejected|3|`+first+`|shop → k|
content_type application/json
delivery_mode 2 (persistent)
n 3
`)
	assert.Equal(t, v.Line(m, noon).String(), "#17 · billing.charge · rejected in billing · 19m · 46 B · "+string(m.Body))
	assert.Check(t, is.Contains(written(v.Details(m, noon.Add(time.Hour))), "1h19m old"))
}

func TestADocumentHasTheBodyAsItIsAndDecodedBesideIt(t *testing.T) {
	v := NewViewer(config.Access{})
	m := typed("", "gzip", compressed("gzip", `{"id":9007199254740993}`))
	d := v.Document(m, noon)
	assert.Equal(t, d.Encoding, "base64")
	assert.DeepEqual(t, surely(base64.StdEncoding.DecodeString(d.Body)), m.Body)
	assert.Equal(t, string(d.Decoded), `{"id":9007199254740993}`)
	assert.Equal(t, asJSON(v.Document(cutTo(4, typed("text/plain", "", "café au lait")), noon)),
		`{"position":17,"exchange":"shop","routing_key":"billing.charge","size":13,"age":null,"origin":null,"reason":null,`+
			`"exception":null,"deaths":[],"properties":{"content_type":"text/plain"},"headers":{},"body":"caf",`+
			`"encoding":"text","truncated":true,"format":"text","note":"Only the start of its body was read."}`)
	assert.Equal(t, v.Document(typed("application/json", "", `{"a":1,}`), noon).Note,
		"It is not valid JSON, from byte 8 on.")

	endsLikeASecret := surely(base64.StdEncoding.DecodeString("AA/sig=="))
	assert.Check(t, is.Contains(asJSON(v.Document(typed("", "", string(endsLikeASecret)), noon)), `"AA/sig=="`))
}

func TestACeleryTaskIsShownAsItsCall(t *testing.T) {
	protocol2 := func(contentType, body string) *Message {
		m := typed(contentType, "", body)
		m.Headers = amqp.Table{"task": "mail.send", "id": "1", "argsrepr": "(2, 'a')", "kwargsrepr": "{'to': 'b'}"}
		return m
	}
	const call = `mail.send(2, "a", to="b")`
	v := NewViewer(config.Access{})
	for _, m := range []*Message{
		protocol2("application/json", `[[2, "a"], {"to": "b"}, {"chain": null}]`),
		protocol2("application/x-msgpack", packed([]any{[]any{2, "a"}, map[string]any{"to": "b"}, nil})),
		typed("application/json", "", `{"task": "mail.send", "id": "1", "args": [2, "a"], "kwargs": {"to": "b"}}`),
	} {
		assert.Check(t, is.Equal(v.Summary(m).Body, call))
		assert.Check(t, is.Contains(written(v.Details(m, noon)), call))
		assert.Check(t, is.Equal(asJSON(v.Document(m, noon).Task),
			`{"name":"mail.send","id":"1","args":[2,"a"],"kwargs":{"to":"b"}}`))
	}
	assert.Equal(t, v.Summary(protocol2("application/x-python-serialize", "\x80\x02")).Body,
		"mail.send (2, 'a') {'to': 'b'}")
}

func TestOnlyWholePlainTextCanBeEdited(t *testing.T) {
	v := NewViewer(config.Access{})
	body, extension, err := v.Editable(typed("application/json", "", `{"password": "x",`))
	assert.Check(t, body == `{"password": "x",` && extension == ".json" && err == nil)
	for _, m := range []*Message{
		cutTo(3, typed("", "", "hello")), typed("", "", compressed("gzip", order)), typed("text/plain", "latin1", "caf\xe9"),
		typed("application/msgpack", "", "\x01"), typed("text/plain", "", "\xff"), typed("", "", "\x00"),
	} {
		_, _, err := v.Editable(m)
		assert.Check(t, err != nil, "%q", m.Body)
	}
}

// showAll shows a message in every way, and checks what must hold of any.
func showAll(t *testing.T, v *Viewer, m *Message) (all string) {
	t.Helper()
	screen := written(v.Details(m, noon)) + v.Line(m, noon).String() + "\n"
	assert.Check(t, text.SafeLines(screen) == screen, "a terminal would obey some of this")
	assert.Check(t, len(screen) < 1<<20 && strings.Count(screen, "\n") < 4000, "%d bytes are drawn", len(screen))
	document, err := json.Marshal(v.Document(m, noon))
	assert.NilError(t, err)
	all = screen + string(document) + asJSON(v.Summary(m))
	for _, field := range []string{"", "exception", "exception_message", "headers", "properties", "body", "json"} {
		groups, _ := v.Group([]*Message{m}, field, noon)
		for _, g := range groups {
			all += asJSON(g) + strings.Join(g.Cells, "")
		}
	}
	body, _, _ := v.Editable(m)
	return all + body
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func hostile() []*Message {
	const escapes = "\x1b]0;title\a\x1b[2J\u202egnp.exe\x9b\r\u0085\xff"
	var deep any = escapes
	for range 15_000 {
		deep = amqp.Table{"a": deep}
	}
	many := amqp.Table{}
	for i := range 300 {
		many[fmt.Sprint(escapes, i)] = strings.Repeat("x\n", 200)
	}
	key := typed(escapes, escapes, "")
	key.From = amqp.Route{Exchange: escapes, Key: escapes}
	return []*Message{
		key, typed("text/plain", "", escapes), typed("", "", escapes),
		typed("application/json", "", `{"\u001b[2J\u202e":"`+"\u202e\xff\u009b"+`"}`),
		typed("application/json", "", strings.Repeat("[", 50_000)),
		typed("application/json", "", strings.Repeat("[", 9000)+strings.Repeat("]", 9000)),
		typed("application/json", "", strings.Repeat("[", 99)+strings.Repeat("0,", 20_000)+"0"+strings.Repeat("]", 99)),
		typed("text/plain", "", strings.Repeat(",a://", 10_000)+strings.Repeat(`"token":[{`, 1000)),
		typed("application/msgpack", "", strings.Repeat("\x91", 50_000)),
		typed("application/msgpack", "", "\xdd\xff\xff\xff\xff"), typed("application/msgpack", "", "\xdf\xff\xff\xff\xff"),
		typed("application/msgpack", "", "\xdb\xff\xff\xff\xff"),
		typed("application/msgpack", "", "\xc9\x7f\xff\xff\xff\xff"),
		typed("", "zstd", "\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00a"), // asks for a window of 1 GiB
		typed("", "lzma", "\x5d\x00\x00\x00\x70\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00"),
		typed("", "snappy", "\xff\xff\xff\xff\x07"),
		headed(many), headed(amqp.Table{"deep": deep, "bytes": []byte(escapes)}),
		headed(amqp.Table{"x-death": []any{death(escapes, escapes, -1, time.Unix(1<<60, 0)), 5}, "task": escapes, "id": 1}),
		headed(amqp.Table{"MT-Reason": "fault", "MT-Fault-Message": escapes, symfonyError: `[{"a":`}),
	}
}

func TestHostileMessagesHarmNeitherTheTerminalNorMemory(t *testing.T) {
	most := uint64(48 << 20)
	build, _ := debug.ReadBuildInfo()
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		most *= 8 // the detector makes pools drop what they are given
	}
	for i, m := range hostile() {
		for _, access := range []config.Access{{}, {Mask: []string{"card"}}} {
			used := allocated(func() { showAll(t, NewViewer(access), m) })
			assert.Check(t, used < most, "message %d took %d MiB", i, used>>20)
		}
	}
}

func TestLargeBodiesCostLittleToDrawAndNothingToDrawAgain(t *testing.T) {
	bomb := strings.Repeat(compressed("gzip", strings.Repeat("0", 1<<20)), 1024)
	large := `{"n":1,"rest":[` + strings.Repeat("0,", 8<<20) + `0]}`
	for _, m := range []*Message{typed("", "gzip", bomb), typed("application/json", "", large), typed("", "", large[1:])} {
		v := NewViewer(config.Access{})
		draw := func() {
			assert.Check(t, is.Contains(written(v.Details(m, noon)), "too long to show"))
			v.Line(m, noon)
		}
		first := allocated(draw)
		again := allocated(draw)
		assert.Check(t, first < 8<<20 && again < 128<<10, "%d bytes, then %d", first, again)
	}
	assert.Check(t, is.Contains(NewViewer(config.Access{}).Document(typed("", "gzip", bomb), noon).Note, "too large"))
	assert.Equal(t, verdict(t, `not (body contains "1")`, typed("", "gzip", bomb)), errTooLarge.Error())
	assert.Equal(t, verdict(t, `json.n == 1`, typed("", "", large)), "true")
	assert.Equal(t, verdict(t, `len(json.rest) > 0`, typed("", "", large)), errTooManyValues.Error())
}

func FuzzDecode(f *testing.F) {
	for method := range compressors {
		f.Add("", method, []byte(compressed(method, order)), "", false)
	}
	f.Add("application/msgpack", "", []byte(packed(map[string]any{"card": []any{1, "a", noon, 1.5}})), "", true)
	f.Add("application/json", "utf-16", []byte(`[[1],{"a":"{\"card\":1}"},{"b":[true,-1e3]}]`), `[{"card":"x"}]`, false)
	f.Fuzz(func(t *testing.T, contentType, encoding string, body []byte, header string, cut bool) {
		m := typed(contentType, encoding, string(body))
		if cut {
			m.Length++
		}
		if header != "" {
			m.Headers = amqp.Table{"task": header, "id": "1", symfonyError: header}
		}
		for _, access := range []config.Access{{}, {Mask: []string{"card"}}} {
			v := NewViewer(access)
			screen := written(v.Details(m, noon)) + v.Line(m, noon).String()
			assert.Equal(t, text.SafeLines(screen), screen)
			_, err := json.Marshal(v.Document(m, noon))
			assert.NilError(t, err)
			if b := v.rules.body(m, 1<<20); b.structured() && b.partial == nil && b.withheld == nil {
				assert.Assert(t, json.Valid([]byte(b.content)), b.content)
				_, _ = rawJSON(b.content).build()
			}
		}
	})
}
