package definitions

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/ops/cluster"
)

var (
	v313 = cluster.Version{Major: 3, Minor: 13, Patch: 7}
	v42  = cluster.Version{Major: 4, Minor: 2, Patch: 5}
	v43  = cluster.Version{Major: 4, Minor: 3}
)

func TestOnlyWhatChangesIsRewritten(t *testing.T) {
	f := parse(t, sample)
	want := strings.NewReplacer(
		`[["max-length", 9007199254740993], ["ha-mode", "all"]]`, `{"max-length":9007199254740993}`,
		`{"ha-mode": "all", "message-ttl"`, `{ "message-ttl"`,
		`"arguments": []`, `"arguments": {"x-queue-type":"quorum"}`,
	).Replace(sample)
	if got := string(f.Rewrite(Convert(f.Snapshot, Options{Target: v42}))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// outline words a file's queues and policies, one to a line.
func outline(s *cluster.Snapshot) (lines []string) {
	for _, q := range s.Queues {
		lines = append(lines, fmt.Sprintf("%s: %s", q.Name, q.Arguments.Words()))
	}
	for _, p := range s.Policies {
		lines = append(lines, fmt.Sprintf("%s %s %q %s %d: %s",
			p.Kind(), p.Name, p.Pattern, p.ApplyTo, p.Priority, p.Definition.Words()))
	}
	return lines
}

func TestConvert(t *testing.T) {
	const ha = `{"name": "ha", "pattern": "^q", "priority": 1, "definition": {"ha-mode": "all"}}`
	for name, c := range map[string]struct {
		policies, queues string
		options          Options
		want             []string
		loss             string
	}{
		"only mirrored, eligible queues convert": {
			policies: ha, queues: `{"name": "q"}, {"name": "q2", "auto_delete": true}, {"name": "other"}`,
			want: []string{"other: nothing", "q: x-queue-type=quorum", "q2: nothing"},
		},
		"all takes the rest": {
			queues: `{"name": "q", "arguments": {"x-max-priority": 5, "x-queue-master-locator": "min-masters", "x-mine": 1}},
				{"name": "t", "durable": false}`,
			options: Options{All: true},
			want:    []string{"q: x-mine=1, x-queue-leader-locator=balanced, x-queue-type=quorum", "t: nothing"},
		},
		"an emptied policy stays when another would win": {
			policies: ha + `, {"name": "ttl", "pattern": "", "definition": {"message-ttl": 5}}`, queues: `{"name": "q"}`,
			want: []string{
				"q: x-queue-type=quorum", `policy ha "^q" all 1: queue-version=2`, `policy ttl "" all 0: message-ttl=5`,
			},
		},
		"a stripped policy does not reach a quorum queue that it passed over": {
			policies: `{"name": "ha", "pattern": "", "definition": {"ha-mode": "all", "message-ttl": 5}}`,
			queues:   `{"name": "q.1", "arguments": {"x-queue-type": "quorum"}}`,
			want: []string{
				"q.1: x-queue-type=quorum", `policy ha "" all 0: message-ttl=5`,
				`policy unset-kept "^(?:q\\.1)$" queues 1: queue-version=2`,
			},
		},
		"a policy for classic queues gets a twin": {
			policies: `{"name": "ha", "pattern": "", "apply-to": "classic_queues",
				"definition": {"ha-mode": "all", "expires": 5}}`, queues: `{"name": "q"}`,
			want: []string{
				"q: x-queue-type=quorum", `policy ha "" classic_queues 0: expires=5`,
				`policy ha-quorum "" quorum_queues 0: expires=5`,
			},
		},
		"the overflow argument goes on winning": {
			policies: `{"name": "ha", "pattern": "",
				"definition": {"ha-mode": "all", "max-length": 5, "overflow": "drop-head"}}`,
			queues: `{"name": "q", "arguments": {"x-overflow": "reject-publish"}}`,
			want: []string{
				"q: x-overflow=reject-publish, x-queue-type=quorum", `policy ha "" all 0: max-length=5, overflow=drop-head`,
				`policy ha-kept "^(?:q)$" queues 1: max-length=5`,
			},
		},
		"reject-publish-dlx cannot be kept": {
			policies: ha,
			queues: `{"name": "q", "arguments": {"x-max-length": 1, "x-overflow": "reject-publish-dlx",
				"x-dead-letter-exchange": "d"}}`,
			want: []string{"q: x-dead-letter-exchange=d, x-max-length=1, x-overflow=reject-publish, x-queue-type=quorum"},
			loss: `overflow "reject-publish-dlx" becomes "reject-publish"`,
		},
		"a tie cannot be known": {
			policies: ha + `, {"name": "a-ttl", "pattern": "", "priority": 1, "definition": {"message-ttl": 5}}`,
			queues:   `{"name": "q"}`,
			want:     []string{"q: x-queue-type=quorum", `policy a-ttl "" all 1: message-ttl=5`}, loss: "tie at priority 1",
		},
		"3.x is never given -1": {
			policies: `{"name": "p", "pattern": "", "definition": {"delivery-limit": -1, "max-length": 1}}`,
			queues:   `{"name": "q", "arguments": {"x-queue-type": "quorum", "x-delivery-limit": -1}}`,
			options:  Options{Target: v313},
			want:     []string{"q: x-queue-type=quorum", `policy p "" all 0: max-length=1`},
		},
		"a type that an old broker left undefined is spelt out": {
			queues: `{"name": "q", "arguments": {"x-queue-type": "undefined"}}`, want: []string{"q: x-queue-type=classic"},
		},
		"4.3 takes less of a classic queue": {
			queues:  `{"name": "q", "arguments": {"x-queue-version": 1, "x-queue-mode": "lazy", "x-max-priority": 2}}`,
			options: Options{Target: v43},
			want:    []string{"q: x-max-priority=2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !c.options.Target.Known() {
				c.options.Target = v42
			}
			f := parse(t, `{"policies": [`+c.policies+`], "queues": [`+c.queues+`]}`)
			conversion := Convert(f.Snapshot, c.options)
			if got := outline(parse(t, string(f.Rewrite(conversion))).Snapshot); !slices.Equal(got, c.want) {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
			if losses := fmt.Sprint(conversion.Losses); (c.loss == "") != (conversion.Losses == nil) ||
				!strings.Contains(losses, c.loss) {
				t.Errorf("losses are %s, want %q", losses, c.loss)
			}
		})
	}
}

func someOf(t *rapid.T, label string, choices []cluster.Table, least int) cluster.Table {
	table := cluster.Table{}
	for _, choice := range rapid.SliceOfN(rapid.SampledFrom(choices), least, 3).Draw(t, label) {
		for key, value := range choice {
			table[key] = value
		}
	}
	return table
}

// randomExport has no ties and no reject-publish-dlx, so nothing in it has to be lost.
func randomExport(t *rapid.T) string {
	type item = map[string]any
	limits := []cluster.Table{
		{"ha-mode": "all"}, {"ha-mode": "all"}, {"message-ttl": 5}, {"max-length": 7}, {"max-length-bytes": 9},
		{"delivery-limit": 3}, {"expires": 50},
	}
	keys := append([]cluster.Table{
		{"queue-mode": "lazy"}, {"overflow": "reject-publish"}, {"dead-letter-exchange": "d"},
		{"queue-leader-locator": "balanced"}, {"max-age": "1D"},
		{"alternate-exchange": "e"}, {"ha-sync-batch-size": 5}, {"federation-upstream": "u"},
	}, limits...)
	var policies, parameters, queues []item
	for i := range rapid.IntRange(0, 6).Draw(t, "policies") {
		p := item{
			"name": fmt.Sprint("p", i), "priority": i,
			"pattern":  rapid.SampledFrom([]string{"", "^a", "b$", "^(?!a)"}).Draw(t, "pattern"),
			"apply-to": rapid.SampledFrom([]string{"all", "queues", "classic_queues", "quorum_queues"}).Draw(t, "apply-to"),
		}
		if p["apply-to"] != "all" && rapid.IntRange(0, 3).Draw(t, "operator") == 0 {
			p["definition"] = someOf(t, "definition", limits, 1)
			parameters = append(parameters, item{"component": "operator_policy", "name": p["name"], "value": p})
		} else {
			p["definition"] = someOf(t, "definition", keys, 1)
			policies = append(policies, p)
		}
	}
	for _, name := range []string{"a", "ab", "b", "c"} {
		arguments := someOf(t, "arguments", []cluster.Table{
			{"x-max-length": 8}, {"x-overflow": "drop-head"}, {"x-expires": 40}, {"x-queue-type": "quorum"},
			{"x-queue-type": "stream"},
		}, 0)
		queues = append(queues, item{
			"name": name, "arguments": arguments, "auto_delete": !arguments.Has("x-queue-type") && name == "c",
		})
	}
	text, _ := json.Marshal(item{
		"rabbit_version": rapid.SampledFrom([]string{"3.13.7", "3.8.9"}).Draw(t, "version"), "policies": policies,
		"parameters": parameters, "queues": queues, "exchanges": []item{{"name": "ab"}},
	})
	return string(text)
}

func TestSettingsSurviveAndASecondConversionChangesNothing(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		read := func(text string) *File {
			f, err := Parse([]byte(text), "f")
			if err != nil {
				rt.Fatalf("%v in %s", err, text)
			}
			return f
		}
		old, options := read(randomExport(rt)), Options{Target: v42, All: rapid.Bool().Draw(rt, "all")}
		c := Convert(old.Snapshot, options)
		converted := read(string(old.Rewrite(c)))
		fail := func(format string, args ...any) {
			rt.Fatalf("%s\nfrom %q\nto   %q", fmt.Sprintf(format, args...), outline(old.Snapshot), outline(converted.Snapshot))
		}
		before, after := old.Snapshot.CompilePolicies(), cluster.CompilePolicies(converted.Snapshot.Policies, v42)
		for i := range old.Snapshot.Queues {
			was, now := &old.Snapshot.Queues[i], &converted.Snapshot.Queues[i]
			want := cluster.SettingsOf(was.Type, was.Arguments, before.ForQueue(was.QueueID, was.Type).Definition, v42)
			told := slices.ContainsFunc(c.Notes, func(n Change) bool {
				return n.Name == was.Name && strings.Contains(n.Text, "compared with that version")
			})
			if differences := want.Differences(after.Settings(now)); differences != nil && !told ||
				!after.ForQueue(now.QueueID, now.Type).Certain() {
				fail("%s: %q", was.Name, differences)
			}
			if before.Mirrors(was) && !was.AutoDelete && now.Type != cluster.Quorum {
				fail("%s was not converted", was.Name)
			}
		}
		if a, b := before.ForExchange("/", "ab").Definition,
			after.ForExchange("/", "ab").Definition; a["alternate-exchange"] != b["alternate-exchange"] {
			fail("the exchange went from %v to %v", a, b)
		}
		if slices.ContainsFunc(converted.Snapshot.Policies,
			func(p cluster.Policy) bool { return len(p.Definition) == 0 || p.MirroringKeys() != nil }) {
			fail("4.x would refuse a policy")
		}
		if again := Convert(converted.Snapshot, options); c.Losses != nil || again.Changes != nil || again.Losses != nil {
			fail("lost %v; then changed %v, and lost %v", c.Losses, again.Changes, again.Losses)
		}
	})
}

func TestWhatIsLeftOutLeavesNoGapInItsList(t *testing.T) {
	f := parse(t, `{"vhosts": [{"name": "/"}],
		"users": [{"name": "a", "tags": "", "password_hash": "not base64!"}, {"name": "b", "tags": ""}],
		"permissions": [{"user": "a", "vhost": "/"}], "topic_permissions": [{"user": "a", "vhost": "/"}]}`)
	c := f.Convert(Options{Target: v42})
	const want = `{"vhosts":[{"name":"/"}],"users":[{"name":"b","tags":""}],"permissions":[],"topic_permissions":[]}`
	if got := strings.Join(strings.Fields(string(f.Rewrite(c))), ""); got != want || len(c.Losses) != 3 {
		t.Errorf("got %s, with the losses %v", got, c.Losses)
	}
}
