package inspect

import (
	"cmp"
	"errors"
	"time"

	"github.com/expr-lang/expr/types"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/subject/inspect/inflate"
)

type variable struct {
	name string
	typ  types.Type
	read func(*evaluation) any
}

// variables are what an expression can read. Whatever its type, one that a message lacks is nil.
var variables = []variable{
	{"origin", types.String, func(e *evaluation) any { return e.failure().Origin }},
	{"reason", types.String, func(e *evaluation) any { return e.failure().Reason }},
	{"exception", types.String, func(e *evaluation) any { return e.failure().exception() }},
	{"exception_message", types.String, func(e *evaluation) any { return e.failure().Message }},
	{"exchange", types.String, func(e *evaluation) any { return e.m.From.Exchange }},
	{"routing_key", types.String, func(e *evaluation) any { return e.m.From.Key }},
	{"position", types.Int, func(e *evaluation) any { return int(e.m.Position) }},
	{"size", types.Int, func(e *evaluation) any { return int(e.m.Length) }},
	{"returns", types.Int, func(e *evaluation) any { return int(e.m.Returns) }},
	{"age", types.Float64, (*evaluation).age},
	{"properties", propertyTypes(), func(e *evaluation) any { return plain(e.rules.properties(e.m), 0) }},
	{"headers", types.Map{types.Extra: types.Any}, (*evaluation).headerValues},
	{"body", types.String, (*evaluation).text},
	{"json", types.Any, (*evaluation).json},
}

// emptyIfUnknown tells the variables that are "" where JSON output has null. They equal both "" and nil then.
func emptyIfUnknown(name string) bool {
	return name == "origin" || name == "reason" || name == "exception" || name == "exception_message"
}

func propertyTypes() types.Map {
	all := types.Map{}
	for name := range allProperties(&amqp.Message{}) {
		all[name] = types.Any // a mask makes a number text
	}
	return all
}

// evaluation is one run of an expression. It works out only what is read, and that once.
type evaluation struct {
	m     *Message
	now   time.Time
	rules rules

	died    *failure
	decoded *body
	headers any
	// steps counts the turns of loops, since began.
	steps int
	began time.Time
}

// undecided is a reason that may be shown. The errors of expr-lang itself can quote a message's values.
type undecided struct{ error }

func (e *evaluation) failure() *failure {
	if e.died == nil {
		e.died = new(e.rules.failure(e.m))
	}
	return e.died
}

var errAgeless = errors.New("it has no timestamp and no death, and so no age")

func (e *evaluation) age() any {
	if age := e.m.Age(e.now); age.Known {
		return number(age.Value.Seconds())
	}
	return undecided{errAgeless}
}

func (e *evaluation) headerValues() any {
	if e.headers == nil {
		e.headers = plain(e.rules.headers(e.m), 0)
	}
	return e.headers
}

func (e *evaluation) body() *body {
	if e.decoded == nil {
		e.decoded = e.rules.body(e.m, inflate.Most)
	}
	return e.decoded
}

func (e *evaluation) text() any {
	if problem := cmp.Or(e.body().partial, e.body().withheld); problem != nil {
		return undecided{problem}
	}
	return e.body().content
}

func (e *evaluation) json() any {
	switch b := e.body(); {
	case b.partial == nil && !b.structured():
		return nil
	case b.partial != nil || b.withheld != nil:
		return e.text()
	default:
		return rawJSON(b.content)
	}
}

var errTooMuchWork = errors.New("the expression takes too much work; use fewer loops within loops")

// step bounds the loops of an expression. The clock is for those whose every turn searches a large body.
func (e *evaluation) step() error {
	const longest = 5 * time.Second
	if e.steps++; e.steps == 1 {
		e.began = time.Now()
	}
	if e.steps > maxValues || time.Since(e.began) > longest {
		return undecided{errTooMuchWork}
	}
	return nil
}
