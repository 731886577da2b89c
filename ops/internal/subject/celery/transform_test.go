package celery

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
)

func newYear() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

func task(eta any) *amqp.Message {
	return &amqp.Message{
		Content: amqp.Content{Headers: amqp.Table{"task": "note", "eta": eta}, ContentType: "application/x-python-serialize"},
	}
}

func oldTask(contentType, compression string, body []byte) *amqp.Message {
	m := &amqp.Message{Content: amqp.Content{ContentType: contentType, Body: body}}
	if compression != "" {
		m.SetHeader("compression", compression)
	}
	return m
}

func delayEmail(s *cluster.Snapshot) mover.Transform {
	return Delay(cluster.NewRouter(s), cluster.QueueID{Vhost: "new", Name: "email"}, Target{Key: "email"}, newYear)
}

var (
	atOnce = mover.Send(amqp.Route{Queue: "email"})
	in100s = mover.Decision{Reason: Delayed, Route: amqp.Route{
		Exchange: "celery_delayed_27", Key: strings.Repeat("0.", 21) + "1.1.0.0.1.0.0.email",
	}}
)

func TestDelayReadsEveryFormOfETA(t *testing.T) {
	transform := delayEmail(declared("", "email"))
	for eta, want := range map[any]mover.Decision{
		"2030-01-01T00:01:40+00:00":        in100s,
		"2030-01-01T00:01:39.000001+00:00": in100s,
		"2030-01-01T09:01:40+09:00":        in100s,
		"2029-12-31T19:01:40-0500":         in100s,
		"2030-01-01T00:01:40Z":             in100s,
		"2030-01-01T00:01:39.5":            in100s,
		"2030-01-01 00:01:40":              in100s,
		"2030-01-01T00:00:00.999999":       atOnce,
		"2020-01-01T00:00:00":              atOnce,
		nil:                                atOnce,
		"tomorrow":                         mover.Park("its ETA is not an ISO 8601 time"),
		int64(5):                           mover.Park("its ETA is not an ISO 8601 time"),
		"2038-07-04T21:24:16": mover.Park(
			"its ETA is further off than the 8.5 years that the delay levels reach"),
		"2038-07-04T21:24:15": {
			Reason: Delayed, Route: amqp.Route{Exchange: "celery_delayed_27", Key: strings.Repeat("1.", 28) + "email"},
		},
	} {
		if got, err := transform(task(eta)); err != nil || got != want {
			t.Errorf("%v: got %+v, %v; want %+v", eta, got, err, want)
		}
	}
}

// The samples are Python's compressions of one protocol 1 task.
var compressed = map[string]string{
	"application/x-gzip": "eJyrVipJLM5WslJQyssvSVXSUVDKTAHxDEHM1JJEENvIwNhA18AQiEIMDKwMDK1MDJRqAaumDaY=",
	"application/x-bz2": "QlpoOTFBWSZTWcasrzsAABubgFAGfBAEACYpjAogAEhpqNQ9Q2KM1BRoyBo0yNORcHd1DvN0rvoFoiYc" +
		"zwxQlbJZhQ9KijrzM/OHxdyRThQkMasrzsA=",
	"application/x-lzma": "/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj4AA4ADRdAD2IioZUbCRjYbZBX7AfdbAcJEhmmyxJ8MQ+uQ6f" +
		"19kqih1stCWe85KFEvBNnPaA65aXrpUARfap6kosGtAAAVA5d2A4xR+2830BAAAAAARZWg==",
	"application/x-brotli": "CxyAeyJ0YXNrIjogIm5vdGUiLCAiaWQiOiAiMSIsICJldGEiOiAiMjAzMC0wMS0wMVQwMDowMTo0MCJ9Aw==",
	"application/zstd":     "KLUv/SA5yQEAeyJ0YXNrIjogIm5vdGUiLCAiaWQiOiAiMSIsICJldGEiOiAiMjAzMC0wMS0wMVQwMDowMTo0MCJ9",
}

func TestDelayReadsProtocol1AndLeavesItsBody(t *testing.T) {
	transform := delayEmail(declared("", "email"))
	for compression, sample := range compressed {
		body, _ := base64.StdEncoding.DecodeString(sample)
		m := oldTask(jsonType, compression, bytes.Clone(body))
		if got, err := transform(m); err != nil || got != in100s || !bytes.Equal(m.Body, body) {
			t.Errorf("%s: got %+v, %v", compression, got, err)
		}
		if got, _ := transform(oldTask(jsonType, compression, body[:len(body)/2])); got.Disposition != mover.Parked {
			t.Errorf("half a body of %s: got %+v", compression, got)
		}
	}
}

