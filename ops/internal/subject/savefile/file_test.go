package savefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/plan"
)

var ours = header{Cluster: "prod", Vhost: "shop", Queue: "orders", At: "2026-01-02T03:04:05Z", Run: "run-1"}

func numbered(n int) *amqp.Message {
	return &amqp.Message{From: amqp.Route{Key: "zürich"}, Content: amqp.Content{
		Body: []byte(strconv.Itoa(n)), Headers: amqp.Table{"n": int32(n), "from": "warren"},
	}}
}

// saved writes the messages 1 to n to a new file.
func saved(t testing.TB, n int, complete bool) (path, content string) {
	path = filepath.Join(t.TempDir(), "orders.jsonl")
	w, err := create(path, ours)
	assert.NilError(t, err)
	for i := range n {
		assert.NilError(t, w.add(numbered(i+1)))
	}
	assert.NilError(t, w.close(complete))
	return path, contentOf(t, path)
}

func contentOf(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(content)
}

func sectionOf(content string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
}

// restored is the bodies that a restore would send, and what its plan says of the file.
func restored(content string) (bodies string, verdict plan.Check, err error) {
	c, err := scan(context.Background(), sectionOf(content))
	if err != nil {
		return "", verdict, err
	}
	saved := newMessages(sectionOf(content))
	for i := range c.Messages {
		m, err := saved.at(i)
		if err != nil {
			panic(fmt.Sprintf("message %d passed the check, and cannot be read: %v", i, err))
		}
		bodies += string(m.Body)
	}
	var p plan.Plan
	c.checkComplete(&p)
	return bodies, p.Checks[0], nil
}

// The first version, as it was released. It must always be read.
const versionOne = `{"warren":"messages","count":1           ,"version":1,"cluster":"prod","vhost":"shop",` +
	`"queue":"orders","saved_at":"2026-01-02T03:04:05Z","run":"run-1"}` + "\n" +
	`{"exchange":"","routing_key":"zürich","properties":{},"headers":{"from":"warren","n":{"$int32":1}},` +
	`"encoding":"text","body":"1"}` + "\n"

func TestTheFileIsPrivateAndAsDocumented(t *testing.T) {
	path, content := saved(t, 1, true)
	assert.Equal(t, content, versionOne)
	info, err := os.Stat(path)
	assert.NilError(t, err)
	assert.Equal(t, info.Mode(), os.FileMode(0o600))
}

func TestAFileThatPeopleHaveHandledIsRead(t *testing.T) {
	_, whole := saved(t, 3, true)
	_, killed := saved(t, 3, false)
	line := strings.SplitAfter(whole, "\n")
	long := strings.Repeat("x", 600<<10)
	for name, c := range map[string]struct{ content, bodies, said string }{
		"as saved":         {whole, "123", "complete and sound"},
		"CRLF":             {strings.ReplaceAll(whole, "\n", "\r\n"), "123", "complete and sound"},
		"blank lines":      {"\n" + strings.ReplaceAll(whole, "\n", " \n\t\n"), "123", "complete and sound"},
		"no last newline":  {strings.TrimSpace(whole), "123", "complete and sound"},
		"joined with BOMs": {"\ufeff" + whole + "\ufeff" + whole, "123123", "complete and sound"},
		"header last":      {line[1] + line[2] + line[3] + line[0], "123", "complete and sound"},
		"a long line":      {strings.Replace(whole, `"body":"2"`, `"body":"`+long+`"`, 1), "1" + long + "3", "complete"},
		"a line deleted":   {line[0] + line[1] + line[3], "13", "holds 2 messages, and 3 were saved"},
		"a line repeated":  {whole + line[1], "1231", "only 3 were saved"},
		"grepped":          {line[2], "2", "has lost the first line"},
		"killed":           {killed, "123", "The save did not finish"},
		"killed and torn":  {killed[:len(killed)-9], "12", "Line 4 is half written"},
		"power lost":       {killed + "\x00\x00\x00", "123", "Line 5 is half written"},
	} {
		bodies, verdict, err := restored(c.content)
		assert.NilError(t, err, name)
		assert.Assert(t, bodies == c.bodies, name)
		assert.Assert(t, strings.Contains(verdict.Summary, c.said), "%s: %s", name, verdict.Summary)
		assert.Equal(t, verdict.Verdict == plan.Pass, strings.HasPrefix(c.said, "complete"), name)
	}
}

