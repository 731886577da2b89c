package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// twinRemedy is what an operator does about a block.
type twinRemedy int

const (
	unexplained twinRemedy = iota
	givesUp
	accepts
	stopsConsumers
	waits
)

// remedyFor knows every block that a scenario can explain. Any other refuses an ordinary topology.
func (r *twinRun) remedyFor(check string) twinRemedy {
	explained := func(remedy twinRemedy, by bool) twinRemedy {
		if by {
			return remedy
		}
		return unexplained
	}
	switch check {
	case "audit-Q3":
		return explained(accepts, r.has(withPriorities))
	case "hash-ring":
		return explained(givesUp, r.has(withHash) && (r.route.converts || r.route.twoNodes))
	case "tap-would-take":
		return explained(givesUp, r.has(withHash))
	case "binding-arguments":
		// 3.13 keeps the options of an MQTT 5 subscription in a form that no client can send.
		return explained(givesUp, r.has(withTypedBindings) || r.has(withMQTTSession) && r.from == v3)
	case "retained-messages":
		return explained(accepts, r.has(withMQTT))
	case "other-protocols":
		noWay := r.from == v3 || r.route.crosses || r.route.replays || r.route.files || r.route.kafka
		if r.has(withMQTT) || r.has(withAMQP10) && r.from == v4 {
			return explained(givesUp, noWay)
		}
		return explained(accepts, noWay && r.mixed()) // the signs are those of other vhosts
	case "consumers-attached", "has-consumers", "source-consumers", "holds-messages", "messages-held", refusedWhileRunning:
		return explained(stopsConsumers, r.has(twinConsumers...) && r.route.redeclares)
	case "default-exchange":
		return explained(waits, r.has(withByName))
	case "has-publishers": // they all use an exchange by now
		return explained(accepts, r.route.twoNodes)
	case "kafka-undecided":
		return explained(accepts, r.exchangeType == "headers" ||
			r.has(withAlternate, withPriorities, withDeadLetters, withQueueTTL, withByName))
	case "kafka-queue-bounded":
		return explained(accepts, r.has(withLimit))
	}
	return unexplained
}

// refusedWhileRunning stands for the check's id when a step refuses, and not the plan.
const refusedWhileRunning = "(refused by a step)"

type twinAccount struct{ Taken, Arrived, Parked, Discarded, Left, Gone, Missing int }

// twinResult is what a command prints with --json.
type twinResult struct {
	Run, Outcome, Summary string
	Saved                 int
	Notes                 []string
	Results               []struct{ Subject, Outcome, Detail string }
	Account               *twinAccount
	Plan                  struct{ Checks []twinCheck }
}

type twinCheck struct {
	ID, Verdict, Summary string
	Objects              []struct{ Name, Detail string }
}

// twinTraffic says whether applications publish while a command runs.
type twinTraffic bool

const (
	live  twinTraffic = true
	quiet twinTraffic = false
)

// once runs a command once, and fails the seed if it fails.
func (r *twinRun) once(traffic twinTraffic, args []string) (result twinResult) {
	args = slices.Concat(args, r.accepted, []string{"--yes", "--json"})
	began, p := time.Now(), r.w.start(args...)
	if traffic == live {
		r.sendUntil(p.done)
	}
	ran := p.wait()
	unreadable := json.Unmarshal([]byte(ran.Stdout), &result)
	result.Plan.Checks = slices.DeleteFunc(result.Plan.Checks, func(c twinCheck) bool { return c.Verdict == "pass" })
	r.log("warren %s\n  exit %d after %.1fs, %s: %s\n  account %+v\n  results %v\n  checks %v\n  notes %q",
		strings.Join(args, " "),
		ran.Code, time.Since(began).Seconds(), result.Outcome, result.Summary, result.Account, result.Results,
		result.Plan.Checks, result.Notes)
	if unreadable != nil || result.Outcome == "" || ran.Code != 0 && ran.Code != 3 {
		r.t.Fatalf("warren failed: %s\n%s", cmp.Or(result.Summary, ran.Stdout), ran.Stderr[max(0, len(ran.Stderr)-1000):])
	}
	if a := result.Account; a != nil {
		r.arrived += a.Arrived
		discardsCopies := r.route.fences
		if a.Taken != a.Arrived+a.Discarded || a.Parked != 0 || a.Discarded != 0 && !discardsCopies || a.Missing != 0 {
			r.t.Errorf("the account is %+v, though every message could be moved", *a)
		}
	}
	return result
}

