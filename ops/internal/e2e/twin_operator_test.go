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
	Saved                 *int
	Notes                 []string
	Results               []struct{ Subject, Outcome, Detail string }
	Account               *twinAccount
	Plan                  struct{ Checks []twinCheck }

	ran warrenResult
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

// broke is true unless the command did its work, waits for people, or was refused.
func (result twinResult) broke() bool {
	return result.Outcome == "" || result.ran.Code != 0 && result.ran.Code != 3
}

func (result twinResult) complaint() string {
	return cmp.Or(result.Summary, result.ran.Stdout) + "\n" + result.ran.Stderr[max(0, len(result.ran.Stderr)-1000):]
}

// once runs a command once, and fails the seed if it fails.
func (r *twinRun) once(traffic twinTraffic, args []string) twinResult {
	if r.trouble != nil && r.trouble.aimsAt(args) {
		return r.trouble.run(traffic, args)
	}
	return r.sound(r.await(traffic, r.start(r.w, args)))
}

func (r *twinRun) sound(result twinResult) twinResult {
	if result.broke() {
		r.t.Fatalf("warren failed: %s", result.complaint())
	}
	if saved := result.Saved; saved != nil && result.Outcome == "done" && *saved != len(r.savedLines()) {
		r.t.Errorf("warren has saved %d messages, and the file has %d", *saved, len(r.savedLines()))
	}
	return result
}

func (r *twinRun) start(w *testWarren, args []string) *warrenProcess {
	return w.start(slices.Concat(args, r.accepted, []string{"--yes", "--json"})...)
}

// await gives a command's result, whatever that is, and notes its account.
func (r *twinRun) await(traffic twinTraffic, p *warrenProcess) (result twinResult) {
	began := time.Now()
	if traffic == live {
		r.sendUntil(p.done)
	}
	result.ran = p.wait()
	_ = json.Unmarshal([]byte(result.ran.Stdout), &result) // without an outcome, it broke
	result.Plan.Checks = slices.DeleteFunc(result.Plan.Checks, func(c twinCheck) bool { return c.Verdict == "pass" })
	r.log("warren %s\n  exit %d after %.1fs, %s: %s\n  account %+v\n  results %v\n  checks %v\n  notes %q",
		strings.Join(result.ran.args, " "), result.ran.Code, time.Since(began).Seconds(), result.Outcome,
		cmp.Or(result.Summary, result.ran.Stdout), result.Account, result.Results, result.Plan.Checks, result.Notes)
	if a := result.Account; a != nil {
		r.arrived[result.Run] = a.Arrived // a resumed run's includes its earlier attempts
		discardsCopies := r.route.fences
		if a.Taken != a.Arrived+a.Discarded || a.Parked != 0 || a.Discarded != 0 && !discardsCopies || a.Missing != 0 {
			r.t.Errorf("the account is %+v, though every message could be moved", *a)
		}
	}
	return result
}

// blocks are the checks that refused a command, but for those that are accepted.
func (r *twinRun) blocks(refusal twinResult) (checks []string) {
	switch {
	case refusal.Run != "" && strings.Contains(refusal.Summary, "--accept hash-ring"):
		return []string{"hash-ring"}
	case refusal.Run != "":
		return []string{refusedWhileRunning}
	}
	for _, check := range refusal.Plan.Checks {
		if check.Verdict == "block" && !slices.Contains(r.accepted, "--accept="+check.ID) {
			checks = append(checks, check.ID)
		}
	}
	return checks
}

// answer applies the remedies, and returns a block for which there is none.
func (r *twinRun) answer(blocks []string) (unexplainedBlock string) {
	for _, check := range blocks {
		switch r.overcome[check] = true; r.remedyFor(check) {
		case unexplained:
			unexplainedBlock = check
		case givesUp:
			r.blockedBy = check
		case accepts:
			r.accepted = append(r.accepted, "--accept="+check)
		case stopsConsumers:
			r.stopConsumers()
		case waits:
		}
	}
	return unexplainedBlock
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
		blocks := r.blocks(result)
		if len(blocks) == 0 {
			r.t.Fatalf("a block that applications can get past cannot be accepted: %s", result.Summary)
		}
		if check := r.answer(blocks); check != "" {
			r.t.Fatalf("nothing in the scenario explains the block %s", check)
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
	if r.trouble != nil {
		least, most = r.trouble.widen(least, most)
	}
	if arrived := r.accounted(); !r.has(twinConsumers...) && !r.has(twinDelays...) && (arrived < least || arrived > most) {
		r.t.Errorf("warren accounts for %d messages that arrived, and the queues for %d to %d", arrived, least, most)
	}
	clear(r.arrived)
}

func (r *twinRun) accounted() (arrived int) {
	for _, n := range r.arrived {
		arrived += n
	}
	return arrived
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
