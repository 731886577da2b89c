package savefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/text"
)

// writer appends messages to a file that is its own. After an error it writes no more, and the file
// ends where it was last synced.
type writer struct {
	file   opened
	buffer []byte
	// written is where the file ends, and synced how far it is on disk. added counts the buffer too.
	written, synced mark
	added           int64
	err             error
}

type mark struct{ bytes, messages int64 }

// create makes a new file. It follows no link, since O_EXCL does not.
func create(path string, h header) (*writer, error) {
	file, err := open(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	w := &writer{file: file}
	if err := w.begin(h); err != nil {
		_ = os.Remove(path)
		return nil, err
	}
	return w, nil
}

func (w *writer) begin(h header) error {
	w.buffer = h.line()
	// Without its name on disk, a synced file is lost with the power all the same.
	err := cmp.Or(w.sync(), syncFolder(filepath.Dir(w.file.Name())))
	if err != nil {
		_ = w.file.Close()
	}
	return err
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return cause(err)
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return cause(err)
	}
	return nil // as on some network file systems, whose servers keep a name when it is made
}

var errNotOurs = errors.New("it is not the file that this run began, or was changed since")

// reopen carries on the file that h's run began: after its last whole message or, unless keep, from the start.
func reopen(ctx context.Context, path string, h header, keep bool) (*writer, error) {
	file, err := open(path, os.O_RDWR|syscall.O_NOFOLLOW)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errNotOurs
	} else if err != nil {
		return nil, err
	}
	w := &writer{file: file}
	stat, _ := file.was.Sys().(*syscall.Stat_t)
	found, ok := file.header()
	switch empty := file.was.Size() == 0; {
	case empty && file.was.Mode().Perm() == 0o600 && int(stat.Uid) == os.Geteuid(): // killed before the header
		return w, w.begin(h)
	case !ok || found.Run != h.Run || int(stat.Uid) != os.Geteuid() && file.was.Mode().Perm()&0o022 != 0:
		err = errNotOurs
	case keep:
		err = w.repair(ctx)
	default:
		if err = cause(file.Truncate(0)); err == nil {
			return w, w.begin(h)
		}
	}
	if err != nil {
		_ = file.Close()
	}
	return w, err
}

// repair cuts off a torn last line. Its message is still in the queue.
func (w *writer) repair(ctx context.Context) error {
	c, err := scan(ctx, w.file.whole())
	if err != nil {
		return err
	}
	w.written = mark{c.sound, c.Messages}
	w.synced, w.added = w.written, c.Messages
	var last [1]byte
	if _, err := w.file.ReadAt(last[:], c.sound-1); err != nil {
		return cause(err)
	} else if last[0] != '\n' {
		w.buffer = []byte{'\n'}
	}
	return cmp.Or(cause(w.file.Truncate(c.sound)), w.setCount("null"), syncFolder(filepath.Dir(w.file.Name())))
}

// appendLine refuses a message that could not be read back.
func appendLine(to []byte, m *amqp.Message) ([]byte, error) {
	out, err := m.AppendJSON(to)
	if err == nil && len(out)-len(to) >= maxLine {
		err = fmt.Errorf("its line would be longer than %s", text.Bytes(maxLine))
	}
	if err != nil {
		return to, fmt.Errorf("the next message cannot be saved: %w", err)
	}
	return append(out, '\n'), nil
}

// add takes a message, which is on disk after the next sync.
func (w *writer) add(m *amqp.Message) (err error) {
	if w.buffer, err = appendLine(w.buffer, m); err != nil {
		return err
	}
	if w.added++; len(w.buffer) >= 1<<20 {
		w.flush()
	}
	return w.err
}

func (w *writer) flush() {
	if w.err == nil {
		_, err := w.file.WriteAt(w.buffer, w.written.bytes)
		w.written = mark{w.written.bytes + int64(len(w.buffer)), w.added}
		w.fail(err)
	}
	w.buffer = w.buffer[:0]
}

func (w *writer) sync() error {
	if w.err == nil {
		w.fail(w.inPlace())
	}
	if w.flush(); w.err == nil {
		w.fail(cmp.Or(w.file.Sync(), w.inPlace()))
	}
	if w.err == nil {
		w.synced = w.written
	}
	return w.err
}

var errDisplaced = errors.New("it was removed, moved or changed while warren wrote it")

// inPlace notices a file that nobody would find, such as one that was deleted to make room.
func (w *writer) inPlace() error {
	now, err := os.Lstat(w.file.Name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && (!os.SameFile(now, w.file.was) || now.Size() != w.written.bytes) {
		return errDisplaced
	}
	return err
}

// unwritable names the file, once.
func unwritable(path string, err error) error {
	if _, named := errors.AsType[writeError](err); named || err == nil {
		return err
	}
	return writeError{fmt.Errorf("%s cannot be written: %w", path, cause(err))}
}

type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

func (w *writer) fail(err error) {
	if w.err = unwritable(w.file.Name(), err); err != nil && !errors.Is(err, errDisplaced) {
		_ = w.file.Truncate(w.synced.bytes) // or else the next reader finds a torn line
	}
}

func (w *writer) setCount(count any) error {
	if w.sync() == nil {
		_, err := w.file.WriteAt(countField(count), int64(len(headerStart)))
		w.fail(err)
	}
	return w.sync()
}

// close syncs the file and, if it is complete, says so in its header.
func (w *writer) close(complete bool) error {
	if complete {
		return cmp.Or(w.setCount(w.added), unwritable(w.file.Name(), w.file.Close()))
	}
	return cmp.Or(w.sync(), unwritable(w.file.Name(), w.file.Close()))
}
