// Package celery knows Celery's messages, its queues, and the topology of its
// Native Delayed Delivery. It does no I/O, and never unpickles.
package celery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
	"github.com/warren/warren/ops/text"
)

const jsonType = "application/json"

var errNotTask = errors.New("it is not a Celery task")

// readETA returns when a task is due, or the zero time if it is due at once.
// Its errors name no value of the message, since they are counted by their text.
func readETA(m *amqp.Message) (time.Time, error) {
	if _, protocol2 := m.Headers["task"]; protocol2 {
		return parseETA(m.Headers["eta"])
	}
	switch m.ContentType {
	case jsonType:
	case "application/x-python-serialize":
		return time.Time{}, errors.New("its ETA is inside a pickle (protocol 1), which warren never opens")
	case "application/x-msgpack", "application/x-yaml":
		return time.Time{}, fmt.Errorf("its ETA is inside a body of %s (protocol 1), and warren reads only JSON",
			m.ContentType)
	default:
		return time.Time{}, errNotTask
	}
	body, err := inflated(m)
	if err != nil {
		return time.Time{}, err
	}
	var task struct {
		Task string `json:"task"`
		ID   string `json:"id"`
		ETA  any    `json:"eta"`
	}
	if json.Unmarshal(body, &task) != nil || task.Task == "" || task.ID == "" {
		return time.Time{}, errNotTask
	}
	return parseETA(task.ETA)
}

// etaLayouts are the forms of Python's isoformat. Go takes a fraction of a second in any of them.
var etaLayouts = []string{
	"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07:00:00",
}

func parseETA(field any) (time.Time, error) {
	var written string
	switch field := field.(type) {
	case nil:
		return time.Time{}, nil
	case string:
		written = field
	case []byte:
		written = string(field)
	}
	for _, layout := range etaLayouts {
		// With no zone it is UTC, to Celery as to time.Parse.
		if eta, err := time.Parse(layout, strings.Replace(written, " ", "T", 1)); err == nil {
			return eta, nil
		}
	}
	return time.Time{}, errors.New("its ETA is not an ISO 8601 time")
}

// inflated undoes kombu's compression.
func inflated(m *amqp.Message) ([]byte, error) {
	compression, _ := m.Headers["compression"].(string)
	if compression == "" {
		return m.Body, nil
	}
	method := inflate.Named(compression)
	if method == "" {
		return nil, errors.New("its body (protocol 1) is compressed in a way that warren does not know")
	}
	body, err := cmp.Or(inflate.Sniff(m.Body), method).Undo(m.Body, inflate.Most)
	switch {
	case errors.Is(err, inflate.ErrTooLarge):
		return nil, fmt.Errorf("its body (protocol 1) inflates to more than %s", text.Bytes(inflate.Most))
	case err != nil:
		return nil, errors.New("its compressed body (protocol 1) is damaged")
	}
	return body, nil
}

// MayBeTask also takes in what only a worker could tell, such as a pickle.
func MayBeTask(m *amqp.Message) bool {
	_, err := readETA(m)
	return !errors.Is(err, errNotTask)
}

// IsTask reports whether a message looks like a task, without parsing its body.
func IsTask(m *amqp.Message) bool {
	if _, protocol2 := m.Headers["task"]; protocol2 {
		return m.Headers["id"] != nil
	}
	return m.ContentType == jsonType && bytes.Contains(m.Body, []byte(`"task"`)) &&
		bytes.Contains(m.Body, []byte(`"kwargs"`))
}
