package cluster

import (
	"fmt"
	"slices"
	"time"
)

// RunRecords announce the runs in progress, each under its id.
var RunRecords = NewRecordKind("run", 1, "a run in progress", func(a Announcement, id string) bool {
	return a.Run == id && !a.Expires.IsZero() && slices.Contains([]Claim{"", ClaimNodes, ClaimMembers}, a.Claim)
})

// Claim is what a run needs for itself.
type Claim string

// A run with no claim is only shown.
const (
	// ClaimNodes is for a run that takes nodes down.
	ClaimNodes Claim = "nodes"
	// ClaimMembers is for one that changes the members of queues.
	ClaimMembers Claim = "members"
)

// Announcement tells other warrens who is running what.
type Announcement struct {
	Run      string    `json:"run"`
	Operator string    `json:"operator"`
	Title    string    `json:"title"`
	Since    time.Time `json:"since"`
	Expires  time.Time `json:"expires"`
	Claim    Claim     `json:"claim,omitempty"`
	// Queues narrows ClaimMembers, each as "vhost/name". None stands for all.
	Queues []string `json:"queues,omitempty"`
}

// Conflicts reports whether two runs could break together what each alone keeps safe.
func (a Announcement) Conflicts(other Announcement) bool {
	switch {
	case a.Claim == "" || other.Claim == "":
		return false
	case a.Claim != ClaimMembers || other.Claim != ClaimMembers, len(a.Queues) == 0, len(other.Queues) == 0:
		return true
	}
	return slices.ContainsFunc(a.Queues, func(queue string) bool { return slices.Contains(other.Queues, queue) })
}

// Announcements lists the runs that had announced themselves, by whether that had expired at the given time.
func (s *Snapshot) Announcements(at time.Time) (live, expired []Announcement) {
	all, _ := RunRecords.All(s) // a fault is a risk, and blocks the plans that have a claim
	for _, a := range all {
		if a.Expires.After(at) {
			live = append(live, a)
		} else {
			expired = append(expired, a)
		}
	}
	return live, expired
}

func announcementRisks(s *Snapshot) (risks []Risk) {
	live, _ := s.Announcements(s.TakenAt)
	for _, a := range live {
		risk := Risk{
			Kind: "run-in-progress", Severity: Notice, Headline: "run in progress",
			Summary: fmt.Sprintf("%s is running %q since %s", a.Operator, a.Title, a.Since.Local().Format("15:04")),
			Remedy:  "It is run " + a.Run + " in their journal.",
		}
		if a.Claim != "" {
			risk.Remedy += " Plans that conflict with it are blocked until it ends."
		}
		risks = append(risks, risk)
	}
	return risks
}
