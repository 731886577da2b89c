package history

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// A log is a file that only grows: a first line with the format's version, and then records, each with its time
// and a checksum. The records are the pieces of one zstd stream, so each costs only what is new in it, and a log
// that is cut or damaged anywhere reads up to the record before.
const (
	formatVersion = 1
	firstLine     = "warren history %d\n"
	window        = 512 << 10
	// largestRecord is far above the first of a cluster with a million queues.
	largestRecord = 1 << 30
)

// recordHead comes before each record. Sum covers the rest of it, and the record.
type recordHead struct {
	Sum         uint32
	Packed, Raw uint32
	At          int64 // in Unix milliseconds
}

var headSize = binary.Size(recordHead{})

// logWriter gathers what is written to it into a record, until commit.
type logWriter struct {
	file    *os.File
	encoder *zstd.Encoder
	packed  bytes.Buffer
	raw     int
	size    int64
}

func createLog(path string) (*logWriter, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	w := &logWriter{file: file}
	w.encoder, _ = zstd.NewWriter(&w.packed, // it fails only for bad options
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false),
		zstd.WithLowerEncoderMem(true))
	if _, err := fmt.Fprintf(file, firstLine, formatVersion); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

func (w *logWriter) add(data []byte) {
	_, _ = w.encoder.Write(data) // into memory
	w.raw += len(data)
}

func (w *logWriter) commit(at int64) error {
	_ = w.encoder.Flush()
	head := recordHead{Packed: uint32(w.packed.Len()), Raw: uint32(w.raw), At: at}
	record, _ := binary.Append(nil, binary.LittleEndian, head)
	record = append(record, w.packed.Bytes()...)
	binary.LittleEndian.PutUint32(record, crc32.ChecksumIEEE(record[4:]))
	w.packed, w.raw = bytes.Buffer{}, 0
	n, err := w.file.Write(record)
	w.size += int64(n)
	return err
}

// logReader holds the whole records of a log, still packed.
type logReader struct {
	heads  []recordHead
	packed []byte
}

// openLog takes the records up to a time. A log that is absent, or cut within its first line, has none.
func openLog(path string, until int64) (log logReader, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return log, unreadable(err)
	}
	line, data, whole := bytes.Cut(data, []byte("\n"))
	version := 0
	if _, err := fmt.Sscanf(string(line), strings.TrimSpace(firstLine), &version); err != nil || !whole {
		return log, nil
	}
	if version > formatVersion {
		return log, newerFormat(path, version)
	}
	log.packed = data[:0] // the records close up where they are
	for len(data) >= headSize {
		var head recordHead
		_, _ = binary.Decode(data, binary.LittleEndian, &head)
		end := headSize + int(head.Packed)
		if end > len(data) || crc32.ChecksumIEEE(data[4:end]) != head.Sum || head.At > until || head.Raw > largestRecord {
			break
		}
		log.heads, log.packed, data = append(log.heads, head), append(log.packed, data[headSize:end]...), data[end:]
	}
	return log, nil
}

// last is the time of the last record, or 0.
func (l logReader) last() int64 {
	if len(l.heads) == 0 {
		return 0
	}
	return l.heads[len(l.heads)-1].At
}

// each unpacks the records in turn. The visitor may keep one.
func (l logReader) each(visit func(at int64, record []byte) error) error {
	decoder, _ := zstd.NewReader(bufio.NewReader(bytes.NewReader(l.packed)), // it fails only for bad options
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	defer decoder.Close()
	for _, head := range l.heads {
		record := make([]byte, head.Raw)
		_, err := io.ReadFull(decoder, record)
		if err == nil {
			err = visit(head.At, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errDamaged = errors.New("a record is not as warren writes it")

func unreadable(err error) error {
	return fmt.Errorf("cannot read the history: %w; check XDG_STATE_HOME", err)
}

func newerFormat(path string, version int) error {
	return fmt.Errorf("%s has history format %d, and this warren reads up to %d; upgrade warren",
		path, version, formatVersion)
}
