package runbook

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/text"
)

const maxParams = 100

type parser struct {
	reader
	book *Book
}

// parse reads a runbook and checks all that can be known without a cluster. Its error is Mistakes.
func parse(name, path string, file []byte) (*Book, error) {
	p := parser{reader{file: cmp.Or(path, name)}, &Book{Name: name, Path: path}}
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
	m := p.mapping(root, "a runbook")
	if len(p.mistakes) > 0 {
		return
	}
	switch version, _ := strconv.Atoi(p.text(m.values["version"])); {
	case !m.has("version"):
		p.wrong(root, "the format's version is missing; start the file with `version: %d`", formatVersion)
	case version > formatVersion:
		p.wrong(m.values["version"], "this runbook has format version %d, and this warren reads up to %d; upgrade warren", version, formatVersion)
		return
	case version != formatVersion:
		p.wrong(m.values["version"], "this is not a version of the format; write `version: %d`", formatVersion)
	}
	p.allowOnly(m, "a runbook", []string{"version", "summary", "help", "params", "steps"})
	p.book.Summary, p.book.Help = strings.TrimSpace(p.text(m.values["summary"])), strings.TrimSpace(p.text(m.values["help"]))
	params := p.mapping(m.values["params"], "params")
	if len(params.keys) > maxParams {
		p.wrong(params.keys[maxParams], "a runbook may have %d parameters; split it up", maxParams)
		return
	}
	for _, key := range params.keys {
		p.book.Params = append(p.book.Params, p.param(key, params.values[key.Value]))
	}
	p.book.steps = p.steps(root, m.values["steps"], "")
}

var (
	paramName  = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	paramKinds = []string{
		string(actions.Text), string(actions.Int), string(actions.Bool), string(actions.Duration), string(actions.Choice), string(actions.Pattern),
		string(actions.Node), string(actions.Queue), string(actions.Vhost), string(actions.Target), string(Command),
	}
)

func (p *parser) param(key, n *yaml.Node) actions.Param {
	if !paramName.MatchString(key.Value) {
		p.wrong(key, "%q cannot name a parameter; use small letters, digits, - and _", key.Value)
	}
	m := p.mapping(n, "a parameter")
	p.allowOnly(m, "a parameter", []string{"kind", "help", "required", "default", "repeated", "choices"})
	param := actions.Param{
		Name: key.Value, Kind: actions.Kind(cmp.Or(p.text(m.values["kind"]), string(actions.Text))), Help: strings.TrimSpace(p.text(m.values["help"])),
		Required: p.flag(m.values["required"]), Repeated: p.flag(m.values["repeated"]), Default: p.text(m.values["default"]),
	}
	for _, choice := range items(m.values["choices"]) {
		param.Choices = append(param.Choices, p.text(choice))
	}
	if len(param.Choices) > 0 && !m.has("kind") {
		param.Kind = actions.Choice
	}
	switch {
	case !slices.Contains(paramKinds, string(param.Kind)):
		p.wrong(m.values["kind"], "%q is not a kind of parameter; %s", param.Kind, suggest(string(param.Kind), paramKinds))
	case (param.Kind == actions.Choice) != (len(param.Choices) > 0):
		p.wrong(key, "`kind: choice` and `choices` go together; give both or neither")
	case param.Kind == Command && param.Repeated:
		p.wrong(m.values["repeated"], "a command cannot be repeated; declare one parameter for each")
	case param.Default != "":
		if err := checkValue(param, param.Default); err != nil {
			p.wrong(m.values["default"], "%v", err)
		}
	}
	return param
}
