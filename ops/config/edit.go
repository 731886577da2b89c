package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"
)

// Add appends a context to the file. The first one becomes the current one.
func (f *File) Add(name string, c Context) error {
	if _, taken := f.Contexts[name]; taken {
		return fmt.Errorf("the context %q exists; choose another name, or edit it in %s", name, f.Path)
	}
	if name == "" || IsURL(name) {
		return errors.New("a context needs a name that is not a URL, such as prod-eu")
	}
	if _, err := c.access(); err != nil {
		return err
	}
	table, err := toml.Marshal(map[string]map[string]Context{"contexts": {name: c}})
	if err != nil {
		return err
	}
	table = bytes.TrimPrefix(table, []byte("[contexts]\n"))
	first := len(f.Contexts) == 0 && f.Current == ""
	err = f.edit(func(content []byte) []byte {
		return slices.Concat(bytes.TrimRight(content, "\r\n"), []byte("\n\n"), table)
	})
	if err != nil || !first {
		return err
	}
	return f.Use(name)
}

var (
	currentLine = regexp.MustCompile(`(?m)^[ \t]*current[ \t]*=[^\r\n]*`)
	firstTable  = regexp.MustCompile(`(?m)^[ \t]*\[|\z`)
)

func (f *File) Use(name string) error {
	if _, err := f.Context(name); err != nil {
		return err
	}
	line, err := toml.Marshal(map[string]string{"current": name})
	if err != nil {
		return err
	}
	return f.edit(func(content []byte) []byte {
		end := firstTable.FindIndex(content)[0]
		if currentLine.Match(content[:end]) {
			return slices.Concat(currentLine.ReplaceAllLiteral(content[:end], bytes.TrimSpace(line)), content[end:])
		}
		return slices.Concat(line, content)
	})
}

// edit changes the file as text, so that its comments and order stay, and writes only what reads back.
func (f *File) edit(change func([]byte) []byte) error {
	content, err := readText(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = fmt.Appendf(nil, "version = %d\n", formatVersion), os.MkdirAll(filepath.Dir(f.Path), 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot write the config: %w", err)
	}
	content = change(content)
	edited := File{Path: f.Path, aliases: f.aliases, aliasErr: f.aliasErr}
	if err := edited.parse(content); err != nil {
		return fmt.Errorf("the config is laid out in a way that warren cannot add to, so edit it by hand (%w)", err)
	}
	path := f.Path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := renameio.WriteFile(path, content, 0o600); err != nil {
		return fmt.Errorf("cannot write the config: %w", err)
	}
	*f = edited
	return nil
}
