package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// CheckedQueues is the most queues for which the checks that walk them all are asked unbidden.
const CheckedQueues = 1000

// failedCheck is the error for a health check's 503. It holds the reply.
type failedCheck struct {
	Status  string          `json:"status"`
	Reason  string          `json:"reason"`
	Alarms  []cluster.Alarm `json:"alarms"`
	Vhosts  []string        `json:"virtual-hosts"`
	Queues  []checkedQueue  `json:"queues"`
	Expired []struct {
		Node, Protocol string
		Port           int
		File           string                `json:"certfile"`
		CAFile         string                `json:"cacertfile"`
		Ends           cluster.Opt[[]string] `json:"certfile_expires_on"`
		CAEnds         cluster.Opt[[]string] `json:"cacertfile_expires_on"`
	} `json:"expired"`
	Ports     []int    `json:"ports"`
	Protocols []string `json:"protocols"`
}

type checkedQueue struct {
	Name  string `json:"name"`
	Vhost string `json:"virtual_host"`
	Type  string `json:"type"`
}

func (f *failedCheck) Error() string { return "the broker answered: " + f.Reason }

func (f *failedCheck) finding(check cluster.HealthCheck, at *endpoint) cluster.FailedCheck {
	found := cluster.FailedCheck{Check: check, URL: at.url.String(), Reason: f.Reason, Alarms: f.Alarms, Vhosts: f.Vhosts}
	for _, q := range f.Queues {
		if q.Type == "process" {
			found.Components = append(found.Components, q.Name)
		} else {
			found.Queues = append(found.Queues, cluster.QueueID{Vhost: q.Vhost, Name: q.Name})
		}
	}
	add := func(file string, authority bool, dates []string) {
		for _, date := range dates {
			ends, err := time.Parse(time.DateTime, date)
			if c := (cluster.Certificate{File: file, Authority: authority, Ends: ends}); err == nil &&
				!slices.Contains(found.Certificates, c) {
				found.Certificates = append(found.Certificates, c)
			}
		}
	}
	for _, listener := range f.Expired {
		add(listener.File, false, listener.Ends.Value)
		add(listener.CAFile, true, listener.CAEnds.Value)
	}
	return found
}

// check asks one node. A check that passes gives nil, and one that this release lacks ErrNotFound.
func (c *api) check(ctx context.Context, at *endpoint, path string) (*failedCheck, error) {
	err := c.persist(at, func(at *endpoint) error {
		return c.readWatched(ctx, at, "health/checks/"+path, readLimit, skipBody)
	})
	if failed, ok := errors.AsType[*failedCheck](err); ok {
		return failed, nil
	}
	if c.proxyAnswered(at, err, errNotTheBroker) {
		return nil, fmt.Errorf("a proxy at %s answers for the broker's health checks; "+
			"have it pass /api/health on, and the broker's 503 as it comes", at.url.Host)
	}
	return nil, err
}

type healthCheck struct {
	name cluster.HealthCheck
	// below is the rest of its path.
	below string
	// ofCluster is set if every node gives the same answer.
	ofCluster bool
	// passing is set if it also fails for the moment in which a vhost or queue is made or deleted.
	passing bool
}

// The others add nothing to these: alarms has local-alarms in it, and ready-to-serve-clients has is-in-service,
// below-node-connection-limit and the listener checks. The deprecated aliveness-test writes.
var (
	lightChecks = []healthCheck{
		{name: cluster.CheckAlarms}, {name: cluster.CheckServing}, {name: cluster.CheckVhosts, passing: true},
		{name: cluster.CheckMetadata, below: "/initialized/with-data"},
	}
	slowChecks = []healthCheck{
		{name: cluster.CheckCertificates, below: "/4/weeks"}, {name: cluster.CheckClusterSize, ofCluster: true},
	}
	queueChecks = []healthCheck{
		{name: cluster.CheckQuorumCritical, passing: true}, {name: cluster.CheckMirrorCritical, passing: true},
		{name: cluster.CheckLeaders, below: "/all-vhosts", ofCluster: true, passing: true},
	}
)

// slowChecks are the checks whose answers seldom change, and on a cluster that is not large those that walk its queues.
func (c *api) slowChecks(ctx context.Context) ([]cluster.FailedCheck, error) {
	var overview struct {
		Totals struct{ Queues int } `json:"object_totals"`
	}
	if err := c.Get(ctx, lightOverview+"&columns=object_totals.queues", &overview); err != nil {
		return nil, err
	}
	if overview.Totals.Queues > CheckedQueues {
		return c.runChecks(ctx, slowChecks)
	}
	return c.runChecks(ctx, slices.Concat(slowChecks, queueChecks))
}

