package text

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
)

const Hidden = "***"

var (
	wordStart  = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	secretWord = regexp.MustCompile(`(passw(or)?d|passphrase|secret|token|credential|authori[sz]ation|` +
		`(api|access|private|signing)[^a-z]?key)s?([^a-z]|$)|(^|[^a-z])(auth|pass|pwd|jwt|bearer|cookie|sig|signature)$`)
	// secretStems has a part of each secretWord, to spare most names the expressions.
	secretStems = []string{"pass", "secret", "token", "credential", "auth", "key", "pwd", "jwt", "bearer", "cookie", "sig"}
	aboutSecret = regexp.MustCompile(`[^a-z](file|env|command|path|url|ttl|type)$`)
)

// SecretName reports whether a value of that name, such as x-api-key or
// authToken, is a secret. One that only tells of a secret, as token-file does, is not.
func SecretName(name string) bool {
	if !hasSecretStem(name) {
		return false
	}
	name = strings.ToLower(wordStart.ReplaceAllString(name, "$1-$2"))
	return secretWord.MatchString(name) && !aboutSecret.MatchString(name)
}

func hasSecretStem(s string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(secretStems, func(stem string) bool { return strings.Contains(s, stem) })
}

var (
	// The password runs to the last @ of the word, since people type @ and / unescaped.
	urlPassword     = regexp.MustCompile(`([A-Za-z][A-Za-z0-9+.-]*://[^\s:/"]*):(?:\\"|[^\s"])*@`)
	escapedPassword = regexp.MustCompile(`(%(?:25)?3A(?:%(?:25)?2F){2}[^\s/"]*?%(?:25)?3A)[^\s/"]*(%(?:25)?40)`)
	nextURL         = regexp.MustCompile(`[,;|][A-Za-z][A-Za-z0-9+.-]*://`)
	bareToken       = regexp.MustCompile(`\b(Bearer )[\w.~+/=-]{8,}|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*`)

	// A name and what leads to its value: in a query or a flag, in JSON, and in an Erlang term.
	naming    = regexp.MustCompile(`([\w.-]+)=|"([\w.-]+)":(?: ["{\[])?|<<"([\w.-]+)">>,\s*(?:\w+,\s*)?<<`)
	bareValue = regexp.MustCompile(`^(?:'[^']*'|(?:\\.|[^&\s"])*)`)
	// A variable or a runbook's placeholder only says where the secret is.
	reference = regexp.MustCompile(`^"?(\$\(|(\$\{?[A-Z_]+\}?|\{[a-z-]+\})["']?$)`)
)

// Redact hides the secrets in s: passwords in URLs, bearer tokens, and values with a SecretName.
func Redact(s string) string {
	if !hasSign(s) {
		return s
	}
	s = RedactURLs(s)
	if strings.Contains(s, "2F%") {
		s = escapedPassword.ReplaceAllString(s, "${1}"+Hidden+"$2")
	}
	if strings.Contains(s, "Bearer ") || strings.Contains(s, "eyJ") {
		s = bareToken.ReplaceAllString(s, "${1}"+Hidden)
	}
	return redactNamed(s)
}

// signs has a byte of each thing that Redact looks for. Most names and figures have none, and a sort redacts them all.
var signs = [256]bool{':': true, '%': true, 'B': true, 'J': true, '=': true, '"': true}

func hasSign(s string) bool {
	for i := range len(s) {
		if signs[s[i]] {
			return true
		}
	}
	return false
}

func RedactURLs(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	var out strings.Builder
	for s != "" {
		end := len(s)
		if at := nextURL.FindStringIndex(s[1:]); at != nil {
			end = 1 + at[0]
		}
		out.WriteString(query.ReplaceAllStringFunc(urlPassword.ReplaceAllString(s[:end], "$1:"+Hidden+"@"), redactNamed))
		s = s[end:]
	}
	return out.String()
}

var query = regexp.MustCompile(`\?(?:\\.|[^\s"])*`)

func redactNamed(s string) string {
	// The padding of base64 leads to no value, whatever the letters before it spell.
	names := strings.Contains(strings.TrimRight(s, "="), "=") || strings.Contains(s, `":`) || strings.Contains(s, `">>`)
	if !names || !hasSecretStem(s) {
		return s
	}
	var out strings.Builder
	for {
		at := naming.FindStringSubmatchIndex(s)
		if at == nil {
			return out.String() + s
		}
		name, start := string(naming.ExpandString(nil, "$1$2$3", s, at)), at[1]
		if strings.ContainsRune(`"{[`, rune(s[start-1])) {
			start--
		}
		out.WriteString(s[:start])
		if s = s[start:]; !SecretName(name) {
			continue
		}
		// A lone = is the padding of base64.
		if value := leadingValue(s); value != "" && value != "=" && !reference.MatchString(value) {
			if s = s[len(value):]; strings.ContainsRune(`"{[`, rune(value[0])) {
				out.WriteString(`"` + Hidden + `"`)
			} else {
				out.WriteString(Hidden)
			}
		}
	}
}

func leadingValue(s string) string {
	if s == "" || !strings.ContainsRune(`"{[`, rune(s[0])) {
		return bareValue.FindString(s)
	}
	var value json.RawMessage
	err := json.NewDecoder(strings.NewReader(s)).Decode(&value)
	if err == nil {
		return string(value)
	}
	broken, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || s[0] == '"' { // its end is cut off
		return s
	}
	return s[:max(len(bareValue.FindString(s)), int(broken.Offset)-1)]
}

// Error is the one line that may be shown or stored for err.
func Error(err error) string {
	if err == nil {
		return ""
	}
	return Safe(Redact(strings.ReplaceAll(err.Error(), "\n", "; ")))
}
