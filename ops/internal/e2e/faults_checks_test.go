package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// What a message round demands besides that the twins agree.

// moverWindow is what the manual says that a crash can repeat.
const moverWindow = 2000

var (
	warnedOfRepeats = regexp.MustCompile(`"kind":"warning".*[Uu]p to ([\d,]+) .*twice`)
	warnedOfLink    = regexp.MustCompile(`"kind":"warning".*held in flight may be delivered twice`)
	warnedOfInlet   = regexp.MustCompile(`"kind":"warning".*(warren\.into\.\S+) in vhost \S+ could not be removed`)
)

// documentedRepeats is how many of a queue's messages may come twice: those that warren has warned of, and those that
// the manual gives for a fault after which it cannot.
func (r *messageRound) documentedRepeats(queue string) (most int) {
	twins, journal := r.twins, r.twins.w.journalText()
	for _, warning := range warnedOfRepeats.FindAllStringSubmatch(journal, -1) {
		n, _ := strconv.Atoi(strings.ReplaceAll(warning[1], ",", ""))
		most += n
	}
	if r.killed {
		most += moverWindow
	}
	if warnedOfLink.MatchString(journal) || r.met && r.fault.silences && twins.route.fences {
		most += shovelWindow // what a DR link had in flight
	}
	if r.mayForgetAcknowledgements(queue) {
		most += twins.sent
	}
	switch { // a repeat in one queue becomes a repeat in the other
	case queue == "dead" && !twins.route.replays:
		most += r.documentedRepeats(twinQueue)
	case queue != "dead" && twins.route.replays:
		most = max(most, r.documentedRepeats("dead"))
	}
	return most
}

// mayForgetAcknowledgements is true for a classic source that has crashed. It delivers again what it had not yet
// written down as acknowledged.
func (r *messageRound) mayForgetAcknowledgements(queue string) bool {
	classic := r.twins.typeOf(queue) == "classic" || r.twins.destinationType() == "classic"
	return r.met && classic && r.takesFromStruck && slices.ContainsFunc(r.sitting.killed, r.hasClassicOn)
}

// requireJournalAgrees holds a command's exit code and result against each other and against the journal. It returns
// the command's run, which for a killed one is that which the earlier journal lacks.
func (r *messageRound) requireJournalAgrees(earlier string, result twinResult) (id string) {
	t, w, code := r.twins.t, r.twins.w, result.ran.Code
	exits := map[string]int{"done": 0, "failed": 1, "unknown": 1, "": 1, "refused": 3, "waiting": 3, "paused": 3}
	if strings.Contains(result.ran.Stderr, "panic") || code != -1 && code != exits[result.Outcome] ||
		code != 0 && strings.Contains(result.Summary, "Done and verified") {
		t.Errorf("warren broke, or contradicts itself: %s", result.ran)
	}
	var runs []journaledRun
	w.ok("runs", "--json").decode(&runs)
	for _, run := range runs {
		if run.Outcome == "running" {
			t.Errorf("the journal has run %s as running", run.ID)
		}
		if run.ID == result.Run || code == -1 && !strings.Contains(earlier, run.ID) {
			id = run.ID
		}
	}
	if id == "" {
		if result.Run != "" {
			t.Errorf("the journal lacks run %s", result.Run)
		}
		return ""
	}
	var run journaledRun
	w.ok("runs", id, "--json").decode(&run)
	said, kept := fmt.Sprint(result.Outcome, result.Account), fmt.Sprint(run.Outcome, run.Result.Account)
	if code != -1 && !strings.HasPrefix(result.Summary, "Nothing to do") && said != kept {
		t.Errorf("warren said %s, and the journal says %s", said, kept)
	}
	return id
}

// requireTaken fails if a command that empties a queue is done, and the queue has more than came since it began.
func (r *messageRound) requireTaken(args []string, result twinResult, since int) {
	twins := r.twins
	empties := args[0] == "move" || args[0] == "purge" || slices.Contains(args, "--remove")
	if !empties || result.Outcome != "done" || twins.has(twinConsumers...) || r.mayForgetAcknowledgements(twinQueue) {
		return
	}
	source := r.vhostNamed(args[slices.Index(args, "--vhost")+1])
	if left := source.depth(args[1]); left > since {
		twins.t.Errorf("warren is done, and %s holds %d messages, of which %d may be new", args[1], left, since)
	}
}

