package definitions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/ops/cluster"
)

func TestQueuesThatClientsDeclareLater(t *testing.T) {
	policy := func(name, pattern, applyTo string, priority int, definition string) string {
		return fmt.Sprintf(`{"vhost": "/", "name": %q, "pattern": %q, "apply-to": %q, "priority": %d, "definition": {%s}}`,
			name, pattern, applyTo, priority, definition)
	}
	const ha = `"ha-mode": "all"`
	for name, c := range map[string]struct {
		policies    []string
		queues      string
		all, quorum bool
		want        []string
		loss        string
	}{
		"all were mirrored": {
			policies: []string{policy("ha", `^(?!amq\.)`, "all", 0, ha+`, "queue-mode": "lazy", "expires": 5`)},
			quorum:   true, want: []string{`policy ha "^(?!amq\\.)" all 0: expires=5`},
		},
		"only some were": {policies: []string{policy("ha", "^ha", "all", 0, ha)}, loss: "become single copies"},
		"only some were, and all are to move": {
			policies: []string{policy("ha", "^ha", "all", 0, ha), policy("p", "^p", "classic_queues", 0, `"expires": 5`)},
			all:      true, quorum: true,
			want: []string{`policy p "^p" classic_queues 0: expires=5`, `policy p-quorum "^p" quorum_queues 0: expires=5`},
		},
		"a classic queue that stays could no longer be declared": {
			policies: []string{policy("ha", "^ha", "all", 0, ha)},
			queues:   `{"vhost": "/", "name": "ha"}, {"vhost": "/", "name": "solo"}`,
			want:     []string{"ha: x-queue-type=quorum", "solo: nothing"},
		},
		"an emptied policy shields only from what it can meet": {
			policies: []string{
				policy("a", `^a\.`, "all", 1, ha), policy("b", "^b", "all", 1, ha),
				policy("ttl", `^a\.?x`, "all", 0, `"expires": 5`),
			},
			all: true, quorum: true,
			want: []string{`policy a "^a\\." all 1: queue-version=2`, `policy ttl "^a\\.?x" all 0: expires=5`},
		},
		"a stripped policy comes to tie": {
			policies: []string{
				policy("ha", "", "all", 0, ha+`, "expires": 5`), policy("qq", "", "quorum_queues", 0, `"delivery-limit": 5`),
			},
			quorum: true, loss: "it ties with qq",
			want: []string{`policy ha "" all 0: expires=5`, `policy qq "" quorum_queues 0: delivery-limit=5`},
		},
	} {
		f := parse(t, `{"vhosts": [{"name": "/"}], "policies": [`+strings.Join(c.policies, ",")+`],
			"queues": [`+c.queues+`]}`)
		conversion := f.Convert(Options{Target: v42, All: c.all})
		after := parse(t, string(f.Rewrite(conversion)))
		if got := outline(after.Snapshot); !slices.Equal(got, c.want) || after.Flaws != nil ||
			(after.Snapshot.Vhosts[0].DefaultQueueType == cluster.Quorum) != c.quorum {
			t.Errorf("%s: got %q in %+v, with %v", name, got, after.Snapshot.Vhosts, after.Flaws)
		}
		if (c.loss == "") != (conversion.Losses == nil) || !strings.Contains(fmt.Sprint(conversion.Losses), c.loss) {
			t.Errorf("%s: lost %v", name, conversion.Losses)
		}
	}
}

// The queues are left out of the file, and then declared.
func TestAMirroredQueueDeclaredLaterKeepsItsSettingsOrItsPolicyIsNamed(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		old, err := Parse([]byte(strings.Replace(randomExport(rt), `"queues":[`, `"unlisted":[`, 1)), "f")
		if err != nil {
			rt.Fatal(err)
		}
		c := old.Convert(Options{Target: v42})
		before, after := old.Snapshot.CompilePolicies(), cluster.CompilePolicies(c.Policies, v42)
		for _, name := range []string{"a", "ab", "b", "c"} {
			id := cluster.QueueID{Vhost: "/", Name: name}
			was, now := before.ForQueue(id, cluster.Classic), after.ForQueue(id, cluster.Quorum)
			told := slices.ContainsFunc(slices.Concat(c.Notes, c.Losses), func(n Change) bool {
				return strings.Contains(n.Text, "declared later") && slices.ContainsFunc(
					[]string{was.PolicyName(), was.OperatorName(), now.PolicyName(), now.OperatorName()},
					func(policy string) bool { return policy != "" && strings.Contains(n.Name+" "+n.Text, policy) })
			})
			differences := cluster.SettingsOf(cluster.Classic, nil, was.Definition, v42).
				Differences(cluster.SettingsOf(cluster.Quorum, nil, now.Definition, v42))
			if was.Definition.Has("ha-mode") && (differences != nil || !now.Certain()) && !told {
				rt.Fatalf("%s: %q\nfrom %q\nto   %q", name, differences, outline(old.Snapshot),
					outline(&cluster.Snapshot{Policies: c.Policies}))
			}
		}
	})
}
