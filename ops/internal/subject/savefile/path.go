package savefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// absolute gives the path that a journal keeps. It expands ~/ too, since the console's forms have no shell.
func absolute(path string) (full string, err error) {
	switch rest, atHome := strings.CutPrefix(path, "~/"); {
	case path == "-":
		return "", plan.BadInput("messages are kept in a file, and not in standard input or output; name a file")
	case strings.HasSuffix(path, "/"):
		return "", plan.BadInput("%s names a folder; add the file's name", path)
	case atHome:
		full, err = os.UserHomeDir()
		full = filepath.Join(full, rest)
	default:
		full, err = filepath.Abs(path)
	}
	if err == nil && !utf8.ValidString(full) {
		err = errors.New("it is not UTF-8")
	}
	if err != nil {
		return "", plan.BadInput("the path of %s cannot be used: %w; give another, in full", path, err)
	}
	return full, nil
}

// cause leaves out the call and the path, which the sentence around it has.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// opened is a regular file, as it was when it was opened.
type opened struct {
	*os.File
	was fs.FileInfo
}

func open(path string, flag int) (opened, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, 0o600) // a named pipe must not hold it up
	if err != nil {
		return opened{}, cause(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is a folder, a pipe or a device")
	}
	if err != nil {
		_ = file.Close()
	}
	return opened{file, info}, cause(err)
}

func (f opened) whole() *io.SectionReader { return io.NewSectionReader(f, 0, f.was.Size()) }

func (f opened) changed() bool {
	now, err := f.Stat()
	return err != nil || now.Size() != f.was.Size() || !now.ModTime().Equal(f.was.ModTime())
}

// checkNew judges a path at which a file is to be made.
func checkNew(path string) plan.Check {
	refuse := func(id, remedy, format string, args ...any) plan.Check {
		return plan.Check{ID: id, Verdict: plan.Block, Final: true, Summary: fmt.Sprintf(format, args...), Remedy: remedy}
	}
	folder := filepath.Dir(path)
	_, err := os.Lstat(path)
	if err == nil {
		remedy := "name another file"
		if run := unfinishedRun(path); run != "" {
			remedy = "carry on the save that began it with `" + text.Command("warren", "resume", run) + "`, or " + remedy
		}
		return refuse("file-exists", remedy, "%s exists, and warren overwrites no file", path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = unix.Access(folder, unix.R_OK|unix.W_OK|unix.X_OK) // it is read to be synced
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse("file-folder", "make it, or name a file elsewhere", "There is no folder %s", folder)
	case err != nil:
		return refuse("file-folder", "name a file elsewhere", "%s cannot be made: %s", path, cause(err))
	}
	return plan.Check{ID: "file-exists", Verdict: plan.Pass, Summary: path + " is a new file, which only you can read"}
}

// unfinishedRun is the run that began a file and did not finish it, or "".
func unfinishedRun(path string) string {
	file, err := open(path, os.O_RDONLY|syscall.O_NOFOLLOW)
	if err != nil {
		return ""
	}
	defer file.Close()
	if h, ok := file.header(); ok && h.Count == nil {
		return h.Run
	}
	return ""
}

// header gives the first line, if that is as a save wrote it.
func (f opened) header() (header, bool) {
	line, _ := newLines(io.NewSectionReader(f, 0, maxHeader), io.Discard).read()
	h, ok := parseHeader(line)
	const comma = len(headerStart) + countWidth
	return h, ok && len(line) > comma && string(line[:len(headerStart)]) == headerStart && line[comma] == ','
}