func TestADamagedFileNamesItsLine(t *testing.T) {
	_, whole := saved(t, 3, true)
	_, killed := saved(t, 3, false)
	changed := func(old, with string) string { return strings.Replace(whole, old, with, 1) }
	for content, want := range map[string]string{
		whole[:len(whole)-9]:                        "line 4: it ends in the middle of a message",
		killed[:len(killed)-9] + "\n" + whole:       "line 4: it ends in the middle of a message",
		killed + "the end":                          "line 5: it is not JSON",
		strings.TrimSpace(whole) + whole:            "line 4: something follows the message",
		"\n\n" + changed(`:2}`, `:2.5}`):            "line 5: headers.n.$int32 must be a whole number",
		changed(`"version":1`, `"version":2`):       "line 1: a newer warren wrote it, in version 2",
		`{"warren":"mail","version":7,"queue":[1]}`: "line 1: a newer warren wrote it, in version 7",
		changed(`"version":1`, `"version":"1"`):     "line 1: it is not a header",
		changed(`"count":3`, `"count":NaN`):         "line 1: it is not a header",
		changed(`"count":3`, `"count":"n/a"`):       "line 1: it is not a header",
		changed(`"from"`, `"BCC"`):                  "line 2: it has a BCC header",
		changed(`{}`, `{"expiration":"soon"}`):      "line 2: properties.expiration must be a number",
		changed("ü", "\xfc"):                        "line 2: it is not UTF-8",
		strings.ReplaceAll(whole, "\n", "\r"):       "line 1: it has CR alone",
		"{\n  \"body\": \"1\"\n}":                   "line 1: each message must be one JSON object on a line",
		"\xff\xfe{\x00":                             "line 1: the file is in UTF-16",
		"\x1f\x8b\x08\x00":                          "line 1: the file is compressed",

		changed(`"warren","n"`, strings.Repeat("[", 1<<20)): "line 2: its headers are nested more than 100 deep",
	} {
		_, _, err := restored(content)
		assert.ErrorContains(t, err, want)
	}
}

// Only the file of a save that did not finish may pass for less than it was.
func TestNoCutFilePassesForComplete(t *testing.T) {
	_, whole := saved(t, 3, true)
	for size := range len(whole) - 1 {
		if _, verdict, err := restored(whole[:size]); err == nil {
			assert.Equal(t, verdict.Verdict, plan.Warn, size)
			assert.Assert(t, size == 0 || strings.Contains(whole[size-1:size+1], "\n"), size)
		}
	}
}

type endless struct{}

func (endless) ReadAt(p []byte, _ int64) (int, error) { return len(p), nil }

func TestAnEndlessLineIsRefusedWithoutBeingHeld(t *testing.T) {
	l := newLines(io.NewSectionReader(endless{}, 0, 1<<40), io.Discard)
	_, err := l.next()
	assert.Error(t, err, "line 1: it is longer than 256 MiB")
}

func TestASaveKilledAtAnyByteIsCarriedOn(t *testing.T) {
	path, killed := saved(t, 2, false)
	_, want := saved(t, 3, true)
	first := strings.Index(killed, "\n")
	for _, size := range []int{0, first, first + 1, first + 2, first + 40, len(killed) - 2, len(killed) - 1, len(killed)} {
		assert.NilError(t, os.WriteFile(path, []byte(killed[:size]), 0o600))
		w, err := reopen(t.Context(), path, ours, true)
		assert.NilError(t, err, size)
		for w.added < 3 {
			assert.NilError(t, w.add(numbered(int(w.added)+1)))
		}
		assert.NilError(t, w.close(true))
		assert.Equal(t, contentOf(t, path), want, size)
	}
}

func TestAReopenedFileIsUnfinishedAgain(t *testing.T) {
	path, _ := saved(t, 2, true)
	for _, c := range []struct {
		keep bool
		left int
	}{{true, 2}, {false, 0}} {
		w, err := reopen(t.Context(), path, ours, c.keep)
		assert.NilError(t, err)
		_, want := saved(t, c.left, false)
		assert.Equal(t, contentOf(t, path), want)
		assert.NilError(t, w.close(true))
	}
}

