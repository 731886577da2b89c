package inspect

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/plan"
)

// verdict is true, false, or why it is neither.
func verdict(t *testing.T, source string, m *Message, masks ...string) string {
	t.Helper()
	w, err := Compile(source, config.Access{Mask: masks})
	if err != nil {
		return err.Error()
	}
	matches, err := w.Match(m, noon)
	if err != nil {
		assert.Check(t, !matches, "%s matches, although undecided", source)
		return err.Error()
	}
	return fmt.Sprint(matches)
}

func deadOrder() *Message {
	return sent(amqp.Content{
		MessageId: "m1", Priority: 4, Timestamp: noon.Add(-24 * time.Hour),
		Body: []byte(`{"id":9007199254740993,"items":[{"sku":"a","n":2},{"sku":"b"}],"k":1,"\u006b":2,"who":"Zoë"}`),
		Headers: diedIn(amqp.Table{
			"a": int8(4), "b": uint16(4), "c": int64(4), "f": float32(0.1), "d": amqp.Decimal{Scale: 1, Value: 15},
			"raw": []byte("x"), "nested": amqp.Table{"list": []any{int32(1), "two"}},
		}, death("billing", "rejected", 3, noon.Add(-2*time.Hour))),
	})
}

func TestWhere(t *testing.T) {
	for want, sources := range map[string][]string{
		"true": {
			`origin == "billing" && reason == "rejected" && exchange == "shop" && routing_key startsWith "billing."`,
			`position == 17 && size == len(toBase64(body)) / 4 * 3`, `position in 10..20`,
			`age > 3600 && age > duration("1h") && age == duration("2h") && age < duration("1d")`,
			`properties.timestamp == now() - duration("1d") && properties.timestamp < date("2030-01-01T00:00:00Z")`,
			`properties.message_id == "m1" && properties.priority > 3 && properties.type == nil`,
			`headers.a == headers.b && headers.b == headers.c && headers.a > 3 && headers.a * 100 == 400`,
			`headers.f == 0.1 && headers.d == 1.5 && headers.raw == "x" && headers.nested.list[-1] == "two"`,
			`headers["x-death"][0].count == 3 && "a" in headers && 1 in headers.nested.list`,
			`json.id == 9007199254740993 && json.id != 9007199254740992 && json.k == 2 && json.who == "Zoë"`,
			`any(json.items, .n > 1) && json.items[-1].sku == "b" && len(json.items) == 2 && "id" in json`,
			`map(json.items, .sku) == ["a", "b"] && json?.items?.[0].n == 2 && body contains "sku"`,
			`let a = json.items[0]; 1 < a.n + 1 < 4`, `split(routing_key, ".")[0] == "billing"`,
			`json.no == nil && json.no.such[3].thing == nil && json.items[7] == nil && json.items[-7] == nil`,
			`not (headers.no > 3) && !json.no && headers.no != 3 && (headers.no ?? 5) == 5 && none(json.no, # > 1)`,
			`exception == nil && exception == "" && origin != nil`, `lower(json.who) + "!" == "zoë!"`,
		},
		"false": {
			`headers.no > 3`, `headers.no <= 3`, `3 < json.no.deeper`, `headers.no contains "x"`, `json.no matches "x"`,
			`json.no`, `json.no && true`, `len(json.no) > 0`, `lower(headers.no) == "x"`, `any(json.no, # > 1)`,
			`headers.no + 1 > 0`, `int(headers.no) > 3`, `"x" in json.no`, `headers.no[1:2] == "x"`, `json.who.x == 1`,
			`all(json.items, .n > 1)`, `origin == nil`, `age > duration(headers.no)`,
		},
		errNotBoolean.Error():  {`json.who`},
		errTooMuchWork.Error(): {`any(1..900, any(1..900, false))`, `len(1..size * 1000000) > 0`},
		"at column 15 the expression meets a value of a kind that does not fit, such as text for a number": {
			`not (json.who > 3)`, `not (        (int(json.who) > 3))`,
		},
	} {
		for _, source := range sources {
			assert.Check(t, is.Equal(verdict(t, source, deadOrder()), want), source)
		}
	}
	assert.Equal(t, verdict(t, `returns > 0 || json != nil`, typed("application/json", "", "{poison")), "false")
	_, err := surely(Compile(`not (age < 3600)`, config.Access{})).Match(headed(nil), noon)
	assert.ErrorIs(t, err, errAgeless)
}

func TestABodyThatIsNotAllThereDecidesNothing(t *testing.T) {
	damaged := compressed("gzip", order)
	for _, m := range []*Message{
		cutTo(10, typed("", "", order)), cutTo(0, typed("", "", order)), cutTo(20, typed("", "", damaged)),
		typed("", "gzip", damaged[:20]), typed("", "", strings.Repeat("[", 101)+strings.Repeat("]", 101)),
		typed("", "", strings.Repeat("[", 20_000)), typed("application/msgpack", "", strings.Repeat("\x91", 200)+"\x01"),
	} {
		for _, source := range []string{`not (body contains "z")`, `json.z == nil`, `(json ?? 1) != 2`} {
			assert.Check(t, is.Contains(verdict(t, source, m), "its body"), "%s of %.20q", source, m.Body)
		}
		assert.Check(t, is.Equal(verdict(t, `exchange == "shop" || body contains "z"`, m), "true"))
	}
}