func (r *messageRound) vhostNamed(name string) *testVhost {
	return r.twins.vhosts[slices.IndexFunc(r.twins.vhosts, func(v *testVhost) bool { return v.Name == name })]
}

// requireNothingLeft ends what the route has left standing, and then looks for anything with a name of warren's.
func (r *messageRound) requireNothingLeft() {
	twins := r.twins
	if twins.route.fences {
		pair := &twinPair{twinRun: twins, primary: twins.vhosts[0]}
		if twins.acted.disconnect(); twins.route == drFailover {
			twins.finish(quiet, pair.dr("unprotect")...)
		}
		twins.finish(quiet, pair.dr("clean", "--queue-pattern", `^warren\.dr\.`, "--accept=only-copy")...)
	}
	r.requireNoneLeft(r.staysByDesign)
}

// ofAMove matches what no finished run has a use for, even where its route goes on.
var ofAMove = regexp.MustCompile(`/warren\.(move|into|holding|switch)\.`)

func (r *messageRound) requireNoneLeft(mayStay func(path string) bool) {
	left := slices.DeleteFunc(r.leftovers(), mayStay)
	for _, warning := range warnedOfInlet.FindAllStringSubmatch(r.twins.w.journalText(), -1) {
		left = slices.DeleteFunc(left, func(path string) bool { return r.fault.onNode && strings.Contains(path, warning[1]) })
	}
	if len(left) > 0 {
		r.twins.t.Errorf("warren has left behind:\n%s", strings.Join(left, "\n"))
	}
}

func (r *messageRound) leftovers() (paths []string) {
	for _, v := range r.twins.vhosts {
		if !v.c.exists(apiPath("vhosts", v.Name)) {
			continue
		}
		for _, kind := range []string{"queues", "exchanges", "policies", "parameters/shovel", "shovels/vhost"} {
			var objects []struct{ Name string }
			if err := v.c.call("GET", kind+"/"+apiPath(v.Name)+"?disable_stats=true", nil, &objects); !isNotFound(err) {
				noError(r.twins.t, err)
			}
			for _, o := range objects {
				if strings.HasPrefix(o.Name, "warren") {
					paths = append(paths, kind+"/"+o.Name+" on "+v.c.Name)
				}
			}
		}
	}
	r.wire.mu.Lock()
	named := slices.Collect(maps.Keys(r.wire.named))
	r.wire.mu.Unlock()
	for _, o := range named {
		if strings.Contains(o.path, "/warren") && o.c.exists(o.path) {
			paths = append(paths, o.path+" on "+o.c.Name)
		}
	}
	slices.Sort(paths)
	return paths
}

// staysByDesign is true for what the manual says outlasts the route.
func (r *messageRound) staysByDesign(path string) bool {
	var kept []string
	switch route := r.twins.route; {
	case route.fences: // the pair's records, and the fence on the old primary
		kept = mapSlice([]string{"dr.", "dr-made.", "dr-progress.", "dr-fence."},
			func(kind string) string { return "global-parameters/warren." + kind })
		if route == drFailover && strings.HasSuffix(path, " on "+r.twins.vhosts[0].c.Name) { // unprotect leaves the copies
			kept = append(kept, "queues/warren.dr.held.", "policies/warren.dr.held")
		}
	case route == purgeAside || route == deleteAside: // the operator's queue is still there
		kept = []string{"policies/warren.shelter.", "queues/warren.parked." + twinAside}
	case route == wholeCluster && r.leg.back: // the new side stays, and the rollback can be repeated
		kept = []string{"global-parameters/warren.migration.", "global-parameters/warren.copied."}
	case route.converts: // how the migration ended
		kept = []string{"global-parameters/warren.migration."}
	}
	return slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
