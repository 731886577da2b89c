package recorder

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

func TestNobodyIsNamedWhoMayNotHaveMadeTheChange(t *testing.T) {
	second := func(n int) time.Time { return time.Unix(1_700_000_000+int64(n), 0) }
	// A script is of events, as "SECOND KEY USER [COMPONENT]", and of changes that two readings of
	// an object show, as "SECOND-SECOND OBJECT KIND AUTHOR". Listening begins at second 5.
	for name, script := range map[string]string{
		"one user": "12 policy.set ann; 14 policy.set ann; 10-20 policy policy-changed ann",
		"one after another": "12 policy.set ann; 10-20 policy policy-added ann; " +
			"22 policy.cleared bob; 20-30 policy policy-removed bob",
		"an older change":  "8 policy.set ann; 10-20 policy policy-changed -",
		"two in one poll":  "12 policy.set ann; 14 policy.set bob; 10-20 policy policy-changed -",
		"not all heard":    "8 policy.set bob; 0-10 policy policy-changed -",
		"the wrong deed":   "12 queue.created ann; 10-20 queue queue-removed -",
		"a queue recovers": "12 queue.created ann; 10-20 queue queue-changed -",
		"made anew":        "12 queue.deleted ann; 13 queue.created ann; 10-20 queue queue-changed ann",
		"expired":          "12 queue.deleted expired; 10-20 queue queue-removed -",
		"told late":        "10-20 policy policy-changed -; 22 policy.set ann; 20-30 policy policy-changed -",
		"used already":     "20 policy.set ann; 10-20 policy policy-changed ann; 20-30 policy policy-changed -",
		"an operator's": "12 parameter.set ann operator_policy; 12 policy.set ann; 10-20 policy policy-changed -; " +
			"10-20 operator_policy policy-changed ann",
		"namesakes": "12 parameter.set ann operator_policy; 12 policy.set ann; 13 policy.set bob; " +
			"10-20 policy policy-changed bob",
		"another component": "12 parameter.set ann federation-upstream; 10-20 shovel link-added -",
	} {
		n := newNotes(second(5))
		for line := range strings.SplitSeq(script, "; ") {
			words := append(strings.Fields(line), "")
			var from, to int
			if found, _ := fmt.Sscanf(words[0], "%d-%d", &from, &to); found == 1 {
				headers := amqp.Table{"vhost": "v", "name": "x", "user_who_performed_action": words[2], "component": words[3]}
				n.add(words[1], headers, second(from))
				continue
			}
			s := sighting{words[2], cluster.Reading{At: second(from)}, cluster.Reading{At: second(to)}}
			if got := n.author(object{kind: words[1], vhost: "v", name: "x"}, s, true); got != strings.Trim(words[3], "-") {
				t.Errorf("%s: %q names %q", name, line, got)
			}
		}
	}
}

func TestNotesAreBoundedAndWhatTheyForgetHasNoAuthor(t *testing.T) {
	began := time.Unix(1_700_000_000, 0)
	n := newNotes(began)
	create := func(name, user string, after time.Duration) {
		n.add("queue.created", amqp.Table{"name": name, "user_who_performed_action": user}, began.Add(after))
	}
	create("x", "ann", 2*time.Second)
	for i := range 3 * mostNotes {
		create(fmt.Sprint(i), "app", 3*time.Second)
	}
	create("x", "bob", 4*time.Second)
	s := sighting{"queue-added", cluster.Reading{At: began.Add(time.Second)}, cluster.Reading{At: began.Add(time.Minute)}}
	if got := n.author(object{kind: "queue", name: "x"}, s, true); got != "" || len(n.of) > mostNotes {
		t.Errorf("%d notes are kept, and name %q", len(n.of), got)
	}
}
