package dr

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// plansOf gives the checks of status and of every planner but the failover's, and fails if any has a step.
func plansOf(t *testing.T, o plan.Observation) map[string][]plan.Check {
	t.Helper()
	plans := map[string]plan.Plan{}
	for _, name := range []string{"fence", "unfence", "probe", "unprotect", "switchover", "failback"} {
		plans[name], _ = planners[name](o)
	}
	plans["protect"], _ = planProtect(o, protectOptions{})
	checks := map[string][]plan.Check{"status": statusOf(o, shop, nil).Checks}
	for name, p := range plans {
		if checks[name] = p.Checks; p.StepCount() > 0 || p.Accept(plan.CheckUnreadableRecord, "") == nil {
			t.Errorf("%s can be accepted, or has the steps %v", name, kinds(p))
		}
	}
	return checks
}

func TestAnUnreadableRecordOfThePromotedClusterBlocksEveryPlan(t *testing.T) {
	for old, damaged := range map[string]string{
		`"serial":2`: `"serial":"2"`, `"version":2`: `"version":3`, `"role":"primary"`: `"role":""`,
	} {
		eu, us := protectedPair()
		store(us, plan.Primary, newPlanner(observed(lost(eu), us), shop).records.promoted())
		name := pairRecords.Name(shop)
		us.Shovels, us.Records[name] = nil, bytes.Replace(us.Records[name], []byte(old), []byte(damaged), 1)
		for _, o := range []plan.Observation{observed(eu, us), observed(us, eu)} {
			for _, checks := range plansOf(t, o) {
				requireChecks(t, checks, plan.Block, plan.CheckUnreadableRecord)
			}
			s := statusOf(o, shop, nil)
			if s.Phase != "" || s.Checks[0].Fix != nil || !slices.Equal(pairedVhosts(o), []string{shop}) {
				t.Errorf("the status is %+v", s)
			}
		}
	}
}

func TestDeletingThePromotedClustersRecordDoesNotMakeItTheStandby(t *testing.T) {
	eu, us := protectedPair()
	us.Shovels, us.UserLimits, us.Records = nil, nil, nil
	p, _ := planProtect(observed(eu, us), protectOptions{})
	requireChecks(t, p.Checks, plan.Block, "standby-forgot")
	requireChecks(t, statusOf(observed(eu, us), shop, nil).Checks, plan.Block, "standby-forgot")
}

func TestOnlyAFailoverCanAcceptAnUnreadableRecord(t *testing.T) {
	for _, name := range []string{pairRecords.Name(shop), fenceRecords.Name("app")} {
		eu, us := protectedPair()
		us.Shovels[0].State, us.Records[name] = "", json.RawMessage(`{"version":1,"limit":"5"}`)
		p, _ := planFailover(observed(us, lost(eu))) // the link tells which is which
		requireChecks(t, p.Checks, plan.Block, plan.CheckUnreadableRecord)
		if err := p.Accept(plan.CheckUnreadableRecord, ""); err != nil || p.Blocked() || p.Confirm != "us" {
			t.Errorf("%s: %v, %+v", name, err, p)
		}
		got := kinds(p)
		if !slices.Contains(got, "dr-lift-fence") || slices.Contains(got, "dr-record") == (name == pairRecords.Name(shop)) {
			t.Errorf("%s: the steps are %v", name, got)
		}
		p, _ = planSwitchover(observed(eu, us))
		if p.Accept(plan.CheckUnreadableRecord, "") == nil {
			t.Errorf("%s: a switchover can accept it", name)
		}
	}
}

func TestUnprotectKeepsAFenceThatAnUnreadableRecordMayNeed(t *testing.T) {
	eu, us := protectedPair()
	us.Permissions = append(us.Permissions, cluster.Permission{User: "app", Vhost: "other", Read: ".*"})
	us.Records[pairRecords.Name("other")] = json.RawMessage(`{"version":9}`)
	p, _ := planUnprotect(observed(eu, us), queueSelection{})
	if got := kinds(p); p.Blocked() || slices.Contains(got, "dr-lift-fence") {
		t.Errorf("the steps are %v, after %v", got, p.Checks)
	}
}
