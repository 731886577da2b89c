package cluster

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dlclark/regexp2"
	"pgregory.net/rapid"
)

var (
	policiesOn313 = Version{3, 13, 7}
	policiesOn42  = Version{4, 2, 5}
)

// The properties are seeded; -rapid.seed on the command line still wins.
func init() { _ = flag.Set("rapid.seed", "3") }

func testPolicy(name, pattern string, priority int, definition Table) Policy {
	return Policy{Vhost: "/", Name: name, Pattern: pattern, Priority: priority, Definition: definition}
}

func TestEveryCandidateIsToldWhyItLost(t *testing.T) {
	ttl := Table{"message-ttl": 5}
	policies := []Policy{
		testPolicy("mirror", "", 9, Table{"ha-mode": "all"}), testPolicy("elsewhere", "^mail", 8, ttl),
		testPolicy("exchanges", "", 7, ttl), testPolicy("broken", "(", 6, ttl), testPolicy("a", "^orders", 5, ttl),
		testPolicy("b", `(?<!\.retry)$`, 5, ttl), testPolicy("low", "", -1, ttl), testPolicy("broken too", "(", -2, ttl),
		{Vhost: "other", Name: "far", Priority: 99, Definition: ttl},
	}
	policies[2].ApplyTo = "exchanges"
	set, id := CompilePolicies(policies, policiesOn313), QueueID{"/", "orders"}
	var got []string
	for _, c := range set.ExplainQueue(id, Quorum) {
		got = append(got, c.Policy.Name+" "+string(c.Standing))
	}
	want := []string{
		"mirror disqualified", "elsewhere no match", "exchanges other kind", "broken undecided", "a tied", "b tied",
		"low outranked", "broken too undecided",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if a := set.ForQueue(id, Quorum); a.PolicyName() != "a" || len(a.Tied) != 1 || len(a.Undecided) != 1 || a.Certain() {
		t.Errorf("as a quorum queue: %+v", a)
	}
	if a := set.ForQueue(id, Classic); a.PolicyName() != "mirror" || !a.Certain() {
		t.Errorf("as a classic queue: %+v", a)
	}
}

func TestOperatorPoliciesMergeKeyByKey(t *testing.T) {
	for _, c := range []struct{ user, operator, want Table }{
		{
			Table{"max-length": 5, "expires": 9}, Table{"max-length": 7, "expires": 8, "message-ttl": 1},
			Table{"max-length": 5, "expires": 8, "message-ttl": 1},
		},
		{Table{"delivery-limit": -1}, Table{"delivery-limit": 7}, Table{"delivery-limit": 7}},
		{Table{"delivery-limit": 7}, Table{"delivery-limit": -1}, Table{"delivery-limit": 7}},
		{
			Table{"overflow": "drop-head", "queue-version": 1}, Table{"overflow": "reject-publish", "queue-version": 2},
			Table{"overflow": "reject-publish", "queue-version": 2},
		},
		{
			Table{"ha-mode": "exactly", "ha-params": 2}, Table{"ha-mode": "nodes", "ha-params": []any{"a", "b", "c"}},
			Table{"ha-mode": "exactly", "ha-params": 2},
		},
		{
			Table{"ha-params": 2, "target-group-size": 3}, Table{"ha-params": 3, "target-group-size": 5},
			Table{"ha-params": 3, "target-group-size": 5},
		},
	} {
		if got := mergeDefinitions(c.user, c.operator); !got.Equal(c.want) {
			t.Errorf("%v under %v is %v, want %v", c.user, c.operator, got, c.want)
		}
	}
}

func TestSettingsDependOnTypeAndVersion(t *testing.T) {
	arguments := Table{"x-overflow": RejectPublish, "x-max-length": 9, "x-expires": 10, "x-dead-letter-exchange": ""}
	policy := Table{"overflow": DropHead, "max-length": 5, "expires": 20, "dead-letter-exchange": "dlx"}
	classic := SettingsOf(Classic, arguments, policy, policiesOn313)
	if want := (Settings{Expires: Known[int64](10), MaxLength: Known[int64](5), Overflow: RejectPublish,
		DeadLetterExchange: Known("")}); classic != want {
		t.Errorf("classic: %+v", classic)
	}
	got := classic.Differences(SettingsOf(Quorum, arguments, policy, policiesOn313))
	if want := []string{"expires 10 becomes 20", `overflow "reject-publish" becomes "drop-head"`}; !slices.Equal(got,
		want) {
		t.Errorf("as a quorum queue: %q", got)
	}
	for _, c := range []struct {
		v                 Version
		arguments, policy Table
		want              Opt[int64]
	}{
		{policiesOn313, nil, nil, Opt[int64]{}}, {policiesOn42, nil, nil, Known[int64](20)},
		{policiesOn313, Table{"x-delivery-limit": -1}, nil, Known[int64](0)}, {
			policiesOn42, Table{"x-delivery-limit": -1}, nil, Opt[int64]{},
		},
		{policiesOn42, Table{"x-delivery-limit": -1}, Table{"delivery-limit": 50}, Known[int64](50)},
	} {
		if got := SettingsOf(Quorum, c.arguments, c.policy, c.v).DeliveryLimit; got != c.want {
			t.Errorf("%+v: the delivery limit is %v", c, got)
		}
	}
}

func TestShortcutsNeverChangeWhatAPatternMatches(t *testing.T) {
	pieces := []string{
		"a", "b", "ab", "aba", `\.`, ".", "^", "$", "|", "*", "+", "?", "(a|bb)", "(?:ab|a)", "(?!a)", "(?=b)", "(?<!b)",
		"(?<=ab)", "(?i)", "[(?=]", `\(`, "B", "(b)\\1",
		"^(?:", ")$", "{2}",
	}
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pattern"), "")
		plain, err := regexp2.Compile(source, regexp2.RE2)
		if err != nil {
			return
		}
		set := CompilePolicies([]Policy{testPolicy("p", source, 0, nil)}, policiesOn42)
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`(aba|[abB.(=]){0,4}`), 20, 20).Draw(t, "names") {
			want, _ := plain.MatchString(name)
			if got := set.ForExchange("/", name); (got.Policy != nil) != want || !got.Certain() {
				t.Fatalf("%q on %q is %+v", source, name, got)
			}
		}
	})
}

