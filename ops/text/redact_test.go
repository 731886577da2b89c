package text

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRedactHidesTokensAndNamedSecrets(t *testing.T) {
	for raw, want := range map[string]string{
		"worker api_key=abc def":                        "worker api_key=*** def",
		"https://h/x?a=1&accessToken=abc&b=2":           "https://h/x?a=1&accessToken=***&b=2",
		`x-token="a \" b", x-priority=3`:                `x-token="***", x-priority=3`,
		`x-app={"auth":{"user":"a"},"n":1}, b=2`:        `x-app={"auth":"***","n":1}, b=2`,
		`{"Password": "a b", "user": "c"}`:              `{"Password": "***", "user": "c"}`,
		`cut {"secret":"a b`:                            `cut {"secret":"***"`,
		`[{<<"token">>,longstr,<<"a b">>}] are invalid`: `[{<<"token">>,longstr,<<"***">>}] are invalid`,
		"Bearer abcdefgh.123 from app":                  "Bearer *** from app",
		"ctag-eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln":      "ctag-***",
		"/api/queues/v/amqp%3A%2F%2Fu%3Apw%40h/x":       "/api/queues/v/amqp%3A%2F%2Fu%3A***%40h/x",
	} {
		if got := Redact(raw); got != want || Redact(got) != got {
			t.Errorf("got %q and then %q, want %q", got, Redact(got), want)
		}
	}
	for _, harmless := range []string{
		`queue "password-reset": it is full`, "shop/refresh-token: stuck",
		"x-dead-letter-routing-key=job, tokenizer=bert, bypass=true",
		"--token-file=/run/t", `kubectl --token="$TOKEN" --password={password} --secret=$(cat f)`,
		"amqps://h?auth_mechanism=external",
	} {
		if got := Redact(harmless); got != harmless {
			t.Errorf("%q became %q", harmless, got)
		}
	}
}

func TestEveryWordForASecretIsKnown(t *testing.T) {
	for name := range strings.FieldsSeq(`password passwd passphrase x-secret authToken credentials Authorization
		authorisation apiKey access_key privatekey signing-key auth db.pass PWD jwt bearer Cookie sig signature`) {
		if !SecretName(name) {
			t.Errorf("%s is taken for no secret", name)
		}
	}
}

func TestRedactJSONHidesValuesOnlyInTables(t *testing.T) {
	for _, c := range []struct{ raw, want string }{
		{
			`{"arguments":{"x-token":"a","pin_secret":-1.5e3,"n":1},"name":"q"}`,
			`{"arguments":{"x-token":"***","pin_secret":"***","n":1},"name":"q"}`,
		},
		{
			`{"arguments":{"app":[{"credentials":{"a":["b",2]},"c":"d"}]},"token":"e"}`,
			`{"arguments":{"app":[{"credentials":{"a":["***","***"]},"c":"d"}]},"token":"e"}`,
		},
		{`{"queues":{"password-reset":"password-reset.v2"}}`, `{"queues":{"password-reset":"password-reset.v2"}}`},
		{
			`{"amqp://a:b@h":"amqp://h?x=1\u0026password=b","n":"x@y"}`,
			`{"amqp://a:***@h":"amqp://h?x=1&password=***","n":"x@y"}`,
		},
		{"{\n  \"definition\": {\n    \"token\": \"a\\\\\"", "{\n  \"definition\": {\n    \"token\": \"***\""},
	} {
		if got := string(RedactJSON([]byte(c.raw))); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzRedactJSONKeepsADocumentValid(f *testing.F) {
	for _, seed := range []string{`token="`, `"token":[`, `\`, `a://b:\"@`, `<<"token">>,<<`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		encoded, _ := json.Marshal(map[string]any{
			s: s, "arguments": map[string]any{s: []any{s, 1}, "x-token": s + "hunter2"},
		})
		if got := RedactJSON(encoded); !json.Valid(got) || !strings.Contains(string(got), `"x-token":"***"`) {
			t.Errorf("%s became %s", encoded, got)
		}
	})
}

func TestBase64IsNotTakenForASecret(t *testing.T) {
	for _, encoded := range []string{"AAa+aSig==", "AAAAAAA/pwd="} {
		if got := Redact(encoded); got != encoded {
			t.Errorf("%s became %s", encoded, got)
		}
	}
}