// HealthChecks asks every check at every URL, however large the cluster is.
func (c *api) HealthChecks(ctx context.Context) ([]cluster.FailedCheck, error) {
	return c.runChecks(ctx, slices.Concat(lightChecks, slowChecks, queueChecks))
}

// runChecks passes over a URL that is lost, which is a risk of its own, unless all are.
func (c *api) runChecks(ctx context.Context, checks []healthCheck) ([]cluster.FailedCheck, error) {
	if err := c.locate(ctx); err != nil {
		return nil, err
	}
	type answer struct {
		failed []cluster.FailedCheck
		err    error
	}
	ofCluster := make(chan struct{}, 1) // whichever URL answers first takes those
	ofCluster <- struct{}{}
	answers, _ := gather(ctx, c.all(), func(ctx context.Context, at *endpoint) ([]answer, error) {
		failed, err := c.checkNode(ctx, at, checks, false)
		if err == nil {
			select {
			case <-ofCluster:
				var more []cluster.FailedCheck
				more, err = c.checkNode(ctx, at, checks, true)
				failed = append(failed, more...)
			default:
			}
		}
		return []answer{{failed, err}}, nil
	})
	var failed []cluster.FailedCheck
	var err error
	for _, a := range answers {
		if failed = append(failed, a.failed...); !Lost(a.err) {
			err = cmp.Or(err, a.err)
		}
	}
	if !slices.ContainsFunc(answers, func(a answer) bool { return !Lost(a.err) }) {
		return nil, answers[0].err
	}
	return failed, err
}

func (c *api) checkNode(
	ctx context.Context, at *endpoint, checks []healthCheck, ofCluster bool,
) (found []cluster.FailedCheck, err error) {
	for _, check := range checks {
		if check.ofCluster != ofCluster {
			continue
		}
		failed, err := c.settledCheck(ctx, at, check)
		switch {
		// The check of certificates crashes on a file that also holds a key, and the others while a node comes or goes.
		case errors.Is(err, errNoReason) && check.name != cluster.CheckAlarms:
			found = append(found, cluster.FailedCheck{
				Check: check.name, URL: at.url.String(), Reason: "The broker answered 500", Crashed: true,
			})
		case errors.Is(err, ErrNotFound) && check.name != cluster.CheckAlarms: // every release has that one
		case err != nil:
			return found, err
		case failed != nil:
			found = append(found, failed.finding(check.name, at))
		}
	}
	return found, nil
}

// settledCheck keeps of a passing check only what fails twice.
func (c *api) settledCheck(ctx context.Context, at *endpoint, check healthCheck) (*failedCheck, error) {
	path := string(check.name) + check.below
	if check.name == cluster.CheckServing {
		return c.serving(ctx, at)
	}
	first, err := c.check(ctx, at, path)
	if !check.passing || first == nil && !errors.Is(err, errNoReason) {
		return first, err
	}
	if !sleep(ctx, listPause) {
		return nil, context.Cause(ctx)
	}
	second, err := c.check(ctx, at, path)
	if first != nil && second != nil {
		second.Vhosts, second.Queues = common(first.Vhosts, second.Vhosts), common(first.Queues, second.Queues)
	}
	return second, err
}

func common[T comparable](first, second []T) []T {
	seen := make(map[T]bool, len(first))
	for _, item := range first {
		seen[item] = true
	}
	return slices.DeleteFunc(second, func(item T) bool { return !seen[item] })
}

// serving is ready-to-serve-clients or, before a release had that, whether the node has an AMQP listener.
func (c *api) serving(ctx context.Context, at *endpoint) (*failedCheck, error) {
	if failed, err := c.check(ctx, at, string(cluster.CheckServing)); !errors.Is(err, ErrNotFound) {
		return failed, err
	}
	// This one asks every node, and must not keep the alarms waiting beside a frozen one.
	asking, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	failed, err := c.check(asking, at, "protocol-listener/amqp")
	if failed != nil && slices.Contains(failed.Protocols, "amqp/ssl") || asking.Err() != nil {
		return nil, ctx.Err()
	}
	return failed, err
}

// raiseAlarms is for nodes whose rows lack their alarms, as they do without statistics.
// If the check cannot be asked, PartHealth says so.
func (c *api) raiseAlarms(ctx context.Context, nodes []cluster.Node) {
	if failed, _ := c.check(ctx, c.inOrder()[0], string(cluster.CheckAlarms)); failed != nil {
		for _, alarm := range failed.Alarms {
			alarm.Raise(nodes)
		}
	}
}

// asFailedCheck recognises the reply of a health check that fails.
func asFailedCheck(path string, body []byte) (*failedCheck, bool) {
	failed := new(failedCheck)
	return failed, strings.Contains(path, "/api/health/checks/") && json.Unmarshal(body, failed) == nil &&
		failed.Status == "failed"
}