func TestNoOtherFileIsWrittenTo(t *testing.T) {
	path, content := saved(t, 2, false)
	folder := filepath.Dir(path)
	link, dangling, pipe := filepath.Join(folder, "link"), filepath.Join(folder, "dangling"), filepath.Join(folder, "pipe")
	assert.NilError(t, errors.Join(
		os.Symlink(path, link), os.Symlink(filepath.Join(folder, "target"), dangling), syscall.Mkfifo(pipe, 0o600)))
	for _, taken := range []string{path, link, dangling, pipe, folder} {
		assert.Equal(t, checkNew(taken).Verdict, plan.Block, taken)
		_, err := create(taken, ours)
		assert.Assert(t, err != nil, taken)
		h := ours
		if taken == path {
			h.Run = "another"
		}
		_, err = reopen(t.Context(), taken, h, false)
		assert.Assert(t, err != nil, taken)
	}
	assert.Equal(t, contentOf(t, path), content)
	assert.Assert(t, strings.Contains(checkNew(path).Remedy, "warren resume run-1"))
	assert.Equal(t, checkNew(filepath.Join(folder, "target")).Verdict, plan.Pass)
	assert.Equal(t, checkNew(filepath.Join(folder, "none", "new")).ID, "file-folder")
	assert.Equal(t, checkNew(filepath.Join(path, "new")).ID, "file-folder")
	_, err := check(t.Context(), pipe)
	assert.ErrorIs(t, err, plan.ErrBadInput)
}

// send gives the sink the messages from to to, and returns those that it confirms.
func send(s *sink, from, to int, confirmed func(n int)) (failure error) {
	var mu sync.Mutex
	for n := from; n <= to; n++ {
		s.Send(context.Background(), numbered(n), amqp.Route{}, func(err error) {
			mu.Lock()
			defer mu.Unlock()
			if failure = errors.Join(failure, err); err == nil {
				confirmed(n)
			}
		})
	}
	s.Close()
	return failure
}

func TestTheSinkConfirmsOnlyWhatIsSynced(t *testing.T) {
	w, err := create(filepath.Join(t.TempDir(), "f"), ours)
	assert.NilError(t, err)
	var order []int
	assert.NilError(t, send(newSink(w), 1, 500, func(n int) {
		assert.Check(t, w.synced.messages >= int64(n))
		order = append(order, n)
	}))
	assert.Assert(t, len(order) == 500 && slices.IsSorted(order))
	assert.NilError(t, w.close(true))
}

func TestTheSinkConfirmsNothingOnceItsFileIsGone(t *testing.T) {
	for name, meddle := range map[string]func(string) error{
		"removed": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"replaced": func(path string) error {
			return errors.Join(os.Rename(path, path+".old"), os.Symlink(path+".old", path))
		},
	} {
		path := filepath.Join(t.TempDir(), "f")
		w, err := create(path, ours)
		assert.NilError(t, err)
		assert.NilError(t, meddle(path))
		assert.ErrorIs(t, send(newSink(w), 1, 5, func(int) { t.Errorf("%s, and confirmed", name) }), errDisplaced)
		assert.ErrorIs(t, w.close(true), errDisplaced)
	}
}

func FuzzScan(f *testing.F) {
	_, killed := saved(f, 2, false)
	at := time.Unix(1767323045, 0)
	every := &amqp.Message{Content: amqp.Content{Expiration: "5", Timestamp: at, Body: []byte{0}, Headers: amqp.Table{
		"a": []any{nil, true, int8(1), uint16(2), int64(1) << 60, float32(1.5), 2.5, amqp.Decimal{Scale: 1}, at},
		"$": amqp.Table{"\xff": "\xfe", "b": []byte{1}},
	}}}
	line, err := appendLine(nil, every)
	assert.NilError(f, err)
	for _, seed := range []string{versionOne + string(line), killed[:len(killed)-5], "\ufeff" + killed + "\r\n" + killed} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		c, err := scan(t.Context(), sectionOf(content))
		if err != nil {
			d, ok := errors.AsType[damage](err)
			assert.Assert(t, ok && d.line >= 1 && d.line <= int64(strings.Count(content, "\n")+1), err)
			return
		}
		sum, _ := digest(sectionOf(content))
		assert.Equal(t, c.digest, sum)
		// Whatever passes can be sent, and would be saved again in a form that says the same.
		saved := newMessages(sectionOf(content))
		for i := range c.Messages {
			m, err := saved.at(i)
			assert.NilError(t, err)
			assert.NilError(t, m.Headers.Validate())
			once, err := m.AppendJSON(nil)
			assert.NilError(t, err)
			back, err := amqp.ParseMessage(once)
			assert.NilError(t, err)
			twice, _ := back.AppendJSON(nil)
			assert.Assert(t, bytes.Equal(once, twice) && bytes.Equal(back.Body, m.Body), "%s\n%s", once, twice)
		}
	})
}
