package savefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/text"
)

// lines reads a file's lines, and holds one at a time.
type lines struct {
	file *io.SectionReader
	in   *bufio.Reader

	number     int64 // of the last line read
	start, end int64 // its place in the file
	ended      bool  // it has its newline
}

// newLines copies all that it reads to seen.
func newLines(file *io.SectionReader, seen io.Writer) *lines {
	whole := io.TeeReader(io.NewSectionReader(file, 0, file.Size()), seen)
	return &lines{file: file, in: bufio.NewReaderSize(whole, int(min(file.Size(), 256<<10)))}
}

// next gives the next line that is not blank, which is good until the call after, or io.EOF.
func (l *lines) next() ([]byte, error) {
	for {
		line, err := l.read()
		// Any line can have a byte order mark, where files were joined.
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); err != nil || len(line) > 0 {
			return line, err
		}
	}
}

// read measures a long line before it makes room for it.
func (l *lines) read() (line []byte, err error) {
	l.number, l.start = l.number+1, l.end
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		line, err = l.in.ReadSlice('\n')
		if l.end += int64(len(line)); l.end-l.start > maxLine {
			return nil, l.fault(fmt.Errorf("it is longer than %s", text.Bytes(maxLine)))
		}
	}
	if l.ended = err == nil; !l.ended && (!errors.Is(err, io.EOF) || l.end == l.start) {
		return nil, err
	}
	if size := l.end - l.start; size > int64(len(line)) {
		line = make([]byte, size)
		_, err = io.ReadFull(io.NewSectionReader(l.file, l.start, size), line)
		return line, err
	}
	return line, nil
}

// damage is a line that is neither a header nor a message.
type damage struct {
	line int64
	error
}

func (d damage) Error() string { return fmt.Sprintf("line %d: %s", d.line, d.error) }
func (d damage) Unwrap() error { return d.error }

func (l *lines) fault(err error) error { return damage{l.number, err} }

// messages finds a file's messages by their index from 0. To go back it starts again.
type messages struct {
	*lines
	passed int64
}

func newMessages(file *io.SectionReader) *messages {
	return &messages{lines: newLines(file, io.Discard)}
}

func (m *messages) seek(index int64) ([]byte, error) {
	if index < m.passed {
		*m = *newMessages(m.file)
	}
	for {
		line, err := m.next()
		if err != nil {
			return nil, err
		}
		if _, isHeader := parseHeader(line); !isHeader {
			if m.passed++; m.passed > index {
				return line, nil
			}
		}
	}
}

func (m *messages) at(index int64) (*amqp.Message, error) {
	line, err := m.seek(index)
	if err != nil {
		return nil, err
	}
	return amqp.ParseMessage(line)
}