// try runs a command as an operator would, who deals with its blocks. If that cannot be done, the result is nil.
func (r *twinRun) try(traffic twinTraffic, args ...string) (done *twinResult) {
	eventually(r.t, "warren's blocks to clear", func() error {
		before := r.definitions()
		result := r.once(traffic, args)
		if result.Outcome != "refused" {
			done = &result
			return nil
		}
		if after := r.definitions(); !slices.Equal(before, after) {
			r.t.Fatalf("warren refused after it had changed the topology from\n%s\nto\n%s", strings.Join(before, "\n"),
				strings.Join(after, "\n"))
		}
		var blocks []string
		for _, check := range result.Plan.Checks {
			if check.Verdict == "block" && !slices.Contains(r.accepted, "--accept="+check.ID) {
				blocks = append(blocks, check.ID)
			}
		}
		if result.Run != "" {
			if blocks = []string{refusedWhileRunning}; strings.Contains(result.Summary, "--accept hash-ring") {
				blocks = []string{"hash-ring"}
			}
		} else if len(blocks) == 0 {
			r.t.Fatalf("a block that applications can get past cannot be accepted: %s", result.Summary)
		}
		for _, check := range blocks {
			switch r.overcome[check] = true; r.remedyFor(check) {
			case unexplained:
				r.t.Fatalf("nothing in the scenario explains the block %s", check)
			case givesUp:
				r.blockedBy = check
			case accepts:
				r.accepted = append(r.accepted, "--accept="+check)
			case stopsConsumers:
				r.stopConsumers()
			case waits:
			}
		}
		if r.blockedBy != "" {
			return nil
		}
		return fmt.Errorf("%v stand", blocks)
	})
	return done
}

// must is try for a command that follows a change, when it is too late to give up.
func (r *twinRun) must(traffic twinTraffic, args ...string) *twinResult {
	result := r.try(traffic, args...)
	if result == nil {
		r.t.Fatalf("warren blocked half way, with %s", r.blockedBy)
	}
	return result
}

// finish repeats a command for as long as it waits for clients, whom the statistics show for a while after they left.
func (r *twinRun) finish(traffic twinTraffic, args ...string) {
	eventually(r.t, "warren to finish", func() error {
		if result := r.must(traffic, args...); result.Outcome == "waiting" {
			return fmt.Errorf("%s", result.Summary)
		}
		return nil
	})
}

// requireArrived checks the accounts since its last call against a count of the test's own.
// Where consumers or expiry take from the same queues, the test has none.
func (r *twinRun) requireArrived(least, most int) {
	if !r.has(twinConsumers...) && !r.has(twinDelays...) && (r.arrived < least || r.arrived > most) {
		r.t.Errorf("warren accounts for %d messages that arrived, and the queues for %d to %d", r.arrived, least, most)
	}
	r.arrived = 0
}

// definitions are all that warren could have declared or recorded for the twin.
func (r *twinRun) definitions() (lines []string) {
	for _, v := range r.vhosts {
		var records []struct {
			Name  string
			Value json.RawMessage
		}
		v.c.get("global-parameters", &records)
		for _, record := range records {
			if strings.Contains(record.Name, v.Name) || strings.Contains(string(record.Value), `"`+v.Name+`"`) &&
				!strings.HasPrefix(record.Name, "warren.run") {
				lines = append(lines, record.Name)
			}
		}
		if !v.c.exists(apiPath("vhosts", v.Name)) {
			continue
		}
		lines = append(lines, v.c.Name+" "+v.Name)
		var definitions struct{ Queues, Exchanges, Bindings, Policies, Parameters []object }
		v.c.get(apiPath("definitions", v.Name), &definitions)
		for _, o := range slices.Concat(definitions.Queues, definitions.Exchanges, definitions.Bindings, definitions.Policies,
			definitions.Parameters) {
			lines = append(lines, fmt.Sprint(v.c.Name, " ", v.Name, " ", o))
		}
	}
	slices.Sort(lines)
	return lines
}
