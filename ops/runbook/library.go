package runbook

import (
	"cmp"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Library is the built-in runbooks and the user's own, which hide built-in ones of the same name.
type Library struct {
	// Dir holds the user's runbooks; it need not exist.
	Dir string
}

// libraryOf is the library whose folder lies beside the config.
func libraryOf(file *config.File) Library {
	if file.Path == "" {
		return Library{}
	}
	return Library{filepath.Join(filepath.Dir(file.Path), "runbooks")}
}

// Entry is a runbook in the library, or the reason why it cannot be read.
type Entry struct {
	Name string
	Path string // empty for a built-in runbook
	Book *Book
	Err  error
}

// List reads every runbook, in order of name.
func (s Library) List() ([]Entry, error) {
	entries, err := s.index()
	for i := range entries {
		entries[i].Book, entries[i].Err = entries[i].read()
	}
	return entries, err
}

func (s Library) index() ([]Entry, error) {
	var entries []Entry
	own, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil {
		err = plan.BadInput("cannot list your runbooks: %w; make that a folder that can be read", err)
	}
	for _, file := range own {
		if isYAML(file.Name()) && !strings.HasPrefix(file.Name(), ".") {
			entries = append(entries, Entry{Name: nameOf(file.Name()), Path: filepath.Join(s.Dir, file.Name())})
		}
	}
	embedded, _ := builtin.ReadDir("builtin") // it is compiled in
	for _, file := range embedded {
		if name := nameOf(file.Name()); !slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == name }) {
			entries = append(entries, Entry{Name: name})
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries, err
}

// Open reads a runbook by its name or its path.
func (s Library) Open(name string) (*Book, error) {
	file := Entry{Name: nameOf(name), Path: name}
	if isYAML(name) || strings.ContainsRune(name, filepath.Separator) {
		return file.read()
	}
	entries, err := s.index()
	if err != nil {
		return nil, err
	}
	var names []string
	for i, entry := range entries {
		switch {
		case entry.Name != name:
			names = append(names, entry.Name)
		case i+1 < len(entries) && entries[i+1].Name == name:
			return nil, plan.BadInput("%q could be %s or %s; give its path", name, entry.Path, entries[i+1].Path)
		default:
			return entry.read()
		}
	}
	if _, err := os.Stat(name); err == nil {
		return file.read()
	}
	return nil, plan.BadInput("no runbook is named %q; give a file, or choose from %s", name, text.List(names, 20))
}

func (e Entry) read() (*Book, error) {
	if e.Path == "" {
		data, _ := builtin.ReadFile("builtin/" + e.Name + ".yaml") // the index found it
		return parse(e.Name, "", data)
	}
	file, err := os.Open(e.Path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if err != nil {
		return nil, plan.BadInput("cannot read the runbook: %w; give a YAML file, or a name from `warren runbook list`", err)
	}
	return parse(e.Name, e.Path, data)
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

func nameOf(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