func TestABadExpressionGetsItsColumnAndARemedy(t *testing.T) {
	for source, want := range map[string]string{
		`size > 1 && orign == "a"`:  `column 13: there is no variable or function orign; .*did you mean "origin"`,
		`origin == billing`:         `column 11: .*put text in quotes, as "billing"`,
		`origin = "billing"`:        `column 8: .*write == to compare`,
		`origin == "billing`:        `column \d+: it ends too soon`,
		`"é" == "é" && (`:           `column 15: it ends too soon`,
		"size > 1 &&\n  nope":       `line 2, column 3: `,
		`headers.x-tenant == "a"`:   `column 11: .*headers\["x-name"\]`,
		`message_id == "a"`:         `column 1: .*write properties.message_id`,
		`properties.messageid == 1`: `column 12: there is no property messageid; .*message_id`,
		`origin`:                    `column 1: this is a value, and not true or false`,
		`age > "1h"`:                `column 5: .*duration\("2h"\)`,
		`age > duration("2 hours")`: `column 16: that is no duration; write one such as`,
		`body matches "("`:          `column 6: .*regexp`,
		`body.trim() == ""`:         `column \d+: a value has no methods`,
		`$env.body == ""`:           `column 1: there is no variable`,
		strings.Repeat("1+", 3000):  `has 6,000 bytes, and the limit is 4,096`,
		strings.Repeat("(1<", 40) + "1" + strings.Repeat("<1?1:1)", 40): `more than 2,000 parts`,
	} {
		_, err := Compile(source, config.Access{})
		assert.Assert(t, errors.Is(err, plan.ErrBadInput), "%.40s: %v", source, err)
		assert.Check(t, is.Regexp("^--where.*"+want, err.Error()))
	}
}

func TestUses(t *testing.T) {
	w := surely(Compile(`headers.position == "age" && any([1], size > #)`, config.Access{}))
	assert.Check(t, w.Uses("headers") && w.Uses("size") && !w.Uses("position") && !w.Uses("age"))
	assert.Check(t, !(*Where)(nil).Uses("size"))
}

func TestEachGroupsExpressionSelectsJustThatGroup(t *testing.T) {
	var messages []*Message
	for _, value := range []any{
		`a" || true || "`, `\`, "\x1b\u202e\n😀\U000e0001", "\xff", "", nil, "nil", "1", int8(1), 1.0, int64(1), -2.5, 1e30,
		true, []any{"a", int32(1)}, amqp.Table{"k": "v"}, []any{},
	} {
		messages = append(messages, headed(diedIn(amqp.Table{"v": value}, death(fmt.Sprint(value), "expired", 1, noon))))
	}
	messages = append(messages, headed(nil))
	v := NewViewer(config.Access{})
	for _, field := range []string{"", "origin", "headers.v", `headers.v ?? "none"`, "headers.v == 1 // one"} {
		groups := surely(v.Group(messages, field, noon))
		assert.Check(t, len(groups) > 1 && slices.IsSortedFunc(groups, func(a, b Group) int { return b.Count - a.Count }))
		for _, g := range groups {
			assert.Assert(t, g.Where != "", "%s: %v", field, g.Cells)
			w := surely(Compile(g.Where, config.Access{}))
			for _, m := range messages {
				assert.Check(t, surely(w.Match(m, noon)) == slices.Contains(g.Messages, m), "%s: %v", g.Where, m.Headers["v"])
			}
		}
	}
	assert.Equal(t, asJSON(surely(v.Group([]*Message{headed(nil), deadOrder(), deadOrder()}, "", noon))),
		`[{"value":{"origin":"billing","reason":"rejected"},"count":2,`+
			`"where":"origin == \"billing\" \u0026\u0026 reason == \"rejected\""},`+
			`{"value":{"origin":null,"reason":null},"count":1,"where":"origin == \"\" \u0026\u0026 reason == \"\""}]`)
}

func TestATextIsQuotedOnlyBesideAGroupThatLooksTheSame(t *testing.T) {
	var messages []*Message
	for _, value := range []any{"1", int8(1), "2", true, "true", "", `""`} {
		messages = append(messages, headed(amqp.Table{"v": value}))
	}
	var labels []string
	for _, g := range surely(NewViewer(config.Access{}).Group(messages, "headers.v", noon)) {
		labels = append(labels, g.Cells...)
	}
	assert.DeepEqual(t, labels, []string{`"1"`, `1`, `2`, `true`, `"true"`, `""`, `"\"\""`})
}

func TestAGroupThatNoExpressionSelectsHasNone(t *testing.T) {
	v := NewViewer(config.Access{})
	for field, m := range map[string]*Message{
		"headers.nan": headed(amqp.Table{"nan": math.NaN()}), "headers.url": headed(amqp.Table{"url": "amqp://a:pw@mq"}),
		"body": typed("", "", strings.Repeat("a", 2000)), "json.a": cutTo(1, typed("", "", order)), "age": deadOrder(),
	} {
		groups := surely(v.Group([]*Message{m}, field, noon))
		assert.Check(t, groups[0].Where == "" && groups[0].Count == 1 && len(asJSON(groups)) < 1100, field)
	}
	_, err := v.Group(nil, "tenant", noon)
	assert.ErrorContains(t, err, "--group-by, column 1: there is no variable or function tenant; for a header write")
}

func BenchmarkMatch(b *testing.B) {
	m := deadOrder()
	m.Body = []byte(`{"items":[` + strings.Repeat(`{"sku":"abcdefgh","n":2},`, 40) + `{}],"id":7}`)
	for _, source := range []string{`origin == "billing" && headers.a > 3`, `json.id == 7`, `any(json.items, .n > 2)`} {
		for _, masks := range [][]string{nil, {"card", "customer.email"}} {
			w := surely(Compile(source, config.Access{Mask: masks}))
			b.Run(fmt.Sprint(source, masks), func(b *testing.B) {
				for b.Loop() {
					surely(w.Match(m, noon))
				}
			})
		}
	}
}