func TestPatternsReadBytesAsLatin1(t *testing.T) {
	for source, want := range map[string]bool{`^caf..$`: true, `^caf.$`: false, `[[:upper:]]`: true, `^\w+\W$`: true,
		`^\w+$`: false, `caf\b`: false} {
		pattern, err := CompilePattern(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := pattern.Match("café"); got != want {
			t.Errorf("%s on café is %v", source, got)
		}
	}
}

func TestExactPatternMatchesOnlyItsNames(t *testing.T) {
	names := []string{"a.b", "c|d", `e\`, "(é)$"}
	pattern, err := CompilePattern(ExactPattern(names...))
	if err != nil || len(pattern.names) != len(names) {
		t.Fatalf("%+v, %v", pattern, err)
	}
	for _, name := range append([]string{"axb", "c", "a.bb", ""}, names...) {
		if got, _ := pattern.Match(name); got != slices.Contains(names, name) {
			t.Errorf("%q: %v", name, got)
		}
	}
}

func TestARunawayPatternIsUndecidedAndSoonGivenUp(t *testing.T) {
	set := CompilePolicies([]Policy{testPolicy("slow", `^(?=a)(a+)+$`, 0, Table{"max-length": 1})}, policiesOn42)
	for i := range 1000 { // minutes, if each name were tried
		if a := set.ForQueue(QueueID{"/", fmt.Sprint(strings.Repeat("a", 60), i)}, Classic); len(a.Undecided) != 1 {
			t.Fatalf("%+v", a)
		}
	}
	if _, err := CompilePattern(`^a\hb`); err == nil {
		t.Error(`\h would be misread as the letter h`)
	}
}

func FuzzParseVersion(f *testing.F) {
	for _, seed := range []string{"4", "4.2", "v3.13.7.1", "3.7.0-alpha.381", "4.2.5+tanzu", "", "9999999999.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		v, err := ParseVersion(s)
		if err != nil || !v.Known() {
			return
		}
		if again, err := ParseVersion(v.String()); err != nil || again != v {
			t.Errorf("%q is %v, which reads back as %v, %v", s, v, again, err)
		}
	})
}