func TestDelayParksWhatItCannotRead(t *testing.T) {
	var bomb bytes.Buffer
	w, _ := zlib.NewWriterLevel(&bomb, zlib.BestSpeed)
	_, _ = w.Write(make([]byte, inflate.Most+1))
	_ = w.Close()
	transform := delayEmail(declared("", "email"))
	for reason, m := range map[string]*amqp.Message{
		"pickle":            oldTask("application/x-python-serialize", "", []byte("cos\nsystem")),
		"reads only JSON":   oldTask("application/x-msgpack", "", nil),
		"not a Celery task": oldTask(jsonType, "", []byte(`{"order": 1}`)),
		"is not a Celery":   oldTask("text/plain", "", []byte("hello")),
		"does not know":     oldTask(jsonType, "application/x-rot13", nil),
		"more than 32":      oldTask(jsonType, "application/x-gzip", bomb.Bytes()),
	} {
		if got, err := transform(m); err != nil || got.Disposition != mover.Parked || !strings.Contains(got.Reason, reason) {
			t.Errorf("want it parked for %q, got %+v, %v", reason, got, err)
		}
	}
}

func TestADelayedTaskLosesOnlyWhatWouldUpsetTheLevels(t *testing.T) {
	m := task("2030-01-01T00:01:40")
	m.Expiration, m.Headers["expires"] = "5000", "2030-01-01T00:00:05"
	want := m.Clone()
	want.Expiration = ""
	m.Headers["x-death"], m.Headers["x-first-death-queue"], m.Headers["x-last-death-reason"] = []any{}, "q", "expired"
	if _, err := delayEmail(declared("", "email"))(m); err != nil || !cmp.Equal(want, m) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, m))
	}
}

func TestDelayStopsAtADelayThatAnotherBindingMatches(t *testing.T) {
	s := declared("", "email", "trap=1.1.0.0.1.0.0.email")
	if _, problem := NewTopology(s, "new", "").Resolve("email", ""); problem != nil {
		t.Fatalf("the plan's samples found it, so this tests nothing: %v", problem)
	}
	if _, err := delayEmail(s)(task("2030-01-01T00:01:40")); err == nil || !strings.Contains(err.Error(), "trap too") {
		t.Errorf("got %v", err)
	}
}

func TestStopAtETA(t *testing.T) {
	transform := StopAtETA(mover.ToQueue("email"), newYear)
	for m, want := range map[*amqp.Message]error{
		task("2030-01-01T00:01:40"): errETA,
		task("2020-01-01T00:01:40"): nil,
		task(nil):                   nil,
		oldTask(jsonType, "", []byte(`{"task": "note", "id": "1", "eta": "2030-01-02T00:00:00"}`)): errETA,
		oldTask(jsonType, "", []byte(`{"parcel": 7, "eta": "2030-01-02T00:00:00"}`)):               nil,
	} {
		if _, err := transform(m); !errors.Is(err, want) {
			t.Errorf("%v %s: got %v, want %v", m.Headers, m.Body, err, want)
		}
	}
}

func TestRecall(t *testing.T) {
	router := cluster.NewRouter(declared("", "email", "high.email", "sms"))
	transform := Recall(router, "new", "", map[string]string{"email": "old-email", "high.email": "old-high"})
	for key, want := range map[string]mover.Decision{
		delayKey(5, "email"):                   mover.Send(amqp.ToQueue("old-email")),
		delayKey(5, delayKey(9, "high.email")): mover.Send(amqp.ToQueue("old-high")),
		delayKey(5, "sms"):                     mover.Leave(""),
		delayKey(5, "gone"):                    mover.Park("its routing key leads to no one queue"),
	} {
		m := task("2030-01-01T00:01:40")
		m.From.Key, m.Headers["x-death"] = key, []any{}
		got, err := transform(m)
		if err != nil || got != want ||
			got.Disposition == mover.Sent && !cmp.Equal(m.Headers, task("2030-01-01T00:01:40").Headers) {
			t.Errorf("%s: got %+v, %v, with headers %v", key, got, err, m.Headers)
		}
	}
}

func FuzzReadETA(f *testing.F) {
	for compression, sample := range compressed {
		body, _ := base64.StdEncoding.DecodeString(sample)
		f.Add(compression, body)
	}
	f.Fuzz(func(t *testing.T, compression string, body []byte) {
		if eta, err := readETA(oldTask(jsonType, compression, body)); err != nil && !eta.IsZero() {
			t.Errorf("both %s and %v", eta, err)
		}
	})
}
