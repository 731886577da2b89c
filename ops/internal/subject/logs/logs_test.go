package logs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/slice"
)

func messages(lines []line) []string {
	return slice.Map(lines, func(l line) string { return l.Message })
}

func TestLinesAreWholeAcrossPiecesAndRotations(t *testing.T) {
	var log tail
	long := "url amqp://app:" + strings.Repeat("s", 3*maxLine)
	for i, step := range []struct {
		inode, start uint64
		data         string
		want         []string
	}{
		{1, 100, "f a line\none\ntw", []string{"one"}},
		{1, 115, "", nil},
		{1, 115, "o\r\n\nlost", []string{"two"}},
		{2, 0, "new\n" + long, []string{"new"}},
		{2, uint64(4 + len(long)), "@host\nend\n", []string{"url …", "end"}},
	} {
		got := messages(log.lines(piece{File: "f", Inode: step.inode, Start: step.start, Data: []byte(step.data)}))
		if !slices.Equal(got, step.want) || len(log.line) > maxLine+1 {
			t.Errorf("piece %d gives %q, want %q", i, got, step.want)
		}
	}
}

func TestBothFormatsAreRead(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
	for _, raw := range []string{
		"2030-01-02 04:04:05.000006+01:00 [warning] <0.9.0> closing",
		"2030-01-02T03:04:05.000006Z [WARN] <0.9.0> closing",
		`{"time":"2030-01-02 03:04:05.000006+00:00","level":"warning","msg":"closing","pid":"<0.9.0>"}`,
	} {
		var p parser
		first, next := p.parse(raw), p.parse("  \x1b[2Jand more")
		if !first.Time.Value.Equal(at) || first.Process != "<0.9.0>" || first.Message != "closing" ||
			!next.atLeast("warning") || next.atLeast("error") || strings.Contains(next.text().String(), "\x1b") {
			t.Errorf("%s gives %+v and %+v", raw, first, next)
		}
	}
}

func TestSecretsAreHidden(t *testing.T) {
	for _, raw := range []string{
		`Shovel failed to connect (URI: amqp://app:hunter2@mq): refused`,
		`[{username,<<"app">>},{password,<<"hunter2">>}]`,
		`#{password => "hunter2",user => "app"}`,
		`#{<<"api_key">> => <<"hunter2">>}`,
		`{<<"x-auth-token">>,longstr,<<"hunter2">>}`,
		"{password,\n      <<\"hunter2\">>}",
		`{amqp_params_network,<<"app">>,<<"hunter2">>,<<"/">>`,
		`{amqp_params_network,<<"app">>,{plaintext,<<"hunter2">>},<<"/">>`,
		`{internal_user,<<"app">>,<<222,222,9>>,[]}`,
		`{password_hash,<<222,222,9>>}`,
		`{'connection.start_ok',[],<<"PLAIN">>,<<0,97,0,222,222>>,<<"en_US">>}`,
		` cookie hash    : hunter2==`,
		`{password,<<"hunter2`,
	} {
		var p parser
		got := strings.Join(messages(slice.Map(strings.Split(raw, "\n"), p.parse)), "\n")
		if strings.Contains(got, "hunter2") || strings.Contains(got, "222") || !strings.Contains(got, "***") {
			t.Errorf("%s gives %s", raw, got)
		}
	}
	for _, raw := range []string{
		"PLAIN login refused: user 'app' - invalid credentials", "Successfully changed password for user 'app'",
		`{routing_key,<<"orders">>},{user,<<"app">>}`,
	} {
		if got := new(parser).parse(raw).Message; got != raw {
			t.Errorf("%s gives %s", raw, got)
		}
	}
}
