package links

import (
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/text"
)

//go:embed log.erl
var logFunction string

// searchLogs takes the causes from the logs of the shovels' nodes. A log that cannot be read only leaves them unknown.
func (r *reader) searchLogs(ctx context.Context, shovels []*cluster.Link) {
	if !r.Tools.Available() {
		return
	}
	sought := map[string][]*cluster.Link{}
	for _, l := range shovels {
		before := r.previous(l)
		if time.Since(before.LogReadAt) < logLifetime && before.Reason == l.Reason &&
			slices.Equal(before.Source.URIs, l.Source.URIs) && slices.Equal(before.Destination.URIs, l.Destination.URIs) {
			l.Cause, l.Fault, l.LogReadAt = before.Cause, before.Fault, before.LogReadAt
			continue
		}
		nodes := []string{l.Node}
		if l.Node == "" { // without a status, it could be on any
			nodes = r.known.NodeNames()
		}
		for _, node := range nodes {
			sought[node], l.LogReadAt = append(sought[node], l), time.Now()
		}
	}
	var wg sync.WaitGroup
	var mu sync.Mutex
	for node, shovels := range sought {
		wg.Go(func() {
			var log []byte
			_ = r.Tools.Eval(ctx, nodecmd.QuestionLimit, node, &log, logFunction)
			mu.Lock()
			defer mu.Unlock()
			lines := strings.Split(string(log), "\n")
			for _, l := range shovels {
				end, cause := causeInLog(lines, l)
				if end != "" && unstarted(l) {
					l.Reason = cluster.FailedToConnect + end
				}
				if cause != "" && cause != l.Reason {
					l.Cause, l.Fault = cause, faultOf(cause)
				}
			}
		})
	}
	wg.Wait()
}

var (
	connectLine = regexp.MustCompile(`^failed to connect \(URI: (\S*)\): (.+)`)
	stopLine    = regexp.MustCompile(`^is stopping(?:: one of its connections closed with code \d+)?, reason: (.+)`)
	endLine     = regexp.MustCompile(`^could not connect to (source|destination): \w+ (.*)`)
)

// causeInLog is what the last lines about a shovel's failure say, with the end that it could not connect to.
func causeInLog(lines []string, l *cluster.Link) (end, cause string) {
	addresses := slices.Concat(addressesOf(l, &l.Source), addressesOf(l, &l.Destination))
	// Most lines name no vhost, so only an address tells them from a namesake's.
	own := func(uri string) bool {
		tried := cluster.ParseAddresses([]string{uri}, "/")
		return len(addresses) == 0 || slices.ContainsFunc(addresses, func(a cluster.Address) bool {
			a.User = ""
			return slices.Contains(tried, a)
		})
	}
	for _, line := range slices.Backward(lines) {
		_, said, _ := strings.Cut(line, "Shovel '"+l.Name+"' ")
		said = strings.TrimPrefix(strings.TrimPrefix(said, "in virtual host '"+l.Vhost+"' "), "in vhost '"+l.Vhost+"' ")
		if m := connectLine.FindStringSubmatch(said); m != nil && own(m[1]) {
			return end, loggedReason(m[2])
		} else if m != nil {
			end = ""
		} else if m := endLine.FindStringSubmatch(said); m != nil {
			// For AMQP 0-9-1 the cause is on the line before.
			if end = m[1]; strings.Contains(m[2], "using_provided_uris") {
				continue
			} else if cause = text.ErlangReason(m[2]); faultOf(cause) == "" {
				cause = ""
			}
			return end, cause
		} else if m := stopLine.FindStringSubmatch(said); m != nil {
			return "", loggedReason(m[1])
		}
	}
	return "", ""
}

// loggedReason reads a term, or a sentence, which in a JSON log ends at a quote.
func loggedReason(said string) string {
	if sentence, _, _ := strings.Cut(said, `"`); strings.Contains(sentence, " ") &&
		!strings.ContainsAny(said[:1], "{[<#") {
		said = `"` + strings.TrimRight(sentence, `\`) + `"`
	}
	return text.ErlangReason(said)
}
