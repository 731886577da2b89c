package inspect

import (
	"encoding/base64"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

const (
	private  = "4111"
	withCard = `{"order":7,"Card":"4111"}`
)

// telling are messages whose body has the private value in a field named card, or where no name can be found.
func telling() []*Message {
	task := typed("application/json", "", `[[{"card":4111}],{"card":4111},{}]`)
	task.Headers = amqp.Table{"task": "pay", "id": "1", "argsrepr": "({'card': 4111},)", "kwargsrepr": "{'card': 4111}"}
	pickle := typed("application/x-python-serialize", "", "\x80card4111")
	pickle.Headers = task.Headers
	return []*Message{
		task, pickle, typed("", "", withCard), typed("", "", `[{"a":[{"c\u0061rd":{"number":4111}}]}]`),
		typed("", "", `{"card":4111,"card":1}`), typed("", "", `{"payment.card":4111}`),
		typed("", "", `{"inner":`+quote(`{"again":`+quote(withCard)+`}`)+`}`), typed("", "", `{"inner":"{\"card\":4111"}`),
		typed("", "gzip", compressed("gzip", withCard)), typed("", "", packed(map[string]any{"card": private})),
		typed("application/json", "", withCard+","), typed("application/json", "", private), typed("", "", "card=4111"),
		typed("", "", "\x00card4111"), cutTo(len(withCard)-1, typed("", "", withCard)),
		typed("", "", strings.Repeat("[", 200)+withCard+strings.Repeat("]", 200)),
		headed(amqp.Table{"MT-Reason": "fault", "MT-Fault-Message": "4111 is declined", "MT-Fault-StackTrace": private}),
		headed(amqp.Table{"x-exception-stacktrace": "a.FailedException: payload=4111", "x-exception-message": private}),
		easyNetQError(`{"Queue":"q","Exception":"System.Exception: 4111","Message":"<card>4111</card>"}`),
	}
}

func tells(shown string, m *Message) bool {
	return strings.Contains(shown, private) || strings.Contains(shown, "34 31 31") ||
		len(m.Body) > 0 && strings.Contains(shown, base64.StdEncoding.EncodeToString(m.Body))
}

func TestWhatAContextHidesIsNowhere(t *testing.T) {
	for i, m := range telling() {
		assert.Assert(t, tells(showAll(t, NewViewer(config.Access{}), m), m), "message %d tests nothing", i)
		for _, access := range []config.Access{{HideBodies: true}, {Mask: []string{"card"}}, {Mask: []string{"x", "C*D"}}} {
			shown := showAll(t, NewViewer(access), m)
			assert.Check(t, !tells(shown, m), "message %d with %v: %s", i, access.Mask, shown)
		}
		for _, oracle := range []string{"body", "toJSON(json)", "toJSON(headers)", "exception", "exception_message"} {
			assert.Check(t, verdict(t, oracle+` contains "4111"`, m, "card") != "true", "%s of message %d", oracle, i)
		}
	}
}

func TestMasksHideOnlyWhatTheyName(t *testing.T) {
	m := typed("", "", `{"email": "a", "customer": [{"email": "b", "name": "c"}], "tenant": "d"}`)
	m.CorrelationId, m.Headers = "e", amqp.Table{"tenant": "f", "X-User-Id": int32(1), "ctx": `{"customer":{"email":"g"}}`}
	masks := []string{"customer.email", "headers.tenant", "x-user-*", "properties.correlation_id", "body.email"}
	d := NewViewer(config.Access{Mask: masks}).Document(m, noon)
	assert.Equal(t, d.Body, `{"email": "***", "customer": [{"email": "***", "name": "c"}], "tenant": "d"}`)
	assert.Check(t, d.Masked)
	assert.Equal(t, asJSON([]any{d.Properties, d.Headers}),
		`[{"correlation_id":"***"},{"X-User-Id":"***","ctx":"{\"customer\":{\"email\":\"***\"}}","tenant":"***"}]`)
	assert.Equal(t, verdict(t, `json.tenant == "d" && json.customer[0].name == "c"`, m, masks...), "true")
	for _, blind := range []string{
		`json.email != "a"`, `json.email.domain == nil`, `headers.tenant != "f"`, `headers.tenant.id == nil`,
		`not (body contains "a")`, `none(json.customer, .email == "b")`, `properties.correlation_id != "e"`,
	} {
		_, err := surely(Compile(blind, config.Access{Mask: masks})).Match(m, noon)
		assert.Check(t, is.ErrorIs(err, errMasked), blind)
	}
	assert.Equal(t, m.Headers["tenant"], "f", "the message itself must stay whole")

	_, _, err := NewViewer(config.Access{Mask: masks}).Editable(typed("", "", order))
	assert.NilError(t, err, "nothing of it is masked")
	onlyHeaders := NewViewer(config.Access{Mask: []string{"headers.tenant"}})
	assert.Equal(t, onlyHeaders.Document(typed("", "", "hello"), noon).Body, "hello")

	task := typed("", "", `[["4111"],{"n":1},{}]`)
	task.Headers = amqp.Table{"task": "pay", "id": "1"}
	assert.Equal(t, NewViewer(config.Access{Mask: []string{"args"}}).Summary(task).Body, `pay("***", n=1)`)
}

func TestHiddenBodiesCannotBeAskedAbout(t *testing.T) {
	hiding := config.Access{HideBodies: true}
	for _, source := range []string{`size > 1 && body contains "4"`, `size > 1 && json.card > 4`} {
		_, err := Compile(source, hiding)
		assert.Check(t, is.ErrorContains(err, "column 13: this context hides bodies"))
	}
	_, err := NewViewer(hiding).Group(nil, "json.card", noon)
	assert.ErrorContains(t, err, "this context hides bodies")
}

func TestSecretsAreNotShownButCanBeAskedAbout(t *testing.T) {
	m := typed("", "", `{"user":{"password":"4111"},"apiKey":["4111"],"uri":"amqp://a:4111@mq"}`)
	m.Headers = amqp.Table{"Authorization": private, "nested": amqp.Table{"token": private}}
	v := NewViewer(config.Access{})
	shown := written(v.Details(m, noon)) + v.Line(m, noon).String() + asJSON(v.Document(m, noon)) +
		asJSON(surely(v.Group([]*Message{m}, "[headers, json]", noon)))
	assert.Check(t, !strings.Contains(shown, private), shown)
	assert.Check(t, v.Document(m, noon).Masked)
	_, err := v.Group(nil, "json.user.password", noon)
	assert.ErrorContains(t, err, "password is a secret")
	assert.Equal(t, verdict(t, `json.user.password == "4111"`, m), "true")
}
