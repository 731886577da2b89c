package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/warren/warren/ops/lab"
)

// The harness shares no code with warren's client, so that one mistake cannot
// both cause a result and confirm it.
var harnessHTTP = &http.Client{Timeout: waitLimit, Transport: &http.Transport{DisableKeepAlives: true}}

// object is a JSON object in a request.
type object = map[string]any

// apiPath escapes and joins the segments of a path below /api/.
func apiPath(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, s := range segments {
		escaped[i] = url.PathEscape(s)
	}
	return strings.Join(escaped, "/")
}

// statusError is a reply of 400 or above.
type statusError struct {
	Code          int
	Request, Body string
}

func (e *statusError) Error() string { return fmt.Sprintf("%s: %d %s", e.Request, e.Code, e.Body) }

func hasStatus(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.Code == code
}

func isNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

// callNode sends body, unless nil, as JSON, and decodes the reply into out, unless nil.
func callNode(n *lab.Node, method, path string, body, out any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequest(method, n.URL()+"/api/"+path, &payload)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := harnessHTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode >= http.StatusBadRequest:
		return &statusError{resp.StatusCode, method + " " + path, string(reply)}
	case out == nil:
		return nil
	}
	return json.Unmarshal(reply, out)
}

// callCluster asks the first node that is running and not drained.
func callCluster(c *lab.Cluster, method, path string, body, out any) error {
	err := fmt.Errorf("no node of %s is running", c.Name)
	for _, n := range nodesIn(c, lab.Running) {
		if err = callNode(n, method, path, body, out); !errors.Is(err, syscall.ECONNREFUSED) {
			break
		}
	}
	return err
}

// call returns its error, for use inside eventually. Paths are below /api/.
func (c *testCluster) call(method, path string, body, out any) error {
	return callCluster(c.Cluster, method, path, body, out)
}

// get asks again after a 500, which a listing answers when another test deletes something in it.
func (c *testCluster) get(path string, out any) {
	c.t.Helper()
	var err error
	eventually(c.t, "an answer to "+path, func() error {
		if err = c.call(http.MethodGet, path, nil, out); hasStatus(err, http.StatusInternalServerError) {
			return err
		}
		return nil
	})
	noError(c.t, err)
}

func (c *testCluster) put(path string, body any) {
	c.t.Helper()
	noError(c.t, c.call(http.MethodPut, path, body, nil))
}

func (c *testCluster) post(path string, body any) {
	c.t.Helper()
	noError(c.t, c.call(http.MethodPost, path, body, nil))
}

func (c *testCluster) delete(path string) {
	c.t.Helper()
	noError(c.t, c.call(http.MethodDelete, path, nil, nil))
}

// exists tells a path that answers from one that gives 404.
func (c *testCluster) exists(path string) bool {
	c.t.Helper()
	err := c.call(http.MethodGet, path, nil, nil)
	if isNotFound(err) {
		return false
	}
	noError(c.t, err)
	return true
}

// brokerNode is a row of /api/nodes.
type brokerNode struct {
	Name         string   `json:"name"`
	Running      bool     `json:"running"`
	BeingDrained bool     `json:"being_drained"`
	MemAlarm     bool     `json:"mem_alarm"`
	DiskAlarm    bool     `json:"disk_free_alarm"`
	Partitions   []string `json:"partitions"`
	Uptime       int64    `json:"uptime"`
}

// A node that has just started is running, but has no statistics yet.
func (n brokerNode) healthy() bool {
	return n.Running && n.Uptime > 0 && !n.BeingDrained && !n.MemAlarm && !n.DiskAlarm && len(n.Partitions) == 0
}

// brokerNodes is what the cluster says of its nodes, by name.
func (c *testCluster) brokerNodes() map[string]brokerNode {
	c.t.Helper()
	listed, err := listNodes(c.Cluster)
	noError(c.t, err)
	nodes := map[string]brokerNode{}
	for _, n := range listed {
		nodes[n.Name] = n
	}
	return nodes
}

// removeAtEnd deletes an object that lives outside the test's vhosts.
func (c *testCluster) removeAtEnd(path string) {
	if !c.shared {
		return // the whole cluster is emptied, or deleted
	}
	c.t.Cleanup(func() {
		if err := c.call(http.MethodDelete, path, nil, nil); err != nil && !isNotFound(err) {
			c.t.Logf("left behind: %v", err) // the broker can hang on a vhost whose shovel is restarting
		}
	})
}
