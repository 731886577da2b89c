package logs

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// line is one line of a log, without its secrets. One that has no time and level of its own has those before it.
type line struct {
	Time    cluster.Opt[time.Time] `json:"time"`
	Level   string                 `json:"level"`
	Process string                 `json:"process,omitempty"`
	Message string                 `json:"message"`

	// number counts the lines that were read, and search is the line in lower case.
	number int
	search string
}

// levels are the broker's, the mildest first.
var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// atLeast keeps a line of a level that warren does not know.
func (l line) atLeast(level string) bool {
	return !slices.Contains(levels[:max(slices.Index(levels, level), 0)], l.Level)
}

func (l line) tone() text.Tone {
	switch {
	case !slices.Contains(levels, l.Level) || !l.atLeast("warning"):
		return text.Dim
	case l.atLeast("error"):
		return text.Bad
	}
	return text.Warn
}

// clock is the time as the node wrote it.
func (l line) clock(layout string) text.Line {
	return text.Dim.If(l.Time.Known, l.Time.Value.Format(layout))
}

func (l line) text() text.Line {
	return text.JoinWith(" ", l.clock("2006-01-02 15:04:05.000Z07:00"), l.tone().If(l.Level != "", "["+l.Level+"]"),
		text.Dim.Text(l.Process), text.Plain(l.Message))
}

var (
	plainLine = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[ T][\d:.]+\S*) \[(\w+) ?\] (?:(<[\d.]+>) ?)?`)
	// shortLevels are those of the level formats lc3 and lc4.
	shortLevels = map[string]string{
		"dbg": "debug", "dbug": "debug", "inf": "info", "ntc": "notice", "noti": "notice", "wrn": "warning",
		"warn": "warning",
		"err":  "error", "erro": "error", "crt": "critical", "crit": "critical", "alt": "alert", "alrt": "alert",
		"emg": "emergency", "emgc": "emergency",
	}
)

// parser reads the broker's plain and JSON formats.
type parser struct {
	last line
	// secretNext is set when a line ended with a secret's name.
	secretNext bool
}

func (p *parser) parse(raw string) line {
	l := line{Time: p.last.Time, Level: p.last.Level, Message: raw, number: p.last.number + 1}
	var fields struct{ Time, Level, Pid, Msg string }
	if found := plainLine.FindStringSubmatch(raw); found != nil {
		fields.Time, fields.Level, l.Process, l.Message = found[1], found[2], found[3], raw[len(found[0]):]
	} else if raw[0] == '{' && json.Unmarshal([]byte(raw), &fields) == nil && fields.Level != "" {
		l.Process, l.Message = fields.Pid, fields.Msg
	}
	if fields.Level != "" {
		at, err := time.Parse(time.RFC3339Nano, strings.Replace(fields.Time, " ", "T", 1))
		l.Time, l.Level = cluster.Opt[time.Time]{Value: at, Known: err == nil}, strings.ToLower(fields.Level)
		if long, short := shortLevels[l.Level]; short {
			l.Level = long
		}
	}
	l.Message = p.redact(l.Message)
	l.search = strings.ToLower(l.Level + " " + l.Process + " " + l.Message)
	p.last = l
	return l
}

const erlangValue = `<<"(?:\\.|[^"\\])*(?:"[^>]*>>)?|<<[\d,. ]*(?:>>)?|"(?:\\.|[^"\\])*"?|'[^']*'?|\[[\d,]+\]?`

var (
	// Crash reports print Erlang terms: {password,<<"x">>}, password => "x", or a user's record with its hash.
	erlangName   = regexp.MustCompile(`([A-Za-z][\w.-]*)(?:">>|')?\s*(?:,|=>|:=)\s*(?:longstr,\s*)?`)
	leadingValue = regexp.MustCompile(`^(\s*)(?:` + erlangValue + `)`)
	secretRecord = regexp.MustCompile(`(\{(?:internal_user|amqp_params_network|amqp_params_direct),\s*<<[^>]*>>,\s*|` +
		`\{plaintext,\s*|'connection\.start_ok',.*<<"(?:AMQ)?PLAIN">>,\s*)(?:` + erlangValue + `)`)
	cookieHash = regexp.MustCompile(`(cookie hash\s*: )\S+`)
	// mayHoldSecret spares most lines the rest.
	mayHoldSecret = []string{"pass", "pwd", "secret", "token", "cred", "auth", "key", "jwt", "cookie", "sig",
		"<<", "bearer"}
)

func (p *parser) redact(message string) string {
	hide := func(s string) string { return leadingValue.ReplaceAllString(s, "${1}"+text.Hidden) }
	if p.secretNext {
		message, p.secretNext = hide(message), false
	}
	lower := strings.ToLower(message)
	if !slices.ContainsFunc(mayHoldSecret, func(sign string) bool { return strings.Contains(lower, sign) }) {
		return text.Redact(message)
	}
	rest := cookieHash.ReplaceAllString(secretRecord.ReplaceAllString(message, "${1}"+text.Hidden), "${1}"+text.Hidden)
	var done strings.Builder
	for at := erlangName.FindStringSubmatchIndex(rest); at != nil; at = erlangName.FindStringSubmatchIndex(rest) {
		name := rest[at[2]:at[3]]
		done.WriteString(rest[:at[1]])
		if rest = rest[at[1]:]; text.SecretName(name) {
			rest, p.secretNext = hide(rest), rest == ""
		}
	}
	return text.Redact(done.String() + rest)
}
