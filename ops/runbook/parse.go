package runbook

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/text"
)

const maxParams = 100

type parser struct {
	yamlReader
	book *Book
}

// parse reads a runbook and checks all that can be known without a cluster. Its error is Mistakes.
func parse(name, path string, file []byte) (*Book, error) {
	p := parser{yamlReader{file: cmp.Or(path, name)}, &Book{Spec: command.Spec{Name: name}, Path: path}}
	data, err := text.Decode(file)
	switch {
	case len(file) > maxFileSize:
		p.wrong(&yaml.Node{}, "the file is larger than the limit of %s; split it up", text.Bytes(maxFileSize))
	case err != nil:
		p.wrong(&yaml.Node{}, "the file is not text (%v); save it as UTF-8", err)
	default:
		p.book.Source = string(data)
		if root := p.document(data); root != nil {
			p.top(root)
		}
	}
	if len(p.mistakes) > 0 {
		slices.SortStableFunc(p.mistakes, func(a, b Mistake) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
		return nil, p.mistakes
	}
	return p.book, nil
}

func (p *parser) top(root *yaml.Node) {
	m, keys := p.mapping(root, "a runbook")
	if len(p.mistakes) > 0 {
		return
	}
	switch version, _ := strconv.Atoi(p.text(m["version"])); {
	case !m.has("version"):
		p.wrong(root, "the format's version is missing; start the file with `version: %d`", formatVersion)
	case version > formatVersion:
		p.wrong(m["version"], "this runbook has format version %d, and this warren reads up to %d; upgrade warren",
			version, formatVersion)
		return
	case version != formatVersion:
		p.wrong(m["version"], "this is not a version of the format; write `version: %d`", formatVersion)
	}
	p.allowOnly(keys, "a runbook", "version", "summary", "help", "params", "steps")
	p.book.Summary, p.book.Help = strings.TrimSpace(p.text(m["summary"])), strings.TrimSpace(p.text(m["help"]))
	params, names := p.mapping(m["params"], "params")
	if len(names) > maxParams {
		p.wrong(names[maxParams], "a runbook may have %d parameters; split it up", maxParams)
		return
	}
	for _, key := range names {
		p.book.Params = append(p.book.Params, p.param(key, params[key.Value]))
	}
	p.book.steps = p.steps(root, m["steps"], "")
}

var (
	paramName  = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	paramKinds = strings.Fields("text number switch duration choice pattern node queue vhost target command host")
)

func (p *parser) param(key, n *yaml.Node) command.Param {
	if !paramName.MatchString(key.Value) {
		p.wrong(key, "%q cannot name a parameter; use small letters, digits, - and _", key.Value)
	}
	m, keys := p.mapping(n, "a parameter")
	p.allowOnly(keys, "a parameter", "kind", "help", "required", "default", "repeated", "choices")
	param := command.Param{
		Name: key.Value, Kind: command.Kind(cmp.Or(p.text(m["kind"]), string(command.Text))),
		Help: strings.TrimSpace(p.text(m["help"])), Default: p.text(m["default"]),
		Required: p.flag(m["required"]), Repeated: p.flag(m["repeated"]),
	}
	for _, choice := range items(m["choices"]) {
		param.Choices = append(param.Choices, p.text(choice))
	}
	if len(param.Choices) > 0 && !m.has("kind") {
		param.Kind = command.Choice
	}
	switch {
	case !slices.Contains(paramKinds, string(param.Kind)):
		p.wrong(m["kind"], "%q is not a kind of parameter; %s", param.Kind, text.Suggest(string(param.Kind), paramKinds))
	case (param.Kind == command.Choice) != (len(param.Choices) > 0):
		p.wrong(key, "`kind: choice` and `choices` go together; give both or neither")
	case param.Kind == commandParam && param.Repeated:
		p.wrong(m["repeated"], "a command cannot be repeated; declare one parameter for each")
	case param.Default != "":
		if err := checkValue(param, param.Default); err != nil {
			p.wrong(m["default"], "%v", err)
		}
	}
	return param
}
