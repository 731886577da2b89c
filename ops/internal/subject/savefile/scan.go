package savefile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/subject/transfer"
)

// contents is what a reading of the whole file found.
type contents struct {
	transfer.Load
	digest string

	// first is the first of so many headers. They count saved messages, but for the unfinished ones.
	first               header
	headers, unfinished int
	saved               int64

	// torn is the number of a last line that a killed save left half written, or 0. The file is whole up to sound.
	torn, sound int64
}

// scan checks every line. An error of the file's own is damage.
func scan(ctx context.Context, file *io.SectionReader) (c contents, err error) {
	if err := checkStart(file); err != nil {
		return c, err
	}
	sum := sha256.New()
	l, writing := newLines(file, sum), false
	for ctx.Err() == nil {
		line, err := l.next()
		if errors.Is(err, io.EOF) {
			c.digest = hex.EncodeToString(sum.Sum(nil))
			return c, nil
		} else if err != nil {
			return c, err
		}
		if h, ok := parseHeader(line); ok {
			writing, err = h.Count == nil, c.addHeader(h)
		} else if err = c.addMessage(line); err != nil && writing && !l.ended && mayBeTorn(line, err) {
			c.torn = l.number
			continue
		}
		if err != nil {
			return c, l.fault(explain(line, err))
		}
		c.sound = l.end
	}
	return c, ctx.Err()
}

// mayBeTorn allows for a loss of power too, after which what was not synced can read as zeros.
func mayBeTorn(line []byte, err error) bool {
	return errors.Is(err, amqp.ErrCutShort) || line[len(line)-1] == 0
}

// checkStart names the kinds of file that are given by mistake, without reading far into them.
func checkStart(file io.ReaderAt) error {
	var start [4]byte
	if n, _ := file.ReadAt(start[:], 0); n < len(start) {
		return nil
	}
	switch s := string(start[:]); {
	case s[:2] == "\x1f\x8b", s == "\x28\xb5\x2f\xfd", s == "PK\x03\x04", s == "\xfd7zX", s[:3] == "BZh":
		return damage{1, errors.New("the file is compressed, and must be unpacked first")}
	case s[:2] == "\xff\xfe", s[:2] == "\xfe\xff", s[0] == 0 && s[3] != 0, s[0] != 0 && s[1] == 0:
		return damage{1, errors.New("the file is in UTF-16 or UTF-32, and must be converted to UTF-8")}
	}
	return nil
}

// explain knows what editors and jq make of a file.
func explain(line []byte, err error) error {
	switch {
	case bytes.IndexByte(line, '\r') >= 0:
		return errors.New("it has CR alone between its lines, where LF or CRLF must be")
	case string(line) == "{", line[0] == '[':
		return errors.New("each message must be one JSON object on a line of its own, as `jq -c` writes it")
	}
	return err
}

func (c *contents) addHeader(h header) error {
	switch {
	case h.Version > version:
		return fmt.Errorf("%w, in version %d of the format, and this one reads version %d", errNewer, h.Version, version)
	case h.Version < 1, h.Warren != "messages", h.Count != nil && *h.Count < 0:
		return errors.New("it is not a header as warren save writes it")
	}
	if c.headers++; c.headers == 1 {
		c.first = h
	}
	if h.Count == nil {
		c.unfinished++
	} else {
		c.saved += *h.Count
	}
	return nil
}

var errNewer = errors.New("a newer warren wrote it")

func (c *contents) addMessage(line []byte) error {
	m, err := amqp.ParseMessage(line)
	if err != nil {
		return err
	}
	if _, hidden := m.Headers["BCC"]; hidden { // no delivery has one
		return errors.New("it has a BCC header, by which the broker would send copies to other queues")
	}
	if m.Expiration != "" {
		const tenYears = 315_360_000_000 // the broker's bound
		ms, err := strconv.ParseInt(m.Expiration, 10, 64)
		if err != nil || ms < 0 || ms > tenYears {
			return errors.New("properties.expiration must be a number of milliseconds, up to ten years")
		}
		ttl := time.Duration(ms) * time.Millisecond
		if c.Expiring++; c.Expiring == 1 || ttl < c.Soonest {
			c.Soonest = ttl
		}
	}
	size := int64(len(m.Body))
	c.Messages, c.Bytes, c.Largest = c.Messages+1, c.Bytes+size, max(c.Largest, size)
	return nil
}

// digest is that of scan, and much quicker.
func digest(file *io.SectionReader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, file.Size()))
	return hex.EncodeToString(sum.Sum(nil)), err
}
