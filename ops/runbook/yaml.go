package runbook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/ops/text"
)

// The limits of a file. The first two hold once its aliases are expanded, too.
const (
	maxFileSize = 1 << 20
	maxValues   = 50_000
	maxDepth    = 32
	maxMistakes = 100
)

// yamlReader walks a YAML tree and gathers its mistakes, each with its place.
type yamlReader struct {
	file     string
	mistakes Mistakes
}

func (r *yamlReader) wrong(at *yaml.Node, format string, args ...any) {
	if len(r.mistakes) >= maxMistakes {
		return
	}
	m := Mistake{File: r.file, Line: at.Line, Column: at.Column, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(r.mistakes, m) { // an alias leads to the same place twice
		r.mistakes = append(r.mistakes, m)
	}
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// document returns the file's one YAML document, or nil.
func (r *yamlReader) document(data []byte) *yaml.Node {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		r.wrong(&yaml.Node{}, "the file is not UTF-8 text; save it as UTF-8")
		return nil
	}
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && found == nil:
			r.wrong(&yaml.Node{}, "the file is empty; `warren runbook show rolling-restart` prints one to start from")
			return nil
		case errors.Is(err, io.EOF):
			return r.bounded(found)
		case err != nil:
			r.syntax(err, data)
			return nil
		case isNull(document.Content[0]):
		case found != nil:
			r.wrong(document.Content[0], "a second document starts here; keep one runbook in a file")
			return nil
		default:
			found = document.Content[0]
		}
	}
}

func (r *yamlReader) syntax(err error, data []byte) {
	at, message := &yaml.Node{}, err.Error()
	remedy := "check the indentation, and put text in quotes if it starts with { or holds a colon"
	if match := syntaxError.FindStringSubmatch(message); match != nil {
		at.Line, _ = strconv.Atoi(cmp.Or(match[1], "1")) // the library names every line but the first
		message = match[2]
	}
	if tabIndent.Match(data) {
		remedy = "indent with spaces, not tabs"
	} else if bytes.Contains(data, []byte(":\u00a0")) {
		remedy = "a no-break space follows a colon; retype it as a plain one"
	}
	r.wrong(at, "this is not YAML (%s); %s", message, remedy)
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`)

// bounded returns the tree if it stays within the limits when its aliases are followed.
func (r *yamlReader) bounded(root *yaml.Node) *yaml.Node {
	values, size := 0, 0
	var fits func(n *yaml.Node, depth int) bool
	fits = func(n *yaml.Node, depth int) bool {
		values, size = values+1, size+len(n.Value)
		switch {
		case depth > maxDepth:
			r.wrong(n, "this is nested more than %d deep, or an alias holds itself; flatten it", maxDepth)
		case values > maxValues || size > maxFileSize:
			r.wrong(n, "with its aliases expanded, the file passes the limit of %s values and %s; split it up",
				text.Number(maxValues), text.Bytes(maxFileSize))
		case n.Kind == yaml.AliasNode:
			return fits(n.Alias, depth+1)
		default:
			return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !fits(child, depth+1) })
		}
		return false
	}
	if !fits(root, 0) {
		return nil
	}
	return root
}

func resolveAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// mapping is the values of a YAML mapping, by key.
type mapping map[string]*yaml.Node

func (m mapping) has(key string) bool { return m[key] != nil }

// mapping reads a mapping, with those that << merges into it, and its keys in order. what names it in a mistake.
func (r *yamlReader) mapping(n *yaml.Node, what string) (m mapping, keys []*yaml.Node) {
	m = mapping{}
	if n == nil || isNull(resolveAlias(n)) {
		return m, nil
	}
	if n = resolveAlias(n); n.Kind != yaml.MappingNode {
		r.wrong(n, "%s must be lines of `key: value`", what)
		return m, nil
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := resolveAlias(pair[0]); {
		case key.Tag == "!!merge":
			merged = append(merged, items(pair[1])...)
		case m.has(key.Value):
			r.wrong(key, "%q is given twice; keep one, or start a new step with a dash", key.Value)
		default:
			keys, m[key.Value] = append(keys, key), resolveAlias(pair[1])
		}
	}
	for _, source := range merged {
		base, baseKeys := r.mapping(source, "what << merges")
		for _, key := range baseKeys {
			if !m.has(key.Value) {
				keys, m[key.Value] = append(keys, key), base[key.Value]
			}
		}
	}
	return m, keys
}

func (r *yamlReader) allowOnly(keys []*yaml.Node, what string, known ...string) {
	for _, key := range keys {
		if !slices.Contains(known, key.Value) {
			r.wrong(key, "%s takes no %q; %s", what, key.Value, text.Suggest(key.Value, known))
		}
	}
}

// items is the members of a list, or the one value that stands in its place.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil || isNull(resolveAlias(n)):
		return nil
	case resolveAlias(n).Kind == yaml.SequenceNode:
		return resolveAlias(n).Content
	}
	return []*yaml.Node{n}
}

// text reads a value as it was written, so that 4.10 and 007 stay what they are.
func (r *yamlReader) text(n *yaml.Node) string {
	if n == nil {
		return ""
	}
	switch n = resolveAlias(n); {
	case isNull(n):
	case n.Kind == yaml.ScalarNode && strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"),
		n.Tag == "!!binary":
		r.wrong(n, "YAML reads %s as a tag; put the text in quotes", n.Tag)
	case strings.ContainsRune(n.Value, 0):
		r.wrong(n, "this holds a NUL character; remove it")
	case n.Kind == yaml.ScalarNode:
		return n.Value
	case n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Style == yaml.FlowStyle && isNull(n.Content[1]):
		return "{" + n.Content[0].Value + "}" // YAML takes a bare {node} for a mapping
	default:
		r.wrong(n, "one value belongs here; put it in quotes if it holds a colon or brackets")
	}
	return ""
}

func (r *yamlReader) flag(n *yaml.Node) bool {
	var on bool
	if n != nil && (n.Kind != yaml.ScalarNode || n.Decode(&on) != nil) {
		r.wrong(n, "write true or false here")
	}
	return on
}
